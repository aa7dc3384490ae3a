"""Parquet. Its columns are typed already, except that text may hold numbers or dates."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

import numpy as np
import polars as pl

from riata.tables.files.columns import assemble, number_column
from riata.tables.files.table import Request, Table

PANDAS_INDEX = "__index_level_"  # how the columns of an index without a name begin


@contextmanager
def parquet_errors(lead: str = "") -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise ValueError(f"{lead}It is not valid Parquet ({error}).") from error


def read_parquet(file: IO[bytes], request: Request) -> Table:
    with parquet_errors():
        stored = list(pl.read_parquet_schema(file))
        names = request.distinct(stored)
        request = request.spelled_as(names)
        keep = [j for j in request.kept(names) if not names[j].startswith(PANDAS_INDEX)]
        file.seek(0)
        frame = pl.read_parquet(file, columns=keep or [0])

    as_text, as_numbers = set(request.text_columns), set(request.number_columns)
    columns = {
        names[j]: _plain(column.alias(names[j]), names[j] in as_text, names[j] in as_numbers)
        for j, column in zip(keep, frame, strict=False)
    }
    return assemble(columns, np.arange(1, frame.height + 1), request, "row", request.decimal or ".")


def _plain(column: pl.Series, as_text: bool, as_numbers: bool) -> pl.Series:
    """The column in one of a Table's types, or as Categorical if its words are yet to be read."""
    dtype = column.dtype
    if dtype.is_nested() or dtype in (pl.Binary, pl.Object):
        raise ValueError(f"Column {column.name!r} holds {dtype}. Leave it out with --drop.")
    if dtype == pl.Duration:
        column, dtype = column.dt.total_seconds(fractional=True), pl.Float64()
    if dtype.is_integer():
        whole = column.cast(pl.Int64, strict=False)
        if whole.null_count() == column.null_count() and not as_text:
            return whole
    elif dtype.is_numeric() or dtype == pl.Null:
        column = number_column(column.name, column.cast(pl.Float64).to_numpy())
        if not as_text:
            return column
    elif dtype in (pl.Boolean, pl.Date, pl.Datetime) and not (as_text or as_numbers):
        return column
    words = column.cast(pl.String)
    if dtype.is_numeric():
        words = words.str.strip_suffix(".0")
    elif dtype in (pl.Categorical, pl.Enum) and not as_numbers:
        return words.cast(pl.Enum(words.drop_nulls().unique().sort()))
    return words.cast(pl.Categorical)
