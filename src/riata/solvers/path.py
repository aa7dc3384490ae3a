"""The outer loop: solve a batch of alphas on a working set, then check it on all columns."""

import warnings
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from riata.designs.memory import MemoryWarning
from riata.designs.operator import OperatorDesign
from riata.penalties.groups import GroupPenalty
from riata.runtime.arrays import Floats, Ints
from riata.runtime.progress import Progress
from riata.runtime.threads import checkpoint
from riata.solvers.batch import Batch, BatchSolver, Limits
from riata.solvers.continuation import Continuation
from riata.solvers.general import General
from riata.solvers.gram_objective import GramObjective
from riata.solvers.least_squares import GrowingGram, WholeGram
from riata.solvers.problem import Problem
from riata.solvers.ridge import Ridge
from riata.solvers.rows_objective import RowsObjective
from riata.solvers.screening import Screen
from riata.solvers.solution import Solution
from riata.solvers.unpenalised import require_few_unpenalised
from riata.solvers.verdict import check_batch, find_violators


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
    if not (alphas[-1] or problem.penalty.is_bounded):
        rows = len(problem.task.weighted_rows())
        require_few_unpenalised(min(len(problem.penalty.usable), rows - 1))
    by_products = isinstance(problem.task.design, OperatorDesign)
    by_products &= isinstance(problem.objective, RowsObjective)
    if name == "lars" or (positive and (name != "auto" or by_products)):
        from riata.solvers.named import trace_named

        yield from trace_named(problem, alphas, limits)
        return
    if positive:
        yield from trace_with(problem, alphas[:positive], limits, _fastest_solver(problem, limits))
    for zero in alphas[positive:, None]:
        # No penalty is left, but the Lasso's scores still tell which columns have a gradient.
        unpenalised = problem._replace(penalty=replace(problem.penalty, l1_ratio=1.0))
        yield from trace_with(unpenalised, zero, limits, general_solver(unpenalised, limits))


def general_solver(problem: Problem, limits: Limits) -> General:
    return General(problem.objective, problem.null_intercepts, problem.penalty, limits)


def _fastest_solver(problem: Problem, limits: Limits) -> BatchSolver:
    objective, penalty = problem.objective, problem.penalty
    has_groups = isinstance(penalty, GroupPenalty)
    if not len(penalty.usable) or (has_groups and not objective.is_quadratic):
        return general_solver(problem, limits)
    if not objective.is_quadratic:
        assert isinstance(objective, RowsObjective)
        return Continuation(objective, problem.null_intercepts, penalty, limits)
    is_tiny = isinstance(objective, GramObjective) and objective.p <= 96 and objective.outputs == 1
    if penalty.l1_ratio == 0 and not (is_tiny or penalty.is_bounded or len(penalty.free)):
        return Ridge(objective, problem.null_pull, penalty, limits)
    if objective.outputs == 1 and not (objective.is_sparse or has_groups):
        if isinstance(objective, GramObjective):
            return WholeGram(objective, penalty, limits)
        if isinstance(objective, RowsObjective) and penalty.l1_ratio > 0:
            return GrowingGram(objective, problem.null_pull, penalty, limits)
    return general_solver(problem, limits)


def _new_screen(problem: Problem) -> Screen:
    penalty, entries, prints = problem.penalty, problem.task.design.entries_per_column(), None
    if entries is not None:
        entries = np.resize(entries, len(penalty.strength)) * (
            not isinstance(penalty, GroupPenalty)
        )
    if problem.twins_are_equivalent:
        prints = problem.fingerprint * penalty.rounding
    return Screen(penalty, problem.null_pull, problem.task.design.shape[0], entries, prints)


def trace_with(
    problem: Problem, alphas: Floats, limits: Limits, solver: BatchSolver
) -> Iterator[Solution]:
    """Starts with this solver, and hands over to the general one if it declines or falls short."""
    screen: Screen | None = None
    previous: Batch | None = None
    attempts = accepted = 0
    while len(alphas):
        checkpoint()
        if solver.screens:
            if screen is None:
                screen = _new_screen(problem)
                if previous is not None:  # from a solver that needed no screen
                    screen.learn(previous, problem.penalty.scores(previous.pull), accepted)
            if isinstance(solver, General):
                previous = _approach(problem, alphas[0], solver, screen, previous)
            batch_alphas, blocks = _plan(problem, screen, alphas, solver)
        else:
            batch_alphas, blocks = alphas[: solver.most_alphas], problem.penalty.usable
        if not solver.can_solve(blocks, batch_alphas):
            solver = general_solver(problem, limits)
            continue
        previous = batch = solver.solve(blocks, batch_alphas, previous)
        attempts += 1
        limits.method.iterations += 1

        gaps, scores, bar = check_batch(problem, batch, limits.tol, solver.screens)
        rejected = np.zeros(len(gaps), bool) if bar is None else bar < np.inf
        if batch.gave_up or attempts >= limits.max_iter:
            rejected[:] = False
        if not (isinstance(solver, General) or batch.gave_up):
            unproven = (gaps > limits.tol) & ~rejected
            if unproven.any() and not rejected[: unproven.argmax()].any():
                solver, rejected = general_solver(problem, limits), rejected | unproven
        accepted = int(rejected.argmax()) if rejected.any() else len(gaps)
        if accepted:
            yield Solution.of(problem, batch, gaps[:accepted])
            alphas, attempts = alphas[accepted:], 0
        if screen is not None and scores is not None and len(alphas):
            screen.learn(batch, scores, accepted, find_violators(batch, scores, bar, accepted))


def _plan(
    problem: Problem, screen: Screen, alphas: Floats, solver: BatchSolver
) -> tuple[Floats, Ints]:
    alphas, blocks = screen.plan(alphas, solver.most_alphas, isinstance(solver, GrowingGram))
    if isinstance(problem.objective, RowsObjective):
        problem.task.design.require_room(len(blocks), len(problem.objective.view.rows))
    return alphas, blocks


def _approach(
    problem: Problem, alpha: float, solver: General, screen: Screen, previous: Batch | None
) -> Batch | None:
    """Descent from far away is slow, and the working set a guess: go there in a few rough steps."""
    while (stone := screen.stepping_stone(alpha)) is not None:
        previous = solver.approach(_plan(problem, screen, stone, solver)[1], stone, previous)
        screen.learn(previous, problem.penalty.scores(previous.pull), 0)
    return previous
