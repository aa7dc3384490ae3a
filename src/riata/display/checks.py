"""The report's sections on how far a selection can be trusted."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from riata.display.inference import (
    Sampled,
    Stable,
    Tested,
    credible_interval,
    describe_convergence,
    largest_effects,
    most_frequent,
    most_significant,
    name_of,
)
from riata.display.text import count, number
from riata.display.wording import COEFFICIENT_MEANINGS
from riata.runtime.arrays import Ints

_MOST_DRAWN, _MOST_LISTED = 20, 200
_METHODS = {
    "split": "A random half of the rows selected features afresh, and the other half tested them, "
    "so these may differ from the model's own. Each effect is that among the features listed.",
    "repeated splits": "Many times over, a random half of the rows selected features afresh, and "
    "the other half tested them. The intervals and p-values hold for all features at once.",
    "debiased": "Every feature was tested, with the penalty's pull towards zero taken out (the "
    "debiased Lasso). Each effect is that among all the features. The intervals hold if few of "
    "the true effects are large.",
}
_PRIORS = {
    "horseshoe": "most effects are next to nothing and a few are large (the horseshoe prior)",
    "laplace": "small effects are likelier than large ones (the Laplace prior)",
    "spike_slab": "each feature has either no effect at all or a real one (spike and slab)",
}


class Checks(NamedTuple):
    """Those that were asked for."""

    stability: Stable | None = None
    intervals: Tested | None = None
    posterior: Sampled | None = None
    level: float = 0.95  # of the posterior's intervals
    diagnosis: Sequence[str] = ()


class Section(NamedTuple):
    title: str
    verdict: str
    method: str
    cells: list[list[str]]  # a header, then a row for each feature that is listed
    total: int  # the rows that there were to list
    notes: Sequence[str]
    draw: Callable[..., Any]  # takes the axes and how many rows to draw
    caption: str

    @property
    def drawn(self) -> int:
        return min(len(self.cells) - 1, _MOST_DRAWN)


def sections(checks: Checks, selected: Ints) -> list[Section]:
    """`selected` is the columns of the model that the report is about."""
    in_model, found = set(selected.tolist()), []
    if checks.stability is not None:
        found.append(_on_stability(checks.stability, in_model))
    if checks.intervals is not None:
        found.append(_on_intervals(checks.intervals, in_model))
    if checks.posterior is not None:
        found.append(_on_posterior(checks.posterior, checks.level, in_model))
    return found


def _listed(standing_out: int) -> int:
    return min(max(standing_out, _MOST_DRAWN), _MOST_LISTED)


def _yes(is_so: Any) -> str:
    return "yes" if is_so else ""


def _on_stability(result: Stable, in_model: set[int]) -> Section:
    from riata.display.inference_plots import plot_stability

    ranked, stable = most_frequent(result), set(result.support.tolist())
    rows = [
        [
            name_of(result.context, column),
            f"{result.frequency[column]:.0%}",
            _yes(column in stable),
            _yes(column in in_model),
        ]
        for column in ranked[: _listed(len(stable))]
    ]
    verdict = "No feature is stable: which ones are selected depends on the rows at hand."
    if stable:
        verdict = (
            f"{count(len(stable), 'feature is', 'features are')} stable. On average, the number "
            f"that get this far by chance is at most {number(result.bound, 2)}."
        )
    method = (
        f"The selection was repeated on {2 * result.pairs:,} random halves of the rows, each "
        f"keeping up to {count(result.n_features, 'feature')}. One that is kept in at least "
        f"{result.threshold:.0%} of them is called stable. Features that are much alike share "
        "their selections, so each can look unstable."
    )
    cells = [["feature", "selected in", "stable", "in the model"], *rows]
    draw = partial(plot_stability, result=result)
    caption = "How often each feature was selected. Blue ones reach the dashed threshold."
    return Section(
        "Stability under resampling", verdict, method, cells, len(ranked), (), draw, caption
    )


def _on_intervals(result: Tested, in_model: set[int]) -> Section:
    from riata.display.inference_plots import plot_inference

    (columns, estimate, _, interval), level = result.found, f"{number(100 * result.level)}%"
    adjusted, (outputs, positions) = np.atleast_2d(result.adjusted_pvalue), most_significant(result)
    is_clear = adjusted <= 1 - result.level
    rows = [
        [
            name_of(result.context, columns[at], output),
            number(estimate[output, at]),
            _range(*interval[output, at]),
            f"{adjusted[output, at]:.2g}" if adjusted[output, at] >= 1e-4 else "< 0.0001",
            _yes(is_clear[output, at]),
            _yes(columns[at] in in_model),
        ]
        for output, at in list(zip(outputs, positions, strict=True))[: _listed(is_clear.sum())]
    ]
    verdict = "The half of the rows that selects found no feature to test."
    if len(columns):
        clear = len(result.significant)
        verdict = (
            f"Of {count(len(columns), 'feature')} tested, {f'{clear:,}' if clear else 'none'} "
            f"{'show' if clear > 1 else 'shows'} an effect that is hard to put down to chance."
        )
    meaning = (
        f"Intervals like these hold the true effect {level} of the time. The p-values allow for "
        f"the number of tests, and one of at most {number(1 - result.level)} is called "
        "significant. An effect that is not significant may still be real. An estimate is "
        f"{COEFFICIENT_MEANINGS[result.context.family]} for one more unit of the feature."
    )
    header = ["feature", "estimate", f"{level} interval", "p-value", "significant", "in the model"]
    return Section(
        "Confidence intervals",
        verdict,
        f"{_METHODS[result.method]} {meaning}",
        [header, *rows],
        len(positions),
        result.notes,
        partial(plot_inference, result=result),
        "Each effect and its interval, for a change of one standard deviation in the feature.",
    )


def _on_posterior(result: Sampled, level: float, in_model: set[int]) -> Section:
    from riata.display.inference_plots import plot_posterior

    ends, inclusion = credible_interval(result.coef, level), result.inclusion
    is_clear, ranked = (ends[:, 0] > 0) | (ends[:, 1] < 0), largest_effects(result)
    percent = f"{number(100 * level)}%"
    rows = [
        [
            name_of(result.context, column),
            number(result.mean[column]),
            _range(*ends[column]),
            _yes(is_clear[column]) if inclusion is None else f"{inclusion[column]:.0%}",
            _yes(column in in_model),
        ]
        for column in ranked[: _listed(is_clear.sum())]
    ]
    evidence = "excludes 0" if inclusion is None else "chance of an effect"
    clear = count(int(is_clear.sum()), "feature has", "features have")
    doubt = "" if result.convergence.is_good else " That is rough: the simulation did not converge."
    chains = describe_convergence(result.convergence)
    return Section(
        "Plausible effects (Bayesian)",
        f"{clear} a credible interval that excludes 0.{doubt}",
        f"Starting from the belief that {_PRIORS[result.prior]}, and given these data, each effect "
        f"lies in its interval with a probability of {percent}.",
        [["feature", "mean", f"{percent} interval", evidence, "in the model"], *rows],
        len(ranked),
        [
            f"The simulation behind this converged: {chains}."
            if result.convergence.is_good
            else f"The simulation behind this did NOT converge, so take it as rough: {chains}."
        ],
        partial(plot_posterior, result=result, level=level),
        "Each effect and its interval, for a change of one standard deviation in the feature.",
    )


def _range(low: float, high: float) -> str:
    return "cannot be told" if high - low == np.inf else f"{number(low)} to {number(high)}"
