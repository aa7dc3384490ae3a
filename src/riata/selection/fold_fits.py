"""Fitting and scoring folds. A fold is a set of row weights on the one X, and learns afresh."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from riata.designs.scatter import Scatter
from riata.designs.shared_passes import map_sharing_passes
from riata.families.base import DEVIANCE, SQUARED_ERROR, Measure
from riata.runtime.arrays import Floats, Ints
from riata.runtime.threads import parallel_map
from riata.selection.folds import Fold, is_partition
from riata.selection.relaxed import refit_path
from riata.selection.rules import Curve
from riata.selection.spread import map_fits
from riata.solvers.problem import Problem, from_scatter, scatter_pays, set_up
from riata.solvers.solution import Solution
from riata.solvers.task import Task

_MOST_SCATTER_ENTRIES = 1 << 25
_MOST_LINK_ENTRIES = 1 << 23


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


class FoldFitter:
    """One set of folds, for tasks that differ only in their penalty."""

    def __init__(
        self,
        task: Task,
        folds: list[Fold],
        measure: Measure,
        alphas: Floats | int,
        max_features: int | None,
        shares: list[float],
    ) -> None:
        self.folds, self.measure, self.shares = folds, measure, shares
        self.alphas, self.max_features = alphas, max_features
        self.scatters: Callable[[int | None], tuple[Scatter, Scatter]] | None = None
        entries = len(folds) * task.design.shape[1] ** 2
        shares_gram = entries <= _MOST_SCATTER_ENTRIES and scatter_pays(task, alphas, max_features)
        if shares_gram and is_partition(folds, task):
            tests = [fold.test for fold in folds]
            self.scatters = task.design.fold_scatters(tests, task.weights, task.response())

    def whole_problem(self, task: Task) -> Problem:
        if self.scatters is None:
            return set_up(task, self.alphas, self.max_features)
        return from_scatter(task, self.scatters(None)[0])

    def fit(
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

        def fit_one(index: int) -> FoldFit:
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
                solution = solve(index, set_up(trained, self.alphas, self.max_features))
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

        return map_fits(fit_one, range(len(self.folds)), task.design, size)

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

    def curve(self, task: Task, fits: list[FoldFit]) -> Curve:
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

    def held_out_link(self, task: Task, fits: list[FoldFit], position: int) -> Floats:
        """(outputs, n) predictors of one model: the mean of a row's folds, or else NaN."""

        def link(pair: tuple[Fold, FoldFit]) -> Floats:
            fold, (*_, kept) = pair
            if isinstance(kept, Solution):
                return kept.part(position, position + 1).link(fold.trained(task), fold.test)[0]
            return kept[position]

        run = map_sharing_passes if task.design.shares_passes else parallel_map
        links = run(link, list(zip(self.folds, fits, strict=True)))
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
