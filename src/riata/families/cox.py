"""Cox's partial likelihood. `y` is two rows: time, and 1 for an event or 0 for censoring.

Rows are taken from the latest time to the earliest, so that a sum over a risk set is a running sum.
Each event has a denominator: its risk set, less a fraction of the events tied with it. The
fractions of d tied events are 0, 1/d, ..., (d - 1)/d for Efron, and 0 for Breslow.
"""

from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np

from riata.families.base import DEVIANCE, Curvature, Evaluation, Family, Measure
from riata.families.poisson import Poisson
from riata.runtime.arrays import Floats, Ints
from riata.runtime.compile import kernel

_SMALLEST_EXPONENT = -650.0


class _Events(NamedTuple):
    order: Ints  # all rows, latest first
    rows: Ints  # the events among them
    last_at_risk: Ints  # for each event, where in `order` its risk set ends
    tie_starts: Ints  # for each distinct time, its first event
    tie: Ints  # for each event, its distinct time
    fraction: Floats
    weight: Floats  # for each event, the mean weight of its tie
    first_faced: Ints  # for each row, the first event whose risk set holds it


def _concordance(family: "Cox", eta: Floats) -> Floats:
    """Harrell's index: how often the row that fails first has the higher risk."""
    time, event = family.y
    order = np.lexsort((event, -time))
    ordered = time[order], event[order], family.weights[order]
    ranks = (np.unique(link[order], return_inverse=True)[1] for link in eta[:, 0])
    return np.array([_concordant_share(*ordered, rank) for rank in ranks])


class Cox(Family):
    name = "cox"
    measures: ClassVar = {
        "deviance": DEVIANCE,
        "concordance": Measure("concordance", _concordance, higher_is_better=True),
    }
    shift_invariant = True
    efron: ClassVar[bool] = True

    @property
    def outputs(self) -> int:
        return 1

    def strata(self) -> Ints:
        return self.y[1].astype(int)

    def degeneracy(self) -> str | None:
        return None if self.y[1].any() else "there is no event"

    @cached_property
    def _events(self) -> _Events:
        earliness = -self.y[0]
        order = earliness.argsort(kind="stable")
        rows = order[self.y[1, order] > 0]
        times = earliness[rows]
        _, starts, tie, sizes = np.unique(
            times, return_index=True, return_inverse=True, return_counts=True
        )
        return _Events(
            order,
            rows,
            earliness[order].searchsorted(times, side="right") - 1,
            starts,
            tie,
            (np.arange(len(rows)) - starts[tie]) / sizes[tie] * self.efron,
            (np.bincount(tie, self.weights[rows]) / sizes)[tie],
            times.searchsorted(earliness),
        )

    @cached_property
    def _saturated(self) -> float:
        events = self._events
        tied = np.bincount(events.tie, events.weight)[events.tie]
        return float(events.weight @ np.log(tied * (1 - events.fraction)))

    def _over_risk_sets(self, values: Floats) -> Floats:
        """For each event, the sum of the values in its denominator."""
        events = self._events
        sums = values.take(events.order, axis=1).cumsum(axis=1).take(events.last_at_risk, axis=1)
        if events.fraction.any():
            tied = np.add.reduceat(values.take(events.rows, axis=1), events.tie_starts, axis=1)
            sums -= events.fraction * tied.take(events.tie, axis=1)
        return sums

    def _risks(self, eta: Floats) -> tuple[Floats, Floats, Floats]:
        """For (alphas, n) predictors: less their largest, as weighted risks, and denominators."""
        eta = eta - eta.max(axis=1, keepdims=True)
        risk = self.weights * np.exp(np.maximum(eta, _SMALLEST_EXPONENT))
        return eta, risk, self._over_risk_sets(risk)

    def _expected_events(self, risk: Floats, denominators: Floats) -> Floats:
        events = self._events
        hazard = events.weight / denominators
        cumulative = np.zeros((len(risk), len(events.rows) + 1))
        cumulative[:, :-1] = hazard[:, ::-1].cumsum(axis=1)[:, ::-1]
        faced = cumulative.take(events.first_faced, axis=1)
        if events.fraction.any():
            spared = np.add.reduceat(hazard * events.fraction, events.tie_starts, axis=1)
            faced[:, events.rows] -= spared.take(events.tie, axis=1)
        return risk * faced

    def evaluate(self, eta: Floats) -> Evaluation:
        link, risk, denominators = self._risks(eta[:, 0])
        observed = self.weights * self.y[1]
        loss = np.log(denominators) @ self._events.weight - link @ observed - self._saturated
        residual = observed - self._expected_events(risk, denominators)
        return Evaluation(np.maximum(loss, 0), residual[:, None], np.full(len(eta), np.inf))

    def curvature(self, eta: Floats) -> Curvature:
        _, risk, denominators = self._risks(eta)
        scale = np.sqrt(self._events.weight) / denominators
        return Curvature(
            self._expected_events(risk, denominators),
            lambda columns, outputs: self._over_risk_sets(columns * risk) * scale,
        )

    def baseline(self, eta: Floats) -> tuple[Floats, Floats]:
        """The event times, and the log of the cumulative hazard there for a predictor of 0."""
        events = self._events
        hazard = np.bincount(events.tie, events.weight / self._risks(eta)[2][0])
        times = self.y[0, events.rows[events.tie_starts]]
        return times[::-1], np.log(hazard[::-1].cumsum()) - eta.max()

    @staticmethod
    def mean(eta: Floats) -> Floats:
        """The hazard relative to the baseline."""
        return Poisson.mean(eta)


class BreslowCox(Cox):
    efron = False


@kernel
def _concordant_share(time: Floats, event: Floats, weights: Floats, rank: Ints) -> float:
    """Rows come latest first, censored before failed. A Fenwick tree holds those that outlive."""
    below, at = np.zeros(len(rank) + 1), np.zeros(len(rank))
    concordant = comparable = outliving = 0.0
    entered = 0
    for i in range(len(rank)):
        if not event[i]:
            continue
        while entered < i and (time[entered] > time[i] or not event[entered]):
            outliving += weights[entered]
            at[rank[entered]] += weights[entered]
            node = rank[entered] + 1
            while node < len(below):
                below[node] += weights[entered]
                node += node & -node
            entered += 1
        lower, node = at[rank[i]] / 2, rank[i]
        while node > 0:
            lower += below[node]
            node -= node & -node
        concordant += weights[i] * lower
        comparable += weights[i] * outliving
    return concordant / comparable
