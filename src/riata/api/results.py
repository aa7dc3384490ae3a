"""What the public functions return."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, overload

import numpy as np
import scipy.sparse as sp

from riata.api.arrays import real_array
from riata.api.options import rows_shown
from riata.api.prediction import from_link, predict
from riata.display.effects import effects_of
from riata.display.summaries import (
    describe_fit,
    describe_path,
    describe_validation,
    explained,
    summarise_fit,
    summarise_path,
    summarise_validation,
)
from riata.display.text import Summary, count
from riata.families.base import Measure
from riata.families.cox import Cox
from riata.families.registry import FAMILIES
from riata.runtime.arrays import Floats, Ints
from riata.selection.rules import Curve
from riata.solvers.solution import Solution
from riata.solvers.task import Task
from riata.tables.model import Baseline, Context

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from riata.api.criteria import Choice
    from riata.api.trace import Trace


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """The model at one alpha, with coefficients in the units of the data.

    Attributes:
        n_iter: the work of the whole call: working sets solved, epochs or knots.
        baseline: for a Cox model, the event `times` and the log of the cumulative hazard at each.
        trace: the `Trace`, if `fit` was asked for one.
    """

    context: Context
    solution: Solution
    baseline: Baseline | None = None
    n_iter: int = 0  # the work of the whole call: working sets solved, epochs or knots
    trace: "Trace | None" = None

    @property
    def alpha(self) -> float:
        """The strength of the penalty."""
        return float(self.solution.alphas[0])

    @cached_property
    def coef(self) -> Floats:
        """Shape (p,), or (outputs, p) for several responses or classes."""
        size = self.solution.intercepts.size * self.context.n_columns
        coef = np.zeros(size, self.solution.values.dtype)
        coef[self.solution.indices] = self.solution.values
        return coef.reshape(-1, self.context.n_columns) if self.context.has_outputs else coef

    @property
    def intercept(self) -> Any:
        """A number, or one for each output."""
        intercepts = self.solution.intercepts[0]
        return intercepts.copy() if self.context.has_outputs else float(intercepts[0])

    @property
    def support(self) -> Ints:
        """The indices of the selected columns, sorted."""
        return np.unique(self.solution.indices % self.context.n_columns)

    @property
    def names(self) -> tuple[str, ...]:
        """One for each column of `coef`: x0, x1, ... where X had none."""
        return self.context.all_names

    @property
    def coefficients(self) -> dict[str, Any]:
        """The selected columns by name, largest standardised effect first.

        Each has a number, or a list with one for each output.
        """
        columns = dict.fromkeys(effects_of(self).columns.tolist())
        return {self.context.name(column): self.coef[..., column].tolist() for column in columns}

    @property
    def gap(self) -> float:
        """The objective is within this share of the best possible."""
        return float(self.solution.gaps[0])

    @property
    def relax(self) -> float:
        """The unpenalised refit's share in the coefficients. `gap` is the Lasso's before it."""
        return self.context.relax

    @property
    def refit_ridge(self) -> float:
        """The alpha of the ridge that kept a refit finite on separable rows; otherwise 0."""
        return self.context.refit_ridges.get(self.alpha, 0.0)

    @property
    def classes(self) -> np.ndarray | None:
        """The labels, sorted. A binomial model gives the probability of the second."""
        return self.context.classes

    @property
    def deviance_ratio(self) -> float:
        """The share of the empty model's deviance explained in training: R^2, if Gaussian."""
        return explained(self)

    def summary(self, top: int | None = 20) -> Summary:
        """The model in words, with its `top` largest standardised effects, or all for None."""
        return summarise_fit(self, rows_shown(top))

    def __repr__(self) -> str:
        return f"<Fit: {describe_fit(self)}>"

    def predict(self, X: Any, offset: Any = None, kind: str = "mean") -> np.ndarray:
        """The "mean" (a probability, a count, a relative hazard), the "link" or the "class"."""
        return predict(self.context, self.solution, X, offset, kind)[0]

    def save(self, file: str | os.PathLike[str]) -> None:
        """Write the model as JSON, which `riata.load` reads back."""
        from riata.tables.model_file import write_model

        write_model(file, self.context, self.solution, self.baseline)

    def survival(self, X: Any, times: Any = None, offset: Any = None) -> Floats:
        """For a Cox model, each row's chance of surviving past each time, as (rows, times).

        The default times are those of the training events, `baseline.times`.
        """
        if self.context.family != "cox":
            raise ValueError(f"survival curves need family='cox', not {self.context.family!r}")
        if self.baseline is None:
            raise ValueError("this model has no baseline hazard: refit at its alpha")
        return survival_at(self.baseline, times, self.predict(X, offset, "link"))


