"""Stability selection: how often each column is among the first selected on half of the rows."""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from riata.designs.scatter import Scatter
from riata.designs.standardized import Standardized
from riata.runtime.arrays import Floats, Ints
from riata.runtime.progress import Progress
from riata.selection.halves import draw_halves
from riata.selection.lockstep import Lockstep
from riata.selection.spread import map_fits
from riata.solvers.batch import Limits
from riata.solvers.grid import top_alpha
from riata.solvers.path import solve_path
from riata.solvers.problem import Problem, from_scatter, scatter_pays, set_up
from riata.solvers.task import Task

_GRID = np.logspace(0, -4, 161)  # as shares of the top alpha
_BATCH = 50
_MOST_PAIRS_A_PASS = 5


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

    def alone(rows: Ints) -> Problem:
        return set_up(task.reweighted(halves.weights_of(rows)), len(_GRID), widest)

    def select(problem: Problem) -> tuple[Ints, float]:
        path = solve_path(problem, top_alpha(problem, limits) * _GRID, limits)
        columns, coefs = path.compact(len(label))
        labels, member = np.unique(label[columns], return_inverse=True)
        is_in = np.zeros((len(coefs) + 1, len(labels)), bool)  # The first row is the empty model.
        at, column = np.nonzero(coefs.any(axis=1) & (label[columns] >= 0))
        is_in[at + 1, member[column]] = True
        last = np.append(is_in.sum(axis=1) > size, True).argmax() - 1
        return labels[is_in[last]], path.gaps.max(initial=0)

    def select_all(batch: list[Ints]) -> list[tuple[Ints, float]]:
        if lockstep is None:
            found = list(map(select, _from_one_pass(task, batch) if pairs else map(alone, batch)))
        else:
            weights = np.array([halves.weights_of(rows) for rows in batch])
            found = [
                select(alone(rows)) if support is None else (label[support], 0.0)
                for rows, support in zip(
                    batch, lockstep.supports(weights, _GRID, size), strict=True
                )
            ]
            limits.method.iterations += len(batch)
        progress.advance(len(batch))
        return found

    lockstep = Lockstep.of(task, size) if limits.method.name == "auto" else None
    pairs = _pairs_in_one_pass(task, halves, widest)
    length = _BATCH if lockstep is not None else max(2 * pairs, 1)
    count = len(halves.rows)
    batches = [halves.rows[start : start + length] for start in range(0, count, length)]
    chosen, gaps = zip(*chain(*map_fits(select_all, batches, task.design, widest)), strict=True)
    frequency = (np.bincount(np.concatenate(chosen), minlength=total + 1) / count)[label]
    frequency[candidates.kept] = 1
    return frequency, np.array(gaps)


def _pairs_in_one_pass(task: Task, halves: Halves, size: int) -> int:
    """For tall least squares, as many as leave each cell a few rows a column. Otherwise 0."""
    design, weights, (n, p) = task.design, task.family.weights, task.design.shape
    has_copies = not np.array_equal(halves.weights, weights)
    learns = design.trained_on(weights) is not design
    if has_copies or learns or not scatter_pays(task, len(_GRID), size):
        return 0
    return int(np.clip(np.log2(n / (4 * p)), 0, _MOST_PAIRS_A_PASS))


def _from_one_pass(task: Task, halves: list[Ints]) -> Iterator[Problem]:
    """k pairs of halves cut the rows into 2^k cells, and each half's scatter is a sum of theirs."""
    rows, cell = task.weighted_rows(), np.zeros(task.design.shape[0], np.uint8)
    for pair, second in enumerate(halves[1::2]):
        cell[second] |= 1 << pair
    cells = np.flatnonzero(np.bincount(cell := cell[rows]))
    parts = task.design.scatter([rows[cell == it] for it in cells], task.weights, task.response())
    for index in range(len(halves)):
        is_inside = (cells >> index // 2) % 2 == index % 2
        yield from_scatter(task, Scatter(*(field[is_inside] for field in parts)).merged())
