"""From a task to the standardised problem that the solvers work on, in one pass over X."""

from typing import NamedTuple

import numpy as np

from riata.designs.columns import SparseColumns
from riata.designs.scatter import Scatter
from riata.designs.standardized import Scaling, Standardized, on_all_rows
from riata.penalties.groups import GroupPenalty
from riata.penalties.penalty import Penalty
from riata.runtime.arrays import Floats
from riata.solvers.gram_objective import GramObjective
from riata.solvers.objectives import Objective
from riata.solvers.rows_objective import RowsObjective
from riata.solvers.task import Task

_WIDEST_GRAM = 4000
_SAMPLED = 100  # Columns from which the size of a sparse Gram matrix is judged.


class Problem(NamedTuple):
    task: Task
    objective: Objective
    penalty: Penalty
    scaling: Scaling
    response_mean: Floats  # (outputs,) taken out of a Gaussian response
    null_intercepts: Floats  # (outputs,) where the other families start
    null_pull: Floats  # (outputs, p) the pull there
    # (p,) The size of each column's correlation with a random vector, which only twins share.
    fingerprint: Floats

    @property
    def twins_are_equivalent(self) -> bool:
        """Whether one of two equal columns, equally penalised, can stand for both."""
        task = self.task
        plain = task.bounds is None and task.groups is None
        return plain and task.l1_ratio == 1 and task.family.outputs == 1


def set_up(task: Task, alphas: Floats | int, max_features: int | None = None) -> Problem:
    """The problem in the form that suits these alphas, or an automatic grid of so many."""
    design = task.design
    if scatter_pays(task, alphas, max_features):
        scatter = design.scatter([task.weighted_rows()], task.weights, task.response())
        return from_scatter(task, scatter)
    problem = from_rows(task)
    if design.is_sparse and _gram_pays(task, alphas, max_features):
        return _with_sparse_gram(problem)
    return problem


def scatter_pays(task: Task, alphas: Floats | int, max_features: int | None) -> bool:
    """Whether to form the Gram matrix, and to take it from the design's `scatter`."""
    has_scatter = task.design.has_cheap_scatter or not task.design.is_sparse
    return has_scatter and _gram_pays(task, alphas, max_features)


def _gram_pays(task: Task, alphas: Floats | int, max_features: int | None) -> bool:
    """Whether forming the whole Gram matrix costs less than the passes that it would save."""
    n, p = task.design.shape
    count = alphas if isinstance(alphas, int) else len(alphas)
    # At alpha = 0 the squared condition number of a Gram matrix must be refined away on the rows.
    if not task.family.is_quadratic or not (isinstance(alphas, int) or alphas[-1] > 0):
        return False
    if task.design.has_cheap_scatter and (count > 4 or p <= 1000):
        return True
    if task.design.is_sparse:
        return count > 4 and n >= 4 * p
    reach = p if max_features is None else 4 * max_features
    return p <= 128 or (2 * p <= n and p <= min(_WIDEST_GRAM, 40 * count, 400 + reach))


def from_scatter(task: Task, scatter: Scatter) -> Problem:
    p = task.design.shape[1]
    mean, products = scatter.mean[0], scatter.products[0] / scatter.weight[0]
    variance = products.diagonal()[:p]
    scaling = Scaling.from_moments(
        task.design, mean[:p], variance, task.standardize, task.fit_intercept
    )
    if not task.fit_intercept:
        products += mean[:, None] * mean
    gram = products[:p, :p] * scaling.factor
    gram *= scaling.factor[:, None]
    linear = products[p:, :p] * scaling.factor
    null_loss = max(float(products.diagonal()[p:].sum()) / 2, 0.0)
    objective = GramObjective(gram, np.zeros(p), linear, null_loss)
    penalty = _penalty(task, scaling, null_loss)
    response_mean = mean[p:] * task.fit_intercept
    null_model = response_mean, np.zeros(len(linear)), linear
    probe = np.sin(np.arange(1.0, p + 1) ** 2) / (scaling.norm + (scaling.norm == 0))
    return Problem(task, objective, penalty, scaling, *null_model, _relative(gram @ probe, scaling))


def _relative(products: Floats, scaling: Scaling) -> Floats:
    return np.abs(products) / (scaling.norm + (scaling.norm == 0))


