"""Cox's partial likelihood. `y` is two rows: time, and 1 for an event or 0 for censoring.

Rows are taken from the latest time to the earliest, so that a sum over a risk set is a running sum.
Each event has a denominator: its risk set, less a fraction of the events tied with it. The
fractions of d tied events are 0, 1/d, ..., (d - 1)/d for Efron, and 0 for Breslow.
Risks are measured from the highest predictor in each risk set, so none of the sums can underflow.
"""

from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np

from riata.families.base import DEVIANCE, Curvature, Family, Measure
from riata.families.poisson import Poisson
from riata.runtime.arrays import Floats, Ints
from riata.runtime.compile import kernel, step
from riata.runtime.elementary import exp, log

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
    row_weights: Floats
    saturated: float  # the least that minus the log likelihood can be

    def evaluate(self, eta: Floats, residual: Floats) -> tuple[float, float]:
        count, weights = len(self.rows), self.row_weights
        level, decay, denominators = np.empty(count), np.empty(count), np.empty(count)
        _fill_risks(self, eta[0], level, decay, denominators, np.empty(len(weights)), residual[0])
        loss = -self.saturated
        for i in range(len(weights)):
            residual[0, i] = -residual[0, i]
        for event in range(count):
            loss += self.weight[event] * log(denominators[event], denominators[event] - 1)
        for event, row in enumerate(self.rows):
            loss += weights[row] * (level[event] - eta[0, row])
            residual[0, row] += weights[row]
        return 0.0 if loss < 0 else loss, np.inf


class _Risks(NamedTuple):
    """At one predictor."""

    level: Floats  # for each event, the highest predictor in its risk set
    decay: Floats  # for each event, exp(the level of the one before less its own)
    denominator: Floats
    risk: Floats  # for each row, weight * exp(predictor less the level that it first faces)
    expected: Floats  # for each row, its expected number of events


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

    def null_intercept(self, offset: Floats | None) -> Floats:
        return np.zeros(1)

    @cached_property
    def data(self) -> _Events:
        earliness = -self.y[0]
        order = earliness.argsort(kind="stable")
        rows = order[self.y[1, order] > 0]
        times = earliness[rows]
        _, starts, tie, sizes = np.unique(
            times, return_index=True, return_inverse=True, return_counts=True
        )
        fraction = (np.arange(len(rows)) - starts[tie]) / sizes[tie] * self.efron
        tied = np.bincount(tie, self.weights[rows])[tie]
        weight = tied / sizes[tie]
        return _Events(
            order,
            rows,
            earliness[order].searchsorted(times, side="right") - 1,
            starts,
            tie,
            fraction,
            weight,
            times.searchsorted(earliness),
            self.weights,
            float(weight @ np.log(tied * (1 - fraction))),
        )

    def _risks(self, eta: Floats) -> _Risks:
        found = _Risks(*np.empty((3, len(self.data.rows))), *np.empty((2, eta.size)))
        _fill_risks(self.data, eta[0], *found)
        return found

    def curvature(self, eta: Floats) -> Curvature:
        events, (_, decay, denominator, risk, expected) = self.data, self._risks(eta)
        scale = np.sqrt(events.weight) / denominator

        def coupling(columns: Floats, outputs: Ints) -> Floats:
            coupled = np.empty((len(columns), len(scale)), columns.dtype)
            _couple(columns, risk, decay, scale, *events[:3], events.fraction, coupled)
            return coupled

        return Curvature(expected[None], coupling)

    def baseline(self, eta: Floats) -> tuple[Floats, Floats]:
        """The event times, and the log of the cumulative hazard there for a predictor of 0."""
        events, risks = self.data, self._risks(eta)
        hazard = np.bincount(events.tie, events.weight / risks.denominator)
        log_hazard = np.log(hazard) - risks.level[events.tie_starts]
        times = self.y[0, events.rows[events.tie_starts]]
        return times[::-1], np.logaddexp.accumulate(log_hazard[::-1])

    @staticmethod
    def mean(eta: Floats) -> Floats:
        """The hazard relative to the baseline."""
        return Poisson.mean(eta)


class BreslowCox(Cox):
    efron = False


@step
def _over_risk_sets(
    values: Floats,
    decay: Floats,
    order: Ints,
    rows: Ints,
    last_at_risk: Ints,
    fraction: Floats,
    sums: Floats,
) -> None:
    """For each event, the sum of the values in its denominator."""
    running = tied = 0.0
    entered = 0
    for event in range(len(rows)):
        if entered <= last_at_risk[event]:
            running *= decay[event]
            for at in range(entered, last_at_risk[event] + 1):
                running += values[np.uintp(order[at])]
            entered, tied, other = last_at_risk[event] + 1, 0.0, event
            while other < len(rows) and last_at_risk[other] == last_at_risk[event]:
                tied += values[np.uintp(rows[other])]
                other += 1
        sums[event] = running - fraction[event] * tied


@kernel
def _fill_risks(
    events: _Events,
    eta: Floats,
    level: Floats,
    decay: Floats,
    denominators: Floats,
    risk: Floats,
    expected: Floats,
) -> None:
    """Compute the fields of `_Risks`."""
    order, rows, last_at_risk, tie_starts, tie, fraction, weight, first_faced, weights, _ = events
    highest, entered = eta[order[0]], 0
    for i in range(len(eta)):
        risk[i] = _SMALLEST_EXPONENT  # It stays so for the rows that face no event.
    for event in range(len(rows)):
        before, end = highest, last_at_risk[event] + 1
        for at in range(entered, end):
            highest = max(highest, eta[np.uintp(order[at])])
        for at in range(entered, end):
            risk[np.uintp(order[at])] = eta[np.uintp(order[at])] - highest
        level[event], entered = highest, end
        decay[event] = np.exp(before - highest) if highest > before else 1.0
    for i in range(len(eta)):
        risk[i] = weights[i] * exp(max(risk[i], _SMALLEST_EXPONENT))
    _over_risk_sets(risk, decay, order, rows, last_at_risk, fraction, denominators)
    cumulative, spared = np.zeros(len(rows) + 1), np.zeros(len(tie_starts))
    earlier = 0.0
    for event in range(len(rows) - 1, -1, -1):
        hazard = weight[event] / denominators[event]
        cumulative[event] = earlier + hazard
        earlier = cumulative[event] * decay[event]
        spared[tie[event]] += hazard * fraction[event]
    for i in range(len(eta)):
        expected[i] = risk[i] * cumulative[np.uintp(first_faced[i])]
    for event in range(len(rows)):
        expected[rows[event]] -= risk[rows[event]] * spared[tie[event]]


@kernel
def _couple(
    columns: Floats,
    risk: Floats,
    decay: Floats,
    scale: Floats,
    order: Ints,
    rows: Ints,
    last_at_risk: Ints,
    fraction: Floats,
    coupled: Floats,
) -> None:
    values, sums = np.empty(len(risk)), np.empty(len(rows))
    for j in range(len(columns)):
        for i in range(len(risk)):
            values[i] = columns[j, i] * risk[i]
        _over_risk_sets(values, decay, order, rows, last_at_risk, fraction, sums)
        for event in range(len(rows)):
            coupled[j, event] = sums[event] * scale[event]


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
