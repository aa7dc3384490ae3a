"""Cross-validation along a grid, which is extended or ended as the held-out error directs."""

import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from riata.designs.memory import MemoryWarning
from riata.families.base import Measure
from riata.runtime.arrays import Floats
from riata.runtime.progress import Progress
from riata.selection.early_end import PATIENCE, PATIENCE_OF_ONE_FOLD, length_past_best
from riata.selection.fold_fits import FoldFit, FoldFitter
from riata.selection.folds import Fold
from riata.selection.rules import Curve
from riata.selection.size import solve_for_size
from riata.solvers.batch import Limits
from riata.solvers.grid import automatic_grid, top_alpha
from riata.solvers.orthogonal import refined
from riata.solvers.path import solve_path, trace
from riata.solvers.problem import Problem, set_up
from riata.solvers.solution import Solution
from riata.solvers.task import Task

_EXTRA_DECADES = 2
_FURTHER_ALPHAS = 8  # at a time, where the first fold turned before the mean did


class Validated(NamedTuple):
    problem: Problem
    solution: Solution  # on all rows, before it is relaxed
    fits: list[FoldFit]
    curves: dict[float, Curve]  # for each share of the refit, from 0
    share: float  # the best of those that were asked for
    best_is_at_edge: bool = False
    ended_early: bool = False  # because held-out error had stopped improving

    @property
    def curve(self) -> Curve:
        return self.curves[self.share]


def adaptive_grid(problem: Problem, count: int, limits: Limits) -> Floats:
    """Adaptive effects enter in the order of their squares, so even a wide X needs four decades."""
    return top_alpha(problem, limits) * np.logspace(0, -4, count)


