"""Least squares, for one response or several."""

from typing import ClassVar

import numpy as np

from riata.families.base import ABSOLUTE_ERROR, SQUARED_ERROR, Curvature, Evaluation, Family
from riata.runtime.arrays import Floats


class Gaussian(Family):
    name = "gaussian"
    measures: ClassVar = {"mse": SQUARED_ERROR, "deviance": SQUARED_ERROR, "mae": ABSOLUTE_ERROR}
    is_quadratic = True

    def null_intercept(self, offset: Floats | None) -> Floats:
        return (self.y if offset is None else self.y - offset) @ self.weights

    def evaluate(self, eta: Floats) -> Evaluation:
        error = self.y - eta
        residual = error * self.weights
        loss = np.vecdot(error, residual).sum(axis=1) / 2
        return Evaluation(loss, residual, loss)

    def curvature(self, eta: Floats) -> Curvature:
        return Curvature(np.broadcast_to(self.weights, self.y.shape))

    @staticmethod
    def mean(eta: Floats) -> Floats:
        return eta
