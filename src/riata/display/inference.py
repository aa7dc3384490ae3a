"""Stability selection, p-values and posteriors in words."""

from typing import TYPE_CHECKING, Protocol

import numpy as np

from riata.display.effects import output_name
from riata.display.text import LONGEST_NAME, Summary, count, number, printable, table, wrapped
from riata.runtime.arrays import Floats, Ints
from riata.tables.model import Context

if TYPE_CHECKING:  # They load parts of SciPy that every command would wait for.
    from riata.inference.convergence import Convergence
    from riata.inference.estimates import Estimates

_METHODS = {
    "polyhedral": (
        "Polyhedral inference",
        "Each effect is that in the model of the selected features. The p-values and intervals "
        "allow for the selection, provided that alpha was fixed without looking at y.",
    ),
    "split": (
        "Sample splitting",
        "Half of the rows selected these features, and the other half tested them. Each effect is "
        "that in the model of the selected features. Another random_state gives another split; "
        "splits=50 joins many.",
    ),
    "repeated splits": (
        "Repeated sample splitting",
        "In each split, half of the rows selected features and the other half tested them. The "
        "p-values and intervals hold for all features at once, if the halves select the real ones.",
    ),
    "debiased": (
        "Debiased Lasso",
        "Each effect is that in the model of all the features. The p-values and intervals hold if "
        "few of the true effects are large.",
    ),
}
_ADJUSTED = {"holm": "Holm", "bh": "FDR (BH)", "by": "FDR (BY)"}
_PRIORS = {"laplace": "Laplace", "horseshoe": "horseshoe", "spike_slab": "spike-and-slab"}


class Stable(Protocol):
    @property
    def context(self) -> Context: ...
    @property
    def frequency(self) -> Floats: ...
    @property
    def support(self) -> Ints: ...
    @property
    def threshold(self) -> float: ...
    @property
    def bound(self) -> float: ...
    @property
    def n_features(self) -> int: ...
    @property
    def pairs(self) -> int: ...
    @property
    def assumption(self) -> str: ...


class Tested(Protocol):
    @property
    def context(self) -> Context: ...
    @property
    def found(self) -> "Estimates": ...
    @property
    def adjusted_pvalue(self) -> Floats: ...
    @property
    def significant(self) -> Ints: ...
    @property
    def method(self) -> str: ...
    @property
    def level(self) -> float: ...
    @property
    def adjust(self) -> str: ...
    @property
    def alpha(self) -> float: ...
    @property
    def sigma(self) -> float | None: ...
    @property
    def notes(self) -> tuple[str, ...]: ...


class Sampled(Protocol):
    @property
    def context(self) -> Context: ...
    @property
    def prior(self) -> str: ...
    @property
    def coef(self) -> Floats: ...
    @property
    def sigma(self) -> Floats: ...
    @property
    def mean(self) -> Floats: ...
    @property
    def inclusion(self) -> Floats | None: ...
    @property
    def convergence(self) -> "Convergence": ...
    @property
    def thinning(self) -> int: ...


def describe_stability(result: Stable) -> str:
    selected = f"{len(result.support):,} of {count(result.context.n_columns, 'feature')}"
    return f"{selected}, with at most {number(result.bound, 3)} false expected"


def most_frequent(result: Stable) -> Ints:
    return (-result.frequency).argsort(kind="stable")[: np.count_nonzero(result.frequency)]


def summarise_stability(result: Stable, top: int | None) -> Summary:
    context, ranked, stable = result.context, most_frequent(result), set(result.support.tolist())
    heading = (
        f"{_heading('Stability selection', context)}\n"
        f"{2 * result.pairs:,} half-samples each selected up to {result.n_features:,}; "
        f"a frequency of {number(result.threshold, 3)} is stable\n"
        f"stable: {describe_stability(result)} (assumption: {result.assumption})"
    )
    rows = [
        [name_of(context, column), f"{result.frequency[column]:.2f}", "yes" * (column in stable)]
        for column in ranked[:top]
    ]
    advice = (
        "No feature is stable. Correlated features share their selections: see whether the most "
        "frequent ones are near-twins (riata.diagnose), and give those as feature_groups."
    )
    listing = _listing(["feature", "frequency", "stable"], rows, len(ranked))
    return _paragraphs(heading, listing, wrapped(advice) * (not stable))


def describe_inference(result: Tested) -> str:
    tested = count(len(result.found.columns), "feature")
    significant = f"{len(result.significant):,} significant at {number(1 - result.level)}"
    return f"{result.method}, {tested} tested, {significant} after adjustment"


def most_significant(result: Tested) -> tuple[Ints, Ints]:
    """The outputs and positions of the effects, by p-value and then by standardised size."""
    columns, estimate, pvalue, _ = result.found
    size = np.abs(estimate) * result.context.spread[columns]
    return np.divmod(np.lexsort((-size.ravel(), pvalue.ravel())), max(len(columns), 1))


