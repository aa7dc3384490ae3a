"""Read the training file, and settle which of its columns does what."""

from argparse import Namespace
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import polars as pl
import scipy.sparse as sp

from riata.cli.large_table import read_large_sheet, too_large_to_load
from riata.cli.lists import Split, sparing_commas, split
from riata.cli.screening import MOST_NAMED, screen
from riata.cli.sheet import Sheet, read_sheet
from riata.cli.workflow import Workflow
from riata.tables.names import fold_name, list_names

_NUMBERS, _LABELS = ("weight", "offset", "exposure"), ("group", "time", "fold_column")
_CLASHES = [
    ("horizon", "offset", "the offset of a future row is not known"),
    ("horizon", "exposure", "the exposure of a future row is not known"),
    ("time", "fold_column", "each decides the folds"),
]


class Roles(NamedTuple):
    """Columns as the training file spells them."""

    targets: list[str]
    features: list[str]
    kept: list[str]
    feature_groups: list[list[str]]
    weight: str | None
    group: str | None  # rows that stay in one fold
    fold: str | None
    workflow: Workflow

    def in_words(self) -> list[str]:
        flow = self.workflow
        uses = [
            (self.weight, "Each row counts according to its {}."),
            (flow.offset, "The offset {} is added to each linear predictor as it is."),
            (flow.exposure, "Each predicted count is a rate times the row's {}."),
            (self.group, "Rows with the same {} are held out together."),
            (self.fold, "The folds are those of {}."),
            (flow.series, "Rows with the same {} are one series."),
            (
                flow.time,
                "Rows are in the order of {}, and each fold is fitted on earlier ones only.",
            ),
        ]
        return [sentence.format(repr(name)) for name, sentence in uses if name]


def read_training(args: Namespace, notices: list[str]) -> tuple[Sheet, Roles]:
    _check_flags(args)
    return sparing_commas(args.data, lambda names: _read(args, names, notices))


def read_test(args: Namespace, like: Sheet, roles: Roles, notices: list[str]) -> Sheet:
    """The test file, with each column of the type that it had in training."""
    workflow, own = roles.workflow, list[str]()
    given = roles.weight, roles.group, workflow.offset, workflow.exposure, workflow.time
    helpers = [name for name in (*given, workflow.series) if name]
    names = list(dict.fromkeys([*roles.targets, *roles.features, *helpers]))
    types = (
        dict.fromkeys(like.matrix_names if like.on_disk else (), pl.Float64()) | like.frame.schema
    )
    others = [name for name in names if name not in roles.targets or like.matrix is None]
    test = read_sheet(
        args.test,
        args,
        workflow,
        own,
        target=roles.targets if args.target or like.matrix is None else [],
        wanted=others,
        text_columns=[name for name in others if types.get(name) == pl.Enum],
        number_columns=[name for name in others if name in types and types[name].is_numeric()],
        only_wanted=True,
    )
    notices += [f"In the test file: {notice}" for notice in own]
    test = test.respelled(names)
    return test.without_matrix() if like.matrix is None else test.framed(helpers)


def _check_flags(args: Namespace) -> None:
    if args.horizon and not args.time:
        raise ValueError("--horizon needs --time, the column that orders the rows.")
    if args.changes and not args.horizon:
        raise ValueError("--changes needs --horizon, the number of rows ahead to forecast.")
    if args.data == args.test == "-":
        raise ValueError("The data and --test cannot both be standard input.")
    for first, second, reason in _CLASHES:
        if getattr(args, first) and getattr(args, second):
            raise ValueError(f"{_flag(first)} cannot go with {_flag(second)}: {reason}.")


