"""Effects that rest on very few rows."""

from typing import Any

import numpy as np
import polars as pl

from riata.api.fitting import fit
from riata.api.results import Fit
from riata.cli.messages import if_possible
from riata.cli.model import as_tuned
from riata.cli.sample import Sample
from riata.cli.sheet import AnyFrame
from riata.display.effects import effects_of
from riata.tables.names import list_names

_LEAST_ROWS = 200  # In a smaller table every row has a large say.
_FEW_ROWS = 3
_EXAMINED = 30
_LARGE_SHARE = 0.1


def on_rare_levels(model: Fit) -> list[str]:
    context = model.context
    if context.encoding is None or context.n_rows < _LEAST_ROWS:
        return []
    columns = [(context.name(at), context.column(at)) for at in model.support]
    rare = [name for name, it in columns if it.kind != "number" and it.rows <= _FEW_ROWS]
    sentence = f"Some effects rest on {_FEW_ROWS} rows or fewer, and may be chance: "
    return [f"{sentence}{list_names(rare)}."] if rare else []


def on_extreme_rows(model: Fit, sample: Sample, options: dict[str, Any], word: str) -> list[str]:
    """Where one row holds much of a leading column's variance, see what is left without it."""
    context, n = model.context, len(sample.y)
    if not isinstance(sample.X, AnyFrame) or n < _LEAST_ROWS:
        return []
    extreme = {}
    for at in effects_of(model).columns[:_EXAMINED]:
        if context.column(at).kind == "number":
            values = sample.X[context.name(at)].cast(pl.Float64).to_numpy()
            squares = np.nan_to_num(np.square(values - np.nanmean(values)))
            if squares.max() > _LARGE_SHARE * squares.sum():
                extreme[context.name(at)] = squares.argmax()
    if not extreme:
        return []
    weights = np.ones(n) if sample.weights is None else sample.weights.copy()
    weights[list(extreme.values())] = 0
    changed: dict[str, Any] = as_tuned(context) | {"sample_weight": weights}
    # Given by name, factors survive a level that vanishes with those rows.
    if not context.adaptive:
        del changed["penalty_factor"]
    before = without = model.coefficients
    with if_possible():  # Those rows may hold a whole class, or a level that an option names.
        without = fit(sample.X, sample.y, model.alpha, **options | changed).coefficients
    places = sample.rows if sample.origins is None else sample.origins
    fragile = [
        f"{name[:60]!r} on {word} {places[row]}"
        for name, row in extreme.items()
        if np.vdot(before[name], np.broadcast_to(without.get(name, 0), np.shape(before[name])))
        < np.vdot(before[name], before[name]) / 2
    ]
    sentence = "Do not rely on an effect that mostly vanishes without one extreme value: "
    return [f"{sentence}{', '.join(fragile[:5])}."] if fragile else []
