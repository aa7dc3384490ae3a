"""How well predictions match held-out rows, in measures suited to the family."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from riata.display.effects import output_name
from riata.display.subjects import Validated
from riata.display.text import number, table
from riata.families.base import Family
from riata.families.registry import FAMILIES
from riata.runtime.arrays import Floats, Ints
from riata.tables.model import Context

RIVALS = {"model": "model", "empty": "empty model", "naive": "last known value"}


class Yardstick(NamedTuple):
    label: str
    meaning: str
    score: Callable[[Family, Floats], float]  # of predictors with shape (outputs, rows)
    ranks_rows: bool = False
    needs_chances: bool = False  # Infinite for a rule that is certain and wrong.
    gain_on: str | None = None  # a rival, as a share of whose score the improvement is given


def _measure(name: str) -> Callable[[Family, Floats], float]:
    return lambda family, eta: float(family.measures[name].score(family, eta[None])[0])


_mse, _mae, _deviance = _measure("mse"), _measure("mae"), _measure("deviance")
_error_rate = _measure("misclassification")


def _r2(family: Family, eta: Floats) -> float:
    """The mean over the targets, so that one in large units does not speak for all."""
    y, weights = family.y, family.weights
    if not np.ptp(y, axis=1).all():
        return np.nan
    variance = np.square(y - (y @ weights)[:, None]) @ weights
    return float(1 - np.mean(np.square(y - eta) @ weights / variance))


def _predicted_share(family: Family, eta: Floats) -> float:
    actual = family.y[0] @ family.weights
    return float(family.mean(eta)[0] @ family.weights / actual) if actual else np.nan


YARDSTICKS = {
    "rmse": Yardstick(
        "root mean squared error",
        "The size of a typical miss, in the target's units, with large misses counting for more. "
        "Lower is better.",
        lambda family, eta: (_mse(family, eta) / family.outputs) ** 0.5,
    ),
    "mae": Yardstick(
        "mean absolute error",
        "The average miss, in the target's units. Lower is better.",
        lambda family, eta: _mae(family, eta) / family.outputs,
    ),
    "r2": Yardstick(
        "R squared",
        "The share of the target's variation that is predicted: 1 is all of it, 0 is none.",
        _r2,
    ),
    "skill": Yardstick(
        "gain on the last value",
        "The share of the last known value's squared error that is avoided: 1 is all of it, 0 is "
        "none, and below 0 is worse than repeating that value.",
        _mse,
        gain_on="naive",
    ),
    "accuracy": Yardstick(
        "accuracy",
        "The share of rows whose most likely class is the true one. Higher is better.",
        lambda family, eta: 1 - _error_rate(family, eta),
    ),
    "auc": Yardstick(
        "AUC",
        "How often a row of one class is ranked correctly against a row of the other: 1 is always, "
        "0.5 is chance.",
        _measure("auc"),
        ranks_rows=True,
    ),
    "log_loss": Yardstick(
        "log loss",
        "A score for the predicted chances that punishes confident mistakes. Lower is better.",
        lambda family, eta: _deviance(family, eta) / 2,
        needs_chances=True,
    ),
    "deviance": Yardstick(
        "mean deviance",
        "How far the predicted counts lie from the actual ones. Lower is better.",
        _deviance,
        needs_chances=True,
    ),
    "deviance_explained": Yardstick(
        "gain on the empty model",
        "The share of the empty model's deviance that is avoided: 1 is all of it, 0 is none. Rare "
        "events are mostly chance, so a small share can still be useful.",
        _deviance,
        needs_chances=True,
        gain_on="empty",
    ),
    "predicted_over_actual": Yardstick(
        "predicted / actual total",
        "All predictions added up, over all actual counts added up. Near 1 is best.",
        _predicted_share,
    ),
    "concordance": Yardstick(
        "concordance",
        "Of two rows, how often the one with the higher predicted risk has its event first: 1 is "
        "always, 0.5 is chance.",
        _measure("concordance"),
        ranks_rows=True,
    ),
}
_BY_FAMILY = {
    "gaussian": ("rmse", "mae", "r2"),
    "binomial": ("accuracy", "auc", "log_loss"),
    "multinomial": ("accuracy", "log_loss"),
    "poisson": ("deviance", "deviance_explained", "predicted_over_actual"),
    "cox": ("concordance",),
}
# Any forecast of a trending series has an R squared near 1, so that would say nothing.
_FOR_FORECASTS = _BY_FAMILY | {
    "gaussian": ("rmse", "mae", "skill"),
    "poisson": ("rmse", *_BY_FAMILY["poisson"]),
}


class Accuracy(NamedTuple):
    """`scores[rival][measure]`, with the keys of `RIVALS` and `YARDSTICKS`. NaN where undefined."""

    n_rows: int
    scores: dict[str, dict[str, float]]

    def cells(self) -> list[list[str]]:
        """A header, then one row a measure."""
        rows = [
            [YARDSTICKS[key].label, *(number(scores[key]) for scores in self.scores.values())]
            for key in self.scores["model"]
        ]
        return [["measure", *map(RIVALS.__getitem__, self.scores)], *rows]

    def __str__(self) -> str:
        return table(self.cells())


class Scored(NamedTuple):
    """The rows that have weight and a prediction from every rival."""

    rows: Ints
    family: Family
    links: dict[str, Floats]  # by rival, (outputs, rows)


def assess(
    context: Context,
    y: Any,
    link: Floats,
    empty_link: Floats | None = None,
    naive_link: Floats | None = None,
    weights: Floats | None = None,
) -> Accuracy:
    """Score a model, the empty model and a naive rule on the same rows, such as a test file's.

    `y` is as `fit` takes it. Links are shaped as `predict(X, offset, kind="link")` gives them.
    A row is left out of every score if any link is NaN there. The empty model is the fit to one
    column of zeros.
    """
    return accuracy_of(context, scored_rows(context, y, (link, empty_link, naive_link), weights))


def assess_held_out(
    cv: Validated, y: Any, naive_link: Floats | None = None, weights: Floats | None = None
) -> Accuracy:
    """`assess` for the predictions that the folds made for the rows they held out."""
    return accuracy_of(cv.best.context, held_out_rows(cv, y, naive_link, weights))


def held_out_rows(
    cv: Validated, y: Any, naive_link: Floats | None, weights: Floats | None
) -> Scored:
    rivals = cv.held_out_link.T, cv.empty_link.T, naive_link
    return scored_rows(cv.best.context, y, rivals, weights)


def scored_rows(
    context: Context, y: Any, rivals: tuple[Floats | None, ...], weights: Floats | None
) -> Scored:
    values = np.asarray(y)
    n = len(values)
    weights = np.ones(n) if weights is None else np.asarray(weights, float)
    links = {
        rival: np.asarray(link, float).reshape(n, -1).T
        for rival, link in zip(RIVALS, rivals, strict=True)
        if link is not None
    }
    is_missing = np.any([np.isnan(link).any(axis=0) for link in links.values()], axis=0)
    rows = np.flatnonzero((weights > 0) & ~is_missing)
    if not len(rows):
        raise ValueError("no row has both a weight and a prediction, so there is nothing to score")
    response = _response(context, values[rows].reshape(len(rows), -1).T)
    family = FAMILIES[context.family](response, weights[rows] / weights[rows].sum())
    return Scored(rows, family, {rival: link[:, rows] for rival, link in links.items()})


def _response(context: Context, values: np.ndarray) -> Floats:
    if context.classes is None:
        return np.ascontiguousarray(values, float)
    indicators = values == context.classes[:, None]
    if not (is_known := indicators.any(axis=0)).all():
        stranger = values[0, ~is_known].tolist()[0]
        raise ValueError(f"the target holds {stranger!r}, a class that the model was not fitted on")
    return indicators[not context.has_outputs :].astype(float)


def accuracy_of(context: Context, scored: Scored) -> Accuracy:
    def score(rival: str, yardstick: Yardstick) -> float:
        link = scored.links[rival]
        if yardstick.needs_chances and rival == "naive":
            return np.nan
        if yardstick.ranks_rows and rival == "empty" and not context.has_offset:
            link = np.zeros_like(link)  # Its folds' intercepts differ, but that is no ranking.
        return yardstick.score(scored.family, link)

    keys = (_FOR_FORECASTS if "naive" in scored.links else _BY_FAMILY)[context.family]
    scores = {rival: {key: score(rival, YARDSTICKS[key]) for key in keys} for rival in scored.links}
    for key in keys:
        if rival := YARDSTICKS[key].gain_on:
            mark = scores.get(rival, {}).get(key) or np.nan
            for by_key in scores.values():
                by_key[key] = 1 - by_key[key] / mark
    return Accuracy(len(scored.rows), scores)


def by_target(context: Context, scored: Scored, most: int) -> list[list[str]]:
    """A header, then the model's scores on each of several numeric targets."""
    family, link, keys = scored.family, scored.links["model"], _BY_FAMILY["gaussian"]
    cells = [["target", *(YARDSTICKS[key].label for key in keys)]]
    for at in range(min(len(link), most)):
        alone = type(family)(family.y[[at]], family.weights)
        scores = (number(YARDSTICKS[key].score(alone, link[[at]])) for key in keys)
        cells.append([output_name(context, at), *scores])
    return cells
