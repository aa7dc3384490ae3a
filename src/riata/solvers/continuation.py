"""Small GLMs, one alpha after another inside one kernel.

On a few hundred rows a Newton step takes microseconds, and Python would cost ten times as much. The
kernel comes back only for a new Hessian, once the steps lost to the old one would have paid for it.
It has no line search: where Newton's method stumbles, the general solver takes over.
"""

from typing import Any, NamedTuple

import numpy as np

from riata.families.base import evaluate_one
from riata.penalties.penalty import Penalty, Terms
from riata.runtime.arrays import EPSILON, Floats, Ints
from riata.runtime.cholesky import Factor
from riata.runtime.compile import tight_kernel, tight_step
from riata.runtime.threads import checkpoint
from riata.runtime.vectors import add_lines, dot, dot_lines, subtract
from riata.solvers.active_set import ActiveSet, Scratch, solve_one
from riata.solvers.batch import Batch, Limits
from riata.solvers.certificate import certificate_scratch, certify_in_place
from riata.solvers.objectives import Point
from riata.solvers.rows_objective import RowsObjective, RowsRestriction
from riata.solvers.unpenalised import Iterate, settle

# Beyond these the columns leave the cache, and it pays for alphas to share each pass over them.
_MOST_ENTRIES, _MOST_VARIABLES = 300_000, 250
_ROW_COST = 12  # The loss on a row costs as much as this many columns.
_UNSCREENED = 64  # So few columns are all kept in the working set.
_BATCH_ENTRIES = 40_000  # A batch's predictors should stay in cache too.
_PAST = 3  # The solutions from which the next is forecast.
_MOST_STEPS = 40
# A track's state: the alphas solved; for the next, its steps so far, and after the last step its
# distance from the goal and its objective; and whether to give up.
_SOLVED, _STEPS, _DISTANCE, _OBJECTIVE, _FAILED = range(5)


class _Columns(NamedTuple):
    values: Floats
    slot: Ints  # of each variable's column
    starts: Ints  # of each output's variables
    offset: Floats


class _Goal(NamedTuple):
    tol: float
    noise: float
    null_loss: float
    most_steps: int


class _Model(NamedTuple):
    """The Hessian and the intercepts' profile, with an active-set method on them."""

    hessian: Floats
    inverse: Floats
    shift: Floats
    coefs: Floats
    factor: Factor
    scratch: Scratch
    price: float  # of a new model, in steps


class _Track(NamedTuple):
    """A row for each alpha. Points and pulls begin with the past, and end with the intercepts."""

    points: Floats
    pulls: Floats
    forecast: Floats  # the weights of the rows before
    etas: Floats
    residuals: Floats
    fits: Floats  # (2, alphas) the loss and Pearson's sum
    state: Floats


class _Work(NamedTuple):
    every: Ints  # 0, 1, 2, ... for the variables
    linear: Floats  # (1, variables)
    proof: Floats  # (5, 1) what goes into the certificate, and then what comes out
    lanes: Floats  # the certificate's scratch


