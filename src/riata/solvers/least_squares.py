"""Least squares with one response: the active-set method, keeping its factor along the path."""

import numpy as np

from riata.designs.columns import cross_products
from riata.penalties.penalty import Penalty
from riata.runtime.arrays import EPSILON, Floats, Ints
from riata.runtime.compile import tight_kernel
from riata.solvers.active_set import ActiveSet
from riata.solvers.batch import Batch, Limits
from riata.solvers.gram_objective import GramObjective
from riata.solvers.objectives import quadratic_loss
from riata.solvers.rows_objective import RowsObjective

LARGEST_GRAM = 8000
# With a ridge term the factor is made anew at each alpha. Past this size descent is cheaper.
_LARGEST_REFACTORED = 400


def _factor_pays(penalty: Penalty, coefs: Floats) -> bool:
    return penalty.l1_ratio == 1 or int(np.count_nonzero(coefs)) <= _LARGEST_REFACTORED


class WholeGram:
    """For tall or narrow data, whose Gram matrix is already there."""

    screens = False

    def __init__(self, objective: GramObjective, penalty: Penalty, limits: Limits) -> None:
        self.objective, self.penalty, self.limits = objective, penalty, limits
        self.most_alphas = 128 if objective.p <= _LARGEST_REFACTORED else 16
        self.blocks, self.terms = penalty.restrict(np.arange(objective.p))
        self.active = ActiveSet(np.zeros(objective.p), objective.p)

    def can_solve(self, blocks: Ints, alphas: Floats) -> bool:
        return _factor_pays(self.penalty, self.active.coefs)

    def solve(self, blocks: Ints, alphas: Floats, previous: Batch | None) -> Batch:
        objective, (tol, max_iter, *_) = self.objective, self.limits
        noise = 2 * EPSILON * objective.magnitude
        problem = objective.gram, objective.linear, self.terms, alphas
        coefs = self.active.solve(*problem, noise, tol, max_iter)
        pull = objective.linear - objective.hessian_times(coefs)
        loss = quadratic_loss(objective.null_loss, objective.linear[0], coefs, pull)
        chosen = self.blocks, self.blocks, self.terms
        return Batch(alphas, *chosen, coefs, np.zeros((len(alphas), 1)), loss, loss, pull)


class GrowingGram:
    """For wide data. Columns live in slots, and a new one takes over from one no longer wanted."""

    screens = True
    most_alphas = 16

    def __init__(
        self, objective: RowsObjective, linear: Floats, penalty: Penalty, limits: Limits
    ) -> None:
        self.objective, self.linear, self.penalty, self.limits = objective, linear, penalty, limits
        n = len(objective.view.rows)
        self.column = np.empty(0, np.intp)
        self.last_wanted = np.empty(0, np.intp)
        self.calls = 0
        self.active = ActiveSet(np.empty(0))
        # Memory that is never written costs nothing, but a move to a larger array costs a copy.
        capacity = min(objective.p, 2 * n + 200, 2 * (limits.max_features or 1024) + 200)
        self.values, self.gram = np.empty((capacity, n)), np.empty((capacity, capacity))

    def can_solve(self, blocks: Ints, alphas: Floats) -> bool:
        view = self.objective.view
        if view.design.leaves_in_place(len(blocks), len(view.rows)):
            return False
        return len(blocks) <= LARGEST_GRAM and _factor_pays(self.penalty, self.active.coefs)

    def solve(self, blocks: Ints, alphas: Floats, previous: Batch | None) -> Batch:
        objective, (tol, max_iter, *_) = self.objective, self.limits
        self._admit(blocks)
        column, terms = self.penalty.restrict(self.column.copy())
        noise = 2 * EPSILON * objective.magnitude
        problem = self.gram, self.linear.take(column, axis=1), terms, alphas
        coefs = self.active.solve(*problem, noise, tol, max_iter)
        eta = cross_products(coefs, self.values[: len(column)].T)
        loss, residual, _ = objective.family.evaluate(eta[:, None])
        pull = objective.view.correlate(
            residual[:, 0], objective.floor(self.penalty, alphas, column)
        )
        intercepts = np.zeros((len(alphas), 1))
        return Batch(alphas, column, column, terms, coefs, intercepts, loss, loss, pull)

    def _admit(self, wanted: Ints) -> None:
        self.calls += 1
        size = len(self.column)
        slot_of = np.full(self.objective.p, -1)
        slot_of[self.column] = np.arange(size)
        slots = slot_of[wanted]
        self.last_wanted[slots[slots >= 0]] = self.calls
        self.last_wanted[self.active.in_use()] = self.calls
        new = wanted[slots < 0]
        if not len(new):
            return
        spare = np.count_nonzero(self.last_wanted < self.calls)
        reused = self.last_wanted.argsort(kind="stable")[: min(spare, len(new))]
        grown = size + len(new) - len(reused)
        slots = np.concatenate([np.sort(reused), np.arange(size, grown)])
        self._grow(grown)
        self.column[slots], self.last_wanted[slots] = new, self.calls
        values = self.objective.view.take(new).values
        self.values[slots] = values
        values *= self.objective.family.weights
        _place(cross_products(values, self.values[:grown]), slots, self.gram)

    def _grow(self, size: int) -> None:
        old = len(self.column)
        if size > len(self.values):
            values, gram, capacity = self.values, self.gram, min(2 * size, self.objective.p)
            self.values = np.empty((capacity, values.shape[1]))
            self.gram = np.empty((capacity, capacity))
            self.values[:old], self.gram[:old, :old] = values[:old], gram[:old, :old]
        added = np.zeros(size - old, np.intp)
        self.column = np.concatenate([self.column, added])
        self.last_wanted = np.concatenate([self.last_wanted, added])
        self.active.extend(size)


@tight_kernel
def _place(block: Floats, slots: Ints, gram: Floats) -> None:
    """Write rows of a symmetric matrix, and their mirror images, a cache line at a time."""
    size = block.shape[1]
    for at, slot in enumerate(slots):
        for j in range(size):
            gram[slot, j] = block[at, j]
    for corner in range(0, size, 8):
        for at, slot in enumerate(slots):
            for j in range(np.uintp(corner), np.uintp(min(corner + 8, size))):
                gram[j, np.uintp(slot)] = block[at, j]
