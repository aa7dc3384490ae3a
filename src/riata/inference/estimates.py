"""Estimates with their p-values and intervals, and adjustment for multiple tests."""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from riata.runtime.arrays import EPSILON, Bools, Floats, Ints

ADJUSTMENTS = "holm", "bh", "by"


class Estimates(NamedTuple):
    """In the user's units. One that the data cannot determine has p = 1 and no finite interval."""

    columns: Ints
    estimate: Floats  # (outputs, columns)
    pvalue: Floats
    interval: Floats  # (outputs, columns, 2)


class Pivots(NamedTuple):
    """Estimates whose errors, over their standard errors, follow Student's t or the normal law."""

    columns: Ints
    estimate: Floats  # (outputs, columns)
    error: Floats  # infinite where the data cannot determine the estimate
    freedom: float  # infinite for the normal law

    @property
    def pvalue(self) -> Floats:
        size = np.abs(self.estimate)
        with np.errstate(divide="ignore"):
            statistic = np.divide(size, self.error, np.zeros_like(size), where=size > 0)
        return 2 * stdtr(self.freedom, -statistic)

    def reach(self, miss: float | Floats) -> Floats:
        """The half-width of an interval that misses this often."""
        return -stdtrit(self.freedom, miss / 2) * self.error

    def at(self, level: float) -> Estimates:
        interval = self.estimate[..., None] + self.reach(1 - level)[..., None] * [-1, 1]
        return Estimates(self.columns, self.estimate, self.pvalue, interval)


class Inverse(NamedTuple):
    """The pseudo-inverse of a Gram matrix or Hessian, whatever the units of its columns."""

    matrix: Floats
    rank: int
    is_determined: Bools  # False for a column that is a combination of the others

    @classmethod
    def of(cls, gram: Floats) -> "Inverse":
        unit = reciprocal(np.sqrt(np.abs(gram.diagonal())))
        values, vectors = np.linalg.eigh(gram * unit * unit[:, None])
        kept = values > 16 * len(gram) * EPSILON * values.max(initial=0)
        roots = vectors[:, kept] * unit[:, None] / np.sqrt(values[kept])
        return cls(roots @ roots.T, int(kept.sum()), np.square(vectors) @ ~kept < 1e-10)


def reciprocal(values: Floats) -> Floats:
    """1 / values, or 0 where they are 0."""
    return np.divide(1, values, np.zeros(values.shape), where=values != 0)


def adjusted(pvalue: Floats, method: str) -> Floats:
    """Holm's p-values bound the chance of any false finding. Benjamini and Hochberg's bound the
    expected share of false findings, and Benjamini and Yekutieli's do so under any dependence.
    """
    order = pvalue.argsort(axis=None)
    ranked, rank = pvalue.ravel()[order], np.arange(1, pvalue.size + 1)
    if method == "holm":
        ranked = np.maximum.accumulate(ranked * rank[::-1])
    else:
        tests = pvalue.size * ((1 / rank).sum() if method == "by" else 1)
        ranked = np.minimum.accumulate((ranked * tests / rank)[::-1])[::-1]
    return np.minimum(ranked, 1)[order.argsort()].reshape(pvalue.shape)
