"""A Parquet file that is too large to load. Its plain numbers stay on disk."""

import os
from argparse import Namespace
from typing import Any

import polars as pl

from riata.cli.lists import split
from riata.cli.sheet import Sheet, read_sheet
from riata.cli.workflow import Workflow
from riata.designs.memory import memory_budget, working_set_bytes
from riata.tables.files.columns import numbers_among
from riata.tables.files.parquet_blocks import ParquetBlocks
from riata.tables.files.read import PARQUET
from riata.tables.files.table import Request
from riata.tables.names import list_names, resolve_names
from riata.tables.stored_frame import Numbers
from riata.tables.suspects import suspects

_BATCH_SHARE = 0.1  # of the memory, for the columns that are examined together


def too_large_to_load(path: str) -> ParquetBlocks | None:
    if not os.path.isfile(path):
        return None
    with open(path, "rb") as file:
        if file.read(len(PARQUET)) != PARQUET:
            return None
    blocks = ParquetBlocks([path])
    return blocks if working_set_bytes(*blocks.shape) > memory_budget() else None


def read_large_sheet(
    blocks: ParquetBlocks, args: Namespace, notices: list[str], **columns: Any
) -> Sheet:
    """Text, columns with a role, and numbers that may be dates or ids are read as usual."""
    names = Request().distinct(list(blocks.schema))
    request = Request(**columns)
    taken = set(resolve_names([*request.named, *request.drop], names))
    numeric = [
        name
        for name, (stored, dtype) in zip(names, blocks.schema.items(), strict=True)
        if name == stored and name in blocks.names and dtype.is_numeric() and name not in taken
    ]
    length = max(1, int(_BATCH_SHARE * memory_budget() / working_set_bytes(1, blocks.shape[0])))
    plain, empty = [], []
    for start in range(0, len(numeric), length):
        wanted = numeric[start : start + length]
        batch = read_sheet(args.data, args, Workflow(), [], wanted=wanted, only_wanted=True).frame
        doubtful = suspects(batch[[it.name for it in batch if not it.dtype.is_float()]])
        for column in batch:
            if column.null_count() == len(column):
                empty.append(column.name)
            elif column.name not in doubtful and column.dtype != pl.Enum:
                plain.append(column.name)
    columns["drop"] = [*request.drop, *plain, *empty]
    sheet = read_sheet(args.data, args, Workflow(), notices, **columns)
    notices += [f"Left out empty columns: {list_names(empty)}."] if empty else []
    notices.append(f"{args.data} is too large to load, so its numbers are read in blocks.")
    present = {*plain, *sheet.names}
    return sheet._replace(
        matrix_names=[name for name in names if name in present],
        on_disk=Numbers(blocks, numbers_among(split(args.missing_values))),
    )
