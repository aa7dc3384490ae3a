"""The relaxed Lasso: each model of a path, moved towards the unpenalised refit of its support.

The refits are those of `refit`, but a path has a hundred of them on nearly the same columns. So
least squares shares one Gram matrix and most of its factor, and each likelihood starts from the
refit before it. Handing each support to `refit` takes 3 to 20 times as long.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpotrs

from riata.families.base import Family
from riata.penalties.penalty import Terms
from riata.runtime.arrays import EPSILON, Floats, Ints
from riata.runtime.threads import checkpoint
from riata.selection.nested_factor import NestedFactor
from riata.selection.refit import PRIOR_SPREAD, WIDEST_SPAN
from riata.solvers.active_set import least_within
from riata.solvers.batch import Batch
from riata.solvers.problem import Problem
from riata.solvers.rows_objective import RowsObjective, RowsRestriction
from riata.solvers.solution import Solution
from riata.solvers.unpenalised import MOST_UNPENALISED, Iterate, step_within

# Steps are damped by this share of the curvature. That leaves their fixed point alone, but a
# combination of columns with less variance, as among twins, stays where the Lasso put it.
_DAMPING = 1e-10
_MOST_REFINEMENTS, _MOST_STEPS = 10, 200


class Models(NamedTuple):
    """Standardised, with one row an alpha."""

    coefs: Floats
    intercepts: Floats


class Refits(NamedTuple):
    """A path and its refits, on the variables that it ever selects."""

    problem: Problem
    lasso: Solution
    variables: Ints
    shrunk: Models
    unshrunk: Models
    ridges: Floats  # the alpha of the ridge that separation called for; otherwise 0
    gaps: Floats  # the Lasso's, or infinite where its refit did not converge

    def blends(self, shares: Floats) -> Solution:
        """At each alpha in turn, a model for each share of the refit. Their losses are NaN."""
        models = self._mixed(shares)
        return self._unscaled(models, np.full(len(models.coefs), np.nan))

    def blend(self, share: float) -> Solution:
        """The path with this share of the refit, and its losses."""
        if not len(self.variables):
            return self.lasso
        models, local = (
            self._mixed(np.array([share])),
            self.problem.objective.restrict(self.variables),
        )
        losses = [local.evaluate(c[None], b[None]).loss for c, b in zip(*models, strict=True)]
        return self._unscaled(models, np.concatenate(losses))

    def _mixed(self, shares: Floats) -> Models:
        def mixed(start: Floats, end: Floats) -> Floats:
            between = start[:, None] + shares[:, None] * (end - start)[:, None]
            return between.reshape(len(start) * len(shares), start.shape[1])

        return Models(*map(mixed, self.shrunk, self.unshrunk))

    def _unscaled(self, models: Models, losses: Floats) -> Solution:
        each = len(losses) // len(self.gaps)
        chosen = self.variables, self.variables, _box(self.problem, self.variables)
        batch = Batch(self.lasso.alphas.repeat(each), *chosen, *models, losses, losses, np.empty(0))
        return Solution.of(self.problem, batch, self.gaps.repeat(each))


def refit_path(problem: Problem, lasso: Solution) -> Refits:
    """Maximise the likelihood over each model's non-zero coefficients, within their bounds."""
    objective, (centre, factor, _) = problem.objective, problem.scaling
    largest = (lasso.sizes if objective.is_quadratic else lasso.counts).max()
    if largest > MOST_UNPENALISED:
        raise ValueError(
            f"relax can refit at most {MOST_UNPENALISED:,} coefficients, and a model has "
            f"{largest:,}. Use a larger alpha, or max_features."
        )
    variables, slots = np.unique(lasso.indices, return_inverse=True)
    at = np.arange(len(lasso.alphas)).repeat(lasso.counts)
    output, column = np.divmod(lasso.indices, objective.p)
    coefs, intercepts = np.zeros((len(lasso.alphas), len(variables))), 0 * lasso.intercepts
    coefs[at, slots] = lasso.values / factor[column]
    if objective.has_intercept:
        intercepts += lasso.intercepts
        np.add.at(intercepts, (at, output), lasso.values * centre[column])
    shrunk, unshrunk = Models(coefs, intercepts), Models(coefs.copy(), intercepts.copy())
    start = problem, lasso, variables, shrunk, unshrunk
    refits = Refits(*start, np.zeros(len(coefs)), lasso.gaps.copy())
    if len(variables):
        (_refit_least_squares if objective.is_quadratic else _refit_likelihood)(refits)
    return refits


