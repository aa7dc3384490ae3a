"""Bounds on the expected number of false selections in stability selection.

Each half-sample selects at most q of p candidates, and those selected in at least a share
`threshold` of the halves are kept. Every bound takes a false candidate to be selected no more often
than q / p. "none" (Meinshausen and Buehlmann, 2010) needs nothing else. "unimodal" and "r-concave"
(Shah and Samworth, 2013) also assume that shape for the distribution of its frequency.
"""

from bisect import bisect_left
from math import ceil
from typing import NamedTuple

import numpy as np

from riata.runtime.arrays import Floats

ASSUMPTIONS = "none", "unimodal", "r-concave"
SLACK = 1e-9  # 0.6 of 100 halves is 60, and a bound of exactly max_false meets it.


class Bound(NamedTuple):
    p: int
    pairs: int
    assumption: str

    def at(self, q: int, threshold: float) -> float:
        p, pairs = self.p, self.pairs
        rate, lead = q / p, 2 * threshold - 1  # Both halves of this share of the pairs select it.
        if self.assumption == "r-concave":
            by_pairs = _r_concave_tail(rate**2, lead, pairs, -1 / 2)
            return p * min(by_pairs, _r_concave_tail(rate, threshold, 2 * pairs, -1 / 4))
        step = 1 / (2 * pairs)
        least_lead = max(2 * min(rate**2, step + 3 * rate**2 / 4), 4 * step - SLACK)
        if self.assumption == "none" or 3 * rate**2 > 1 or lead <= least_lead:
            return q * rate / lead if lead > 0 else np.inf
        if threshold <= 3 / 4:
            return q * rate / (2 * (lead - step))
        return q * rate * 4 * (1 - threshold + step) / (1 + 2 * step)

    def largest_size(self, threshold: float, max_false: float) -> int:
        """The largest q that keeps within `max_false`, which may be 0."""
        sizes, most = range(1, self.p + 1), max_false * (1 + SLACK)
        return bisect_left(sizes, True, key=lambda q: self.at(q, threshold) > most)

    def least_threshold(self, q: int, max_false: float) -> float:
        """The least threshold that keeps within `max_false`. It is above 1 if there is none."""
        if self.assumption == "none":
            return (1 + q * q / (self.p * max_false)) / 2
        halves, most = 2 * self.pairs, max_false * (1 + SLACK)
        times = range(1, halves + 1)
        return (1 + bisect_left(times, True, key=lambda k: self.at(q, k / halves) <= most)) / halves


def _r_concave_tail(mean: float, at: float, steps: int, r: float) -> float:
    """The largest P(Z >= at), for r-concave Z on {0, 1/steps, ..., 1} with at most this mean.

    The extreme laws have masses in proportion to (a + i)^(1/r) for i = 0..k, and one more at k + 1
    that sets the mean. For each k, a lies between the values at which that last mass is 0 and full.
    """
    first, centre = ceil(at * steps - SLACK), mean * steps
    least_end = ceil(2 * centre) + 1
    if first < least_end:  # So near the mean, the shape gives nothing beyond Markov's inequality.
        return min(1.0, centre / first) if first > 0 else 1.0
    i, ends = np.arange(steps + 1), np.arange(max(least_end, first - 1), steps + 1)[:, None]

    def masses(a: Floats, k: np.ndarray) -> Floats:
        return (1 + i / a) ** (1 / r) * (i <= k)

    low, high = np.full(ends.shape, -30.0), np.full(ends.shape, 30.0)
    for _ in range(40):
        log_a = (low + high) / 2
        is_above = masses(np.exp(log_a), ends) @ (i - centre)[:, None] > 0
        low, high = np.where(is_above, low, log_a), np.where(is_above, log_a, high)
    full = masses(np.exp(low), ends)
    largest, k = (full[:, first:].sum(axis=1) / full.sum(axis=1)).max(), ends[:-1]
    for a in np.exp(np.linspace(low[1:], low[:-1], 33)):
        head = masses(a, k)
        below = (k[:, 0] + 1 - centre) * head[:, :first].sum(axis=1) / np.vecdot(head, k + 1 - i)
        largest = (1 - below).max(initial=largest)
    return float(largest)
