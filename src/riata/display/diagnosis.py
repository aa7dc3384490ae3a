"""A diagnosis as sentences, each of which says what to do."""

import numpy as np

from riata.display.inference import name_of
from riata.display.text import count, number
from riata.inference.diagnosis import Findings
from riata.runtime.arrays import Ints
from riata.tables.model import Context

_CLOSE = 0.05
_WEAK, _STRONG = 0.05, 0.1  # restricted eigenvalues, over the selected columns' mean variance
_MOST_NAMED = 5


def sentences(context: Context, found: Findings, support: Ints, variance: float) -> tuple[str, ...]:
    said = [_on_margins(context, found, support), _on_uniqueness(found), _on_twins(context, found)]
    if not np.isnan(found.irrepresentable):
        said += [_on_irrepresentability(context, found), _on_eigenvalue(found, variance)]
    return tuple(said)


def _on_margins(context: Context, found: Findings, support: Ints) -> str:
    outside = np.setdiff1d(np.arange(context.n_columns), support)
    if not len(outside):
        return "Every feature is selected: use a larger alpha if you want fewer."
    ranked = outside[found.margin[outside].argsort(kind="stable")]
    close, least = ranked[found.margin[ranked] < _CLOSE], found.margin[ranked[0]]
    if least < -1e-3:
        return (
            f"The fit is not optimal, since {_quoted(context, ranked[0])} pulls {-least:.1%} "
            "harder than alpha allows: fit again with a smaller tol or a larger max_iter."
        )
    if not len(close):
        return (
            f"The nearest unselected feature, {_quoted(context, ranked[0])}, is {least:.0%} short "
            "of entering, so you can round alpha without bringing in more."
        )
    named = _some([_quoted(context, it) for it in close[:_MOST_NAMED]], len(close))
    return (
        f"{count(len(close), 'unselected feature is', 'unselected features are')} within "
        f"{_CLOSE:.0%} of entering ({named}): "
        "do not read absence from the model as no effect, and use stability_selection to see what "
        "survives resampling."
    )


def _on_uniqueness(found: Findings) -> str:
    if found.unique:
        return "The solution is unique, so you can expect this same model from any exact solver."
    verdict = "could not be shown to be" if found.unique is None else "is not"
    return (
        f"The solution {verdict} unique, and other coefficients may fit exactly as well: drop "
        "columns that repeat others, or set l1_ratio just below 1, before you interpret them."
    )


def _on_twins(context: Context, found: Findings) -> str:
    if not found.twins:
        return "No unselected feature is a near-twin of a selected one, so none needs merging."
    pairs = [
        f"{_quoted(context, column)} with {_quoted(context, selected)} at {correlation:.3f}"
        for column, selected, correlation in found.twins[:_MOST_NAMED]
    ]
    twins = count(len(found.twins), "unselected feature is", "unselected features are")
    return (
        f"{twins} nearly the same as a selected one ({_some(pairs, len(found.twins))}), and the "
        "data can hardly say which matters: report them together, or keep them together with "
        "feature_groups or an l1_ratio below 1."
    )


def _on_irrepresentability(context: Context, found: Findings) -> str:
    value = number(found.irrepresentable, 3)
    if found.rival is None or found.irrepresentable < 1 - 1e-9:
        return (
            f"The irrepresentable condition holds ({value} < 1), so if these are the true features "
            "and signs, more rows will let this penalty find exactly them: keep it."
        )
    remedy = "" if context.adaptive else "select with the adaptive Lasso, or "
    return (
        f"The irrepresentable condition fails ({value}, not below 1, at "
        f"{_quoted(context, found.rival)}), so if these are the true features, no number of rows "
        f"will let this penalty find exactly them: {remedy}test with debiased_lasso."
    )


def _on_eigenvalue(found: Findings, variance: float) -> str:
    lower, upper = found.restricted_eigenvalue
    bounds = (
        f"The restricted eigenvalue has the lower bound {number(lower, 3)} and the upper bound "
        f"{number(upper, 3)}"
    )
    if lower == upper:
        bounds = f"The restricted eigenvalue is {number(lower, 3)}, where its two bounds meet"
    if upper < _WEAK * variance:
        return (
            f"{bounds}, so quite different coefficients predict almost the same: use the "
            "predictions, and look at intervals before you trust the size of an effect."
        )
    if lower >= _STRONG * variance:
        return f"{bounds}, so you can take good predictions as a sign of good coefficients."
    return (
        f"{bounds}, which neither shows nor rules out that the coefficients are well determined: "
        "look at their intervals from debiased_lasso or selective_inference."
    )


def _quoted(context: Context, column: int) -> str:
    return f"'{name_of(context, column)}'"


def _some(shown: list[str], total: int) -> str:
    return ", ".join(shown) + f", and {total - len(shown):,} more" * (total > len(shown))