class Continuation:
    def __init__(
        self, objective: RowsObjective, null_intercepts: Floats, penalty: Penalty, limits: Limits
    ) -> None:
        self.objective, self.penalty, self.limits = objective, penalty, limits
        self.null_intercepts, self.n = null_intercepts, len(objective.view.rows)
        self.has_failed = False
        self.screens = objective.p > _UNSCREENED or not self._is_small(penalty.usable)
        self.most_alphas = max(
            16, 0 if self.screens else _BATCH_ENTRIES // (objective.outputs * self.n)
        )

    def _is_small(self, blocks: Ints) -> bool:
        return len(blocks) <= min(_MOST_VARIABLES, _MOST_ENTRIES // self.n - _ROW_COST)

    def can_solve(self, blocks: Ints, alphas: Floats) -> bool:
        is_in_place = self.objective.view.design.leaves_in_place(len(blocks), self.n)
        return self._is_small(blocks) and not (is_in_place or self.has_failed)

    def solve(self, blocks: Ints, alphas: Floats, previous: Batch | None) -> Batch:
        objective = self.objective
        # Above the top of the path no column is wanted, but the kernel needs one.
        blocks = np.sort(blocks) if len(blocks) else self.penalty.usable[:1]
        variables, terms = self.penalty.restrict(blocks)
        local, free = objective.restrict(variables), np.flatnonzero(terms.l1 + terms.l2 == 0)

        def settled(iterate: Iterate) -> Iterate:
            return settle(objective, local, terms, free, iterate, self.limits.allow_separation)

        if previous is None:
            start = Iterate.at(local, np.zeros((1, len(variables))), self.null_intercepts[None])
            known, start = alphas[:1], settled(start) if len(free) else start
        else:
            end = max(int(np.count_nonzero(previous.alphas > alphas[0])), 1)
            past = slice(max(end - _PAST, 0), end)
            known = previous.alphas[past]
            start = Iterate.at(local, previous.on(variables)[past], previous.intercepts[past])
        found = settled(self._follow(local, terms, alphas, start, _new_track(start, known, alphas)))
        alphas = alphas[: len(found.coefs)]
        pull = local.pull_on_all(found.point, objective.floor(self.penalty, alphas, variables))
        return Batch(alphas, blocks, variables, terms, *found[:2], *found.point[:2], pull)

    def _follow(
        self, local: RowsRestriction, terms: Terms, alphas: Floats, start: Iterate, track: _Track
    ) -> Iterate:
        """The solutions. If one is not found, the one before stands in for it, and is the last."""
        objective, (tol, max_iter, *_), size = self.objective, self.limits, len(terms.norm)
        assert start.point.eta is not None
        eta, coefs, state = start.point.eta[-1], start.coefs[-1], track.state
        offset = np.zeros_like(eta) if objective.offset is None else objective.offset
        starts = local.output.searchsorted(np.arange(objective.outputs + 1))
        columns = _Columns(local.columns.dense(), local.slot, starts, offset)
        noise = 2 * EPSILON * objective.magnitude
        goal = _Goal(tol, noise, objective.null_loss, min(max_iter, _MOST_STEPS))
        spare = np.empty((1, size)), np.empty((5, 1)), certificate_scratch(terms)
        work = _Work(np.arange(size), *spare)
        # Both costs are in multiply-adds. The constants stand for Python and for the loss.
        step_cost = 2 * self.n * size + 30 * eta.size + 10 * size * size + 1e4
        price = (1e6 + (self.n + size) * size * size) / step_cost
        while state[_SOLVED] < len(alphas) and not state[_FAILED]:
            checkpoint()
            hessian, profile = local.dense_hessian(eta, work.every)
            active = ActiveSet(coefs, size)
            model = _Model(hessian, *profile, active.coefs, active.factor, active.scratch(), price)
            _take_steps(objective.family.data, columns, terms, alphas, model, track, goal, work)
            eta, coefs = track.etas[int(state[_SOLVED]) - (state[_STEPS] == 0)], active.coefs

        points, pulls, solved = track.points[_PAST:], track.pulls[_PAST:], int(state[_SOLVED])
        if state[_FAILED]:
            self.has_failed = True
            points[solved] = track.points[_PAST + solved - 1]
            return Iterate.at(local, *(it.copy() for it in np.hsplit(points[: solved + 1], [size])))
        pull = pulls[:, :size].copy(), pulls[:, size:] * objective.has_intercept
        point = Point(track.fits[0], track.fits[1], *pull, track.etas, track.residuals)
        return Iterate(points[:, :size].copy(), points[:, size:].copy(), point)


def _new_track(start: Iterate, known: Floats, alphas: Floats) -> _Track:
    (coefs, intercepts, point), count = start, len(alphas)
    points, pulls = np.zeros((2, _PAST + count, coefs.shape[1] + intercepts.shape[1]))
    past = slice(_PAST - len(known), _PAST)
    np.concatenate([coefs, intercepts], axis=1, out=points[past])
    np.concatenate([point.pull, point.intercept_pull], axis=1, out=pulls[past])
    places = np.log(np.concatenate([known[:1].repeat(past.start), known, alphas]))
    etas, residuals = np.empty((2, count, *point.evidence.shape[1:]))
    fits, state = np.empty((2, count)), np.zeros(5)
    return _Track(points, pulls, _forecast(places), etas, residuals, fits, state)


def _forecast(places: Floats) -> Floats:
    """The weights that continue a parabola through three places to the next, if that is near."""
    a, b, c, wanted = places[:-3], places[1:-2], places[2:-1], places[3:]
    with np.errstate(all="ignore"):
        first = (wanted - b) * (wanted - c) / ((a - b) * (a - c))
        second = (wanted - a) * (wanted - c) / ((b - a) * (b - c))
    weights = np.where(np.abs(second) < 5, [first, second, first], 0.0)
    weights[2] = 1 - weights[0] - weights[1]
    return weights


@tight_kernel
def _take_steps(
    data: Any,
    columns: _Columns,
    terms: Terms,
    alphas: Floats,
    model: _Model,
    track: _Track,
    goal: _Goal,
    work: _Work,
) -> None:
    """Solve alpha after alpha, until the model is worth replacing.

    The first step at an alpha starts from a forecast of both the point and its pull. That costs no
    evaluation, and the active-set method finds the kinks that the forecast cannot see.
    """
    (points, pulls, forecast, etas, residuals, fits, state), (every, linear, proof, _) = track, work
    H, _, _, coefs, factor, scratch, price = model
    steps = solved = 0
    while state[_SOLVED] < len(alphas):
        at, is_new = int(state[_SOLVED]), state[_STEPS] == 0
        alpha, point, pull = alphas[at : at + 1], points[_PAST + at], pulls[_PAST + at]
        for back in range(_PAST if is_new else 0):
            subtract(point, -forecast[back, at], points[at + back])
            subtract(pull, -forecast[back, at], pulls[at + back])
        _profile(model, pull, linear[0])
        add_lines(H, point, every, linear[0])
        is_whole = solve_one(
            H, linear, terms, alpha, goal.noise, goal.tol, factor, scratch, coefs, not is_new
        )
        _move(model, pull, point)

        _combine(columns, point, etas[at])
        fits[0, at], fits[1, at] = evaluate_one(data, etas[at], residuals[at])
        _correlate(columns, residuals[at], pull)
        _profile(model, pull, linear[0])
        for row, given in enumerate((alpha[0], fits[0, at], fits[1, at], 8 * goal.noise, 1.0)):
            proof[row, 0] = given
        certify_in_place(terms, points[_PAST + at :], linear, proof, goal.null_loss, work.lanes)
        gap, objective, violation = proof[0, 0], proof[1, 0], proof[2, 0]

        # The gap can be small long before the coefficients are right, as with a ridge term.
        distance = max(2 * gap, violation / 10) / goal.tol
        rate = 0.0 if is_new else distance / state[_DISTANCE]
        has_risen = not is_new and objective > state[_OBJECTIVE] * (1 + 1e-9)
        state[_DISTANCE], state[_OBJECTIVE] = distance, objective
        steps, state[_STEPS] = steps + 1, state[_STEPS] + 1
        # A rise under a new model cannot be blamed on the model's age.
        is_lost = not objective < np.inf or (has_risen and steps == 1)
        if distance <= 1 and not is_lost:
            solved += 1
            # Is this alpha dearer than the mean so far, counting the price of the model?
            is_stale = state[_STEPS] * solved > price + steps
            state[_SOLVED], state[_STEPS] = at + 1, 0
        else:
            state[_FAILED] = is_lost or state[_STEPS] >= goal.most_steps
            # At this rate, would the goal take more steps than a new model costs?
            is_stale = has_risen or (steps > 1 and distance * rate ** min(2 + price / 2, 8) > 1)
        if is_stale or state[_FAILED] or not is_whole:
            return


@tight_step
def _profile(model: _Model, pull: Floats, profiled: Floats) -> None:
    """The pull that is left once the intercepts have followed theirs."""
    for v in range(len(profiled)):
        profiled[v] = pull[v]
    for k in range(len(model.shift)):
        subtract(profiled, pull[len(profiled) + k], model.shift[k])


@tight_step
def _move(model: _Model, pull: Floats, point: Floats) -> None:
    """To the model's coefficients, and the intercepts that go with them."""
    size = len(model.coefs)
    for k in range(len(model.shift)):
        change = dot(model.inverse[k], pull[size:])
        for v in range(size):
            change -= model.shift[k, v] * (model.coefs[v] - point[v])
        point[size + k] += change
    for v in range(size):
        point[v] = model.coefs[v]


@tight_step
def _combine(columns: _Columns, point: Floats, eta: Floats) -> None:
    values, slot, starts, offset = columns
    for k in range(len(eta)):
        for i in range(eta.shape[1]):
            eta[k, i] = offset[k, i] + point[len(slot) + k]
        add_lines(values, point[starts[k] :], slot[starts[k] : starts[k + 1]], eta[k])


@tight_step
def _correlate(columns: _Columns, residual: Floats, pull: Floats) -> None:
    values, slot, starts, _ = columns
    for k in range(len(residual)):
        dot_lines(values, residual[k], slot[starts[k] : starts[k + 1]], pull[starts[k] :])
        total = 0.0
        for i in range(residual.shape[1]):
            total += residual[k, i]
        pull[len(slot) + k] = total
