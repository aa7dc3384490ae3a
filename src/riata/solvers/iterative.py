"""The loop that the named iterative methods share: stopping, the exact finish and the trace."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from riata.designs.operator import OperatorDesign
from riata.penalties.penalty import Terms
from riata.runtime.arrays import EPSILON, Floats, Ints
from riata.runtime.lanes import LANES
from riata.solvers.active_set import ActiveSet
from riata.solvers.batch import Batch, Limits
from riata.solvers.certificate import Certificate, certify
from riata.solvers.gram_objective import GramObjective
from riata.solvers.objectives import Restriction
from riata.solvers.path import general_solver
from riata.solvers.problem import Problem
from riata.solvers.unpenalised import Iterate, settle

_SMALL_GRAM = 512  # Up to this, a column at rest costs less than choosing a working set.
_LARGEST_CROSSOVER = 2000
# This many epochs, and one more for each coefficient, mark a problem as ill-conditioned.
_SLOW = 100
_CRAWL = 1000  # After this many at one alpha, the method is not left to finish alone.


class WorkingSet(NamedTuple):
    blocks: Ints
    variables: Ints
    local: Restriction
    terms: Terms
    free: Ints

    def at(self, coefs: Floats, intercepts: Floats) -> Iterate:
        return Iterate.at(self.local, coefs, intercepts)

    def objective(self, alpha: float, current: Iterate) -> float:
        return float(current.point.loss[0] + alpha * self.terms.value(current.coefs)[0])


class Iterative(ABC):
    """Takes the alphas of a batch in turn, each from where the last ended."""

    most_alphas = LANES

    def __init__(self, problem: Problem, limits: Limits) -> None:
        self.problem, self.objective = problem, problem.objective
        self.limits, self.method = limits, limits.method
        self.is_operator = isinstance(problem.task.design, OperatorDesign)
        # A trace is of the method as textbooks give it, on all the columns.
        self.screens = self.method.epochs is None
        if isinstance(self.objective, GramObjective) and self.objective.p <= _SMALL_GRAM:
            self.screens &= self.objective.is_sparse
        self.rank = len(problem.task.weighted_rows()) - problem.task.fit_intercept
        self.is_slow, self.patience = False, _CRAWL
        self.last_certified: tuple[Iterate, float, Certificate] | None = None

    @abstractmethod
    def _improve(
        self, work: WorkingSet, alpha: float, current: Iterate, epochs: int
    ) -> Iterator[tuple[Iterate, int]]:
        """Better and better solutions, each with the epochs that it took, for at most `epochs`."""

    def can_solve(self, blocks: Ints, alphas: Floats) -> bool:
        return True

    def solve(self, blocks: Ints, alphas: Floats, previous: Batch | None) -> Batch:
        self.method.iterations -= 1  # The path counts this working set, but here epochs count.
        variables, terms = self.problem.penalty.restrict(blocks)
        free = np.flatnonzero(terms.per_variable(terms.l1 + terms.l2 == 0))
        work = WorkingSet(blocks, variables, self.objective.restrict(variables), terms, free)
        known: Floats
        coefs: Floats
        if previous is None:
            known, coefs = np.array([np.inf]), np.zeros((1, len(variables)))
            intercepts = self.problem.null_intercepts[None]
        else:
            known, coefs, intercepts = previous.alphas, previous.on(variables), previous.intercepts
        solved: list[Iterate] = []
        gave_up = False
        for alpha in alphas:
            starts = solved[-1:]
            if not solved or alpha in known:  # An alpha comes again if it lacked some columns.
                row = [min(int((-known).searchsorted(-alpha)), len(known) - 1)]
                starts.append(work.at(coefs[row], intercepts[row]))
            if len(starts) > 1:
                starts.sort(key=lambda start: work.objective(alpha, start))
            solution, is_proven = self._solve_one(work, alpha, starts[0])
            solved.append(solution)
            gave_up |= not is_proven
        coefs, intercepts, point = Iterate.joined(solved) if len(solved) > 1 else solved[0]
        found = coefs, intercepts, point.loss, point.pearson, work.local.pull_on_all(point)
        return Batch(alphas, blocks, variables, terms, *found, gave_up)

    def _solve_one(self, work: WorkingSet, alpha: float, current: Iterate) -> tuple[Iterate, bool]:
        """The solution, and False if it is unproven for want of epochs or of precision."""
        spent, is_stalled, reached = 0, False, (np.inf, np.inf)
        # A look at all the columns is worth a few times its cost in epochs on these.
        review = _SLOW + 4 * self.objective.p // max(len(work.variables), 1)
        patience = self.patience if self.method.epochs is None else self.limits.max_iter
        self._record(work, alpha, current)
        while True:
            current = start = self._settle(work, current)
            is_done = self._distance(work, alpha, current) <= 1
            if is_done or is_stalled or spent >= self.limits.max_iter:
                break
            if self.screens and spent >= review:
                if self._lacks_columns(work, alpha, current):
                    return current, True  # The path rejects this, and widens the working set.
                review *= 2
            if spent >= patience:
                if (exact := self._finish(work, alpha, current)) is not current:
                    self.is_slow = True
                    self.patience = _SLOW + int(np.count_nonzero(exact.coefs)) // 4
                    return exact, True
                before_wait, reached = reached, self._standing(work, alpha, current)
                if self.method.epochs is None and self._is_stuck(before_wait, reached):
                    break
                patience *= 2
            allowed = min(self.limits.max_iter, patience) - spent
            allowed = min(allowed, review - spent) if self.screens else allowed
            before, is_stalled = spent, True
            for current, epochs in self._improve(work, alpha, start, allowed):
                spent += epochs
                self.method.iterations += epochs
                self._record(work, alpha, current)
                if self._distance(work, alpha, current) <= 1 or spent == before + allowed:
                    is_stalled = False
                    break
        size = int(np.count_nonzero(current.coefs))
        self.is_slow |= spent > _SLOW + size
        is_doubtful = self.is_slow or (
            is_done and (size > self.rank or self._has_twins(work, current))
        )
        if self.problem.penalty.l1_ratio == 1 and is_doubtful:
            current = self._cross_over(work, alpha, current)
        return current, is_done or self._certify(work, alpha, current).gap[0] <= self.limits.tol

    def _lacks_columns(self, work: WorkingSet, alpha: float, current: Iterate) -> bool:
        """Whether a block outside the working set is further from optimal than any inside."""
        penalty = self.problem.penalty
        scores = penalty.scores(work.local.pull_on_all(current.point).copy())[0]
        scores[work.blocks] = 0
        breach = 1e-3 + self._certify(work, alpha, current).violation[0]
        return bool(scores.max() > alpha * penalty.l1_ratio * (1 + breach))

    def _standing(self, work: WorkingSet, alpha: float, current: Iterate) -> tuple[float, float]:
        return work.objective(alpha, current), self._distance(work, alpha, current)

    def _is_stuck(self, before: tuple[float, float], now: tuple[float, float]) -> bool:
        """Whether doubling the epochs gained nothing, as when an operator's products are coarse."""
        return now[0] > before[0] * (1 - 1e-3 * self.limits.tol) and now[1] > 0.9 * before[1]

    def _has_twins(self, work: WorkingSet, current: Iterate) -> bool:
        """Gradient steps treat equal columns alike, and sweeps leave a crumb on the second."""
        if not self.problem.twins_are_equivalent:
            return False
        prints = np.sort(self.problem.fingerprint[work.variables[current.coefs[0] != 0]])
        return bool((np.diff(prints) <= 1e-10 * prints[1:]).any())

    def _finish(self, work: WorkingSet, alpha: float, current: Iterate) -> Iterate:
        """For a method that crawls: the crossover, or failing that the engine, from where it is."""
        exact = self._cross_over(work, alpha, current)
        if exact is not current or self.is_operator or self.method.epochs is not None:
            return exact
        alphas, (coefs, intercepts, point) = np.array([alpha]), current
        found = coefs, intercepts, point.loss, point.pearson, work.local.pull_on_all(point)
        start = Batch(alphas, work.blocks, work.variables, work.terms, *found)
        batch = general_solver(self.problem, self.limits).solve(work.blocks, alphas, start)
        exact = self._settle(work, work.at(batch.coefs, batch.intercepts))
        return exact if self._certify(work, alpha, exact).gap[0] <= self.limits.tol else current

    def _cross_over(self, work: WorkingSet, alpha: float, current: Iterate) -> Iterate:
        """Solve exactly among the variables that have been found, if that reaches `tol`.

        Where columns are nearly or wholly dependent, a small gap leaves the support in doubt: an
        iterate spreads weight over neighbours that the solution does not use. Where they share a
        strong factor, the support is found thousands of epochs before the coefficients are.
        """
        (coefs, intercepts, point), penalty = current, self.problem.penalty
        if self.method.epochs is not None or not work.terms.is_elementwise:
            return current
        near = np.flatnonzero((coefs != 0) | (np.abs(point.pull) >= 0.999 * alpha * work.terms.l1))
        if not 0 < len(near) <= _LARGEST_CROSSOVER:
            return current
        hessian, profile = work.local.dense_hessian(eta_of(current), near)
        linear = profile.pull(point.pull[:, near], point.intercept_pull) + coefs[:, near] @ hessian
        terms = penalty.restrict(work.blocks[near])[1]
        accuracy = 2 * EPSILON * self.objective.magnitude, self.limits.tol, 100 * len(near)
        exact = np.zeros_like(coefs)
        exact[:, near] = ActiveSet(np.zeros(len(near)), len(near)).solve(
            np.ascontiguousarray(hessian), linear, terms, np.array([alpha]), *accuracy
        )
        step = profile.intercept_step((exact - coefs)[:, near], point.intercept_pull)
        found = self._settle(work, work.at(exact, intercepts + step))
        return found if self._distance(work, alpha, found) <= 1 else current

    def _settle(self, work: WorkingSet, current: Iterate) -> Iterate:
        """The gap is a bound only once the unpenalised variables are at their best."""
        allowed = self.limits.allow_separation
        return settle(self.objective, work.local, work.terms, work.free, current, allowed)

    def _certify(self, work: WorkingSet, alpha: float, current: Iterate) -> Certificate:
        """Several steps ask about the same iterate, and an answer can cost more than an epoch."""
        last = self.last_certified
        if last is None or last[0] is not current or last[1] != alpha:
            coefs, intercepts, point = current
            noise = self.objective.noise(coefs, intercepts, work.terms.norm)
            fit = coefs, point.pull, point.loss, point.pearson, noise
            found = certify(work.terms, np.array([alpha]), *fit, self.objective.null_loss)
            last = self.last_certified = current, alpha, found
        return last[2]

    def _distance(self, work: WorkingSet, alpha: float, current: Iterate) -> float:
        """At most 1 when done. With a ridge term, the gap is small long before x is right."""
        found = self._certify(work, alpha, current)
        # Pure ridge has no threshold to measure a breach by, but its gap is that breach squared.
        breach = found.violation[0] / 30 if self.problem.penalty.l1_ratio else 1e3 * found.gap[0]
        return float(max(found.gap[0], breach) / self.limits.tol)

    def _record(self, work: WorkingSet, alpha: float, current: Iterate) -> None:
        if self.method.epochs is None:
            return
        found = self._certify(work, alpha, self._settle(work, current))
        objective, gap = work.objective(alpha, current), float(found.gap[0])
        if objective > found.objective[0]:
            gap += (1 - gap) * (objective - found.objective[0]) / objective
        support = np.unique(work.variables[current.coefs[0] != 0] % self.objective.p)
        self.method.epochs.append((objective, gap, support))


def eta_of(current: Iterate) -> Floats | None:
    return None if current.point.eta is None else current.point.eta[0]
