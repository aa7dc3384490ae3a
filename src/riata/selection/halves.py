"""Random halves of the rows, each with its share of every class."""

import numpy as np

from riata.runtime.arrays import Floats, Ints
from riata.selection.folds import make_folds
from riata.solvers.task import Task


def draw_halves(task: Task, groups: Ints | None, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """The rows of two disjoint halves, which keep each of `groups` whole."""
    if len(task.weighted_rows()) < 4:
        raise ValueError("splitting the rows in half needs at least 4 of them")
    if groups is not None and len(np.unique(groups[task.weighted_rows()])) < 2:
        raise ValueError("splitting the rows in half needs at least 2 groups")
    first, second = (fold.test for fold in make_folds(2, groups, task, rng))
    for rows in (first, second):
        if lack := degeneracy(task, only(rows, task.family.weights)):
            raise ValueError(
                f"the rows cannot be split in half, because in one half {lack}: every class, or "
                f"the events, must occur in at least two {'rows' if groups is None else 'groups'}"
            )
    return first, second


def only(rows: Ints, weights: Floats) -> Floats:
    """The weights of some rows, and 0 for the others."""
    kept = np.zeros(len(weights))
    kept[rows] = weights[rows]
    return kept


def degeneracy(task: Task, weights: Floats) -> str | None:
    """Why no finite model fits the rows under these weights, if that is so."""
    rows = np.flatnonzero(weights)
    return task.family.on_rows(rows, weights[rows]).degeneracy()
