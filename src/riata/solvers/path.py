"""The outer loop: solve a batch of alphas on a working set, then check it on all columns at once."""

import warnings
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from riata.designs.memory import MemoryWarning
from riata.designs.operator import OperatorDesign
from riata.penalties.groups import GroupPenalty
from riata.runtime.arrays import Bools, Floats
from riata.runtime.progress import Progress
from riata.runtime.threads import checkpoint
from riata.solvers.batch import Batch, BatchSolver, Limits
from riata.solvers.certificate import certify
from riata.solvers.general import General
from riata.solvers.least_squares import GrowingGram, WholeGram
from riata.solvers.objectives import GramObjective, RowsObjective
from riata.solvers.problem import Problem
from riata.solvers.ridge import Ridge
from riata.solvers.screening import Screen
from riata.solvers.solution import Solution


def solve_path(
    problem: Problem, alphas: Floats, limits: Limits, progress: Progress | None = None
) -> Solution:
    """The solutions at decreasing alphas, up to the last that keeps within `max_features`."""
    return collect(trace(problem, alphas, limits), limits, progress)


def collect(path: Iterator[Solution], limits: Limits, progress: Progress | None) -> Solution:
    parts = []
    for part in _while_memory_lasts(path):
        if progress is not None:
            progress.advance(len(part.alphas))
        if limits.max_features is not None and part.sizes.max() > limits.max_features:
            parts.append(part.part(0, int((part.sizes > limits.max_features).argmax())))
            break
        parts.append(part)
    return Solution.joined(parts)


def _while_memory_lasts(path: Iterator[Solution]) -> Iterator[Solution]:
    part = None
    try:
        for part in path:
            yield part
    except MemoryError as error:
        if part is None:
            raise
        warnings.warn(f"The path ends at alpha = {part.alphas[-1]:.3g}: {error}.", MemoryWarning, 2)


def trace(problem: Problem, alphas: Floats, limits: Limits) -> Iterator[Solution]:
    """The solutions at decreasing alphas, a few at a time."""
    positive, name = np.count_nonzero(alphas), limits.method.name
    by_products = isinstance(problem.task.design, OperatorDesign)
    by_products &= isinstance(problem.objective, RowsObjective)
    if name == "lars" or (positive and (name != "auto" or by_products)):
        from riata.solvers.named import trace_named

        yield from trace_named(problem, alphas, limits)
        return
    if positive:
        yield from _trace(problem, alphas[:positive], limits, _fastest_solver(problem, limits))
    for zero in alphas[positive:, None]:
        # No penalty is left, but the Lasso's scores still tell which columns have a gradient.
        unpenalised = problem._replace(penalty=replace(problem.penalty, l1_ratio=1.0))
        yield from _trace(unpenalised, zero, limits, _general_solver(unpenalised, limits))


def _general_solver(problem: Problem, limits: Limits) -> General:
    return General(problem.objective, problem.null_intercepts, problem.penalty, limits)


def _fastest_solver(problem: Problem, limits: Limits) -> BatchSolver:
    objective, penalty = problem.objective, problem.penalty
    if not (objective.is_quadratic and len(penalty.usable)):
        return _general_solver(problem, limits)
    if penalty.l1_ratio == 0 and not (penalty.is_bounded or len(penalty.free)):
        return Ridge(objective, problem.null_pull, penalty, limits)
    if objective.outputs == 1 and not (objective.is_sparse or isinstance(penalty, GroupPenalty)):
        if isinstance(objective, GramObjective):
            return WholeGram(objective, penalty, limits)
        if isinstance(objective, RowsObjective) and penalty.l1_ratio > 0:
            return GrowingGram(objective, problem.null_pull, penalty, limits)
    return _general_solver(problem, limits)


def _new_screen(problem: Problem) -> Screen:
    penalty, entries, prints = problem.penalty, problem.task.design.entries_per_column(), None
    if entries is not None:
        entries = np.resize(entries, len(penalty.strength)) * (
            not isinstance(penalty, GroupPenalty)
        )
        if problem.twins_are_equivalent:
            prints = problem.fingerprint * penalty.rounding
    return Screen(penalty, problem.null_pull, problem.task.design.shape[0], entries, prints)


