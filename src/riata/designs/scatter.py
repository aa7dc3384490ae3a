"""Means and centred products of (x, y) over some rows: all that least squares needs of them."""

from typing import NamedTuple

import numpy as np

from riata.runtime.arrays import Floats


class Scatter(NamedTuple):
    """Each field has one entry for each set of rows, along its first axis."""

    weight: Floats
    mean: Floats
    products: Floats  # weighted sums, about the mean

    @classmethod
    def from_sums(cls, sums: Floats, origins: Floats) -> "Scatter":
        """From the weighted sums of a a', where a = ((x, y) - origin, 1)."""
        weight, totals = sums[:, -1, -1], sums[:, -1, :-1]
        shift = totals / weight[:, None]
        return cls(weight, origins + shift, sums[:, :-1, :-1] - totals[:, :, None] * shift[:, None])

    def only(self, index: int) -> "Scatter":
        return Scatter(*(field[index : index + 1] for field in self))

    def merged(self, without: int | None = None) -> "Scatter":
        """All the sets as one, bar at most one. Nothing is subtracted, so it leaves no trace."""
        kept = np.arange(len(self.weight)) != without
        weight = self.weight * kept
        origin = self.mean[kept.argmax()]
        mean = origin + weight @ (self.mean - origin) / weight.sum()
        between = (self.mean - mean) * np.sqrt(weight)[:, None]
        products = between.T @ between + np.tensordot(kept.astype(float), self.products, 1)
        return Scatter(weight.sum(keepdims=True), mean[None], products[None])

    def squared_error(self, coefs: Floats, intercepts: Floats) -> Floats:
        """The mean over the first set, for (alphas, outputs, p) coefficients, outputs summed."""
        count, outputs, _ = coefs.shape
        response = np.broadcast_to(-np.eye(outputs), (count, outputs, outputs))
        errors = np.concatenate([coefs, response], axis=2).reshape(count * outputs, -1)
        spread = np.maximum(np.vecdot(errors @ self.products[0], errors), 0) / self.weight[0]
        bias = errors @ self.mean[0] + intercepts.ravel()
        return (spread + bias * bias).reshape(count, outputs).sum(axis=1)
