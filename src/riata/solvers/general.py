"""The solver for any family and penalty: it gathers a working set, and starts Newton on it."""

import numpy as np

from riata.penalties.penalty import Penalty, Terms
from riata.runtime.arrays import Floats, Ints
from riata.runtime.lanes import LANES
from riata.solvers.basic import basic_solution
from riata.solvers.batch import Batch, Limits
from riata.solvers.model import is_always_exact
from riata.solvers.newton import Newton
from riata.solvers.objectives import Objective, Restriction
from riata.solvers.remote import where_the_rows_are
from riata.solvers.rows_objective import RowsObjective, RowsRestriction
from riata.solvers.unpenalised import Iterate, require_few_unpenalised

_FEW_ROWS = 500
_LARGEST_REDUCED = 8000
_LEAST_POWER = 0.01
_ROUGH = 0.1  # The gap at an alpha that is only on the way.


class General:
    screens = True

    def __init__(
        self, objective: Objective, null_intercepts: Floats, penalty: Penalty, limits: Limits
    ) -> None:
        self.objective, self.penalty, self.null_intercepts = objective, penalty, null_intercepts
        self.newton = Newton(objective, penalty.l1_ratio, limits)
        rough = limits._replace(tol=max(limits.tol, _ROUGH), max_iter=min(limits.max_iter, 200))
        self.scout = Newton(objective, penalty.l1_ratio, rough)
        # On few rows a Newton step is mostly Python's overhead, which more alphas can share.
        is_light = isinstance(objective, RowsObjective) and len(objective.view.rows) <= _FEW_ROWS
        self.most_alphas = 2 * LANES if is_light else LANES
        self.restricted: tuple[Ints, Restriction] | None = None

    def can_solve(self, blocks: Ints, alphas: Floats) -> bool:
        return True

    def solve(self, blocks: Ints, alphas: Floats, previous: Batch | None) -> Batch:
        return self._solve(self.newton, blocks, alphas, previous)

    def approach(self, blocks: Ints, alphas: Floats, previous: Batch | None) -> Batch:
        """Rough solutions, good only to start from."""
        return self._solve(self.scout, blocks, alphas, previous)

    def _solve(self, newton: Newton, blocks: Ints, alphas: Floats, previous: Batch | None) -> Batch:
        variables, terms = self.penalty.restrict(blocks)
        if self.restricted is None or not np.array_equal(self.restricted[0], variables):
            # Frees the old columns before new ones come.
            self.restricted = self.newton.model = self.scout.model = None
            self.restricted = variables, self.objective.restrict(variables)
        local = self.restricted[1]
        if not is_always_exact(terms):  # Descent has a lane for each alpha.
            alphas, self.most_alphas = alphas[:LANES], LANES
        free = np.flatnonzero(terms.per_variable((terms.l1 + terms.l2) * alphas[0] == 0))
        require_few_unpenalised(len(free))
        local = local if len(free) else where_the_rows_are(local)
        start = self._start(local, variables, terms, alphas, previous)
        solving = local, terms, alphas, free, start, previous is None
        found, converged = newton.solve(*solving)
        if newton is self.newton and isinstance(local, RowsRestriction) and alphas[0] > 0:
            found = self._within_rank(local, terms, alphas, found)
        coefs, intercepts, point = found
        pull = local.pull_on_all(point, self.objective.floor(self.penalty, alphas, variables))
        solution = coefs, intercepts, point.loss, point.pearson, pull
        return Batch(alphas, blocks, variables, terms, *solution, not converged)

    def _within_rank(
        self, local: RowsRestriction, terms: Terms, alphas: Floats, found: Iterate
    ) -> Iterate:
        """The same predictions from fewer columns than there are rows, as the Lasso can give."""
        objective = local.objective
        n, sizes = len(objective.view.rows), np.count_nonzero(found.coefs, axis=1)
        is_lasso = self.penalty.l1_ratio == 1 and terms.is_elementwise and objective.outputs == 1
        if sizes.max() < n or not is_lasso:
            return found
        coefs = found.coefs.copy()
        for lane in np.flatnonzero((sizes >= n) & (sizes <= _LARGEST_REDUCED)):
            used = np.flatnonzero(coefs[lane])
            gram = local.columns.pick(used).gram(objective.family.weights)
            coefs[lane, used] = basic_solution(gram, coefs[lane, used], terms.l1[used])
        is_inside = ((terms.lower <= coefs) & (coefs <= terms.upper)).all(axis=1)
        reduced = Iterate.at(local, coefs, found.intercepts)
        is_proven = self.newton.certify(terms, alphas, reduced).gap <= self.newton.limits.tol
        return reduced.where(is_inside & is_proven, found)

    def _start(
        self,
        local: Restriction,
        variables: Ints,
        terms: Terms,
        alphas: Floats,
        previous: Batch | None,
    ) -> Iterate:
        """Continue the line through the nearest two solutions, stopping at zero and the bounds."""
        if previous is None:
            intercepts = np.tile(self.null_intercepts, (len(alphas), 1))
            return Iterate.at(local, np.zeros((len(alphas), len(variables))), intercepts)
        known, coefs, intercepts = previous.alphas, previous.on(variables), previous.intercepts
        near = np.minimum((-known).searchsorted(-alphas), len(known) - 1)
        far, wanted = np.maximum(near - 1, 0), alphas
        if not self.objective.is_quadratic:
            power = _straightening_power(known, coefs)
            known, wanted = known**power, alphas**power
        span = known[far] - known[near]
        ahead = np.divide(known[near] - wanted, span, np.zeros(len(span)), where=span > 0)

        def continued(ahead: Floats) -> Iterate:
            start = coefs[near] + ahead * (coefs[near] - coefs[far])
            start = np.clip(start * (start * coefs[near] > 0), terms.lower, terms.upper)
            shift = ahead * (intercepts[near] - intercepts[far])
            return Iterate.at(local, start, intercepts[near] + shift)

        ahead *= ahead <= 2 * LANES
        start = continued(ahead[:, None])
        # Among collinear columns, stopping one coefficient can undo a large cancellation.
        is_sound = start.point.loss <= previous.loss[near] + 0.01 * self.objective.null_loss
        return start if is_sound.all() else continued((ahead * is_sound)[:, None])


def _straightening_power(alphas: Floats, coefs: Floats) -> float:
    """The power of alpha against which the last solutions lie most nearly on a line.

    It is 1 where the path nears an unpenalised optimum, and near 0 where it grows as -log(alpha).
    """
    if len(alphas) < 3 or not alphas[-3] > alphas[-2] > alphas[-1] > 0:
        return _LEAST_POWER
    earlier, later = np.abs(np.diff(coefs[-3:], axis=0)).sum(axis=1) + 1e-300
    power = 2 * np.log(later / earlier) / np.log(alphas[-1] / alphas[-3])
    return float(min(max(power, _LEAST_POWER), 1))
