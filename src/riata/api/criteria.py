"""Choosing a model from a path by an information criterion."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from riata.api.options import number, one_of
from riata.api.results import Fit, Path
from riata.display.summaries import describe_fit
from riata.runtime.arrays import EPSILON, Floats, Ints
from riata.selection.criteria import CRITERIA, noise_variance, prices

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class Choice:
    """An information criterion at each alpha of a path, and the model where it is least.

    Attributes:
        path: the `Path` that was judged.
        criterion: "aic", "bic" or "ebic".
        values: the criterion at each alpha.
        sigma: the noise's standard deviation, for least squares.
    """

    path: Path
    criterion: str
    values: Floats
    sigma: float | None  # the noise's standard deviation, for least squares

    @property
    def position(self) -> int:
        """Where on the path the criterion is least."""
        return int(self.values.argmin())

    @property
    def best(self) -> Fit:
        """The `Fit` there."""
        return self.path[self.position]

    @property
    def alpha(self) -> float:
        """The alpha of `best`."""
        return float(self.path.alphas[self.position])

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the criterion against alpha."""
        from riata.display.solver_plots import plot_criterion

        return plot_criterion(ax, self.path.solution, self.values, self.criterion.upper())

    def __repr__(self) -> str:
        return f"<Choice: {describe_fit(self.best)}, by {self.criterion.upper()}>"


def choose(path: Path, criterion: str, sigma: float | None, gamma: float) -> Choice:
    one_of("criterion", criterion, CRITERIA)
    context, solution = path.context, path.solution
    if context.options["l1_ratio"] == 0:
        raise ValueError(
            "an information criterion counts selected features, and ridge selects them all. "
            "Use cross_validate."
        )
    n, p, outputs = context.n_rows, context.n_columns, solution.intercepts.shape[1]
    deviance, freedom = 2 * n * solution.losses, _freedom(path)
    if context.family == "gaussian":
        if sigma is None:
            observations = outputs * (n - context.options["fit_intercept"])
            variance = noise_variance(deviance, freedom, observations, outputs * p)
            # Without noise, rounding error must not buy features.
            rounding = 1e4 * EPSILON * context.null_loss
            sigma = max(variance, n * rounding, np.finfo(float).tiny) ** 0.5
        elif number("sigma", sigma) == 0:
            raise ValueError("sigma must be positive")
        deviance = deviance / sigma**2
    elif sigma is not None:
        raise ValueError(f"sigma is for least squares, not family={context.family!r}")
    price = prices(criterion, freedom, solution.sizes, n, p, number("gamma", gamma))
    return Choice(path, criterion, deviance + price, sigma)


def _freedom(path: Path) -> Ints:
    """The coefficients that are neither zero nor on a bound."""
    solution, bounds = path.solution, path.context.options["bounds"]
    if bounds is None:
        return solution.counts
    column = solution.indices % path.context.n_columns
    is_held = (solution.values == bounds[0][column]) | (solution.values == bounds[1][column])
    rows = np.arange(len(path)).repeat(solution.counts)
    return solution.counts - np.bincount(rows[is_held], minlength=len(path))
