"""Certified solutions along a path, in the user's units."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from riata.designs.base import Design
from riata.penalties.penalty import Penalty
from riata.runtime.arrays import Floats, Ints
from riata.runtime.compile import kernel
from riata.solvers.batch import Batch
from riata.solvers.problem import Problem
from riata.solvers.task import Task


class Solution(NamedTuple):
    """One entry an alpha. Coefficients are in CSR form, at the index output * p + column."""

    alphas: Floats
    counts: Ints  # non-zero coefficients
    indices: Ints
    values: Floats
    intercepts: Floats  # (alphas, outputs)
    gaps: Floats
    losses: Floats
    sizes: Ints  # selected columns

    @classmethod
    def of(cls, problem: Problem, batch: Batch, gaps: Floats) -> "Solution":
        """The first solutions of a batch, as many as there are gaps."""
        count, objective, (centre, factor, _) = len(gaps), problem.objective, problem.scaling
        variables, coefs = batch.variables, batch.coefs[:count]
        penalty, bounds = problem.penalty, problem.task.bounds
        free = penalty.free if batch.alphas.any() else penalty.usable
        if objective.outputs > 1 and not objective.is_quadratic and len(free):
            variables, coefs = _centred_across_classes(
                penalty, free, objective.outputs, variables, coefs
            )
        entries = np.count_nonzero(coefs)
        counts, indices, values = np.zeros(count, int), np.empty(entries, int), np.empty(entries)
        intercepts = batch.intercepts[:count] + problem.response_mean
        order = variables.argsort(kind="stable")
        _unscale(coefs, variables, order, centre, factor, counts, indices, values, intercepts)
        if bounds is not None:  # A coefficient on its bound is exactly there in either unit.
            column = indices % objective.p
            lower, upper = bounds[0][column], bounds[1][column]
            for bound in (lower, upper):
                values = np.where(np.abs(values - bound) <= 1e-15 * np.abs(values), bound, values)
        if not (objective.is_quadratic or objective.has_intercept):
            intercepts[:] = 0
        elif objective.has_intercept and objective.outputs > 1:
            intercepts -= intercepts.mean(axis=1, keepdims=True)
        sizes = counts
        if objective.outputs > 1:
            used = np.zeros((count, objective.p), bool)
            used[np.arange(count).repeat(counts), indices % objective.p] = True
            sizes = used.sum(axis=1)
        solved = counts, indices, values, intercepts, gaps, batch.loss[:count], sizes
        return cls(batch.alphas[:count], *solved)

    @classmethod
    def joined(cls, parts: Sequence["Solution"]) -> "Solution":
        return parts[0] if len(parts) == 1 else cls(*map(np.concatenate, zip(*parts, strict=True)))

    def part(self, start: int, stop: int) -> "Solution":
        entries = slice(self.counts[:start].sum(), self.counts[:stop].sum())
        rows = slice(start, stop)
        head = self.alphas[rows], self.counts[rows], self.indices[entries], self.values[entries]
        tail = self.intercepts[rows], self.gaps[rows], self.losses[rows], self.sizes[rows]
        return Solution(*head, *tail)

    def compact(self, p: int) -> tuple[Ints, Floats]:
        """The columns that are ever selected, and their (alphas, outputs, columns) coefficients."""
        output, column = np.divmod(self.indices, p)
        used = np.zeros(p, bool)
        used[column] = True
        coefs = np.zeros((*self.intercepts.shape, np.count_nonzero(used)))
        alpha = np.arange(len(self.alphas)).repeat(self.counts)
        coefs[alpha, output, (used.cumsum() - 1)[column]] = self.values
        return np.flatnonzero(used), coefs

    def predictor(self, design: Design, offset: Floats | None, rows: Ints) -> Floats:
        """The linear predictor on some rows, of shape (alphas, outputs, rows)."""
        columns, coefs = self.compact(design.shape[1])
        flat = coefs.reshape(self.intercepts.size, len(columns))
        eta = design.multiply(columns, flat, rows).reshape(*self.intercepts.shape, len(rows))
        eta += self.intercepts[:, :, None]
        if offset is not None:
            eta += offset[:, rows]
        return eta

    def link(self, task: Task, rows: Ints) -> Floats:
        return self.predictor(task.design, task.offset, rows)


def _centred_across_classes(
    penalty: Penalty, free: Ints, classes: int, variables: Ints, coefs: Floats
) -> tuple[Ints, Floats]:
    """Make the effects of each unpenalised, unbounded column sum to zero.

    A shift that all classes share changes no probability, so a solver may end on any such shift.
    """
    members = np.sort(penalty.members(free)[0])
    shiftable = members[np.isinf(penalty.lower[members]) & np.isinf(penalty.upper[members])]
    every = np.union1d(variables, shiftable)
    centred = np.zeros((len(coefs), len(every)))
    centred[:, every.searchsorted(variables)] = coefs
    slots = every.searchsorted(shiftable).reshape(classes, -1)
    centred[:, slots] -= centred[:, slots].mean(axis=1, keepdims=True)
    return every, centred


@kernel
def _unscale(
    coefs: Floats,
    variables: Ints,
    order: Ints,
    centre: Floats,
    factor: Floats,
    counts: Ints,
    indices: Ints,
    values: Floats,
    intercepts: Floats,
) -> None:
    """Fill `counts`, `indices` and `values`, and move the centres into `intercepts`."""
    at, p = 0, len(centre)
    for a in range(len(coefs)):
        output = 0
        for slot in order:
            if coefs[a, slot] != 0:
                while variables[slot] >= (output + 1) * p:
                    output += 1
                column = variables[slot] - output * p
                indices[at], values[at] = variables[slot], coefs[a, slot] * factor[column]
                intercepts[a, output] -= values[at] * centre[column]
                counts[a] += 1
                at += 1
