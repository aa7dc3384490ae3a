"""A linear operator, of which only products with vectors are known."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import DTypeLike

from riata.designs.base import BLOCK_ENTRIES, Design, Moments
from riata.designs.columns import Columns, DenseColumns
from riata.designs.dense import DenseDesign
from riata.designs.scatter import Scatter
from riata.designs.standardized import on_all_rows
from riata.runtime.arrays import Bools, Floats, Ints
from riata.runtime.threads import checkpoint

# Exact spreads take min(n, p) products, each of which reads and writes n + p numbers.
MOST_EXACT_WORK = 2**32
LARGEST_FORMED = 2**20  # Up to so many entries, a matrix costs no more than its columns' spreads.
_LARGEST_WORKING_SET = 2**24  # entries
_PROBES = 32
_ROUNDINGS = 500  # A spread within so many rounding errors of the mean is no spread.

# Folds and searches run in threads, and an operator may reuse its buffers.
_one_at_a_time = threading.RLock()


def _after_fork() -> None:
    global _one_at_a_time
    _one_at_a_time = threading.RLock()  # A child lacks the thread that may have held the old one.


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


def is_operator(X: Any) -> bool:
    """True of SciPy's LinearOperator and of PyLops's."""
    return hasattr(type(X), "matvec") and hasattr(type(X), "rmatvec")


def require_adjoint(
    name: str, forward: Callable[[Floats], Floats], adjoint: Callable[[Floats], Floats], size: int
) -> None:
    """A wrong adjoint would not only mislead the solver, but also make its certificate false."""
    probe = np.random.default_rng(0).standard_normal(size)
    image = forward(probe)
    unit = image / (np.abs(image).max() or 1.0)  # Squares could overflow.
    direct, returned = float(unit @ image), float(probe @ adjoint(unit))
    if abs(direct - returned) > 1e-3 * direct:  # Loose enough for an operator in float32.
        raise ValueError(
            f"{name}'s rmatvec is not the adjoint of its matvec: for some x and r, r . matvec(x) "
            f"is {direct:.4g} but x . rmatvec(r) is {returned:.4g}. An FFT or DCT needs "
            "norm='ortho' in both directions."
        )


def matrix_of(
    forward: Callable[[Floats], Floats], adjoint: Callable[[Floats], Floats], n: int, p: int
) -> Floats:
    """From the fewer of its rows and its columns."""
    apply, count, length = (adjoint, n, p) if n < p else (forward, p, n)
    lines = np.empty((count, length))
    for at, line in enumerate(lines):
        line[:] = apply(np.eye(1, count, at)[0])
    return lines if n < p else lines.T


def operator_design(operator: Any, needs_spreads: bool) -> Design:
    """A checked design to fit. A small operator is read as its matrix, which is solved exactly."""
    design = OperatorDesign(operator, needs_spreads)
    (n, p), maps = design.shape, (design.apply, design.apply_adjoint)
    design.first_unusable()
    require_adjoint("X", *maps, p)
    if n * p > LARGEST_FORMED:
        return design
    matrix = matrix_of(*maps, n, p)
    is_constant = np.ptp(matrix, axis=0) <= _ROUNDINGS * design.epsilon * np.abs(matrix[0])
    matrix[:, is_constant] = matrix[0, is_constant]
    return DenseDesign(matrix)


class OperatorDesign(Design):
    def __init__(self, operator: Any, needs_spreads: bool = True) -> None:
        """Without `needs_spreads`, the variances of the columns are estimates."""
        self.operator, self.needs_spreads = operator, needs_spreads
        self.shape = int(operator.shape[0]), int(operator.shape[1])

    @cached_property
    def epsilon(self) -> float:
        """The precision of the products, which need not be that of the dtype that it states."""
        with _one_at_a_time:
            product = self.operator.matvec(np.zeros(self.shape[1]))
        return float(np.finfo(np.result_type(product, 1.0)).eps)

    def apply(self, x: Floats) -> Floats:
        return _product(self.operator.matvec, x)

    def apply_adjoint(self, r: Floats) -> Floats:
        try:
            return _product(self.operator.rmatvec, r)
        except NotImplementedError:
            raise ValueError("X is an operator without rmatvec, which a fit needs") from None

    def correlate(self, vectors: Floats, centre: Floats) -> Floats:
        products = np.empty((len(vectors), self.shape[1]))
        for out, vector in zip(products, vectors, strict=True):
            out[:] = self.apply_adjoint(vector) - vector.sum() * centre
        return products

    def take(self, columns: Ints, rows: Ints, centre: Floats, scale: Floats) -> Columns:
        return cast(Columns, OperatorColumns(self, columns, rows, centre, scale))

    def row(self, index: int) -> Floats:
        return self.apply_adjoint(np.eye(1, self.shape[0], index)[0])

    def multiply(self, columns: Ints, coefs: Floats, rows: Ints) -> Floats:
        centre, scale = np.zeros(len(columns)), np.ones(len(columns))
        return self.take(columns, rows, centre, scale).combine(coefs)

    def moments(self, weights: Floats, vectors: Floats) -> Moments:
        n, p = self.shape
        mean, variance = self.apply_adjoint(weights), np.zeros(p)
        if not self.needs_spreads:
            rng = np.random.default_rng(0)
            for _ in range(_PROBES):
                probe = rng.standard_normal((1, n)) * np.sqrt(weights)
                variance += self.correlate(probe, mean)[0] ** 2 / _PROBES
        elif min(n, p) * (n + p) > MOST_EXACT_WORK:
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
        variance[self._is_constant(mean, variance)] = 0
        return Moments(mean, variance, self.correlate(vectors, mean))

    def scatter(
        self, row_sets: Sequence[Ints], weights: Floats | None, response: Floats
    ) -> Scatter:
        """Two products a column for each set."""
        n, parts = self.shape[0], []
        for rows in row_sets:
            weight = np.zeros(n)
            weight[rows] = 1.0 if weights is None else weights[rows]
            total, origin = weight.sum(), response[:, weight.argmax()]
            mean = self.apply_adjoint(weight / total)
            shift = (response - origin[:, None]) @ weight / total
            centred, columns = response - origin[:, None] - shift[:, None], self._centred(mean)
            gram, cross = columns.gram(weight), columns.correlate(centred * weight)
            varies = ~self._is_constant(mean, gram.diagonal() / total)
            gram, cross = gram * varies * varies[:, None], cross * varies
            products = np.block([[gram, cross.T], [cross, centred * weight @ centred.T]])
            parts.append((total, np.append(mean, origin + shift), products))
        return Scatter(*map(np.array, zip(*parts, strict=True)))

    def first_unusable(self) -> tuple[int, int] | None:
        if not np.isfinite(self.apply(np.ones(self.shape[1]))).all():
            raise ValueError("X is an operator whose products are NaN or infinite")
        return None

    def _is_constant(self, mean: Floats, variance: Floats) -> Bools:
        return variance <= (_ROUNDINGS * self.epsilon * mean) ** 2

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
        return self._replace(
            columns=self.columns[which], centre=self.centre[which], scale=self.scale[which]
        )

    def combine(self, coefs: Floats) -> Floats:
        combined = np.empty((len(coefs), len(self.rows)))
        for out, scaled in zip(combined, coefs * self.scale, strict=True):
            # With several outputs, a column can be here several times.
            full = np.bincount(self.columns, scaled, self.design.shape[1]).astype(float, copy=False)
            out[:] = self.design.apply(full)[self.rows] - scaled @ self.centre
        return combined

    def correlate(self, vectors: Floats) -> Floats:
        products = np.empty((len(vectors), len(self.columns)))
        for out, vector in zip(products, vectors, strict=True):
            full = on_all_rows(vector[None], self.rows, self.design.shape[0])[0]
            out[:] = self.design.apply_adjoint(full)[self.columns]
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
        if len(self.columns) * len(self.rows) <= _LARGEST_WORKING_SET:
            # This takes half the products, and their rounding cannot make it indefinite.
            return DenseColumns(self.dense()).gram(weights, dtype)
        gram = np.empty((len(self.columns), len(self.columns)))
        for part, block in self.blocks():
            gram[part] = self.correlate(block * weights)
        return ((gram + gram.T) / 2).astype(dtype, copy=False)


def _product(apply: Any, vector: Floats) -> Floats:
    checkpoint()
    with _one_at_a_time:
        result = apply(vector.copy())  # It may overwrite what it is given.
        if np.iscomplexobj(result):
            raise ValueError("X is an operator with complex values; basis_pursuit takes those")
        return np.array(result, float).ravel()
