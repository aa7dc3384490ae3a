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
    evaluate_rows,
)
from riata.runtime.arrays import Floats, Ints
from riata.runtime.compile import kernel
from riata.runtime.elementary import exp_parts

_LARGEST_EXPONENT = 300.0  # Means can then be squared and summed without overflow.


class Poisson(Family):
    name = "poisson"
    measures: ClassVar = {"deviance": DEVIANCE, "mse": SQUARED_ERROR, "mae": ABSOLUTE_ERROR}

    @cached_property
    def magnitude(self) -> float:
        return float(np.sqrt(self.y[0] ** 2 @ self.weights))

    @cached_property
    def _log_counts(self) -> Floats:
        return np.log(self.y[0] + (self.y[0] == 0))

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
        return evaluate_rows(_evaluate, eta, self.y[0], self._log_counts, self.weights)

    def intercept_steps(self, residual: Floats) -> Floats:
        return -np.log1p(np.maximum(-residual.sum(axis=2) / (self.y @ self.weights), 1e-15 - 1))

    def curvature(self, eta: Floats) -> Curvature:
        return Curvature(self.weights * self.mean(eta))

    @staticmethod
    def mean(eta: Floats) -> Floats:
        capped = np.minimum(eta, _LARGEST_EXPONENT)
        return np.exp(capped, out=capped)


@kernel
def _evaluate(
    eta: Floats,
    counts: Floats,
    log_counts: Floats,
    weights: Floats,
    loss: Floats,
    residual: Floats,
    pearson: Floats,
) -> None:
    """In terms of log(mean / count), large counts lose nothing to cancellation."""
    for a in range(len(eta)):
        total = squares = 0.0
        for i in range(len(counts)):
            excess = eta[a, 0, i] - log_counts[i]
            power, rest = exp_parts(max(min(excess, _LARGEST_EXPONENT), -_LARGEST_EXPONENT))
            ratio, relative = power + rest, rest if power == 1 else power + rest - 1
            error = weights[i] * (counts[i] * relative if counts[i] > 0 else ratio)
            total += weights[i] * counts[i] * abs(relative - excess) if counts[i] > 0 else error
            squares += error * (relative / ratio if counts[i] > 0 else 1.0)
            residual[a, 0, i] = -error
        loss[a], pearson[a] = total, squares
