"""Softmax regression. `y` has one row of zeros and ones for each class."""

from typing import ClassVar, NamedTuple

import numpy as np

from riata.families.base import (
    ABSOLUTE_ERROR,
    SQUARED_ERROR,
    Curvature,
    Family,
    Measure,
)
from riata.families.binomial import LARGEST_EXPONENT, clipped_deviance
from riata.runtime.arrays import Floats, Ints
from riata.runtime.elementary import exp, log


def _deviance(family: "Multinomial", eta: Floats) -> Floats:
    return clipped_deviance((family.mean(eta) * family.y).sum(axis=1), family.weights)


def _misclassification(family: "Multinomial", eta: Floats) -> Floats:
    return (eta.argmax(axis=1) != family.strata()) @ family.weights


class Multinomial(Family):
    name = "multinomial"
    measures: ClassVar = {
        "deviance": Measure("mean deviance", _deviance),
        "misclassification": Measure("misclassification rate", _misclassification),
        "mse": SQUARED_ERROR,
        "mae": ABSOLUTE_ERROR,
    }

    def strata(self) -> Ints:
        return self.y.argmax(axis=0)

    def degeneracy(self) -> str | None:
        return None if self.y.any(axis=1).all() else "a class is absent"

    def null_intercept(self, offset: Floats | None) -> Floats:
        log_shares = np.log(self.y @ self.weights)
        return log_shares if offset is None else log_shares - offset @ self.weights

    @property
    def data(self) -> "_MultinomialRows":
        return _MultinomialRows(self.y, self.weights)

    def intercept_steps(self, residual: Floats) -> Floats:
        weighted = self.y * self.weights - residual
        hessian = -(weighted / self.weights) @ weighted.transpose(0, 2, 1)
        diagonal = np.einsum("akk->ak", hessian)
        diagonal += weighted.sum(axis=2) + 1e-14
        # Moving all intercepts together changes nothing; a constant pins that direction.
        hessian += diagonal.mean(axis=1)[:, None, None]
        return np.linalg.solve(hessian, residual.sum(axis=2, keepdims=True))[:, :, 0]

    def curvature(self, eta: Floats) -> Curvature:
        probability = self.mean(eta)
        root = probability * np.sqrt(self.weights)
        diagonal = probability * self.weights
        # The Hessian lies below twice its own diagonal, and reaches that between rival classes.
        surrogate = 1.5 * diagonal * (1 - probability)
        return Curvature(diagonal, lambda columns, outputs: columns * root[outputs], surrogate)

    @staticmethod
    def mean(eta: Floats) -> Floats:
        odds = np.exp(eta - eta.max(axis=-2, keepdims=True))
        return odds / odds.sum(axis=-2, keepdims=True)


class _MultinomialRows(NamedTuple):
    y: Floats
    weights: Floats

    def evaluate(self, eta: Floats, residual: Floats) -> tuple[float, float]:
        """Odds are taken against the true class, so that a row fitted well keeps its digits."""
        y, weights = self
        classes, n = y.shape
        truth, shift, against = np.empty(n), np.empty(n), np.empty(n)
        for i in range(n):
            truth[i], shift[i], against[i] = 0.0, -np.inf, 0.0
        for k in range(classes):
            for i in range(n):
                truth[i] += y[k, i] * eta[k, i]
                shift[i] = max(shift[i], eta[k, i] - LARGEST_EXPONENT)
        for i in range(n):
            shift[i] = max(shift[i], truth[i])
        for k in range(classes):
            for i in range(n):
                odds = exp(max(eta[k, i] - shift[i], -LARGEST_EXPONENT)) * (1 - y[k, i])
                residual[k, i] = odds
                against[i] += odds
        loss = pearson = 0.0
        for i in range(n):
            loss += weights[i] * (log(1 + against[i], against[i]) + (shift[i] - truth[i]))
            pearson += weights[i] * against[i]
            shift[i] = weights[i] / (1 + against[i])
        for k in range(classes):
            for i in range(n):
                residual[k, i] = (y[k, i] * against[i] - residual[k, i]) * shift[i]
        return loss, pearson
