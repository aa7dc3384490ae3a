"""Least squares, for one response or several."""

from typing import ClassVar, NamedTuple

import numpy as np

from riata.families.base import ABSOLUTE_ERROR, SQUARED_ERROR, Curvature, Family
from riata.runtime.arrays import Floats


class Gaussian(Family):
    name = "gaussian"
    measures: ClassVar = {"mse": SQUARED_ERROR, "deviance": SQUARED_ERROR, "mae": ABSOLUTE_ERROR}
    is_quadratic = True

    def null_intercept(self, offset: Floats | None) -> Floats:
        return (self.y if offset is None else self.y - offset) @ self.weights

    @property
    def data(self) -> "_GaussianRows":
        return _GaussianRows(self.y, self.weights)

    def curvature(self, eta: Floats) -> Curvature:
        return Curvature(np.broadcast_to(self.weights, self.y.shape))

    @staticmethod
    def mean(eta: Floats) -> Floats:
        return eta


class _GaussianRows(NamedTuple):
    y: Floats
    weights: Floats

    def evaluate(self, eta: Floats, residual: Floats) -> tuple[float, float]:
        y, weights = self
        squares = 0.0
        for k in range(len(y)):
            for i in range(len(weights)):
                residual[k, i] = weights[i] * (y[k, i] - eta[k, i])
                squares += residual[k, i] * (y[k, i] - eta[k, i])
        return squares / 2, squares / 2