def summarise_inference(result: Tested, top: int | None) -> Summary:
    context, (columns, estimate, pvalue, interval) = result.context, result.found
    (title, meaning), adjusted = _METHODS[result.method], np.atleast_2d(result.adjusted_pvalue)
    noise = "" if result.sigma is None else f", noise {number(result.sigma)}"
    lines = [
        _heading(title, context),
        f"alpha {number(result.alpha)}{noise}; {describe_inference(result).partition(', ')[2]}",
    ]
    if context.family == "binomial":
        lines.append(f"effects are on the log odds of class {output_name(context, 1)}")
    outputs, positions = most_significant(result)
    header = ["feature", "estimate", *_ends(result.level), "p-value", _ADJUSTED[result.adjust]]
    width = len(header) - (result.method == "repeated splits")
    rows = [
        [
            name_of(context, columns[at], output),
            *map(number, (estimate[output, at], *interval[output, at])),
            *(_pvalue(it[output, at], 1 - result.level) for it in (pvalue, adjusted)),
        ][:width]
        for output, at in zip(outputs[:top], positions[:top], strict=True)
    ]
    notes = [meaning if len(columns) else "Nothing was selected.", *result.notes]
    if np.isinf(interval).any():
        notes.append(
            "An infinite interval means that the data cannot determine the effect: on the rows "
            "that test it, its column is left out, constant, or a combination of others."
        )
    listing = _listing(header[:width], rows, len(positions))
    return _paragraphs("\n".join(lines), listing, *map(wrapped, notes))


def _pvalue(value: float, limit: float) -> str:
    """Two digits, or as many as it takes to show on which side of the limit it lies."""
    spelt = (f"{value:.{digits}g}" for digits in range(2, 18))
    return next((it for it in spelt if (float(it) <= limit) == (value <= limit)), str(value))


def describe_posterior(result: Sampled) -> str:
    chains, draws, p = result.coef.shape
    sampled = f"{count(chains, 'chain')} of {count(draws, 'draw')}"
    verdict = "converged" if result.convergence.is_good else "NOT converged"
    return f"{_PRIORS[result.prior]} prior, {count(p, 'feature')}, {sampled}, {verdict}"


def describe_convergence(convergence: "Convergence") -> str:
    least = min(convergence.bulk.min(), convergence.tail.min())
    return f"largest R-hat {convergence.rhat.max():.3f}, least effective sample size {least:,.0f}"


def largest_effects(result: Sampled) -> Ints:
    return (-np.abs(result.mean) * result.context.spread).argsort(kind="stable")


def credible_interval(draws: Floats, level: float) -> Floats:
    """Equal-tailed, over the first two axes. The ends are a new last axis."""
    return np.moveaxis(np.quantile(draws, [(1 - level) / 2, (1 + level) / 2], axis=(0, 1)), 0, -1)


def summarise_posterior(result: Sampled, top: int | None, level: float) -> Summary:
    context, convergence, inclusion = result.context, result.convergence, result.inclusion
    shown = largest_effects(result)[:top]
    low, high = map(number, credible_interval(result.sigma, level))
    heading = (
        f"{_heading('Posterior', context)}\n{describe_posterior(result)}\n"
        f"{describe_convergence(convergence)}; {count(result.thinning, 'sweep')} a draw\n"
        f"noise {number(result.sigma.mean())} ({low} to {high})"
    )
    header = ["feature", "mean", *_ends(level), "R-hat", "ESS"]
    rows = [
        [
            name_of(context, column),
            *map(
                number, (result.mean[column], *credible_interval(result.coef[..., column], level))
            ),
            f"{convergence.rhat[column]:.3f}",
            f"{convergence.bulk[column]:,.0f}",
            *([] if inclusion is None else [f"{inclusion[column]:.3f}"]),
        ]
        for column in shown
    ]
    header += ["inclusion"] * (inclusion is not None)
    return _paragraphs(heading, _listing(header, rows, context.n_columns))


def name_of(context: Context, column: int, output: int | None = None) -> str:
    name = printable(context.name(column), LONGEST_NAME)
    has_output = output is not None and context.has_outputs
    return f"{name} ({output_name(context, output or 0)})" if has_output else name


def _heading(title: str, context: Context) -> str:
    shape = f"{count(context.n_rows, 'row')}, {count(context.n_columns, 'feature')}"
    return f"{title}, {context.family} family: {shape}"


def _ends(level: float) -> list[str]:
    return [f"{number(100 * level)}% from", "to"]


def _listing(header: list[str], rows: list[list[str]], total: int) -> str:
    more = f"\n... and {total - len(rows):,} more" * (total > len(rows))
    return table([header, *rows]) + more if rows else ""


def _paragraphs(*parts: str) -> Summary:
    return Summary("\n\n".join(filter(None, parts)))
