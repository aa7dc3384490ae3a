"""Softmax regression. `y` has one row of zeros and ones for each class."""

from typing import ClassVar

import numpy as np

from riata.families.base import (
    ABSOLUTE_ERROR,
    SQUARED_ERROR,
    Curvature,
    Evaluation,
    Family,
    Measure,
    evaluate_rows,
)
from riata.families.binomial import LARGEST_EXPONENT, clipped_deviance
from riata.runtime.arrays import Floats, Ints
from riata.runtime.compile import kernel
from riata.runtime.elementary import exp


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

    def evaluate(self, eta: Floats) -> Evaluation:
        return evaluate_rows(_evaluate, eta, self.y, self.weights)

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


@kernel
def _evaluate(
    eta: Floats, y: Floats, weights: Floats, loss: Floats, residual: Floats, pearson: Floats
) -> None:
    """Odds are taken against the true class, so that a row that is fitted well keeps its digits."""
    classes, n = y.shape
    truth, shift, against = np.empty(n), np.empty(n), np.empty(n)
    for a in range(len(eta)):
        for i in range(n):
            truth[i], shift[i], against[i] = 0.0, -np.inf, 0.0
        for k in range(classes):
            for i in range(n):
                truth[i] += y[k, i] * eta[a, k, i]
                shift[i] = max(shift[i], eta[a, k, i] - LARGEST_EXPONENT)
        for i in range(n):
            shift[i] = max(shift[i], truth[i])
        for k in range(classes):
            for i in range(n):
                odds = exp(max(eta[a, k, i] - shift[i], -LARGEST_EXPONENT)) * (1 - y[k, i])
                residual[a, k, i] = odds
                against[i] += odds
        loss[a] = pearson[a] = 0.0
        for i in range(n):
            loss[a] += weights[i] * (np.log1p(against[i]) + (shift[i] - truth[i]))
            pearson[a] += weights[i] * against[i]
            shift[i] = weights[i] / (1 + against[i])
        for k in range(classes):
            for i in range(n):
                residual[a, k, i] = (y[k, i] * against[i] - residual[a, k, i]) * shift[i]
