"""Newton's method on the intercepts and unpenalised variables, down to rounding error.

The certificate needs this: its dual point must be orthogonal to their columns.
"""

from typing import Any, NamedTuple

import numpy as np

from riata.designs.dense import DenseDesign
from riata.designs.standardized import Scaling, Standardized
from riata.families.base import Evaluation
from riata.penalties.penalty import Terms
from riata.runtime.arrays import EPSILON, Bools, Floats, Ints
from riata.runtime.threads import checkpoint
from riata.solvers.active_set import least_within
from riata.solvers.objectives import Objective, Point, Restriction
from riata.solvers.rows_objective import RowsObjective, RowsRestriction

MOST_UNPENALISED = 5000
_MOST_STEPS = 200
_LARGE = 100  # An effect of this many units is most likely cancelled by another.


class SeparationError(ValueError):
    """The loss falls without end as unpenalised coefficients grow."""

    def __init__(self) -> None:
        super().__init__(
            "separation: the unpenalised columns (all of them, at alpha = 0) predict some outcomes "
            "perfectly, so their coefficients have no finite best value. Use a positive alpha, and "
            "a positive penalty_factor for those columns, or leave them out."
        )


def require_few_unpenalised(count: int) -> None:
    if count > MOST_UNPENALISED:
        raise ValueError(
            f"at most {MOST_UNPENALISED:,} coefficients can be unpenalised, by alpha = 0 or by "
            "penalty_factor = 0. Use a small positive value instead."
        )


class Iterate(NamedTuple):
    coefs: Floats
    intercepts: Floats
    point: Point

    @classmethod
    def at(cls, local: Restriction, coefs: Floats, intercepts: Floats) -> "Iterate":
        return cls(coefs, intercepts, local.evaluate(coefs, intercepts))

    def lane(self, at: int) -> "Iterate":
        parts: Any = [None if it is None else it[at : at + 1] for it in (*self[:2], *self.point)]
        return Iterate(parts[0], parts[1], Point(*parts[2:]))

    def where(self, lanes: Bools, other: "Iterate") -> "Iterate":
        """This in the chosen lanes, and the other in the rest."""
        if not lanes.any():
            return other
        return Iterate.joined([(self if own else other).lane(at) for at, own in enumerate(lanes)])

    @classmethod
    def joined(cls, lanes: list["Iterate"]) -> "Iterate":
        fields = zip(*((*lane[:2], *lane.point) for lane in lanes), strict=True)
        parts: Any = [None if it[0] is None else np.concatenate(it) for it in fields]
        return cls(parts[0], parts[1], Point(*parts[2:]))


def settle(
    objective: Objective,
    local: Restriction,
    terms: Terms,
    free: Ints,
    current: Iterate,
    allow_separation: bool,
) -> Iterate:
    """Minimise the loss over the intercepts and the variables `free`, holding the others."""
    if not len(free):
        if not objective.has_intercept:
            return current
        assert isinstance(local, RowsRestriction)
        return _settle_intercepts(local, terms, current)
    try:
        current = _newton(objective, local, terms, free, current, allow_separation)
    except SeparationError:
        if not isinstance(local, RowsRestriction) or terms.is_bounded:
            raise
        # Steps that rounding has spoilt look the same, but not in an orthonormal basis.
        return _polish(local, free, current, allow_separation)
    unit = objective.magnitude if objective.is_quadratic else 1.0
    is_cancelling = (np.abs(current.coefs[:, free]) * terms.norm[free]).max() > _LARGE * unit
    if is_cancelling and isinstance(local, RowsRestriction) and not terms.is_bounded:
        return _polish(local, free, current, allow_separation)
    return current


