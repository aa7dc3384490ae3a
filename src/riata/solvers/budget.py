"""The constrained form: the point of the path at which the penalty's L1 part equals a budget."""

from dataclasses import replace
from functools import partial

import numpy as np

from riata.designs.operator import OperatorDesign
from riata.penalties.penalty import Terms
from riata.runtime.arrays import EPSILON, Floats, Ints
from riata.solvers.batch import Batch, Limits
from riata.solvers.grid import top_alpha
from riata.solvers.lars import between, first_crossing, trace_knots, why_not_linear
from riata.solvers.path import trace
from riata.solvers.problem import Problem, from_rows
from riata.solvers.solution import Solution
from riata.solvers.unpenalised import MOST_UNPENALISED, Iterate, SeparationError, settle
from riata.solvers.verdict import check_batch

_DECADES = 8
_STEPS_A_DECADE = 8
_NARROWEST = 1e-10


def solve_for_budget(problem: Problem, budget: float, limits: Limits) -> Solution:
    """The solution whose norm is `budget`, or the end of the path if that spends less."""
    if problem.task.l1_ratio < 1e-3:
        raise ValueError("a budget limits the L1 penalty, so it needs an l1_ratio of 0.001 or more")
    solution = _solve(problem, budget, limits)
    if limits.max_features is not None and solution.sizes[0] > limits.max_features:
        raise ValueError(
            f"budget = {budget:.6g} selects {solution.sizes[0]} features, but max_features is "
            f"{limits.max_features}"
        )
    return solution


def _solve(problem: Problem, budget: float, limits: Limits) -> Solution:
    norms, design = partial(l1_norms, problem), problem.task.design
    is_stored_densely = not (design.is_sparse or isinstance(design, OperatorDesign))
    is_linear = limits.method.name == "auto" and is_stored_densely and not why_not_linear(problem)
    if is_linear or limits.method.name == "lars":
        ends = first_crossing(trace_knots(problem, np.zeros(1), limits), norms, budget)
        if len(ends.alphas) > 1 or norms(ends)[0] >= budget:
            return between(ends, float(np.interp(budget, norms(ends), ends.alphas)))
        # Among nearly dependent columns, LARS can end short of least squares.
        ends = first_crossing([ends, *_unconstrained(problem, limits)], norms, budget)
        if len(ends.alphas) == 1:
            return ends
        # Between the two, all that is known is that no model does better than least squares.
        gap = np.ptp(ends.losses) / max(ends.losses[0], 1e-8 * problem.objective.null_loss)
        return _blend(problem, ends, budget, limits)._replace(gaps=np.array([gap]))

    precise = limits._replace(tol=limits.tol / 10)
    alphas = top_alpha(problem, limits) * np.logspace(0, -_DECADES, _DECADES * _STEPS_A_DECADE + 1)
    ends = first_crossing(trace(problem, alphas, precise), norms, budget)
    if len(ends.alphas) == 1 and norms(ends)[0] < budget:
        ends = first_crossing([ends, *_unconstrained(problem, limits)], norms, budget)
    while len(ends.alphas) > 1:
        if ends.alphas[0] < EPSILON * alphas[0]:
            return ends.part(0, 1)  # The path ends here. The fit at 0 is only an equal of it.
        blend = _blend(problem, ends, budget, limits)
        (high, low), estimate = ends.alphas, blend.alphas[0]
        # Where the path is curved, a chord's error is the square of its length.
        is_straight = not why_not_linear(problem) or high - low <= limits.tol**0.5 * high
        is_one_piece = is_straight and (ends.counts == blend.counts[0]).all()
        is_exact = is_one_piece and blend.gaps[0] <= limits.tol
        if is_exact or high - low <= _NARROWEST * high or ends.gaps.max() > limits.tol:
            return blend
        # Close in on the estimate from both sides. The midpoint at least halves the bracket.
        margin = (high - low) * min(1 / 32, (high - low) / high)
        inner = np.unique([estimate - margin, estimate + margin, (high + low) / 2])[::-1]
        inner = inner[(low < inner) & (inner < high)].copy()
        path = Solution.joined([ends.part(0, 1), *trace(problem, inner, precise), ends.part(1, 2)])
        ends = first_crossing([path], norms, budget)
    return ends


