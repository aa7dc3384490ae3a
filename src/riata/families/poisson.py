"""Counts and rates, with a log link."""

from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np

from riata.families.base import (
    ABSOLUTE_ERROR,
    DEVIANCE,
    SQUARED_ERROR,
    Curvature,
    Family,
)
from riata.runtime.arrays import Floats, Ints
from riata.runtime.elementary import exp_parts

_LARGEST_EXPONENT = 300.0  # Means can then be squared and summed without overflow.


class Poisson(Family):
    name = "poisson"
    measures: ClassVar = {"deviance": DEVIANCE, "mse": SQUARED_ERROR, "mae": ABSOLUTE_ERROR}

    @cached_property
    def magnitude(self) -> float:
        return float(np.sqrt(self.y[0] ** 2 @ self.weights))

    @cached_property
    def data(self) -> "_PoissonRows":
        return _PoissonRows(self.y[0], np.log(self.y[0] + (self.y[0] == 0)), self.weights)

    def strata(self) -> Ints:
        return (self.y[0] > 0).astype(int)

    def degeneracy(self) -> str | None:
        return None if self.y.any() else "every count is zero"

    def null_intercept(self, offset: Floats | None) -> Floats:
        log_mean = np.log(self.y @ self.weights)
        if offset is None:
            return log_mean
        return log_mean - offset.max() - np.log(np.exp(offset - offset.max()) @ self.weights)

    def intercept_steps(self, residual: Floats) -> Floats:
        return -np.log1p(np.maximum(-residual.sum(axis=2) / (self.y @ self.weights), 1e-15 - 1))

    def curvature(self, eta: Floats) -> Curvature:
        return Curvature(self.weights * self.mean(eta))

    @staticmethod
    def mean(eta: Floats) -> Floats:
        capped = np.minimum(eta, _LARGEST_EXPONENT)
        return np.exp(capped, out=capped)


class _PoissonRows(NamedTuple):
    counts: Floats
    log_counts: Floats
    weights: Floats

    def band(self, top: int, bottom: int) -> "_PoissonRows":
        rows = slice(top, bottom)
        return _PoissonRows(self.counts[rows], self.log_counts[rows], self.weights[rows])

    def evaluate(self, eta: Floats, residual: Floats) -> tuple[float, float]:
        """In terms of log(mean / count), large counts lose nothing to cancellation."""
        counts, log_counts, weights = self
        loss = pearson = 0.0
        for i in range(len(counts)):
            excess = eta[0, i] - log_counts[i]
            power, rest = exp_parts(max(min(excess, _LARGEST_EXPONENT), -_LARGEST_EXPONENT))
            ratio, relative = power + rest, rest if power == 1 else power + rest - 1
            error = weights[i] * (counts[i] * relative if counts[i] > 0 else ratio)
            loss += weights[i] * counts[i] * abs(relative - excess) if counts[i] > 0 else error
            pearson += error * (relative / ratio if counts[i] > 0 else 1.0)
            residual[0, i] = -error
        return loss, pearson
