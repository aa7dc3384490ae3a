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
)
from riata.families.binomial import LARGEST_EXPONENT, clipped_deviance
from riata.runtime.arrays import Floats, Ints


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
        highest = eta.max(axis=1, keepdims=True)
        below = eta - highest
        shortfall = -np.einsum("akn,kn->an", below, self.y)
        odds = np.exp(below, out=below)
        total = odds.sum(axis=1, keepdims=True)
        losses = np.log(total[:, 0]) + shortfall
        pearson = np.expm1(np.minimum(losses, LARGEST_EXPONENT)) @ self.weights
        odds *= -self.weights / total
        odds += self.y * self.weights
        return Evaluation(losses @ self.weights, odds, pearson)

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
