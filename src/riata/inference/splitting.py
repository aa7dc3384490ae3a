"""Sample splitting: select on one half of the rows, and test on the other.

Repeated splits are joined as by Meinshausen, Meier and Buehlmann (2009), which holds however the
splits depend on each other.
"""

from math import ceil, log
from typing import NamedTuple

import numpy as np

from riata.inference.estimates import Estimates, Pivots
from riata.inference.pilot import LARGEST_REFIT, Pilot, fit_pilot
from riata.inference.wald import wald
from riata.runtime.arrays import Ints
from riata.selection.halves import draw_halves, only
from riata.selection.refit import refit
from riata.solvers.batch import Limits
from riata.solvers.task import Task

LEAST_SHARE = 0.05  # A feature that fewer of the splits select can never be significant.
_MOST_ENTRIES = 1 << 28  # of the dense copy of the tested columns


class Split(NamedTuple):
    pilot: Pilot
    pivots: Pivots
    ridge: float


def split_once(
    task: Task, alpha: float | None, sigma: float | None, limits: Limits, rng: np.random.Generator
) -> Split:
    weights = task.family.weights
    first, second = draw_halves(task, None, rng)
    selecting, testing = (task.reweighted(only(rows, weights)) for rows in (first, second))
    pilot = fit_pilot(selecting, alpha, _most_testable(task, second), limits, rng)
    columns, testing = pilot.support(task.design.shape[1]), testing._replace(bounds=None)
    refitted = refit(testing, columns, limits)
    return Split(pilot, wald(testing, columns, refitted, sigma), refitted.ridge)


def _most_testable(task: Task, rows: Ints) -> int:
    """Student's t is exact at any size, but a likelihood's normal law needs many rows a column."""
    rows_a_column = 2 if task.family.is_quadratic else 10
    free = 0 if task.penalty_factor is None else int((task.penalty_factor == 0).sum())
    coupled = 1 if task.family.is_quadratic else task.family.outputs
    room = min(LARGEST_REFIT // coupled, _MOST_ENTRIES // (coupled * len(rows)))
    return min(max(min(len(rows) // rows_a_column, room), free + 3), len(rows) // 2)


def join_splits(splits: list[Pivots], level: float) -> Estimates:
    """p-values and intervals that hold for all the columns at once.

    In each split, a p-value is multiplied by the number of tests, and is 1 for a column not
    selected. The k-th least over the splits, times splits / k, is then a p-value for any one k, and
    a further factor pays for taking the best k. An interval holds the values that this accepts.
    """
    count, outputs = len(splits), len(splits[0].estimate)
    ranks = np.arange(ceil(LEAST_SHARE * count), count + 1)
    shares = ranks / count / (1 - log(LEAST_SHARE))
    seen, times = np.unique(np.concatenate([it.columns for it in splits]), return_counts=True)
    columns = seen[times >= ranks[0]]
    estimate, pvalue = np.empty((2, outputs, len(columns)))
    interval = np.empty((outputs, len(columns), 2))
    # Tests, and the half-width for a unit error at each rank, are the same for a split's columns.
    tests = [max(it.estimate.size, 1) for it in splits]
    reaches = [
        it._replace(error=np.ones(1)).reach((1 - level) * shares / size)
        for it, size in zip(splits, tests, strict=True)
    ]
    pvalues = [it.pvalue * size for it, size in zip(splits, tests, strict=True)]
    for position, column in enumerate(columns):
        places = [
            (index, it.columns.searchsorted(column))
            for index, it in enumerate(splits)
            if column in it.columns
        ]
        centres = np.array([splits[index].estimate[:, at] for index, at in places])
        errors = np.array([splits[index].error[:, at] for index, at in places])
        reached = ranks[ranks <= len(places)] - 1
        ranked = np.sort([pvalues[index][:, at] for index, at in places], axis=0)[reached]
        pvalue[:, position] = np.minimum((ranked / shares[: len(reached), None]).min(axis=0), 1)
        estimate[:, position] = np.median(centres, axis=0)
        reach = np.array([reaches[index][: len(reached)] for index, _ in places])
        widths, at_rank = reach[:, :, None] * errors[:, None], (reached, np.arange(len(reached)))
        for side, sign in enumerate((-1, 1)):
            ends = np.sort(sign * centres[:, None] + widths, axis=0)[at_rank]
            interval[:, position, side] = sign * ends.min(axis=0)
    # Splits that contradict each other can cross the ends.
    return Estimates(columns, estimate, pvalue, np.sort(interval))
