"""Stability selection: how often each column is among the first selected on half of the rows."""

from itertools import chain
from typing import NamedTuple

import numpy as np

from riata.designs.standardized import Standardized
from riata.runtime.arrays import Floats, Ints
from riata.runtime.progress import Progress
from riata.selection.halves import draw_halves
from riata.selection.lockstep import Lockstep
from riata.selection.spread import map_fits
from riata.solvers.batch import Limits
from riata.solvers.grid import top_alpha
from riata.solvers.path import solve_path
from riata.solvers.problem import Problem, set_up
from riata.solvers.task import Task

_GRID = np.logspace(0, -4, 161)  # as shares of the top alpha
_BATCH = 50


class Candidates(NamedTuple):
    """What competes for selection: columns, or groups of them."""

    label: Ints  # (p,) the candidate that each column belongs to, or -1
    kept: Ints  # the unpenalised columns, which are in every model

    @classmethod
    def of(cls, problem: Problem) -> "Candidates":
        task, is_usable = problem.task, problem.scaling.factor > 0
        p = len(is_usable)
        factor = np.ones(p) if task.penalty_factor is None else task.penalty_factor
        is_usable &= factor < np.inf
        if task.bounds is not None:
            is_usable &= task.bounds[0] < task.bounds[1]
        competing = np.flatnonzero(is_usable & (factor > 0))
        label = np.full(p, -1)
        groups = competing if task.groups is None else task.groups[competing]
        label[competing] = np.unique(groups, return_inverse=True)[1]
        return cls(label, np.flatnonzero(is_usable & (factor == 0)))

    @property
    def total(self) -> int:
        return int(self.label.max()) + 1


class Halves(NamedTuple):
    """Complementary pairs of half-samples. A row that stands for several can be in both."""

    rows: list[Ints]
    weights: Floats  # (n,) of one copy of each row

    @classmethod
    def draw(
        cls,
        problem: Problem,
        counts: Ints,
        groups: Ints | None,
        pairs: int,
        rng: np.random.Generator,
    ) -> "Halves":
        task, order = problem.task, _order_by_content(problem)
        copies, weights = order.repeat(counts[order]), task.family.weights / np.maximum(counts, 1)
        family = type(task.family)(task.family.y.take(copies, axis=1), weights[copies])
        spelt_out = task._replace(family=family, is_weighted=True)
        groups = None if groups is None else groups[copies]
        halves = (half for _ in range(pairs) for half in draw_halves(spelt_out, groups, rng))
        return cls([copies[half] for half in halves], weights)

    def weights_of(self, rows: Ints) -> Floats:
        return np.bincount(rows, minlength=len(self.weights)) * self.weights


def _order_by_content(problem: Problem) -> Ints:
    """The rows in an order of their own, so that shuffling them does not change the halves.

    It is that of y, and where y ties, of a combination of the columns that ignores their units.
    """
    task, (_, factor, norm) = problem.task, problem.scaling
    rows = task.weighted_rows()
    y, weights = task.family.y[:, rows], task.family.weights[rows]
    score = np.zeros(len(rows))
    if len(np.unique(y[0])) < len(rows):
        view, varying = Standardized(task.design, rows, problem.scaling), np.flatnonzero(norm)
        pull = view.correlate((y[:1] - y[0] @ weights) * weights)[:, varying]
        score = task.design.multiply(varying, pull * factor[varying] / norm[varying] ** 2, rows)[0]
        score = ((score - score.min()) / (np.ptp(score) or 1)).round(9)
    return rows[np.lexsort([score, *y[::-1]])]


def count_selections(
    task: Task,
    candidates: Candidates,
    halves: Halves,
    size: int,
    limits: Limits,
    progress: Progress,
) -> tuple[Floats, Floats]:
    """Each column's frequency, and each half's gap.

    A half follows its own path until more than `size` candidates would be in the model.
    """
    label, total = candidates.label, candidates.total
    widest = int(np.sort(np.bincount(label[label >= 0]))[-size:].sum()) + len(candidates.kept)
    limits = limits._replace(max_features=widest, allow_separation=True)

    def select(rows: Ints) -> tuple[Ints, float]:
        problem = set_up(task.reweighted(halves.weights_of(rows)), len(_GRID), widest)
        path = solve_path(problem, top_alpha(problem, limits) * _GRID, limits)
        columns, coefs = path.compact(len(label))
        labels, member = np.unique(label[columns], return_inverse=True)
        is_in = np.zeros((len(coefs) + 1, len(labels)), bool)  # The first row is the empty model.
        at, column = np.nonzero(coefs.any(axis=1) & (label[columns] >= 0))
        is_in[at + 1, member[column]] = True
        last = np.append(is_in.sum(axis=1) > size, True).argmax() - 1
        return labels[is_in[last]], path.gaps.max(initial=0)

    def select_all(batch: list[Ints]) -> list[tuple[Ints, float]]:
        supports: list[Ints | None] = [None] * len(batch)
        if lockstep is not None:
            weights = np.array([halves.weights_of(rows) for rows in batch])
            supports = lockstep.supports(weights, _GRID, size)
            limits.method.iterations += len(batch)
        found = [
            select(rows) if support is None else (label[support], 0.0)
            for rows, support in zip(batch, supports, strict=True)
        ]
        progress.advance(len(batch))
        return found

    lockstep = Lockstep.of(task, size) if limits.method.name == "auto" else None
    length = 1 if lockstep is None else _BATCH
    count = len(halves.rows)
    batches = [halves.rows[start : start + length] for start in range(0, count, length)]
    chosen, gaps = zip(*chain(*map_fits(select_all, batches, task.design, widest)), strict=True)
    frequency = (np.bincount(np.concatenate(chosen), minlength=total + 1) / count)[label]
    frequency[candidates.kept] = 1
    return frequency, np.array(gaps)