def _supports(coefs: Floats) -> Iterator[tuple[slice, Ints]]:
    """Each run of alphas that select the same variables, if any, and those variables."""
    selected = coefs != 0
    changes = np.flatnonzero((selected[1:] != selected[:-1]).any(axis=1)) + 1
    for first, stop in zip([0, *changes], [*changes, len(coefs)], strict=True):
        checkpoint()
        if len(support := np.flatnonzero(selected[first])):
            yield slice(first, stop), support


def _box(problem: Problem, variables: Ints) -> Terms:
    """Their bounds, with no penalty."""
    penalty, nothing = problem.penalty, np.zeros(len(variables))
    limits = penalty.lower[variables], penalty.upper[variables], penalty.norm[variables]
    return Terms(np.arange(len(variables) + 1), nothing, nothing, *limits)


def _damped(hessian: Floats, norm: Floats) -> tuple[Floats, Floats]:
    """The Hessian with damping on its diagonal, and that damping."""
    damping = _DAMPING * (hessian.diagonal() / norm**2).max() * norm**2
    return hessian + np.diag(damping), damping


def _free_step(root: Floats, damping: Floats, pull: Floats, coefs: Floats) -> Floats:
    """The second solve takes out what rounding error adds where only the damping resists."""
    first = dpotrs(root, pull)[0]
    return first - dpotrs(root, damping * first)[0]


def _newton_steps(problem: Problem, hessian: Floats, box: Terms) -> Callable[..., Floats]:
    """A function from a pull, and the coefficients at which it acts, to the step within the box."""
    damped, damping = _damped(hessian, box.norm)
    if not problem.penalty.is_bounded:
        return partial(_free_step, np.linalg.cholesky(damped).T, damping)
    noise = 16 * EPSILON * problem.objective.magnitude
    return lambda pull, coefs: least_within(
        damped, pull, box.lower - coefs, box.upper - coefs, box.norm, noise
    )


def _refit_least_squares(refits: Refits) -> None:
    objective = refits.problem.objective
    output, column = np.divmod(refits.variables, objective.p)
    columns, slot = np.unique(column, return_inverse=True)
    # Least squares has one Hessian, whatever the linear predictor.
    gram = objective.restrict(columns).dense_hessian(np.empty(0), np.arange(len(columns)))[0]
    for own in (np.flatnonzero(output == it) for it in np.unique(output)):
        hessian = gram if len(own) == len(gram) else gram[np.ix_(slot[own], slot[own])]
        refits.unshrunk.coefs[:, own] = _refit_response(
            refits.problem, refits.variables[own], hessian, refits.shrunk.coefs[:, own]
        )


def _refit_response(problem: Problem, variables: Ints, hessian: Floats, shrunk: Floats) -> Floats:
    linear, unshrunk = problem.null_pull.ravel()[variables], np.array(shrunk, order="C")
    damped, damping = _damped(hessian, problem.penalty.norm[variables])
    factor, box = NestedFactor(damped, shrunk != 0), None
    for run, support in _supports(shrunk):
        if problem.penalty.is_bounded:
            box = _box(problem, variables[support])
            step_for = _newton_steps(problem, hessian[np.ix_(support, support)], box)
        else:
            factor.advance(run.start)
            support = factor.order
            step_for = partial(_free_step, factor.root, damping[support])
        coefs = unshrunk[run.start]
        for _ in range(_MOST_REFINEMENTS):
            pull, before = (linear - hessian @ coefs)[support], coefs[support]
            step = step_for(pull, before)
            coefs[support] = before + step if box is None else step_within(before, step, box)
            if step @ pull <= 1e-18 * problem.objective.null_loss:
                break
        unshrunk[run] = coefs
    return unshrunk


