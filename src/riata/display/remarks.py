"""What a reader should know about a fit, beyond its coefficients."""

from collections.abc import Sequence

import numpy as np

from riata.display.effects import effects_of
from riata.display.subjects import Solved
from riata.display.text import count, printable
from riata.runtime.arrays import Ints
from riata.selection.refit import PRIOR_SPREAD
from riata.tables.model import Context

_FEW_ROWS = 10
_MOST_NAMED = 5


def certificate(fit: Solved) -> str:
    gap, tol = fit.solution.gaps[0], fit.context.options["tol"]
    objective = "the objective before relaxing" if fit.context.relax else "the objective"
    meaning = (
        f"{objective} is within this share of the best possible"
        if fit.solution.alphas[0]
        else "at alpha 0, the largest gradient relative to the response's scale"
    )
    return f"gap {gap:.1e}: {meaning}" + (f" (NOT within tol = {tol:g})" if gap > tol else "")


def remarks_on(fit: Solved) -> list[str]:
    ranked = effects_of(fit).columns
    selected = ranked[np.diff(ranked, prepend=-1) != 0]
    context = fit.context
    return [
        *_on_separation(fit),
        *_on_twins(context, selected),
        *_on_rare_columns(context, selected),
    ]


def _on_separation(fit: Solved) -> list[str]:
    if float(fit.solution.alphas[0]) not in fit.context.refit_ridges:
        return []
    return [
        "The selected features predict some training outcomes perfectly, so their refit would grow "
        f"without end. A small ridge, a normal prior of standard deviation {PRIOR_SPREAD} on each "
        "standardised effect, kept it finite."
    ]


def twin_sets(context: Context, selected: Ints) -> list[Ints]:
    """Each set of twins that holds a selected column, led by the first such column."""
    if context.signature is None or not len(selected):
        return []
    # Twins are neighbours when sorted by signature, so few columns need comparing with all others.
    usable = np.flatnonzero(context.spread > 0)
    key = context.signature[0, usable]
    order = key.argsort()
    reach, second_reach = 1e-10 * np.abs(context.signature).max(axis=1)
    usable, key = usable[order], key[order]
    starts = key.searchsorted(context.signature[0, selected] - reach)
    stops = key.searchsorted(context.signature[0, selected] + reach, side="right")
    crowded = stops - starts > 1
    sets, seen = [], np.zeros(context.n_columns, bool)
    for column, start, stop in zip(selected[crowded], starts[crowded], stops[crowded], strict=True):
        if seen[column]:
            continue
        near = np.sort(usable[start:stop])
        distance = np.abs(context.signature[1, near] - context.signature[1, column])
        twins = near[(distance <= second_reach) & (near != column)]
        if len(twins):
            seen[twins] = True
            sets.append(np.append(column, twins))
    return sets


def _on_twins(context: Context, selected: Ints) -> list[str]:
    sets = twin_sets(context, selected)
    if not sets:
        return []
    named = [
        f"{_names(context, twins[:1])} equals {_names(context, twins[1:])}"
        for twins in sets[:_MOST_NAMED]
    ]
    if len(sets) > _MOST_NAMED:
        named.append(f"and {count(len(sets) - _MOST_NAMED, 'more such set')}")
    return [
        "Some selected features have exact twins, the same up to sign, scale and shift, and the "
        f"data cannot tell which of them matters: {'; '.join(named)}."
    ]


def _names(context: Context, columns: Ints | Sequence[int]) -> str:
    shown = ", ".join(f"'{printable(context.name(c), 40)}'" for c in columns[:_MOST_NAMED])
    rest = len(columns) - _MOST_NAMED
    return f"{shown} and {rest:,} more" if rest > 0 else shown


def _on_rare_columns(context: Context, selected: Ints) -> list[str]:
    # In a small table, ten rows are not rare.
    if context.entries is None or not context.options["standardize"] or context.n_rows < 100:
        return []
    rare = np.count_nonzero(context.entries[selected] <= _FEW_ROWS)
    if rare < max(5, len(selected) / 5):
        return []
    return [
        f"{rare:,} of the {len(selected):,} selected features occur in {_FEW_ROWS} rows or fewer. "
        "Standardising favours rare columns. For text, try word presence (0 or 1) with "
        "standardize=False, which tends to be as accurate and to select more sensible words."
    ]