def _trace(
    problem: Problem, alphas: Floats, limits: Limits, solver: BatchSolver
) -> Iterator[Solution]:
    screen: Screen | None = None
    previous: Batch | None = None
    attempts = 0
    while len(alphas):
        checkpoint()
        if solver.screens:
            screen = screen or _new_screen(problem)
            batch_alphas, blocks = screen.plan(alphas, solver.most_alphas)
            if isinstance(problem.objective, RowsObjective):
                problem.task.design.require_room(len(blocks), len(problem.objective.view.rows))
        else:
            batch_alphas, blocks = alphas[: solver.most_alphas], problem.penalty.usable
        if not solver.can_solve(blocks, batch_alphas):
            solver = _general_solver(problem, limits)
            if screen is None and previous is not None:
                screen = _new_screen(problem)
                screen.learn(previous, problem.penalty.scores(previous.pull), len(previous.alphas))
            continue
        previous = batch = solver.solve(blocks, batch_alphas, previous)
        attempts += 1
        limits.method.iterations += 1

        gaps, scores, bar = _check(problem, batch, limits.tol, solver.screens)
        rejected = np.zeros(len(gaps), bool) if bar is None else bar < np.inf
        if batch.gave_up or attempts >= limits.max_iter:
            rejected[:] = False
        if not (isinstance(solver, General) or batch.gave_up):
            unproven = (gaps > limits.tol) & ~rejected
            if unproven.any() and not rejected[: unproven.argmax()].any():
                solver, rejected = _general_solver(problem, limits), rejected | unproven
        accepted = int(rejected.argmax()) if rejected.any() else len(gaps)
        if accepted:
            yield Solution.of(problem, batch, gaps[:accepted])
            alphas, attempts = alphas[accepted:], 0
        if screen is not None and scores is not None and len(alphas):
            screen.learn(batch, scores, accepted, _violators(batch, scores, bar, accepted))


def _check(
    problem: Problem, batch: Batch, tol: float, is_screened: bool
) -> tuple[Floats, Floats | None, Floats | None]:
    """The gaps over all columns, the blocks' scores, and for each alpha that needs a larger
    working set the score above which a block is missing from it (else infinity).
    """
    objective, penalty, alphas = problem.objective, problem.penalty, batch.alphas
    noise = objective.noise(batch.coefs, batch.intercepts, batch.terms.norm)
    pull = batch.pull.take(batch.variables, axis=1)
    scores = ceiling = bar = None
    if is_screened:
        threshold = alphas * penalty.l1_ratio
        scores = penalty.scores(batch.pull)
        if noise.max() * penalty.rounding.max() > 1e-3 * tol * threshold[-1]:
            scores -= noise[:, None] * penalty.rounding
        inside = scores[:, batch.blocks]
        scores[:, batch.blocks] = 0
        worst = scores.max(axis=1)
        scores[:, batch.blocks] = inside
        ceiling = np.divide(threshold, worst, np.ones(len(worst)), where=worst > threshold)
    fit = batch.coefs, pull, batch.loss, batch.pearson, noise
    found = certify(batch.terms, alphas, *fit, objective.null_loss, ceiling)
    gaps = found.gap
    if alphas[0] == 0:
        # The dual has no room for error here. The largest gradient stands in for the gap.
        assert scores is not None
        outside = np.divide(scores, penalty.rounding, np.zeros_like(scores), where=scores > 0)
        outside[:, batch.blocks] = 0  # Inside, a bound may absorb the gradient.
        gaps = np.maximum(found.free_pull, outside.max(axis=1)) / (objective.magnitude or 1.0)
    elif len(penalty.free):
        gaps = np.where(found.free_pull <= 16 * noise, gaps, 1.0)
    if is_screened:
        # A column need not join for a breach like those inside, such as a twin of theirs shares.
        excused = np.where(gaps <= tol, 4 * found.violation, 0.0) + min(tol / 4, 1e-9)
        bar = np.where(worst > threshold * (1 + excused), threshold, np.inf)
    return gaps, scores, bar


def _violators(batch: Batch, scores: Floats, bar: Floats | None, accepted: int) -> Bools | None:
    if bar is None or not (bar[accepted:] < np.inf).any():
        return None
    violators = (scores[accepted:] > bar[accepted:, None]).any(axis=0)
    violators[batch.blocks] = False
    return violators
