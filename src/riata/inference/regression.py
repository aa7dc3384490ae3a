"""Least squares reduced to what a sampler needs: at most min(n, p) rows, and no free columns."""

from typing import NamedTuple

import numpy as np

from riata.designs.standardized import Standardized
from riata.inference.estimates import Inverse, reciprocal
from riata.inference.pilot import usable_columns
from riata.runtime.arrays import EPSILON, Floats, Ints
from riata.runtime.threads import parallel_map
from riata.solvers.problem import Problem

# This share of the response's sum of squares always counts as noise, so that a perfect fit has a
# posterior, and one that floating point can reach.
_LEAST_NOISE = 1e-10
_NEIGHBOURS = 24


class Regression(NamedTuple):
    """For coefficients b, the residual sum of squares is |target - b @ lines|^2 + leftover."""

    lines: Floats  # (columns, rows)
    gram: Floats  # lines @ lines.T, if there are no more columns than rows; otherwise empty
    target: Floats
    leftover: float
    freedom: float  # the rows, less the intercept and the unpenalised columns
    neighbours: Ints  # (columns, a few) those that correlate most with each, itself included


class Reduction(NamedTuple):
    """A regression on the penalised columns, and the way back to the whole model."""

    regression: Regression
    n: float  # the independent rows that it stands for
    columns: Ints
    unit: Floats  # a coefficient of the regression times this is in the user's units
    free: Ints
    # In the user's units, the free coefficients are least - b @ shift + sigma * normals @ root.
    least: Floats
    shift: Floats
    root: Floats


def reduce(problem: Problem, count: float) -> Reduction:
    """A column is divided by its penalty factor, so that all can share one prior."""
    task, usable = problem.task, usable_columns(problem)
    rows, factor = task.weighted_rows(), problem.scaling.factor[usable]
    n, weights = len(rows), task.family.weights[rows] * count
    response = task.response()[0, rows] - problem.response_mean
    squares = float(np.square(response) @ weights)
    if not problem.objective.null_loss:
        raise ValueError("y is constant, so there is no noise whose posterior could be sampled")
    strength = np.ones(len(usable)) if task.penalty_factor is None else task.penalty_factor[usable]
    is_free = strength == 0
    if is_free.all():
        raise ValueError("no column is both penalised and varying, so none would have the prior")

    columns = Standardized(task.design, rows, problem.scaling).take(usable)
    if len(usable) < n:
        products = columns.correlate((response * weights)[None])[0]
        lines, target = _square_root(columns.gram(weights), products)
        leftover = max(squares - float(target @ target), 0.0)
    else:
        roots = np.sqrt(weights)
        lines, target, leftover = _principal_axes(columns.dense() * roots, response * roots)

    free, lines = lines[is_free], np.ascontiguousarray(lines[~is_free] / strength[~is_free, None])
    inverse, freedom = Inverse.of(free @ free.T), count - task.fit_intercept - len(free)
    if not inverse.is_determined.all() or freedom < 1:
        raise ValueError(
            "the intercept and the unpenalised columns have a flat prior, so they must be linearly "
            "independent and fewer than the rows"
        )
    duals = inverse.matrix @ free
    least, shift = duals @ target, lines @ duals.T
    if len(free):
        lines -= shift @ free
    gram = lines @ lines.T if len(lines) <= lines.shape[1] else np.empty((0, 0))
    noise = leftover + _LEAST_NOISE * squares
    rest = target - least @ free, float(noise), float(freedom), _neighbours(lines)
    regression = Regression(lines, gram, *rest)
    back = (it * factor[is_free] for it in (least, shift, np.linalg.cholesky(inverse.matrix).T))
    unit = factor[~is_free] / strength[~is_free]
    return Reduction(regression, count, usable[~is_free], unit, usable[is_free], *back)


def _neighbours(lines: Floats) -> Ints:
    unit = lines * reciprocal(np.linalg.norm(lines, axis=1))[:, None]
    p, count = len(lines), min(_NEIGHBOURS, len(lines))

    def of_block(block: Floats) -> Ints:
        return np.sort(np.abs(block @ unit.T).argpartition(p - count)[:, p - count :])

    return np.concatenate(parallel_map(of_block, np.array_split(unit, -(-p // 64))))


def _principal_axes(lines: Floats, target: Floats) -> tuple[Floats, Floats, float]:
    """The rows turned to axes that depend neither on their order nor on repeats, so that the draws
    do not either; and the target's sum of squares outside those axes.
    """
    unit = lines * reciprocal(np.linalg.norm(lines, axis=1))[:, None]
    values, axes = np.linalg.eigh(unit.T @ unit)
    del unit
    is_kept = values >= 16 * len(values) * EPSILON * values[-1]
    axes *= np.copysign(1, target @ axes)
    along = target @ axes
    return lines @ axes[:, is_kept], along[is_kept], float(np.square(along[~is_kept]).sum())


def _square_root(gram: Floats, products: Floats) -> tuple[Floats, Floats]:
    """Square `lines` with this Gram matrix, and a target with which they have these products."""
    norms = np.sqrt(gram.diagonal())
    values, vectors = np.linalg.eigh(gram / norms / norms[:, None])
    is_kept = values > 16 * len(gram) * EPSILON * values[-1]
    roots = np.sqrt(np.where(is_kept, values, 1))
    return norms[:, None] * vectors * roots * is_kept, products / norms @ vectors / roots * is_kept
