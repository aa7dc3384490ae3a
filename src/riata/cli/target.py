"""The family that a target calls for, and the target as the library takes it."""

from argparse import Namespace

import numpy as np
import polars as pl

from riata.cli.sheet import Sheet
from riata.tables.names import fold_name, list_names

CLASSIFIERS = ("binomial", "multinomial")
_MOST_GUESSED_CLASSES = 20
_TRUTHS = {"yes": 1.0, "y": 1.0, "true": 1.0, "no": 0.0, "n": 0.0, "false": 0.0}


def choose_family(sheet: Sheet, args: Namespace, notices: list[str]) -> str:
    """Text and truth values are classes. Numbers never are, unless the user says so."""
    columns = [sheet.frame[name] for name in sheet.targets]
    for column in columns:
        if column.dtype.is_temporal():
            raise ValueError(f"The target {column.name!r} holds dates. Turn them into numbers.")
        if column.null_count() == len(column):
            raise ValueError(f"The target {column.name!r} has no value in any row.")
    family = (
        args.family or sheet.family or ("poisson" if args.exposure else _guess(columns, notices))
    )
    if args.exposure and family != "poisson":
        raise ValueError(f"--exposure is for counts, not for --family {family}. Use --offset.")
    if family == "cox" and len(columns) != 2:
        raise ValueError("--family cox needs two columns, as in --target TIME,EVENT.")
    if family == "cox" and args.horizon:
        raise ValueError("--horizon cannot go with --family cox, whose target is itself a time.")
    if family not in ("gaussian", "cox") and len(columns) > 1:
        raise ValueError(f"--family {family} takes one target, not {list_names(sheet.targets)}.")
    if args.changes and family != "gaussian":
        raise ValueError(f"--changes is for a numeric target, not for --family {family}.")
    return family


def _guess(columns: list[pl.Series], notices: list[str]) -> str:
    column, name = columns[0], columns[0].name
    if len(columns) > 1:
        if len(columns) == 2 and _is_zero_or_one(columns[1]) and not _is_zero_or_one(column):
            notices.append("The two targets are fitted as numbers. For survival, use --family cox.")
        return "gaussian"
    if column.dtype.is_numeric():
        if _is_zero_or_one(column):
            notices.append(
                f"{name!r} holds only 0 and 1, and is fitted as a number. For the chance of a 1, "
                "use --family binomial."
            )
        return "gaussian"
    labels = column.drop_nulls().unique().sort().cast(pl.String).to_list()
    if len(labels) == 1:
        raise ValueError(f"The target {name!r} is always {labels[0]!r}: there is nothing to learn.")
    amounts = pl.Series(labels).str.replace(",", ".").cast(pl.Float64, strict=False)
    words = [label for label, amount in zip(labels, amounts, strict=True) if amount is None]
    if 0 < len(words) < len(labels) / 2:
        raise ValueError(
            f"The target {name!r} has {list_names(words)} among numbers. For a gap, pass it to "
            "--missing-values. If all are classes, use --family multinomial."
        )
    spellings: dict[str, str] = {}
    for label in labels:
        if (first := spellings.setdefault(fold_name(label), label)) != label:
            raise ValueError(
                f"The target {name!r} has both {first!r} and {label!r}. Spell them alike or, if "
                "they are different classes, give --family."
            )
    if len(labels) > max(_MOST_GUESSED_CLASSES, column.count() / 3):
        raise ValueError(
            f"The target {name!r} is text with {len(labels):,} different values, such as "
            f"{list_names(labels[:3])}. If they really are classes, use --family multinomial."
        )
    return CLASSIFIERS[len(labels) > 2]


def _is_zero_or_one(column: pl.Series) -> bool:
    if not column.dtype.is_numeric():
        return column.dtype == pl.Boolean
    return (column.min(), column.max()) == (0, 1) and column.drop_nulls().n_unique() == 2


def response(sheet: Sheet, family: str) -> np.ndarray:
    """Of rows that all have their targets."""
    names = sheet.targets
    if family in CLASSIFIERS:
        return labels_of(sheet.frame[names[0]])
    values = [
        _event(sheet, it) if (family, at) == ("cox", 1) else _amount(sheet, it, family)
        for at, it in enumerate(names)
    ]
    return values[0] if len(values) == 1 else np.column_stack(values)


def labels_of(column: pl.Series) -> np.ndarray:
    """Of a column without gaps. Text is of fixed width, which NumPy sorts and compares quickly."""
    if isinstance(column.dtype, pl.Enum):
        return column.dtype.categories.to_numpy().astype(str)[column.to_physical().to_numpy()]
    return column.to_numpy()


def _amount(sheet: Sheet, name: str, family: str) -> np.ndarray:
    if sheet.frame[name].dtype == pl.Enum:
        raise ValueError(
            f"The target {name!r} is text, such as {sheet.frame[name][0][:60]!r}, but the {family} "
            "family needs numbers. Classes must be the only target, with no --family."
        )
    values = sheet.numbers(name)
    sheet.require(name, np.isfinite(values), "which is not finite")
    if family != "gaussian":
        what = "a time" if family == "cox" else "a count"
        sheet.require(name, values >= 0, f"but {what} cannot be negative")
    return values


def _event(sheet: Sheet, name: str) -> np.ndarray:
    column = sheet.frame[name]
    if column.dtype == pl.Enum:
        column = column.cast(pl.String).str.to_lowercase().replace_strict(_TRUTHS, default=None)
    values = column.cast(pl.Float64).to_numpy()
    complaint = "but an event is 1, yes or true, or else 0, no or false. The order is TIME,EVENT"
    sheet.require(name, (values == 0) | (values == 1), complaint)
    return values
