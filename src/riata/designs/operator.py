"""A linear operator: only its products with vectors are known, and the matrix is never formed."""

import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import DTypeLike

from riata.designs.base import BLOCK_ENTRIES, Design, Moments
from riata.designs.columns import Columns
from riata.designs.scatter import Scatter
from riata.designs.standardized import on_all_rows
from riata.runtime.arrays import Floats, Ints
from riata.runtime.threads import checkpoint

# Exact spreads take min(n, p) products, each of which reads and writes n + p numbers.
MOST_EXACT_WORK = 2**32
_CHEAP_WORK = 2**22
_PROBES = 32
_CONSTANT = 1e-13  # A spread this small beside the mean is the operator's own rounding.

# Folds run in threads, and an operator may reuse its buffers.
_one_at_a_time = threading.RLock()


def is_operator(X: Any) -> bool:
    """True of SciPy's LinearOperator and of PyLops's."""
    return hasattr(type(X), "matvec") and hasattr(type(X), "rmatvec")


def require_adjoint(
    name: str, forward: Callable[[Floats], Floats], adjoint: Callable[[Floats], Floats], size: int
) -> None:
    """A wrong adjoint would not only mislead the solver, but also make its certificate false."""
    probe = np.random.default_rng(0).standard_normal(size)
    image = forward(probe)
    direct, returned = float(image @ image), float(probe @ adjoint(image))
    if abs(direct - returned) > 1e-3 * direct:  # Loose enough for an operator in float32.
        raise ValueError(
            f"{name}'s rmatvec is not the adjoint of its matvec: for a random x, |Ax|^2 is "
            f"{direct:.4g} but x . rmatvec(Ax) is {returned:.4g}. An FFT or DCT needs "
            "norm='ortho' in both directions."
        )


class OperatorDesign(Design):
    def __init__(self, operator: Any, needs_spreads: bool = True) -> None:
        """Without `needs_spreads`, the variances of a large operator's columns are estimates."""
        self.operator, self.needs_spreads = operator, needs_spreads
        self.shape = int(operator.shape[0]), int(operator.shape[1])

    def forward(self, coefs: Floats) -> Floats:
        """`coefs @ X.T`."""
        return _products(self.operator.matvec, coefs, self.shape[0])

    def correlate(self, vectors: Floats, centre: Floats) -> Floats:
        try:
            products = _products(self.operator.rmatvec, vectors, self.shape[1])
        except NotImplementedError:
            raise ValueError("X is an operator without rmatvec, which a fit needs") from None
        if centre.any():
            products -= vectors.sum(axis=1)[:, None] * centre
        return products

    def take(self, columns: Ints, rows: Ints, centre: Floats, scale: Floats) -> Columns:
        return cast(Columns, OperatorColumns(self, columns, rows, centre, scale))

    def row(self, index: int) -> Floats:
        return self.correlate(np.eye(1, self.shape[0], index), np.zeros(1))[0]

    def multiply(self, columns: Ints, coefs: Floats, rows: Ints) -> Floats:
        centre, scale = np.zeros(len(columns)), np.ones(len(columns))
        return self.take(columns, rows, centre, scale).combine(coefs)

    def moments(self, weights: Floats, vectors: Floats) -> Moments:
        self._require_adjoint()
        n, p = self.shape
        mean = self.correlate(weights[None], np.zeros(1))[0]
        work, variance = min(n, p) * (n + p), np.zeros(p)
        if not self.needs_spreads and work > _CHEAP_WORK:
            rng = np.random.default_rng(0)
            for _ in range(_PROBES):
                probe = rng.standard_normal((1, n)) * np.sqrt(weights)
                variance += self.correlate(probe, mean)[0] ** 2 / _PROBES
        elif work > MOST_EXACT_WORK:
            raise ValueError(
                f"standardising an operator of shape {self.shape} takes {min(n, p):,} products. "
                "Pass standardize=False, with any known column spreads as penalty_factor."
            )
        elif n < p:
            for row in np.flatnonzero(weights).tolist():
                variance += weights[row] * (self.row(row) - mean) ** 2
        else:
            for part, block in self._centred(mean).blocks():
                variance[part] = block**2 @ weights
        variance[variance <= (_CONSTANT * mean) ** 2] = 0
        return Moments(mean, variance, self.correlate(vectors, mean))

    def scatter(
        self, row_sets: Sequence[Ints], weights: Floats | None, response: Floats
    ) -> Scatter:
        """Two products a column for each set."""
        self._require_adjoint()
        n, parts = self.shape[0], []
        for rows in row_sets:
            weight = np.zeros(n)
            weight[rows] = 1.0 if weights is None else weights[rows]
            total, origin = weight.sum(), response[:, weight.argmax()]
            mean = self.correlate(weight[None] / total, np.zeros(1))[0]
            shift = (response - origin[:, None]) @ weight / total
            centred, columns = response - origin[:, None] - shift[:, None], self._centred(mean)
            gram, cross = columns.gram(weight), columns.correlate(centred * weight)
            varies = ~(gram.diagonal() <= total * (_CONSTANT * mean) ** 2)
            gram, cross = gram * varies * varies[:, None], cross * varies
            products = np.block([[gram, cross.T], [cross, centred * weight @ centred.T]])
            parts.append((total, np.append(mean, origin + shift), products))
        return Scatter(*map(np.array, zip(*parts, strict=True)))

    def first_unusable(self) -> tuple[int, int] | None:
        if not np.isfinite(self.forward(np.ones((1, self.shape[1])))).all():
            raise ValueError("X is an operator whose products are NaN or infinite")
        return None

    def _require_adjoint(self) -> None:
        require_adjoint(
            "X",
            lambda x: self.forward(x[None])[0],
            lambda r: self.correlate(r[None], np.zeros(1))[0],
            self.shape[1],
        )

    def _centred(self, mean: Floats) -> "OperatorColumns":
        n, p = self.shape
        return OperatorColumns(self, np.arange(p), np.arange(n), mean, np.ones(p))