class CrossValidator:
    def __init__(
        self,
        task: Task,
        folds: list[Fold],
        measure: Measure,
        alphas: Floats | int,
        limits: Limits,
        progress: Progress,
        shares: Sequence[float] = (0.0,),
    ) -> None:
        """`shares` are the refit's in the relaxed Lasso. 0, the Lasso itself, is always scored."""
        self.asked, self.shares = shares, sorted({0.0, *shares})
        self.folds, self.alphas = folds, alphas
        self.limits, self.progress = limits, progress
        self.fold_limits = limits._replace(max_features=None, allow_separation=True)
        self.fitter = FoldFitter(task, folds, measure, alphas, limits.max_features, self.shares)

    def along_grid(self, task: Task, factors: list[Floats] | None = None) -> Validated:
        """`factors` are each fold's own penalty factors, for the adaptive Lasso."""
        problem, alphas = self.fitter.whole_problem(task), self.alphas
        if isinstance(alphas, int):
            grid = automatic_grid if factors is None else adaptive_grid
            alphas = grid(problem, alphas, self.limits)
        may_extend = isinstance(self.alphas, int) and self.alphas > 1
        may_end_early = may_extend and task.design.is_large and self.fitter.scatters is None
        scouted, length = self._scout(task, factors, alphas) if may_end_early else (None, None)
        found = self._along(problem, factors, alphas[:length], scouted=scouted)
        is_cut = len(found.solution.alphas) < len(alphas[:length])
        while not is_cut and (solved := len(found.solution.alphas)) < len(alphas):
            if all(_is_past_best(found.solution, it) for it in (found.curves[0.0], found.curve)):
                return found._replace(ended_early=True)
            found, is_cut = self._extended(found, factors, alphas[solved:][:_FURTHER_ALPHAS])
        for decade in range(_EXTRA_DECADES + 1):
            # A refit's score is flat between two entries, so the Lasso's must show the way too.
            lasso_goes_on, at_edge = (
                may_extend and not is_cut and curve.best == len(found.solution.alphas) - 1
                for curve in (found.curves[0.0], found.curve)
            )
            if not (at_edge or lasso_goes_on) or decade == _EXTRA_DECADES:
                break
            steps = max(1, round(np.log(10) / np.log(alphas[0] / alphas[1])))
            further = found.solution.alphas[-1] * np.logspace(0, -1, steps + 1)[1:]
            found, is_cut = self._extended(found, factors, further)
        return found._replace(best_is_at_edge=at_edge)

    def at_size(self, task: Task, size: int, factors: list[Floats] | None = None) -> Validated:
        problem = self.fitter.whole_problem(task)
        solution = solve_for_size(problem, size, self.limits, self.progress)

        def solve(_: object, fold: Problem) -> Solution:
            return solve_for_size(fold, size, self.fold_limits, self.progress, exact=False)

        fits = self.fitter.fit(task, factors, solve, size)
        return self._scored(problem, solution, fits)

    def held_out_link(self, validated: Validated, position: int) -> Floats:
        """(outputs, n) predictors at one alpha: the mean of a row's folds, or else NaN."""
        task = validated.problem.task
        is_empty = empty_models(validated.problem, validated.solution)[position]
        share = 0 if is_empty else self.shares.index(validated.share)
        return self.fitter.held_out_link(task, validated.fits, position * len(self.shares) + share)

    def _scout(
        self, task: Task, factors: list[Floats] | None, alphas: Floats
    ) -> tuple[Solution, int | None]:
        """The first fold's path until its own error has turned, and how many alphas that took.

        Folds that went on together until their mean turned would all have to be in memory at once.
        """
        fold, most = self.folds[0], self.limits.max_features
        trained = fold.trained(
            task if factors is None else task._replace(penalty_factor=factors[0])
        )
        problem, family = set_up(trained, self.alphas, most), task.family
        held_out = family.on_rows(fold.test, family.weights[fold.test])
        measure = next(iter(family.measures.values()))  # A count of errors can be flat for long.
        parts, errors, length = [], [], None
        try:
            for part in trace(problem, alphas, self.fold_limits):
                self.progress.advance(len(part.alphas))
                parts.append(part)
                errors.append(measure.score(held_out, part.link(trained, fold.test)))
                path, so_far = Solution.joined(parts), np.concatenate(errors)
                length = length_past_best(path.alphas, path.sizes, so_far, PATIENCE_OF_ONE_FOLD)
                if length or (most is not None and part.sizes.max() > most):
                    break
        except MemoryError:  # The path on all rows will end no later, and say why.
            if not parts:
                raise
        return path, length

    def _extended(
        self, found: Validated, factors: list[Floats] | None, alphas: Floats
    ) -> tuple[Validated, bool]:
        """With these further alphas, and whether the path ended before the last of them."""
        try:
            longer = self._along(found.problem, factors, alphas, found)
        except MemoryError as error:
            last = found.solution.alphas[-1]
            warnings.warn(f"The path ends at alpha = {last:.3g}: {error}.", MemoryWarning, 2)
            return found, True
        return longer, len(longer.solution.alphas) < len(found.solution.alphas) + len(alphas)

    def _along(
        self,
        problem: Problem,
        factors: list[Floats] | None,
        alphas: Floats,
        earlier: Validated | None = None,
        scouted: Solution | None = None,
    ) -> Validated:
        """The path on all rows and in each fold, as far as all of them get."""
        solution = solve_path(problem, alphas, self.limits, self.progress)
        solution = refined(problem, solution, self.limits)
        if not (count := len(solution.alphas)):
            if earlier is None:
                raise ValueError("even the largest alpha selects more than max_features")
            return earlier

        def select(index: int, fold: Problem) -> Solution:
            if index == 0 and scouted is not None and len(scouted.alphas) >= count:
                return scouted.part(0, count)
            return solve_path(fold, alphas[:count], self.fold_limits, self.progress)

        size, before = int(solution.sizes.max()), earlier.fits if earlier else None
        fits = self.fitter.fit(problem.task, factors, select, size, before)
        if (models := min(len(fit.scores) for fit in fits)) < count * len(self.shares):
            solution = solution.part(0, models // len(self.shares))  # A fold ran out of memory.
            fits = [fit.first(models) for fit in fits]
        if earlier is not None:
            solution = Solution.joined([earlier.solution, solution])
            fits = [fit.then(rest) for fit, rest in zip(earlier.fits, fits, strict=True)]
        return self._scored(problem, solution, fits)

    def _scored(self, problem: Problem, solution: Solution, fits: list[FoldFit]) -> Validated:
        every, count = self.fitter.curve(problem.task, fits), len(self.shares)
        # An empty model has nothing to refit, so it is not scored by what the folds refit there.
        is_empty, plain = empty_models(problem, solution), every.scores[:, ::count]
        curves = {
            share: every._replace(scores=np.where(is_empty, plain, every.scores[:, at::count]))
            for at, share in enumerate(self.shares)
        }
        share = min(self.asked, key=lambda it: curves[it].errors.min())
        return Validated(problem, solution, fits, curves, share)


def empty_models(problem: Problem, solution: Solution) -> np.ndarray:
    return solution.counts <= len(problem.penalty.free)


def _is_past_best(solution: Solution, curve: Curve) -> bool:
    return length_past_best(solution.alphas, solution.sizes, curve.errors, PATIENCE) is not None
