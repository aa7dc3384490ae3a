"""Cross-validation. A fold is a set of row weights on the one X, and learns everything afresh."""

import warnings
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from riata.designs.memory import MemoryWarning
from riata.designs.scatter import Scatter
from riata.designs.shared_passes import map_sharing_passes
from riata.families.base import DEVIANCE, SQUARED_ERROR, Measure
from riata.runtime.arrays import Floats, Ints
from riata.runtime.progress import Progress
from riata.runtime.threads import parallel_map
from riata.selection.early_end import PATIENCE, PATIENCE_OF_ONE_FOLD, length_past_best
from riata.selection.folds import Fold, is_partition
from riata.selection.relaxed import refit_path
from riata.selection.rules import Curve
from riata.selection.size import solve_for_size
from riata.selection.spread import map_fits
from riata.solvers.batch import Limits
from riata.solvers.grid import automatic_grid, top_alpha
from riata.solvers.path import solve_path, trace
from riata.solvers.problem import Problem, from_scatter, gram_pays, set_up
from riata.solvers.solution import Solution
from riata.solvers.task import Task

_MOST_SCATTER_ENTRIES = 1 << 25
_MOST_LINK_ENTRIES = 1 << 23
_EXTRA_DECADES = 2
_FURTHER_ALPHAS = 8  # at a time, where the first fold turned before the mean did