class OperatorColumns(NamedTuple):
    """`(X[rows, columns] - centre) * scale`, still as an operator."""

    design: OperatorDesign
    columns: Ints
    rows: Ints
    centre: Floats
    scale: Floats

    def pick(self, which: Ints) -> "OperatorColumns":
        parts = self.columns[which], self.rows, self.centre[which], self.scale[which]
        return OperatorColumns(self.design, *parts)

    def combine(self, coefs: Floats) -> Floats:
        combined = np.empty((len(coefs), len(self.rows)))
        full = np.zeros((1, self.design.shape[1]))
        for out, row in zip(combined, coefs, strict=True):
            full[0, self.columns] = scaled = row * self.scale
            out[:] = self.design.forward(full)[0, self.rows] - scaled @ self.centre
        return combined

    def correlate(self, vectors: Floats) -> Floats:
        products = np.empty((len(vectors), len(self.columns)))
        for out, vector in zip(products, vectors, strict=True):
            full = on_all_rows(vector[None], self.rows, self.design.shape[0])
            out[:] = self.design.correlate(full, np.zeros(1))[0, self.columns]
            out -= vector.sum() * self.centre
        products *= self.scale
        return products

    def dense(self) -> Floats:
        return self.combine(np.eye(len(self.columns)))

    def blocks(self) -> Iterator[tuple[Ints, Floats]]:
        """The columns a few at a time, with their positions."""
        length = max(1, min(64, BLOCK_ENTRIES // len(self.rows)))
        for start in range(0, len(self.columns), length):
            part = np.arange(start, min(start + length, len(self.columns)))
            yield part, self.pick(part).dense()

    def gram(self, weights: Floats, dtype: DTypeLike = float) -> Floats:
        gram = np.empty((len(self.columns), len(self.columns)))
        for part, block in self.blocks():
            gram[part] = self.correlate(block * weights)
        return ((gram + gram.T) / 2).astype(dtype, copy=False)


def _products(apply: Any, vectors: Floats, length: int) -> Floats:
    products = np.empty((len(vectors), length))
    for product, vector in zip(products, vectors, strict=True):
        checkpoint()
        with _one_at_a_time:
            result = apply(vector.copy())  # It may overwrite what it is given.
            if np.iscomplexobj(result):
                raise ValueError("X is an operator with complex values; basis_pursuit takes those")
            product[:] = np.ravel(result)
    return products