def _refit_likelihood(refits: Refits) -> None:
    problem, objective, (shrunk, unshrunk) = refits.problem, refits.problem.objective, refits[3:5]
    assert isinstance(objective, RowsObjective)
    ridge = 1 / (PRIOR_SPREAD**2 * len(objective.view.rows))
    separating = None  # Any support that holds these variables is separated too.
    for run, support in _supports(shrunk.coefs):
        variables, near = refits.variables[support], [run.start, max(run.start - 1, 0)]
        local, box = objective.restrict(variables), _box(problem, variables)
        # At this alpha `unshrunk` still holds the Lasso, and at the one before it a refit.
        coefs, intercepts = unshrunk.coefs[near].take(support, axis=1), unshrunk.intercepts[near]
        better = [np.nanargmin(local.evaluate(coefs, intercepts).loss)]
        start = coefs[better], intercepts[better]
        found = None
        if separating is None or not shrunk.coefs[run.start, separating].all():
            found = _maximise(problem, local, box, *start, 0.0)
            separating = None if found else support
        if found is None:
            refits.ridges[run] = ridge
            found = _maximise(problem, local, box, *start, ridge)
        if found is None:
            refits.gaps[run] = np.inf
        else:
            unshrunk.coefs[run, support], unshrunk.intercepts[run] = found[:2]


def _distance(family: Family, change: Floats) -> float:
    """The largest change in a predictor, less any shift that leaves the likelihood as it is."""
    if family.outputs > 1 or family.shift_invariant:
        return float(np.ptp(change, axis=2 if family.shift_invariant else 1).max())
    return float(np.abs(change).max())


def _maximise(
    problem: Problem,
    local: RowsRestriction,
    box: Terms,
    coefs: Floats,
    intercepts: Floats,
    ridge: float,
) -> Iterate | None:
    """Newton's method, which keeps a Hessian while the predictors stay near it.

    None means that there is no maximum, or none within the span that counts as separation.
    """
    objective, stiffness = local.objective, ridge * box.norm**2
    point, drift, flat_steps = local.evaluate(coefs, intercepts), np.inf, 0
    for _ in range(_MOST_STEPS):
        checkpoint()
        eta = point.eta
        assert eta is not None
        if not ridge:
            own = eta if objective.offset is None else eta - objective.offset
            if flat_steps == 4 or np.ptp(own, axis=2).max() > WIDEST_SPAN:
                return None
        if drift > 0.2:
            hessian, profile = local.dense_hessian(eta[0], box.starts[:-1])
            hessian.flat[:: len(hessian) + 1] += stiffness
            step_for, drift = _newton_steps(problem, hessian, box), 0.0
        pull = profile.pull(point.pull[0] - stiffness * coefs[0], point.intercept_pull[0])
        step = step_for(pull, coefs[0])
        shift = profile.intercept_step(step, point.intercept_pull[0])
        value = point.loss[0] + coefs[0] ** 2 @ stiffness / 2
        ceiling = value * (1 + 1e-12) + 16 * objective.noise(coefs, intercepts, box.norm)[0]
        for length in 0.25 ** np.arange(40):
            trial = step_within(coefs, length * step, box), intercepts + length * shift
            point = local.evaluate(*trial)
            reached = point.loss[0] + trial[0][0] ** 2 @ stiffness / 2
            if reached <= ceiling:
                break
        assert point.eta is not None
        (coefs, intercepts), moved = trial, _distance(objective.family, point.eta - eta)
        if moved <= 1e-7 * length:
            return Iterate(coefs, intercepts, point)
        # Under separation the predictors go on moving after the loss has stopped falling.
        is_flat = moved > 0.1 and value - reached < 1e-8 * objective.null_loss
        drift, flat_steps = drift + moved / length, (flat_steps + 1) * is_flat
    return None
