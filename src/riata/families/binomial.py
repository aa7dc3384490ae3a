"""Logistic regression. `y` is one row of zeros and ones."""

from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np

from riata.families.base import (
    ABSOLUTE_ERROR,
    SQUARED_ERROR,
    Curvature,
    Family,
    Measure,
)
from riata.runtime.arrays import Floats, Ints
from riata.runtime.compile import tight_kernel
from riata.runtime.elementary import exp, log1p

# Held-out probabilities are kept this far from 0 and 1, so that one row cannot decide alpha.
PROBABILITY_FLOOR = 1e-5
LARGEST_EXPONENT = 600.0


def clipped_deviance(probability_of_truth: Floats, weights: Floats) -> Floats:
    clipped = np.clip(probability_of_truth, PROBABILITY_FLOOR, 1 - PROBABILITY_FLOOR)
    return -2 * np.log(clipped) @ weights


def _deviance(family: "Binomial", eta: Floats) -> Floats:
    return clipped_deviance(family.mean(eta * family.signs)[:, 0], family.weights)


def _misclassification(family: "Binomial", eta: Floats) -> Floats:
    return ((eta[:, 0] > 0) != family.y[0]) @ family.weights


def _auc(family: "Binomial", eta: Floats) -> Floats:
    """The chance that a positive row outranks a negative one, ties counting half."""
    positive, negative = family.weights * family.y[0], family.weights * (1 - family.y[0])
    pairs = positive.sum() * negative.sum()
    areas = np.full(len(eta), np.nan)
    for index, link in enumerate(eta[:, 0] if pairs else ()):
        rank = np.unique(link, return_inverse=True)[1]
        tied = np.bincount(rank, negative)
        areas[index] = positive @ (tied.cumsum() - tied / 2)[rank] / pairs
    return areas


class Binomial(Family):
    name = "binomial"
    measures: ClassVar = {
        "deviance": Measure("mean deviance", _deviance),
        "misclassification": Measure("misclassification rate", _misclassification),
        "auc": Measure("area under the ROC curve", _auc, higher_is_better=True),
        "mse": SQUARED_ERROR,
        "mae": ABSOLUTE_ERROR,
    }

    @cached_property
    def signs(self) -> Floats:
        return 2 * self.y - 1

    def strata(self) -> Ints:
        return self.y[0].astype(int)

    def degeneracy(self) -> str | None:
        return "only one class is present" if self.y.min() == self.y.max() else None

    def null_intercept(self, offset: Floats | None) -> Floats:
        log_odds = np.log(self.y @ self.weights) - np.log((1 - self.y) @ self.weights)
        return log_odds if offset is None else log_odds - offset @ self.weights

    @cached_property
    def data(self) -> "_BinomialRows":
        return _BinomialRows(self.signs[0], self.weights)

    def intercept_steps(self, residual: Floats) -> Floats:
        curvatures = np.empty((len(residual), 1))
        _sum_curvatures(residual, self.weights, curvatures)
        return residual.sum(axis=2) / curvatures

    def curvature(self, eta: Floats) -> Curvature:
        odds = np.exp(-np.abs(eta))
        return Curvature(self.weights * odds / np.square(1 + odds))

    @staticmethod
    def mean(eta: Floats) -> Floats:
        return 1 / (1 + np.exp(np.minimum(-eta, LARGEST_EXPONENT)))


@tight_kernel
def _sum_curvatures(residual: Floats, weights: Floats, totals: Floats) -> None:
    for a in range(len(residual)):
        total = 1e-14
        for i in range(len(weights)):
            total += abs(residual[a, 0, i]) * (1 - abs(residual[a, 0, i]) / weights[i])
        totals[a, 0] = total


class _BinomialRows(NamedTuple):
    signs: Floats
    weights: Floats

    def band(self, top: int, bottom: int) -> "_BinomialRows":
        return _BinomialRows(self.signs[top:bottom], self.weights[top:bottom])

    def evaluate(self, eta: Floats, residual: Floats) -> tuple[float, float]:
        signs, weights = self
        loss = pearson = 0.0
        for i in range(len(signs)):
            wrongness = -signs[i] * eta[0, i]
            odds = exp(-min(abs(wrongness), LARGEST_EXPONENT))
            loss += weights[i] * (max(wrongness, 0.0) + log1p(odds))
            pearson += weights[i] * (1 / odds if wrongness > 0 else odds)
            residual[0, i] = weights[i] * signs[i] * (1.0 if wrongness > 0 else odds) / (1 + odds)
        return loss, pearson