def _read(args: Namespace, names: Split, notices: list[str]) -> tuple[Sheet, Roles]:
    single = {role: name for role in (*_NUMBERS, *_LABELS) if (name := getattr(args, role))}
    kept, dropped, as_text = names(args.keep), names(args.drop), names(args.categorical)
    as_numbers = [*names(args.numeric), *(single[role] for role in _NUMBERS if role in single)]
    groups = [names([typed]) for typed in args.feature_group]
    for these, those, clash in (
        (as_text, as_numbers, "be both categorical and numeric"),
        (kept, dropped, "be both kept and dropped"),
    ):
        if both := [name for name in these if fold_name(name) in set(map(fold_name, those))]:
            raise ValueError(f"{list_names(both)} cannot {clash}.")
    read: Callable[..., Sheet] = partial(read_sheet, args.data, args, Workflow())
    if not args.time and (blocks := too_large_to_load(args.data)):
        read = partial(read_large_sheet, blocks, args)
    sheet = read(
        notices,
        target=names(args.target),
        wanted=[*single.values(), *kept, *(name for group in groups for name in group)],
        text_columns=as_text,
        number_columns=as_numbers,
        drop=dropped,
    )
    if not sheet.targets:
        raise ValueError(
            f"Say what to predict with --target: one of {list_names(sheet.names, 12)}."
        )
    single = dict(zip(single, sheet.spelled(list(single.values())), strict=True))
    kept, as_text = sheet.spelled(kept), sheet.spelled(as_text)
    for role, name in single.items():
        if name in sheet.targets:
            raise ValueError(f"{name!r} cannot be both --target and {_flag(role)}.")
    if sheet.matrix is not None:
        sheet = _in_frame(sheet, as_text) if as_text or args.time else sheet
        sheet = sheet.framed(list(single.values()))

    # A forecast may use the target's value so far. A column with a role is a feature only if kept.
    not_features = {*single.values(), *(() if args.horizon else sheet.targets)}
    if twice := [name for name in kept if name in sheet.targets and not args.horizon]:
        raise ValueError(f"{list_names(twice)} cannot be both --target and --keep.")
    not_features.difference_update(kept)
    folded = set(map(fold_name, dropped))
    offered = [it for it in sheet.names if it not in not_features and fold_name(it) not in folded]
    if dropped:
        notices.append(f"Left out, as --drop asks: {list_names(dropped, MOST_NAMED)}.")
    vouched = {*as_text, *sheet.spelled(as_numbers), *sheet.targets}
    features = screen(sheet, offered, vouched, notices)
    if unfit := sorted(set(kept).difference(features)):
        raise ValueError(
            f"--keep puts a column in the model, but {list_names(unfit)} holds dates or "
            "identifiers. If its values really are categories, also use --categorical; "
            "if they are amounts, --numeric."
        )
    order = [single[role] for role in ("time", "group") if role in single]
    workflow = Workflow(
        offset=single.get("offset"),
        exposure=single.get("exposure"),
        time=single.get("time"),
        series=single.get("group") if args.time else None,
        shares_times=bool(args.time and sheet.frame[order].is_duplicated().any()),
        horizon=args.horizon or 0,
        changes=args.changes,
        by_name=sheet.matrix is not None,
        decimal=args.decimal,
        date_order=args.date_order,
        missing_values=split(args.missing_values),
    )
    return sheet, Roles(
        sheet.targets,
        features,
        kept,
        [sheet.spelled(group) for group in groups],
        single.get("weight"),
        None if args.time else single.get("group"),
        single.get("fold_column"),
        workflow,
    )


def _in_frame(sheet: Sheet, as_text: list[str]) -> Sheet:
    """Only a frame can hold categories, or be worked on as a series."""
    if sp.issparse(sheet.matrix):
        raise ValueError("--time and --categorical need a table, and this file is a sparse matrix.")
    sheet = sheet.without_matrix()
    words = [sheet.frame[name].cast(pl.String).str.strip_suffix(".0") for name in as_text]
    levels = [column.cast(pl.Enum(column.drop_nulls().unique().sort())) for column in words]
    return sheet._replace(frame=sheet.frame.with_columns(levels))


def _flag(role: str) -> str:
    return f"--{role.replace('_', '-')}"
