"""Counts and rates, with a log link."""

from functools import cached_property
from typing import ClassVar

import numpy as np

from riata.families.base import (
    ABSOLUTE_ERROR,
    DEVIANCE,
    SQUARED_ERROR,
    Curvature,
    Evaluation,
    Family,
)
from riata.runtime.arrays import Floats, Ints

_LARGEST_EXPONENT = 300.0  # Means can then be squared and summed without overflow.


class Poisson(Family):
    name = "poisson"
    measures: ClassVar = {"deviance": DEVIANCE, "mse": SQUARED_ERROR, "mae": ABSOLUTE_ERROR}

    @cached_property
    def magnitude(self) -> float:
        return float(np.sqrt(self.y[0] ** 2 @ self.weights))

    @cached_property
    def _positive(self) -> tuple[Ints, Floats, Floats, Floats]:
        """The rows with a count, its log, its weighted value, and the weights of the other rows."""
        rows = np.flatnonzero(self.y[0])
        counts = self.y[0, rows]
        return rows, np.log(counts), counts * self.weights[rows], self.weights * (self.y[0] == 0)

    def strata(self) -> Ints:
        return (self.y[0] > 0).astype(int)

    def degeneracy(self) -> str | None:
        return None if self.y.any() else "every count is zero"

    def null_intercept(self, offset: Floats | None) -> Floats:
        log_mean = np.log(self.y @ self.weights)
        if offset is None:
            return log_mean
        return log_mean - offset.max() - np.log(np.exp(offset - offset.max()) @ self.weights)

    def evaluate(self, eta: Floats) -> Evaluation:
        rows, log_counts, weighted_counts, zero_weights = self._positive
        mean = self.mean(eta)
        at_zeros = mean[:, 0] @ zero_weights
        # In terms of log(mean / count), large counts lose nothing to cancellation.
        excess = eta[:, 0].take(rows, axis=1) - log_counts
        relative = np.expm1(np.clip(excess, -_LARGEST_EXPONENT, _LARGEST_EXPONENT))
        loss = at_zeros + np.abs(relative - excess) @ weighted_counts
        pearson = at_zeros + (relative**2 / np.maximum(1 + relative, 1e-100)) @ weighted_counts
        mean -= self.y
        mean *= -self.weights
        return Evaluation(loss, mean, pearson)

    def curvature(self, eta: Floats) -> Curvature:
        return Curvature(self.weights * self.mean(eta))

    @staticmethod
    def mean(eta: Floats) -> Floats:
        capped = np.minimum(eta, _LARGEST_EXPONENT)
        return np.exp(capped, out=capped)