class FoldFit(NamedTuple):
    """One entry a model: at each alpha in turn, one for each share of the refit."""

    scores: Floats
    gaps: Floats
    # The fold's solutions, or their held-out predictors where those take less memory.
    kept: Solution | Floats

    def first(self, count: int) -> "FoldFit":
        kept = self.kept.part(0, count) if isinstance(self.kept, Solution) else self.kept[:count]
        return FoldFit(self.scores[:count], self.gaps[:count], kept)

    def then(self, later: "FoldFit") -> "FoldFit":
        first, second = self.kept, later.kept
        kept = (
            Solution.joined([first, second])
            if isinstance(first, Solution) and isinstance(second, Solution)
            else np.concatenate([first, second])
        )
        return FoldFit(np.append(self.scores, later.scores), np.append(self.gaps, later.gaps), kept)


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
    """One set of folds, for tasks that differ only in their penalty."""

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
        self.folds, self.measure, self.alphas = folds, measure, alphas
        self.limits, self.progress = limits, progress
        self.fold_limits = limits._replace(max_features=None, allow_separation=True)
        self.scatters: Callable[[int | None], tuple[Scatter, Scatter]] | None = None
        entries = len(folds) * task.design.shape[1] ** 2
        has_scatter = task.design.has_cheap_scatter or not task.design.is_sparse
        shares_gram = has_scatter and entries <= _MOST_SCATTER_ENTRIES
        if (
            shares_gram
            and gram_pays(task, alphas, limits.max_features)
            and is_partition(folds, task)
        ):
            tests = [fold.test for fold in folds]
            self.scatters = task.design.fold_scatters(tests, task.weights, task.response())

    def along_grid(self, task: Task, factors: list[Floats] | None = None) -> Validated:
        """`factors` are each fold's own penalty factors, for the adaptive Lasso."""
        problem, alphas = self._whole_problem(task), self.alphas
        if isinstance(alphas, int):
            grid = automatic_grid if factors is None else adaptive_grid
            alphas = grid(problem, alphas, self.limits)
        may_extend = isinstance(self.alphas, int) and self.alphas > 1
        may_end_early = may_extend and task.design.is_large and self.scatters is None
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
        problem = self._whole_problem(task)
        solution = solve_for_size(problem, size, self.limits, self.progress)

        def solve(_: object, fold: Problem) -> Solution:
            return solve_for_size(fold, size, self.fold_limits, self.progress, exact=False)

        fits = self._fit_folds(task, factors, solve, size)
        return self._scored(problem, solution, fits)

    def held_out_link(self, validated: Validated, position: int) -> Floats:
        """(outputs, n) predictors at one alpha: the mean of a row's folds, or else NaN."""
        task = validated.problem.task
        is_empty = empty_models(validated.problem, validated.solution)[position]
        share = 0 if is_empty else self.shares.index(validated.share)
        position = position * len(self.shares) + share

        def link(pair: tuple[Fold, FoldFit]) -> Floats:
            fold, (*_, kept) = pair
            if isinstance(kept, Solution):
                return kept.part(position, position + 1).link(fold.trained(task), fold.test)[0]
            return kept[position]

        run = map_sharing_passes if task.design.shares_passes else parallel_map
        links = run(link, list(zip(self.folds, validated.fits, strict=True)))
        return self._by_row(task, links)

    def empty_link(self, task: Task) -> Floats:
        """The same for the model that has only the intercept and the offset."""
        family, offset = task.family, task.offset

        def link(fold: Fold) -> Floats:
            eta = np.zeros((family.outputs, len(fold.test)))
            if task.fit_intercept:
                weights = fold.training_weights(family.weights)
                rows = np.arange(len(weights)) if offset is None else np.flatnonzero(weights)
                trained = family.on_rows(rows, weights[rows])
                eta += trained.empty_model(None if offset is None else offset[:, rows])[:, None]
            return eta if offset is None else eta + offset[:, fold.test]

        return self._by_row(task, parallel_map(link, self.folds))

    def _by_row(self, task: Task, links: list[Floats]) -> Floats:
        total = np.zeros((task.family.outputs, task.design.shape[0]))
        times = np.zeros(total.shape[1])
        for fold, eta in zip(self.folds, links, strict=True):
            total[:, fold.test] += eta
            times[fold.test] += 1
        return np.divide(total, times, np.full_like(total, np.nan), where=times > 0)

    def _whole_problem(self, task: Task) -> Problem:
        if self.scatters is None:
            return set_up(task, self.alphas, self.limits.max_features)
        return from_scatter(task, self.scatters(None)[0])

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
        if not (count := len(solution.alphas)):
            if earlier is None:
                raise ValueError("even the largest alpha selects more than max_features")
            return earlier

        def select(index: int, fold: Problem) -> Solution:
            if index == 0 and scouted is not None and len(scouted.alphas) >= count:
                return scouted.part(0, count)
            return solve_path(fold, alphas[:count], self.fold_limits, self.progress)

        size, before = int(solution.sizes.max()), earlier.fits if earlier else None
        fits = self._fit_folds(problem.task, factors, select, size, before)
        if (models := min(len(fit.scores) for fit in fits)) < count * len(self.shares):
            solution = solution.part(0, models // len(self.shares))  # A fold ran out of memory.
            fits = [fit.first(models) for fit in fits]
        if earlier is not None:
            solution = Solution.joined([earlier.solution, solution])
            fits = [fit.then(rest) for fit, rest in zip(earlier.fits, fits, strict=True)]
        return self._scored(problem, solution, fits)

    def _fit_folds(
        self,
        task: Task,
        factors: list[Floats] | None,
        select: Callable[[int, Problem], Solution],
        size: int,
        earlier: list[FoldFit] | None = None,
    ) -> list[FoldFit]:
        def solve(index: int, problem: Problem) -> Solution:
            lasso = select(index, problem)
            if len(self.shares) == 1:
                return lasso
            return refit_path(problem, lasso).blends(np.array(self.shares))

        def fit(index: int) -> FoldFit:
            fold = self.folds[index]
            own = task if factors is None else task._replace(penalty_factor=factors[index])
            if self.scatters is not None:
                training, held_out = self.scatters(index)
                solution = solve(index, from_scatter(own, training))
                if self.measure.label == SQUARED_ERROR.label:
                    columns, coefs = solution.compact(task.design.shape[1])
                    full = np.zeros((*coefs.shape[:2], task.design.shape[1]))
                    full[:, :, columns] = coefs
                    errors = held_out.squared_error(full, solution.intercepts)
                    return FoldFit(errors, solution.gaps, solution)
            trained = fold.trained(own)
            if self.scatters is None:
                solution = solve(index, set_up(trained, self.alphas, self.limits.max_features))
            count = len(solution.alphas)
            link_entries = count * task.family.outputs * len(fold.test)
            keeps_links = link_entries < 2 * len(solution.values)
            if earlier is not None:
                keeps_links = not isinstance(earlier[index].kept, Solution)
            scores, links = [], []
            length = max(1, _MOST_LINK_ENTRIES * count // link_entries)
            for start in range(0, count, length):
                part = solution.part(start, start + length)
                eta = part.link(trained, fold.test)
                scores.append(self._score(task, trained, fold.test, part, eta))
                links += [eta] * keeps_links
            kept = np.concatenate(links) if keeps_links else solution
            return FoldFit(np.concatenate(scores), solution.gaps, kept)

        return map_fits(fit, range(len(self.folds)), task.design, size)

    def _score(self, task: Task, trained: Task, test: Ints, part: Solution, eta: Floats) -> Floats:
        family, weights = task.family, task.family.weights
        if not (family.shift_invariant and self.measure.label == DEVIANCE.label):
            return self.measure.score(family.on_rows(test, weights[test]), eta)
        # A partial likelihood compares rows with each other, and a fold may hold few events. So its
        # deviance is what it adds to that of the training rows (Verweij and van Houwelingen).
        train = trained.weighted_rows()
        both = np.union1d(train, test)
        link = part.link(trained, both)
        with_fold, without = (
            weights[rows].sum() * self.measure.score(family.on_rows(rows, weights[rows]), on_rows)
            for rows, on_rows in (
                (both, link),
                (train, link.take(both.searchsorted(train), axis=2)),
            )
        )
        return (with_fold - without) / weights[test].sum()

    def _scored(self, problem: Problem, solution: Solution, fits: list[FoldFit]) -> Validated:
        every, count = self._curve(problem.task, fits), len(self.shares)
        # An empty model has nothing to refit, so it is not scored by what the folds refit there.
        is_empty, plain = empty_models(problem, solution), every.scores[:, ::count]
        curves = {
            share: every._replace(scores=np.where(is_empty, plain, every.scores[:, at::count]))
            for at, share in enumerate(self.shares)
        }
        share = min(self.asked, key=lambda it: curves[it].errors.min())
        return Validated(problem, solution, fits, curves, share)

    def _curve(self, task: Task, fits: list[FoldFit]) -> Curve:
        scores = np.array([fit.scores for fit in fits])
        weights = np.array([task.family.weights[fold.test].sum() for fold in self.folds])
        defined = ~np.isnan(scores).any(axis=1)  # A fold of one class has no AUC.
        if not defined.any():
            raise ValueError(
                f"no fold holds two rows that the {self.measure.label} can compare. "
                "Use fewer folds, or measure='deviance'."
            )
        weights = weights[defined] / weights[defined].sum()
        return Curve(scores[defined], weights, self.measure.higher_is_better)


def empty_models(problem: Problem, solution: Solution) -> np.ndarray:
    return solution.counts <= len(problem.penalty.free)


def _is_past_best(solution: Solution, curve: Curve) -> bool:
    return length_past_best(solution.alphas, solution.sizes, curve.errors, PATIENCE) is not None
