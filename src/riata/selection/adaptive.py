"""The adaptive Lasso's penalty factors, from a pilot fit that sees only the rows it is given."""

from typing import Any, NamedTuple

import numpy as np

from riata.runtime.arrays import Floats, Ints
from riata.runtime.progress import Progress
from riata.runtime.threads import parallel_map
from riata.selection.cross_validation import CrossValidator
from riata.selection.folds import Fold, is_partition, make_folds
from riata.selection.halves import degeneracy
from riata.solvers.batch import Limits, Method
from riata.solvers.grid import automatic_grid
from riata.solvers.path import solve_path
from riata.solvers.problem import Problem, set_up
from riata.solvers.solution import Solution
from riata.solvers.task import Task

_FOLDS, _ALPHAS = 5, 40
_NARROW = 128
PILOT_FITS = (_FOLDS + 1) * _ALPHAS
# A column with a larger factor could enter only below any alpha that rounding can resolve.
_LARGEST_FACTOR = 1e16


def _own_factors(task: Task) -> Floats:
    return np.ones(task.design.shape[1]) if task.penalty_factor is None else task.penalty_factor


class Adaptation(NamedTuple):
    """The pilot is the same model without these weights, at its best cross-validated alpha."""

    exponent: float
    groups: Ints | None  # of rows, which the pilot's folds keep whole
    least: int  # The pilot goes on past its best alpha until it has this many features.
    seed: int
    limits: Limits

    def across(
        self, task: Task, folds: list[Fold], progress: Progress
    ) -> tuple[Task, list[Floats], Floats]:
        """The adaptive task, each fold's factors from its training rows, and the pilots' gaps."""
        whole, gap = self.factors(task, folds, progress)
        in_folds = self._replace(limits=self.limits._replace(allow_separation=True))
        found = parallel_map(
            lambda fold: in_folds.factors(fold.trained(task), folds, progress), folds
        )
        factors, gaps = zip(*found, strict=True)
        return task._replace(penalty_factor=whole), list(factors), np.array([gap, *gaps])

    def factors(self, task: Task, outer: list[Fold], progress: Progress) -> tuple[Floats, float]:
        """The task's own factors over |pilot|^exponent, and the pilot's gap.

        The pilot's largest effect counts as 1, so that alpha keeps its units.
        """
        problem, pilot = self._pilot(task, self._folds(task, outer), progress)
        p, scale = task.design.shape[1], problem.scaling.factor
        given = _own_factors(task)
        column = pilot.indices % p
        squares: Any = np.bincount(column, (pilot.values / scale[column]) ** 2, p) * (given > 0)
        if task.groups is not None:
            squares = (np.bincount(task.groups, squares) / np.bincount(task.groups))[task.groups]
        shares = (squares / (squares.max() or 1)) ** (self.exponent / 2)
        left_out = np.where(given > 0, np.inf, 0.0)
        factors = np.divide(given, shares, left_out, where=shares * _LARGEST_FACTOR > 1)
        return factors, float(pilot.gaps[0])

    def _folds(self, task: Task, outer: list[Fold]) -> list[Fold]:
        """The outer folds within the task's rows, since they know which rows belong together."""
        weights, rows = task.family.weights, task.weighted_rows()
        folds = [fold._replace(test=fold.test[weights[fold.test] > 0]) for fold in outer]
        folds = [it for it in folds if len(it.test) and it.training_weights(weights).any()]
        if len(folds) > _FOLDS and is_partition(folds, task):
            merged = ([fold.test for fold in folds[at::_FOLDS]] for at in range(_FOLDS))
            folds = [Fold(np.sort(np.concatenate(tests))) for tests in merged]
        if not folds and len(rows if self.groups is None else np.unique(self.groups[rows])) > 1:
            folds = make_folds(_FOLDS, self.groups, task, self.seed)
        if task.family.strata() is not None:
            folds = [it for it in folds if not degeneracy(task, it.training_weights(weights))]
        return folds[-_FOLDS:]

    def _pilot(self, task: Task, folds: list[Fold], progress: Progress) -> tuple[Problem, Solution]:
        most = self.limits.max_features
        limits = self.limits._replace(max_features=most and 2 * most, method=Method())
        if folds:
            measure = next(iter(task.family.measures.values()))
            validator = CrossValidator(task, folds, measure, _ALPHAS, limits, progress)
            # Factors for the folds bring the four-decade grid. With few columns it costs little,
            # and then does not change with whether a fold has fewer rows than columns.
            is_narrow = task.design.shape[1] <= _NARROW
            found = validator.along_grid(
                task, [_own_factors(task)] * len(folds) if is_narrow else None
            )
            problem, path, best = found.problem, found.solution, found.curve.best
        else:  # Nothing can be held out, so the middle of the grid must do.
            problem = set_up(task, _ALPHAS, limits.max_features)
            path = solve_path(problem, automatic_grid(problem, _ALPHAS, limits), limits, progress)
            best = len(path.alphas) // 2
        # An empty pilot would leave no path. Whether its few features help is decided later.
        is_enough = (path.sizes >= self.least) & (path.counts > len(problem.penalty.free))
        is_enough[-1] = True
        best += int(is_enough[best:].argmax())
        return problem, path.part(best, best + 1)