def from_rows(task: Task) -> Problem:
    design, rows = task.design, task.weighted_rows()
    n, outputs = design.shape[0], task.family.outputs
    family = task.family.on_rows(rows, task.family.weights[rows])
    offset = None if task.offset is None else task.offset.take(rows, axis=1)
    response_mean, intercepts = np.zeros((2, outputs))
    has_intercept = task.fit_intercept and not (family.is_quadratic or family.shift_invariant)
    if family.is_quadratic:
        response, offset = family.y if offset is None else family.y - offset, None
        if task.fit_intercept:
            origin = response[:, :1]
            shift = (response - origin) @ family.weights
            response_mean, response = origin[:, 0] + shift, response - origin - shift[:, None]
        family = type(family)(response, family.weights)
    elif has_intercept:
        intercepts[:] = family.empty_model(offset)
    eta = intercepts[:, None] + (np.zeros(len(rows)) if offset is None else offset)
    loss, residual, _ = family.evaluate(eta[None])

    vectors = np.vstack([residual[0], np.random.default_rng(0).random(len(rows)) - 0.5])
    mean, variance, products = design.moments(task.family.weights, on_all_rows(vectors, rows, n))
    centred = task.fit_intercept or family.shift_invariant
    scaling = Scaling.from_moments(design, mean, variance, task.standardize, centred)
    if not centred:
        products += vectors.sum(axis=1)[:, None] * mean
    products *= scaling.factor
    null_loss = float(loss[0])
    view = Standardized(design, rows, scaling)
    objective = RowsObjective(view, family, offset, has_intercept, null_loss)
    penalty = _penalty(task, scaling, null_loss)
    null_model = response_mean, intercepts, products[:outputs]
    return Problem(task, objective, penalty, scaling, *null_model, _relative(products[-1], scaling))


def _with_sparse_gram(problem: Problem) -> Problem:
    """The problem on its sparse Gram matrix, if that is hardly larger than X."""
    objective = problem.objective
    assert isinstance(objective, RowsObjective)
    p = objective.p
    columns = objective.view.take(np.arange(p))
    assert isinstance(columns, SparseColumns)
    per_row = np.bincount(columns.values.indices).astype(float)
    entries, is_small = columns.values.nnz, p <= 500
    if not is_small and per_row @ per_row > 16 * entries:
        return problem
    mean: Floats
    if is_small:
        gram, mean = columns.gram(objective.family.weights), np.zeros(p)
    else:
        sample = columns.values[:: p // _SAMPLED]
        if (columns.values @ sample.T).nnz * p > 3 * entries * sample.shape[0]:
            return problem
        gram, mean = columns.uncentred_gram(objective.family.weights), columns.centre
    compact = GramObjective(gram, mean, problem.null_pull, objective.null_loss)
    return problem._replace(objective=compact)


def _penalty(task: Task, scaling: Scaling, null_loss: float) -> Penalty:
    outputs, factor = task.family.outputs, task.penalty_factor
    usable = scaling.factor > 0
    if factor is not None:
        usable &= factor < np.inf
    strength = np.where(usable, 1.0 if factor is None else factor, 0.0)
    upper = np.where(usable, np.inf, 0.0)
    lower = -upper
    if task.bounds is not None:
        np.divide(task.bounds[0], scaling.factor, out=lower, where=usable)
        np.divide(task.bounds[1], scaling.factor, out=upper, where=usable)
    in_units_of_y = task.family.is_quadratic and task.standardize and null_loss > 0
    ridge = strength / (2 * null_loss / outputs) ** 0.5 if in_units_of_y else strength
    norm = scaling.norm
    if outputs > 1:
        strength, ridge, lower, upper, norm = np.tile(
            [strength, ridge, lower, upper, norm], outputs
        )
    penalty = Penalty(strength, ridge, task.l1_ratio, lower, upper, norm, task.bounds is not None)
    if task.groups is None and not (task.joint and outputs > 1):
        return penalty
    groups = task.groups
    if groups is not None and factor is not None:
        groups = np.where(factor < np.inf, groups, -1)
    return GroupPenalty.over(penalty, groups, outputs, task.joint)
