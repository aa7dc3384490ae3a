"""The last resort for least squares: an active-set method on QR factors of the columns themselves.

A Gram matrix squares the condition number, so it cannot tell apart columns that agree to seven
digits. At a tiny alpha their difference can matter. This method is far slower, and keeps all the
digits. It also takes the residual from the factors, where huge coefficients cannot blur it.
"""

import numpy as np
from scipy.linalg import solve_triangular

from riata.penalties.groups import GroupPenalty
from riata.penalties.penalty import Terms
from riata.runtime.arrays import EPSILON, Floats, Ints
from riata.runtime.threads import checkpoint
from riata.solvers.batch import Batch, Limits
from riata.solvers.certificate import certify
from riata.solvers.problem import Problem, from_rows
from riata.solvers.rows_objective import RowsObjective
from riata.solvers.solution import Solution

_MOST_ENTRIES = 1 << 24
_MOST_WORK = 2e10  # multiply-adds, for one alpha
_CANCELLATION = 1e5  # Past it, a Gram matrix's rounding can cost more than the default tol.


def refined(problem: Problem, path: Solution, limits: Limits) -> Solution:
    """The path, with the fits that rounding may have spoilt solved again, where that is proven."""
    task, (_, factor, norm) = problem.task, problem.scaling
    n, p = task.design.shape
    is_plain = task.family.is_quadratic and task.family.outputs == 1
    if not is_plain or isinstance(problem.penalty, GroupPenalty) or limits.method.name != "auto":
        return path
    terms = np.abs(path.values) * norm[path.indices] / factor[path.indices]
    largest = _CANCELLATION * problem.objective.magnitude
    is_doubtful = ~(path.gaps <= limits.tol)
    if terms.max(initial=0) > largest:
        is_doubtful[np.arange(len(path.alphas)).repeat(path.counts)[terms > largest]] = True
    is_doubtful &= path.alphas > 0
    if not is_doubtful.any() or n * p > _MOST_ENTRIES or n * p * min(n, p) > _MOST_WORK:
        return path
    solver = _Orthogonal(from_rows(task), limits)
    fits = [path.part(at, at + 1) for at in range(len(path.alphas))]
    for at in np.flatnonzero(is_doubtful):
        fits[at] = solver.solve(fits[at])
    return Solution.joined(fits)


class _Orthogonal:
    """Minimises |b - Ax|^2 / 2 and the penalty. A tall A and b are first made triangular."""

    def __init__(self, problem: Problem, limits: Limits) -> None:
        objective = problem.objective
        assert isinstance(objective, RowsObjective)
        self.problem, self.limits, self.noise = problem, limits, 16 * EPSILON * objective.magnitude
        self.columns, self.terms = problem.penalty.restrict(problem.penalty.usable)
        both = np.vstack([objective.view.take(self.columns).dense(), objective.family.y])
        R = np.asarray(np.linalg.qr((both * np.sqrt(objective.family.weights)).T, mode="r"))
        self.A, self.b = R[:, :-1], R[:, -1]

    def solve(self, start: Solution) -> Solution:
        """From one fit to a proven one at its alpha, or else back to it."""
        terms, alphas, factor = self.terms, start.alphas, self.problem.scaling.factor
        x = np.zeros(len(factor))
        x[start.indices] = np.nan_to_num(start.values / factor[start.indices])
        x = np.clip(x[self.columns], terms.lower, terms.upper)
        residual = self._minimise(float(alphas[0]), x)
        if residual is None:
            return start
        pull, loss = (residual @ self.A)[None], np.array([residual @ residual / 2])
        fit = x[None], pull, loss, loss, np.array([self.noise])
        gaps = certify(terms, alphas, *fit, self.problem.objective.null_loss).gap
        most = len(x) if self.limits.max_features is None else self.limits.max_features
        if not gaps[0] <= self.limits.tol or np.count_nonzero(x) > most:
            return start
        solved = x[None], np.zeros((1, 1)), loss, loss, pull
        batch = Batch(alphas, self.columns, self.columns, terms, *solved)
        return Solution.of(self.problem, batch, gaps)

    def _minimise(self, alpha: float, x: Floats) -> Floats | None:
        """Move x to the minimum and return its residual, unless that takes too long."""
        terms, sign, work = self.terms, np.sign(x), 0.0
        is_active = (x != 0) & (terms.lower < x) & (x < terms.upper)
        for _ in range(min(self.limits.max_iter, 100 + 20 * len(x))):
            checkpoint()
            active = np.flatnonzero(is_active)
            if (work := work + (len(self.b) + len(active)) * len(active) ** 2) > _MOST_WORK:
                break
            goal, residual = self._best_on_face(alpha, x, sign, active)
            # A coefficient that keeps its sign ends at 0 or at the bound on its own side.
            lower = np.where(sign * terms.l1 > 0, 0, terms.lower)[active]
            upper = np.where(sign * terms.l1 < 0, 0, terms.upper)[active]
            rest = np.clip(goal, lower, upper)
            if len(blocked := np.flatnonzero(rest != goal)):
                move = goal - x[active]
                reach = (rest - x[active])[blocked] / move[blocked]
                first = blocked[reach.argmin()]
                x[active] = np.clip(x[active] + reach.min() * move, lower, upper)
                x[active[first]], is_active[active[first]] = rest[first], False
                continue
            x[active] = goal
            up, down = _urges(terms, alpha, x, residual @ self.A) * ~is_active
            entering = np.maximum(up, down).argmax()
            if max(up[entering], down[entering]) <= self.noise / 2:
                return residual
            is_active[entering] = True
            sign[entering] = np.sign(x[entering] or up[entering] - down[entering])
        return None

    def _best_on_face(
        self, alpha: float, x: Floats, sign: Floats, active: Ints
    ) -> tuple[Floats, Floats]:
        """The active coefficients and the residual at the minimum with these signs."""
        terms, resting = self.terms, x.copy()
        resting[active] = 0
        target = self.b - self.A @ resting
        # A trace of ridge turns a dependent column into a long step along the null direction.
        ridge = np.sqrt(alpha * terms.l2[active]) + EPSILON * terms.norm[active]
        Q, R = np.linalg.qr(np.vstack([self.A[:, active], np.diag(ridge)]))
        pulled = solve_triangular(R, alpha * (terms.l1 * sign)[active], trans="T")
        residual, fitted = np.append(target, np.zeros(len(active))), np.zeros(len(active))
        for _ in range(2):  # The second round removes the rounding error of the first.
            step = residual @ Q - pulled
            residual, fitted = residual - Q @ step, fitted + step
        return solve_triangular(R, fitted), residual[: len(target)]


def _urges(terms: Terms, alpha: float, x: Floats, pull: Floats) -> Floats:
    """How fast the objective falls as each coefficient moves up, and down, per unit of its norm."""
    slope, kink = pull - alpha * terms.l2 * x, alpha * terms.l1
    up = (slope - np.where(x >= 0, kink, -kink)) * (x < terms.upper)
    down = (-slope - np.where(x <= 0, kink, -kink)) * (x > terms.lower)
    return np.array([up, down]) / terms.norm