def l1_norms(problem: Problem, solution: Solution) -> Floats:
    """sum_j q_j |c_j| at each alpha, with a group's norm for the members of a group."""
    blocks, _, terms, coefs = _standardised(problem, solution)
    return _l1_part(problem, blocks, terms).value(coefs) if len(blocks) else np.zeros(len(coefs))


def _l1_part(problem: Problem, blocks: Ints, terms: Terms) -> Terms:
    return terms._replace(l1=problem.penalty.strength[blocks], l2=np.zeros(len(blocks)))


def _standardised(problem: Problem, solution: Solution) -> tuple[Ints, Ints, Terms, Floats]:
    """The blocks in use or unpenalised, their variables and terms, and the coefficients."""
    penalty, factor = problem.penalty, problem.scaling.factor
    blocks = np.union1d(penalty.blocks_of(solution.indices), penalty.free)
    variables, terms = penalty.restrict(blocks)
    slot = np.zeros(len(penalty.lower), np.intp)
    slot[variables] = np.arange(len(variables))
    coefs = np.zeros((len(solution.alphas), len(variables)))
    places = np.arange(len(coefs)).repeat(solution.counts), slot[solution.indices]
    coefs[places] = solution.values / factor[solution.indices % len(factor)]
    for bound in (terms.lower, terms.upper):  # Changing units must not move one off its bound.
        coefs = np.where(np.abs(coefs - bound) <= 1e-15 * np.abs(coefs), bound, coefs)
    return blocks, variables, terms, coefs


def _blend(problem: Problem, ends: Solution, budget: float, limits: Limits) -> Solution:
    """The mixture of two solutions that spends the budget, certified at the same mix of alphas."""
    objective, (centre, factor, _) = problem.objective, problem.scaling
    blocks, variables, terms, coefs = _standardised(problem, ends)
    plain = _l1_part(problem, blocks, terms)
    spent = plain.value(coefs)
    share = 0.0
    for _ in range(4):  # One round is exact unless a group's norm bends the line.
        missing = budget - plain.value(coefs[:1] + share * (coefs[1:] - coefs[:1]))[0]
        share = min(max(share + missing / (spent[1] - spent[0]), 0.0), 1.0)
    output, column = np.divmod(variables, objective.p)
    shifts = (output[:, None] == np.arange(objective.outputs)) * (centre * factor)[column, None]
    intercepts = (ends.intercepts + coefs @ shifts) * objective.has_intercept
    alphas, coefs, intercepts = (
        pair[:1] + share * (pair[1:] - pair[:1]) for pair in (ends.alphas, coefs, intercepts)
    )
    local = objective.restrict(variables)
    current = Iterate(coefs, intercepts, local.evaluate(coefs, intercepts))
    free = np.flatnonzero(plain.per_variable(plain.l1) == 0)
    if len(free) or objective.has_intercept:
        current = settle(objective, local, terms, free, current, limits.allow_separation)
    point = current.point
    solved = *current[:2], point.loss, point.pearson, local.pull_on_all(point)
    batch = Batch(alphas, blocks, variables, terms, *solved)
    return Solution.of(problem, batch, check_batch(problem, batch, limits.tol, True)[0])


def _unconstrained(problem: Problem, limits: Limits) -> list[Solution]:
    """The fit at alpha = 0, if that is unique and finite."""
    if len(problem.penalty.usable) >= min(len(problem.task.weighted_rows()), MOST_UNPENALISED):
        return []
    exact = limits._replace(method=replace(limits.method, name="auto"))
    try:
        return list(trace(from_rows(problem.task), np.zeros(1), exact))
    except SeparationError:
        return []