def survival_at(baseline: Baseline, times: Any, link: Floats) -> Floats:
    known, log_hazard = baseline
    if times is not None:
        times = np.atleast_1d(real_array("times", times))
        if times.ndim > 1 or np.isnan(times).any():
            raise ValueError("times must be a list of numbers, none of them NaN")
        log_hazard = np.append(-np.inf, log_hazard)[known.searchsorted(times, side="right")]
    curves = link[:, None] + log_hazard  # This may be most of memory, so it is the only copy.
    with np.errstate(over="ignore"):
        np.exp(curves, out=curves)
    return np.exp(np.negative(curves, out=curves), out=curves)


@dataclass(frozen=True, eq=False, repr=False)
class Path:
    """Models at decreasing alphas. `path[i]` is a `Fit`, and `path[i:j]` a `Path`."""

    context: Context
    solution: Solution
    # A Cox path keeps its data, since a baseline hazard for every alpha could be larger still.
    survival_task: Task | None = None
    n_iter: int = 0

    @property
    def alphas(self) -> Floats:
        """The strengths of the penalty, from the largest down."""
        return self.solution.alphas

    @cached_property
    def coefs(self) -> sp.csr_array:
        """Shape (alphas, outputs x p)."""
        solution = self.solution
        shape = len(self), solution.intercepts.shape[1] * self.context.n_columns
        starts = np.append(0, solution.counts.cumsum())
        return sp.csr_array((solution.values, solution.indices, starts), shape=shape, copy=True)

    @property
    def intercepts(self) -> Floats:
        """Shape (alphas,), or (alphas, outputs)."""
        intercepts = self.solution.intercepts
        return intercepts if self.context.has_outputs else intercepts[:, 0]

    @property
    def gaps(self) -> Floats:
        """The `Fit.gap` of each model."""
        return self.solution.gaps

    @property
    def sizes(self) -> Ints:
        """How many columns are selected at each alpha."""
        return self.solution.sizes

    def __len__(self) -> int:
        return len(self.alphas)

    def __iter__(self) -> Iterator[Fit]:
        return (self[position] for position in range(len(self)))

    @overload
    def __getitem__(self, position: int) -> Fit: ...
    @overload
    def __getitem__(self, position: slice) -> "Path": ...
    def __getitem__(self, position: int | slice) -> "Fit | Path":
        if isinstance(position, slice):
            kept = range(len(self))[position]
            if not kept or kept.step < 0:
                raise IndexError("a slice of a path must keep at least one alpha, and their order")
            parts = [self.solution.part(at, at + 1) for at in kept]
            return replace(self, solution=Solution.joined(parts))
        if not hasattr(position, "__index__"):
            raise TypeError(f"a path is indexed by position, as in path[0], not by {position!r}")
        if not -len(self) <= position < len(self):
            raise IndexError(f"the path has {count(len(self), 'model')}, and none at {position}")
        position = int(position) % len(self)
        solution = self.solution if len(self) == 1 else self.solution.part(position, position + 1)
        task = self.survival_task
        if task is None:
            return Fit(self.context, solution, None, self.n_iter)
        rows = task.weighted_rows()
        family = task.family.on_rows(rows, task.family.weights[rows])
        assert isinstance(family, Cox)
        baseline = Baseline(*family.baseline(solution.link(task, rows)[0]))
        return Fit(self.context, solution, baseline, self.n_iter)

    def predict(self, X: Any, offset: Any = None, kind: str = "mean") -> np.ndarray:
        """As `Fit.predict`, with a first axis for the alphas."""
        return predict(self.context, self.solution, X, offset, kind)

    def choose(
        self, criterion: str = "bic", sigma: float | None = None, gamma: float = 0.5
    ) -> "Choice":
        """The model with the least "aic", "bic" or "ebic", the extended BIC with weight `gamma`.

        For least squares, the noise's standard deviation `sigma` is estimated unless it is given.
        """
        from riata.api.criteria import choose

        return choose(self, criterion, sigma, gamma)

    def summary(self, top: int | None = 20) -> Summary:
        """The size, fit and gap at `top` evenly spaced alphas, or at all for None."""
        return summarise_path(self, rows_shown(top))

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the standardised coefficients against alpha, and name the largest."""
        from riata.display.plots import plot_path

        return plot_path(ax, self.context, self.solution)

    def __repr__(self) -> str:
        return f"<Path: {describe_path(self)}>"


@dataclass(frozen=True, eq=False, repr=False)
class CrossValidation:
    """Held-out scores along a path, and the model that they choose.

    Attributes:
        best: the chosen `Fit`, on all the rows.
        path: the `Path` on all the rows.
        measure: the name of the score.
        rule: the rule that chose `best`; never "auto".
        positions: for each rule, where on the grid it lands.
        by_l1_ratio: the best mean score of each ratio that was tried.
        by_relax: the scores of each share of the refit that was tried. 0 is the Lasso itself.
        notes: sentences on dropped folds and the grid's edge.
    """

    path: Path
    best: Fit
    curve: Curve
    measure: str
    rule: str
    positions: dict[str, int]
    link: Floats | Callable[[], Floats]  # `held_out_link`, or the pass over X that finds it
    by_l1_ratio: dict[float, float]
    notes: tuple[str, ...]
    # As `held_out_link`, for the model with only the intercept and the offset.
    empty_link: Floats
    by_relax: dict[float, Curve]

    @cached_property
    def held_out_link(self) -> Floats:
        """(outputs, n) each row's linear predictor from the folds that held it out, or NaN."""
        return self.link() if callable(self.link) else self.link

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"link": self.held_out_link}  # The data stay behind.

    @property
    def alphas(self) -> Floats:
        """The grid that was scored, from the largest alpha down."""
        return self.path.alphas

    @property
    def mean(self) -> Floats:
        """The held-out score at each alpha, averaged over the folds."""
        return self.curve.mean

    @property
    def se(self) -> Floats:
        """The standard error of `mean`."""
        return self.curve.se

    @property
    def alpha_min(self) -> float:
        """The alpha with the best score."""
        return float(self.alphas[self.positions["min"]])

    @property
    def alpha_1se(self) -> float:
        """The largest alpha that scores within one standard error of the best."""
        return float(self.alphas[self.positions["1se"]])

    @property
    def l1_ratio(self) -> float:
        """The ratio of `path` and `best`: of several, the one that scored best."""
        return self.path.context.options["l1_ratio"]

    @property
    def relax(self) -> float:
        """The refit's share in `path`, `best` and the scores."""
        return self.path.context.relax

    @property
    def score(self) -> float:
        """The held-out score of `best`."""
        return float(self.mean[self.positions[self.rule]])

    @property
    def scoring(self) -> Measure:
        """The `label` of `measure`, and whether `higher_is_better`."""
        return FAMILIES[self.path.context.family].measures[self.measure]

    @property
    def predictions(self) -> Floats:
        """Held-out predictions of the chosen model, shaped like those of `best.predict`."""
        return from_link(self.path.context, self.held_out_link[None], "mean")[0]

    def summary(self, top: int | None = 20) -> Summary:
        """As `best.summary`, with what each rule would keep and score."""
        return summarise_validation(self, rows_shown(top))

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the held-out score against alpha, with the choices of the rules."""
        from riata.display.plots import plot_curve

        return plot_curve(ax, self)

    def __repr__(self) -> str:
        return f"<CrossValidation: {describe_validation(self)}>"
