"""A PLINK .bed file as the data, with the targets and covariates in a table beside it."""

import os
from argparse import Namespace
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from riata.api.genotypes import open_bed, require_own_ids
from riata.api.results import Fit
from riata.cli.lists import Split, sparing_commas
from riata.cli.new_rows import NewRows
from riata.cli.roles import Roles
from riata.cli.sample import offset_of
from riata.cli.screening import screen
from riata.cli.sheet import Sheet, read_sheet
from riata.cli.workflow import Workflow
from riata.display.text import count
from riata.tables.files.plink import MAGIC, fileset_paths
from riata.tables.genotypes import Genotypes
from riata.tables.names import fold_name, list_names

_NUMBERS, _LABELS = ("weight", "offset", "exposure"), ("group", "fold_column")
_FOR_TABLES = "time", "horizon", "changes", "feature_group", "whole_columns"
_MISSING = "-9"  # as PLINK writes it
_IID, _FID = ("iid", "#iid"), ("fid", "#fid")


class _Study(Sheet):
    """The matrix holds genotypes, and the frame the same people's phenotypes."""

    def features(self, names: Sequence[str]) -> Genotypes:
        return self.matrix.with_covariates(self.frame[list(names)]) if names else self.matrix


def is_bed(path: str) -> bool:
    if path.endswith(".bed") or not os.path.isfile(path):
        return path.endswith(".bed")
    with open(path, "rb") as file:
        return file.read(3) == MAGIC + b"\x01"


def inputs_of(args: Namespace, *paths: str | None) -> list[str | None]:
    """Every file that a command reads, given those that it names as its data."""
    beside = [str(it) for path in paths if path and is_bed(path) for it in fileset_paths(path)]
    if not beside:
        for flag in ("phenotypes", "id", "scores"):
            if getattr(args, flag, None):
                raise ValueError(f"--{flag} is for genotypes, where the data is a .bed file.")
    return [*paths, *beside, args.phenotypes]


def read_study(args: Namespace, notices: list[str]) -> tuple[Sheet, Roles]:
    """Only the columns that --covariates names are features: the others may be related traits."""
    for flag in _FOR_TABLES:
        if getattr(args, flag):
            raise ValueError(f"--{flag.replace('_', '-')} cannot go with a .bed file.")
    if not (args.phenotypes and args.target):
        raise ValueError(
            "A .bed file needs --phenotypes, a table with a row for each person, and --target, "
            "the column of it to predict."
        )
    X = open_bed(args.data)

    def read(names: Split) -> tuple[Sheet, Roles]:
        own = X
        if dropped := names(args.drop):
            if unknown := sorted(set(dropped).difference(X.variants["id"])):
                raise ValueError(f"--drop takes variants, and there is no {list_names(unknown)}.")
            own = X[:, ~X.variants["id"].is_in(dropped).to_numpy()]
        if args.scores:
            require_own_ids(own)
        return _study(own, args, names, notices)

    return sparing_commas(args.phenotypes, read)


def _study(X: Genotypes, args: Namespace, names: Split, notices: list[str]) -> tuple[Sheet, Roles]:
    single = {role: name for role in (*_NUMBERS, *_LABELS) if (name := getattr(args, role))}
    as_text = names(args.categorical)
    as_numbers = [*names(args.numeric), *(single[role] for role in _NUMBERS if role in single)]
    columns = {"text_columns": as_text, "number_columns": as_numbers}
    columns |= {"target": names(args.target), "wanted": [*single.values(), *names(args.keep)]}
    sheet: Sheet = _joined(X, args.data, args, Workflow(), notices, **columns)
    sheet = sheet if args.exposure else _as_cases(sheet, args.family, notices)
    single = dict(zip(single, sheet.spelled(list(single.values())), strict=True))
    covariates = sheet.spelled(names(args.keep))
    if twice := [name for name in (*covariates, *single.values()) if name in sheet.targets]:
        raise ValueError(f"The target {list_names(twice)} cannot have another role too.")
    if covariates:
        covariates = screen(sheet, covariates, sheet.spelled([*as_text, *as_numbers]), notices)
        notices.append(f"Left the covariates unpenalised: {list_names(covariates)}.")
    workflow = Workflow(
        offset=single.get("offset"),
        exposure=single.get("exposure"),
        decimal=args.decimal,
        missing_values=names(args.missing_values),
    )
    rows = single.get("weight"), single.get("group"), single.get("fold_column")
    return sheet, Roles(sheet.targets, covariates, [], [], *rows, workflow)


def read_test_study(args: Namespace, like: Sheet, roles: Roles, notices: list[str]) -> Sheet:
    """Other people's genotypes, whose phenotypes are in the same table."""
    if not is_bed(args.test):
        raise ValueError("--test must be a .bed file, as the data is.")
    X, types = open_bed(args.test), like.frame.schema
    if shared := len(X.people.join(like.matrix.people, ["fid", "iid"], "semi")):
        raise ValueError(f"--test shares {shared:,} of its people with the data.")
    others = [name for name in types if name not in roles.targets]
    as_text = [name for name in others if types[name] == pl.Enum]
    columns = {"target": roles.targets, "wanted": others, "text_columns": as_text}
    own = list[str]()
    test: Sheet = _joined(X, args.test, args, roles.workflow, own, **columns)
    if like.family:
        test = _as_cases(test, like.family, own)
    notices += [f"In the test file: {notice}" for notice in own]
    return test