def _newton(
    objective: Objective,
    local: Restriction,
    terms: Terms,
    free: Ints,
    current: Iterate,
    allow_separation: bool,
) -> Iterate:
    flat_steps, hessian = 0, None
    lower, upper, norm = terms.lower[free], terms.upper[free], terms.norm[free]
    previous = np.inf
    for _ in range(_MOST_STEPS):
        checkpoint()
        coefs, intercepts, point = current
        noise = objective.noise(coefs, intercepts, terms.norm)
        held, pull = coefs[:, free], point.pull[:, free]
        movable = np.where(pull > 0, held < upper, held > lower)
        slopes = np.hstack([pull * movable / norm, point.intercept_pull])
        excess = np.abs(slopes).max(axis=1) / np.maximum(noise, 1e-300)
        if excess.max() <= 1 or previous / 2 < excess.max() <= 16:
            break
        previous = excess.max()

        step, intercept_step = np.zeros_like(coefs), np.zeros_like(intercepts)
        for lane in np.flatnonzero(excess > 1):
            if hessian is None or not objective.is_quadratic:
                eta = None if point.eta is None else point.eta[lane]
                hessian, profile = local.dense_hessian(eta, free)
            room = lower - held[lane], upper - held[lane]
            linear = profile.pull(pull[lane], point.intercept_pull[lane])
            step[lane, free] = least_within(hessian, linear, *room, norm, noise[lane] / 16)
            intercept_step[lane] = profile.intercept_step(
                step[lane, free], point.intercept_pull[lane]
            )
        current = _search_line(local, terms, current, step, intercept_step, noise)

        if not (objective.is_quadratic or allow_separation):
            assert point.eta is not None
            assert current.point.eta is not None
            gain = np.vecdot(step, point.pull) + np.vecdot(intercept_step, point.intercept_pull)
            moved = np.ptp(current.point.eta - point.eta, axis=(1, 2))
            is_flat = ((gain < 1e-8 * objective.null_loss) | (excess < 1e4)) & (moved > 0.1)
            flat_steps = flat_steps + 1 if is_flat.any() else 0
            if flat_steps == 4:
                raise SeparationError
    return current


def _polish(
    local: RowsRestriction, free: Ints, current: Iterate, allow_separation: bool
) -> Iterate:
    """A Hessian squares the condition number. So go on with an orthonormal basis of the columns."""
    family, slots = local.objective.family, np.unique(local.slot[free])
    columns, roots = local.columns.pick(slots).dense(), np.sqrt(family.weights)
    norms = np.linalg.norm(columns * roots, axis=1)
    mixes, sizes, basis = np.linalg.svd(columns * roots / norms[:, None], full_matrices=False)
    rank = np.count_nonzero(sizes > EPSILON * max(columns.shape) * sizes[0])
    to_columns = (mixes[:, :rank] / sizes[:rank]).T / norms
    as_given = Scaling(np.zeros(rank), np.ones(rank), np.ones(rank))
    view = Standardized(DenseDesign((basis[:rank] / roots).T), np.arange(len(roots)), as_given)

    every = np.arange(family.outputs * rank)
    ones = np.ones(len(every))
    terms = Terms(
        np.arange(len(every) + 1), 0 * ones, 0 * ones, -np.inf * ones, np.inf * ones, ones
    )
    coefs, intercepts = current.coefs.copy(), current.intercepts.copy()
    place = local.output[free], slots.searchsorted(local.slot[free])
    has_intercept, null_loss = local.objective.has_intercept, local.objective.null_loss
    assert current.point.eta is not None
    for lane, eta in enumerate(current.point.eta):
        objective = RowsObjective(view, family, eta, has_intercept, null_loss)
        turned = objective.restrict(every)
        start = Iterate.at(turned, 0 * ones[None], np.zeros((1, family.outputs)))
        step = _newton(objective, turned, terms, every, start, allow_separation)
        coefs[lane, free] += (step.coefs.reshape(-1, rank) @ to_columns)[place]
        intercepts[lane] += step.intercepts[0]
    return Iterate.at(local, coefs, intercepts)


def _settle_intercepts(local: RowsRestriction, terms: Terms, current: Iterate) -> Iterate:
    """The usual case, which needs no product with the columns until the end."""
    objective, (coefs, intercepts, point) = local.objective, current
    assert point.eta is not None
    found = Evaluation(point.loss, point.evidence, point.pearson)
    noise = objective.noise(coefs, intercepts, terms.norm)
    shift, eta, found = objective.family.best_shift(point.eta, found, noise)
    return Iterate(coefs, intercepts + shift, local.point(eta, found)) if shift.any() else current


def _search_line(
    local: Restriction,
    terms: Terms,
    current: Iterate,
    step: Floats,
    intercept_step: Floats,
    noise: Floats,
) -> Iterate:
    ceiling = current.point.loss * (1 + 1e-12) + 16 * noise
    for _ in range(60):
        coefs = step_within(current.coefs, step, terms)
        intercepts = current.intercepts + intercept_step
        point = local.evaluate(coefs, intercepts)
        worse = ~(point.loss <= ceiling)
        if point.eta is None or not worse.any():
            break
        step[worse] /= 4
        intercept_step[worse] /= 4
    return Iterate(coefs, intercepts, point)


def step_within(coefs: Floats, step: Floats, terms: Terms) -> Floats:
    """coefs + step, where a step that was meant to reach a bound lands exactly on it."""
    moved = np.where(step >= terms.upper - coefs, terms.upper, coefs + step)
    return np.where(step <= terms.lower - coefs, terms.lower, moved)
