"""Least angle regression: follow a run of knots on a working set, then check it on all columns.

Pulls are linear between knots, so a column that is in order at both ends of a piece is in order
along it. The check is one matrix product for the whole run, in place of a pass over X a knot.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from riata.designs.columns import cross_products
from riata.designs.dense import DenseDesign
from riata.penalties.groups import GroupPenalty
from riata.runtime.arrays import Bools, Floats, Ints
from riata.runtime.threads import checkpoint
from riata.solvers.batch import Batch, Limits, Method
from riata.solvers.certificate import certify
from riata.solvers.gram_objective import GramObjective
from riata.solvers.homotopy import TIE, Homotopy
from riata.solvers.objectives import Point, Restriction
from riata.solvers.path import general_solver, solve_path
from riata.solvers.problem import Problem, from_rows
from riata.solvers.rows_objective import RowsObjective, RowsRestriction
from riata.solvers.solution import Solution
from riata.solvers.unpenalised import MOST_UNPENALISED
from riata.solvers.verdict import check_batch

MOST_SELECTED = 10_000
_LONGEST_RUN = 32
_WORK_PER_RUN = 1e9  # Bounds the wait for Ctrl-C.
_ROOM = 128  # Columns in the working set beside those in use, at first.
_CHEAP_PASS = 2**20  # On less data than this, a run cut short costs less than that much room.
_LARGEST_ROUGH_COPY = 2**24
_SINGLE_EPSILON = float(np.finfo(np.float32).eps)
_LEFT_OVER = 1e-13  # A column that is wholly dependent leaves a smaller gap at alpha = 0.
_SETTLED = 1e-10  # At alpha = 0, a relative gradient below this is rounding error.


def why_not_linear(problem: Problem) -> str | None:
    """What keeps the path from being piecewise linear in alpha, if anything."""
    task = problem.task
    if not task.family.is_quadratic:
        return f"family={task.family.name!r}"
    if task.family.outputs > 1:
        return "several responses"
    if isinstance(problem.penalty, GroupPenalty):
        return "feature_groups"
    return "l1_ratio below 1" if task.l1_ratio < 1 else None


def trace_knots(
    problem: Problem, stops: Floats, limits: Limits, keeps_signs: bool = True
) -> Iterator[Solution]:
    """The solutions at every knot and at `stops`, which decrease, down to the last of those.

    Without `keeps_signs`, a coefficient may pass through zero: plain least angle regression.
    """
    if reason := why_not_linear(problem):
        raise ValueError(
            f"LARS follows the least-squares Lasso path of one response, so it cannot take {reason}"
            ". Use fit_path with another solver."
        )
    objective, penalty = problem.objective, problem.penalty
    rank = min(objective.p, len(problem.task.weighted_rows()) - problem.task.fit_intercept)
    homotopy = Homotopy(rank, objective.magnitude, keeps_signs)
    coefs, pull = np.zeros(len(penalty.free)), problem.null_pull[0]
    if len(penalty.free):
        free = general_solver(problem, limits).solve(penalty.free, np.ones(1), None)
        coefs, pull = free.coefs[0], free.pull[0]
    nearness = penalty.scores(pull[None].copy())[0]
    is_pulled = nearness > _SETTLED * objective.magnitude * penalty.rounding
    top = float(nearness.max(where=is_pulled, initial=0))
    alpha = top if top > stops[0] * (1 + TIE) else float(stops[0])

    gram, judge = _WorkingGram(problem), _Judge(problem, limits.tol)
    room = _ROOM if rank * objective.p > _CHEAP_PASS else 5 * _ROOM // 8
    length, first = _LONGEST_RUN // 2, 0
    kept, residual = np.arange(len(coefs)), None
    while True:
        checkpoint()
        local = gram.refill(kept, nearness, room)
        variables, terms = penalty.restrict(gram.variables.copy())
        coefs = np.append(coefs, np.zeros(len(variables) - len(coefs)))
        most = 1 + max(1, min(length, int(_WORK_PER_RUN / (len(variables) ** 2 + 1))))
        ahead = stops[stops <= alpha]
        if residual is not None and isinstance(local, RowsRestriction):
            pull = local.columns.correlate(residual)[0]
        else:
            pull = local.evaluate(coefs[None], np.zeros((1, 1))).pull[0]
        alphas, knots = homotopy.follow(gram.matrix, terms, alpha, coefs, pull, ahead, most)
        intercepts = np.zeros((len(alphas), 1))
        point = local.evaluate(knots, intercepts)
        solved = knots, intercepts, point.loss, point.pearson, np.empty(0)
        batch = Batch(alphas, variables, variables, terms, *solved)
        gaps, ratios, accepted = judge(batch, local, point)
        if accepted > first:
            limits.method.iterations += accepted - first
            yield Solution.of(problem, batch, gaps[:accepted]).part(first, accepted)
        last = accepted - 1
        alpha, coefs, residual = alphas[last], knots[last], point.evidence[last]
        if alpha <= stops[-1]:
            if not alpha and gaps[last] > _LEFT_OVER and rank == objective.p:
                yield from _closer_end(problem, limits, batch.loss[last])
            return
        if np.count_nonzero(coefs) > MOST_SELECTED:
            raise ValueError(
                f"LARS can follow up to {MOST_SELECTED:,} selected features, and has more at alpha "
                f"= {alpha:.3g}. End the path sooner, or use fit_path with solver='auto'."
            )

        first, nearness = 1, _nearness(ratios, accepted)
        is_kept = (coefs != 0) | (terms.l1 == 0)
        is_kept[homotopy.members()] = True
        kept = np.flatnonzero(is_kept)
        length = min(max(2 * accepted, 8), _LONGEST_RUN)
        if accepted < len(alphas):
            room = min(room + room // 4, _ROOM + 2 * rank)
        if accepted == 1:  # With no progress the set only grows, so this cannot go on for ever.
            kept, nearness[variables] = np.arange(len(variables)), 0


def _closer_end(problem: Problem, limits: Limits, loss: float) -> Iterator[Solution]:
    """Least squares, as one more knot at 0, if that gains from a column LARS took for dependent."""
    if len(problem.penalty.usable) <= MOST_UNPENALISED:
        end = solve_path(from_rows(problem.task), np.zeros(1), limits._replace(method=Method()))
        if len(end.losses) and end.losses[0] < loss * (1 - limits.tol):
            yield end


def trace_grid(problem: Problem, alphas: Floats, limits: Limits) -> Iterator[Solution]:
    """The solutions at decreasing alphas, as the path passes them."""
    knots = None
    for knots in trace_knots(problem, np.unique(alphas)[::-1].copy(), limits):
        passed = np.count_nonzero(alphas[alphas > 0] >= knots.alphas[-1])
        positions, alphas = (-knots.alphas).searchsorted(-alphas[:passed]), alphas[passed:]
        if passed:
            yield Solution.joined([knots.part(at, at + 1) for at in positions])
    if knots is not None and len(alphas):  # These are 0, where the very last knot is the best.
        yield Solution.joined([knots.part(len(knots.alphas) - 1, len(knots.alphas))] * len(alphas))


def between(knots: Solution, alpha: float) -> Solution:
    """The solution at an alpha from the first knot's to the last's."""
    after = int((-knots.alphas).searchsorted(-alpha))
    if knots.alphas[after] == alpha:
        return knots.part(after, after + 1)
    ends = knots.part(after - 1, after + 1)
    high, low = ends.alphas
    share = (alpha - low) / (high - low)
    # The residual is that of least squares plus alpha times a vector orthogonal to it.
    loss_share = share * (alpha + low) / (high + low)
    indices, slot = np.unique(ends.indices, return_inverse=True)
    upper, lower = values = np.zeros((2, len(indices)))
    values[np.arange(2).repeat(ends.counts), slot] = ends.values
    mixed = lower + share * (upper - lower)  # A coefficient on its bound stays exactly there.
    counts = np.count_nonzero(mixed, keepdims=True)
    return Solution(
        alphas=np.array([alpha]),
        counts=counts,
        indices=indices[mixed != 0],
        values=mixed[mixed != 0],
        intercepts=np.array([[share, 1 - share]]) @ ends.intercepts,
        gaps=ends.gaps.max(keepdims=True),
        losses=np.array([ends.losses @ [loss_share, 1 - loss_share]]),
        sizes=counts,
    )


def first_crossing(
    path: Iterable[Solution], measure: Callable[[Solution], Floats], level: float
) -> Solution:
    """The first solution whose measure reaches `level`, after the one before it if there is one.

    If none does, the last solution alone.
    """
    before: list[Solution] = []
    for part in path:
        is_past = measure(part) >= level
        if is_past.any():
            at = int(is_past.argmax())
            return part.part(at - 1, at + 1) if at else Solution.joined([*before, part.part(0, 1)])
        before = [part.part(len(is_past) - 1, len(is_past))]
    return before[0]


class _WorkingGram:
    """The Gram matrix of a working set. A new column takes the slot of one no longer wanted."""

    def __init__(self, problem: Problem) -> None:
        self.objective, self.usable = problem.objective, problem.penalty.usable
        self.variables = problem.penalty.free.copy()
        self.matrix = np.empty((0, 0))
        self.local: Restriction | None = None
        self.is_at_hand = isinstance(self.objective, GramObjective) and not self.objective.is_sparse

    def refill(self, kept: Ints, nearness: Floats, room: int) -> Restriction:
        """Hold the slots `kept`, and make sure of the `room` other columns nearest to entering."""
        size = len(self.variables)
        if self.local is not None and size == len(self.usable):
            return self.local
        priority = np.full(len(nearness), -np.inf)
        priority[self.usable] = nearness[self.usable]
        priority[self.variables[kept]] = np.inf
        count = len(self.usable) if self.is_at_hand else min(len(self.usable), len(kept) + room)
        wanted = np.zeros(len(priority), bool)
        wanted[(-priority).argpartition(max(count - 1, 0))[:count]] = True
        spare = np.flatnonzero(~wanted[self.variables])
        wanted[self.variables] = False
        new = np.flatnonzero(wanted)
        reused = spare[priority[self.variables[spare]].argsort(kind="stable")[: len(new)]]
        self.variables = np.append(self.variables, new[len(reused) :])
        self.variables[reused] = new[: len(reused)]

        grown = len(self.variables)
        local = self.objective.restrict(self.variables.copy())
        if self.local is not None and isinstance(local, RowsRestriction):
            self._fill(local, np.append(reused, np.arange(size, grown)), size)
        else:
            eta = np.empty(0)  # Least squares has the same Hessian everywhere.
            self.matrix = np.ascontiguousarray(local.dense_hessian(eta, np.arange(grown))[0])
        self.local = local
        return local

    def _fill(self, local: RowsRestriction, slots: Ints, old_size: int) -> None:
        size = len(self.variables)
        if size > len(self.matrix):
            old, capacity = self.matrix, min(size + size // 2, len(self.usable))
            self.matrix = np.empty((capacity, capacity))
            self.matrix[:old_size, :old_size] = old[:old_size, :old_size]
        for start in range(0, len(slots), _ROOM):
            part = slots[start : start + _ROOM]
            weighted = local.columns.pick(part).dense() * local.objective.family.weights
            block = local.columns.correlate(weighted)
            self.matrix[part, :size], self.matrix[:size, part] = block, block.T


class _Verdict(NamedTuple):
    gaps: Floats
    ratios: Floats  # (knots, p) each column's score over alpha
    is_lacking: Bools  # whether a knot needs a column from outside the working set


class _Judge:
    """Checks a run on all columns: in single precision where that settles it, else exactly."""

    def __init__(self, problem: Problem, tol: float) -> None:
        self.problem, self.tol = problem, tol
        objective, penalty, design = problem.objective, problem.penalty, problem.task.design
        self.rough: Floats | None = None
        is_plain = not (penalty.is_bounded or len(penalty.free) or len(penalty.usable) <= _ROOM)
        is_small = isinstance(design, DenseDesign) and design.array.size <= _LARGEST_ROUGH_COPY
        if isinstance(objective, RowsObjective) and is_plain and is_small:
            (centre, factor, _), rows = problem.scaling, objective.view.rows
            scale = factor * penalty.reciprocal / penalty.rounding.max()
            self.rough = np.empty((objective.p, len(rows)), np.float32)
            for part in np.array_split(np.arange(objective.p), 1 + self.rough.size // 2**16):
                self.rough[part] = design.take(part, rows, centre[part], scale[part]).dense()

    def __call__(
        self, batch: Batch, local: Restriction, point: Point
    ) -> tuple[Floats, Floats, int]:
        """The gaps, the ratios, and how many knots come before one that lacks a column."""
        gaps, ratios, is_lacking = self._verdict(batch, local, point)
        is_lacking[0] = False  # That is where the run began.
        return gaps, ratios, int(is_lacking.argmax()) if is_lacking.any() else len(gaps)

    def _verdict(self, batch: Batch, local: Restriction, point: Point) -> _Verdict:
        if batch.alphas[-1] or len(batch.alphas) == 1:
            return self._roughly(batch, point) or self._exactly(batch, local, point)
        verdicts = []
        for rows in (slice(-1), slice(-1, None)):  # Alpha = 0 has a test of its own.
            by_alpha = ("alphas", "coefs", "intercepts", "loss", "pearson")
            part = batch._replace(**{name: getattr(batch, name)[rows] for name in by_alpha})
            at = Point._make(None if field is None else field[rows] for field in point)
            verdicts.append(self._verdict(part, local, at))
        return _Verdict(*map(np.concatenate, zip(*verdicts, strict=True)))

    def _roughly(self, batch: Batch, point: Point) -> _Verdict | None:
        objective, alphas = self.problem.objective, batch.alphas
        if self.rough is None or not alphas[0]:
            return None
        reach = self.problem.penalty.rounding.max() / alphas
        # By Cauchy and Schwarz, this bounds the rounding error of every ratio.
        margin = (self.rough.shape[1] + 4) * _SINGLE_EPSILON * np.sqrt(2 * point.loss) * reach
        if margin.max() > 0.1:
            return None
        residuals = (point.evidence[:, 0] * reach[:, None]).astype(np.float32)
        ratios = cross_products(residuals, self.rough)
        np.abs(ratios, out=ratios)
        inside, ratios[:, batch.blocks] = ratios[:, batch.blocks], 0
        worst, ratios[:, batch.blocks] = ratios.max(axis=1), inside
        is_suspect = worst > 1 - margin
        is_suspect[0] = False
        if is_suspect.any() and (worst <= 1 + margin)[is_suspect.argmax()]:
            return None
        noise = objective.noise(batch.coefs, batch.intercepts, batch.terms.norm)
        fit = batch.coefs, point.pull, point.loss, point.pearson, noise
        return _Verdict(
            certify(batch.terms, alphas, *fit, objective.null_loss).gap, ratios, is_suspect
        )

    def _exactly(self, batch: Batch, local: Restriction, point: Point) -> _Verdict:
        problem, batch = self.problem, batch._replace(pull=local.pull_on_all(point))
        gaps, scores, bar = check_batch(problem, batch, self.tol, True)
        assert scores is not None
        assert bar is not None
        if batch.alphas[0]:
            scores /= batch.alphas[:, None]
            return _Verdict(gaps, scores, bar < np.inf)
        settled = _SETTLED * problem.objective.magnitude * problem.penalty.rounding
        ratios = np.divide(scores, settled, np.zeros_like(scores), where=scores > settled)
        ratios[:, batch.blocks] = 0
        return _Verdict(gaps, ratios, ratios.any(axis=1))


def _nearness(ratios: Floats, accepted: int) -> Floats:
    """Each column's ratio, at its worst in the knots to come."""
    if accepted == len(ratios):
        now, earlier = ratios[-1], ratios[(len(ratios) - 1) // 2]
        return now + np.maximum(now - earlier, 0)
    worst = ratios[accepted - 1 :].max(axis=0).astype(float)
    return np.where(ratios[accepted] > 1, worst + worst.max(), worst)
