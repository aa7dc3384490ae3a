"""Refusing what a method of inference gives no meaning to."""

from collections.abc import Collection

import numpy as np

from riata.api.arrays import per_row_or_one
from riata.api.options import DEFAULTS, Options
from riata.api.request import Request
from riata.runtime.arrays import Floats

MOST_DENSE_ENTRIES = 1 << 28


def refuse_options(function: str, options: Options, names: Collection[str], reason: str) -> None:
    """Any of these options that is not at its default is an error."""
    for name in names:
        value, default = options.get(name, DEFAULTS.get(name)), DEFAULTS.get(name)
        if value is not default and not (np.isscalar(value) and value == default):
            raise ValueError(f"{function} cannot take {name}: {reason}")


def require_family(function: str, request: Request, names: Collection[str], advice: str) -> None:
    family = request.task.family
    if family.name not in names:
        known = " and ".join(map(repr, names))
        raise ValueError(f"{function} is for family {known}, not {family.name!r}. {advice}")
    if family.outputs > 1:
        raise ValueError(f"{function} takes one response, not {family.outputs}: call it for each")


def require_selection(function: str, request: Request) -> None:
    if request.task.l1_ratio == 0:
        raise ValueError(f"{function} needs l1_ratio above 0: ridge selects every feature")


def require_room(function: str, request: Request, shorter: int) -> None:
    """For a method that holds the Gram matrix of a tall X, and a dense copy of a wide one."""
    n, p = len(request.task.weighted_rows()), request.task.design.shape[1]
    if min(n, p) > shorter or min(n, 2 * p) * p > MOST_DENSE_ENTRIES:
        raise ValueError(
            f"X is too large for {function}, at {n:,} by {p:,}: the limits are {shorter:,} for "
            f"the shorter side, and {MOST_DENSE_ENTRIES:,} entries for a wide X. "
            "stability_selection and selective_inference have no such limit."
        )


def row_counts(request: Request, repeats: bool) -> Floats:
    """How many independent rows each row stands for: its weight, if weights can be counts."""
    given, weights = request.options["sample_weight"], request.task.family.weights
    if repeats and given is not None:
        counts = per_row_or_one("sample_weight", given, len(weights))[0]
        if (counts == counts.round()).all():
            return counts
    return 1.0 * (weights > 0)
