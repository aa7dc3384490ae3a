"""From the user's y to a family."""

from typing import Any, NamedTuple

import numpy as np

from riata.api.arrays import are_present, label_array, per_row, require, require_squarable
from riata.api.options import Options, one_of
from riata.families.base import Family
from riata.families.cox import BreslowCox
from riata.families.registry import FAMILIES
from riata.runtime.arrays import Floats, Ints

MOST_CLASSES = 1000
_CLASS_ADVICE = ". For classes, give family='binomial' or 'multinomial'"


class Response(NamedTuple):
    family: Family
    classes: np.ndarray | None
    has_outputs: bool


def read_response(y: Any, weights: Floats, options: Options) -> Response:
    name = one_of("family", options["family"], FAMILIES)
    kind, n = FAMILIES[name], len(weights)
    if isinstance(y, str):
        raise ValueError(f"y must be the target's values, not its name: give table[{y!r}]")
    if name in ("binomial", "multinomial"):
        classes, indicators = _classes(y, weights, name)
        is_binomial = name == "binomial"
        return Response(kind(indicators[is_binomial:], weights), classes, not is_binomial)
    if name == "cox" and getattr(getattr(y, "dtype", None), "names", None):
        y = _time_and_event(y)
    values = per_row("y", y, n, _CLASS_ADVICE if name == "gaussian" else "")
    if name == "poisson":
        if len(values) > 1:
            raise ValueError(f"y must be one column of counts, but has {len(values)}")
        require("y", values >= 0, "is a negative count")
        require_squarable("y", values)
    elif name == "cox":
        if len(values) != 2:
            raise ValueError("for family='cox', y must have two columns: time, then event")
        require("y", (values[1] == 0) | (values[1] == 1), "has an event that is neither 0 nor 1")
        require("y", values[0] >= 0, "has a negative time")
        kind = BreslowCox if options["ties"] == "breslow" else kind
    family = kind(values, weights)
    if name != "gaussian":
        rows = np.flatnonzero(weights)
        if reason := family.on_rows(rows, weights[rows]).degeneracy():
            raise ValueError(f"y cannot be fitted with family={name!r}: {reason}")
    return Response(family, None, name == "gaussian" and np.ndim(y) == 2)


def target_names(y: Any) -> tuple[str, ...]:
    if isinstance(y, np.ndarray | list | tuple):
        return ()
    from riata.tables.frames import column_names

    return column_names(y)


def _time_and_event(records: np.ndarray) -> np.ndarray:
    """Records of a time and a boolean event, in either order, as survival libraries keep them."""
    fields = [records[name] for name in records.dtype.names or ()]
    return np.column_stack(sorted(fields, key=lambda field: field.dtype == bool))


def _are_amounts(values: np.ndarray, counts: Ints) -> bool:
    """Fractions, or many whole numbers that recur only by chance."""
    if values.dtype.kind not in "iuf":
        return False
    is_scattered = len(values) > 20 and counts.min() == 1 < counts.mean() < 3
    return bool(is_scattered or (values % 1).any())


def _classes(y: Any, weights: Floats, family: str) -> tuple[np.ndarray, Floats]:
    """The sorted labels that have weight, and a row of indicators for each."""
    labels = label_array(y)
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    if labels.ndim != 1:
        raise ValueError(f"y must have one label a row, but has shape {labels.shape}")
    if len(labels) != len(weights):
        raise ValueError(f"y has {len(labels)} rows, but X has {len(weights)}")
    if labels.dtype.kind == "f":
        require("y", np.isfinite(labels), "is NaN or infinite")
    require("y", are_present(labels), "has a missing label")
    try:
        classes, counts = np.unique(labels[weights > 0], return_counts=True)
    except TypeError:
        raise ValueError(
            "y mixes labels that cannot be ordered, such as words and numbers"
        ) from None
    shown = ", ".join(map(repr, classes[:4].tolist())) + ", ..." * (len(classes) > 4)
    if len(classes) == 1:
        raise ValueError(f"y has only one class, {shown}, so there is nothing to tell apart")
    if len(classes) > 2 and _are_amounts(np.array(classes.tolist()), counts):
        raise ValueError(
            f"y must hold class labels, but looks continuous: {shown} ({len(classes):,} values). "
            "If they are classes, give them as text."
        )
    if len(classes) > 2 and family == "binomial":
        raise ValueError(f"y has {len(classes)} classes ({shown}): use family='multinomial'")
    if len(classes) > MOST_CLASSES:
        raise ValueError(f"y has {len(classes):,} classes, and the limit is {MOST_CLASSES:,}")
    return classes, (labels == classes[:, None]).astype(float)