def read_new_people(
    model: Fit, workflow: Workflow, copied: list[str], args: Namespace, notices: list[str]
) -> NewRows:
    """`model` is narrowed to the columns that it uses: variants, and then covariates."""
    assert model.context.encoding is not None
    X = open_bed(args.data)
    variants = {*X.variants["name"], *X.variants["other_name"]}
    others = [it for it in model.context.encoding.sources if it.name not in variants]
    amounts = [name for name in (workflow.offset, workflow.exposure) if name]
    covariates, offset, labels = [source.name for source in others], None, []
    if needed := [*covariates, *amounts, *copied]:
        lack = f"{args.data} has no variant {list_names(needed)}"
        if not args.phenotypes:
            raise ValueError(f"{lack}. Covariates and other columns come from --phenotypes.")
        as_text = [source.name for source in others if source.levels is not None]
        as_numbers = [name for name in (*covariates, *amounts) if name not in as_text]
        columns = {"wanted": copied, "text_columns": as_text, "number_columns": as_numbers}
        try:
            sheet = _joined(X, args.data, args, workflow, notices, **columns)
        except ValueError as error:
            if absent := [name for name in covariates if f"no column {name!r}" in str(error)]:
                raise ValueError(
                    f"The model uses {absent[0]!r}, which is neither a column of {args.phenotypes} "
                    f"nor a variant of {args.data}. Variants must match in id and allele."
                ) from None
            raise
        sheet = sheet.respelled(list(dict.fromkeys([*covariates, *amounts])))
        X, offset = sheet.features(covariates), offset_of(sheet, workflow)
        labels = [sheet.frame[name] for name in sheet.spelled(copied)]
    ids = [X.people["fid"].alias("FID"), X.people["iid"].alias("IID")]
    return NewRows(len(X), X, offset, ids + [it for it in labels if it.name not in ("FID", "IID")])


def _joined(
    X: Genotypes, bed: str, args: Namespace, workflow: Workflow, notices: list[str], **columns: Any
) -> _Study:
    """The people that both the genotypes and the table have, in the order of the genotypes."""
    if args.id:
        columns["text_columns"] = [args.id, *columns["text_columns"]]
    columns |= {"text_if_present": (*_IID, *_FID), "only_wanted": True}
    workflow = workflow._replace(missing_values=[*workflow.missing_values, _MISSING])
    sheet = read_sheet(args.phenotypes, args, workflow, notices, **columns)
    ids = _id_columns(sheet, X, args.id)
    found = X.find(*(sheet.frame[name].cast(pl.String).to_list() for name in ids))
    rows = np.flatnonzero(found >= 0)
    if not len(rows):
        ours = " ".join(X.people["iid", "fid"].row(0)[: len(ids)][::-1])
        theirs = " ".join(map(str, sheet.frame[ids].row(0)[::-1]))
        families = f" To ignore the family ids, use --id {ids[0]}." * (len(ids) > 1)
        raise ValueError(
            f"No one in {sheet.label} is in {bed}: their ids look like {theirs!r} and like "
            f"{ours!r}.{families}"
        )
    is_repeat = (found >= 0) & ~pl.Series(found).is_first_distinct().to_numpy()
    sheet.require(ids[0], ~is_repeat, "but that person has a row already")
    if unknown := len(found) - len(rows):
        notices.append(f"Left out {count(unknown, 'row')} of {sheet.label} without genotypes.")
    if absent := len(X) - len(rows):
        notices.append(f"Left out {absent:,} of the people in {bed}: {sheet.label} lacks them.")
    rows = rows[found[rows].argsort()]
    return _Study(*sheet.take(rows)._replace(matrix=X[found[rows]]))


def _id_columns(sheet: Sheet, X: Genotypes, given: str | None) -> list[str]:
    """The person's, and then the family's if both files have one. PLINK writes 0 for none."""
    iid, fid = ([it for it in sheet.names if fold_name(it) in names] for names in (_IID, _FID))
    if given:
        return sheet.spelled([given])
    if not iid:
        raise ValueError(f"{sheet.label} has no column 'IID'. Name its column of ids with --id.")
    has_families = fid and all(
        (column.cast(pl.String) != "0").any() for column in (sheet.frame[fid[0]], X.people["fid"])
    )
    return [iid[0], fid[0]] if has_families else iid[:1]


def _as_cases(sheet: Sheet, family: str | None, notices: list[str]) -> Sheet:
    """PLINK codes a control as 1 and a case as 2, and 0 is then unknown."""
    column, name = sheet.frame[sheet.targets[0]], sheet.targets[0]
    if len(sheet.targets) > 1 or family not in (None, "binomial") or not column.dtype.is_numeric():
        return sheet
    if (codes := set(column.drop_nulls().unique())) not in ({1, 2}, {0, 1, 2}):
        return sheet
    if 0 in codes and not family:
        raise ValueError(
            f"The target {name!r} holds 0, 1 and 2. If these are PLINK's unknown, control and "
            "case, use --family binomial. If they are amounts, use --family gaussian."
        )
    notices.append(f"Read {name!r} as PLINK does: 1 is a control, 2 a case, and 0 unknown.")
    known = column.set(column == 0, None)
    return sheet._replace(frame=sheet.frame.with_columns(known), family="binomial")
