"""The Hessian of a working set, in the two forms that the inner solvers take."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import DTypeLike

from riata.designs.columns import Columns, SparseColumns
from riata.runtime.arrays import Floats, Ints


class Profile(NamedTuple):
    """How the intercepts follow a step in the coefficients, so that no solver need see them."""

    inverse: Floats  # (outputs, outputs) of the intercepts' own Hessian
    shift: Floats  # (outputs, variables)

    @classmethod
    def none(cls, outputs: int, variables: int) -> "Profile":
        return cls(np.zeros((outputs, outputs)), np.zeros((outputs, variables)))

    def pull(self, pull: Floats, intercept_pull: Floats) -> Floats:
        return pull - intercept_pull @ self.shift

    def intercept_step(self, step: Floats, intercept_pull: Floats) -> Floats:
        return intercept_pull @ self.inverse - step @ self.shift.T


class FactoredHessian(NamedTuple):
    """A matrix of lines, one for each variable, that yields the Hessian within each output.

    If the lines are weighted columns, H[a, b] = line[a] . line[b] - mean[a] * mean[b], and a step
    costs a column's entries. If they are rows of a Gram matrix, then line[a][place[b]] takes the
    place of that product, and the cost does not depend on n.
    """

    values: Floats
    indices: Ints  # empty if the lines are dense
    start: Ints  # of each variable's line, among the values
    length: Ints
    place: Ints  # empty if the lines are columns
    output: Ints
    mean: Floats
    diagonal: Floats
    width: int

    @classmethod
    def of(
        cls,
        lines: Floats | sp.csr_array,
        line: Ints,
        output: Ints,
        mean: Floats,
        squares: Floats,
        is_gram: bool,
    ) -> "FactoredHessian":
        width = lines.shape[1]
        if isinstance(lines, np.ndarray):
            values, indices = lines.ravel(), np.empty(0, np.uint32)
            start, length = line * width, np.full(len(line), width)
        else:
            values, indices = lines.data, lines.indices.astype(np.int32, copy=False).view(np.uint32)
            start = lines.indptr[line]
            length = lines.indptr[line + 1] - start
        diagonal = np.maximum(squares - mean * mean, 100 * np.finfo(values.dtype).eps * squares)
        start, length, line, output = (it.astype(np.uintp) for it in (start, length, line, output))
        place = line if is_gram else line[:0]
        return cls(values, indices, start, length, place, output, mean, diagonal, width)

    @classmethod
    def of_gram(cls, gram: Floats, line: Ints, output: Ints) -> "FactoredHessian":
        squares = gram.diagonal().astype(float)[line]
        return cls.of(gram, line, output, np.zeros(len(line)), squares, True)

    @classmethod
    def of_columns(
        cls,
        columns: Columns,
        weights: Floats,
        slot: Ints,
        output: Ints,
        profiled: bool,
        dtype: DTypeLike,
    ) -> tuple["FactoredHessian", Profile]:
        """For a diagonal Hessian in the rows: `weights`, of shape (outputs, n)."""
        total, roots = weights.sum(axis=1), np.sqrt(weights)
        values: Any = columns.values
        is_shared = (weights == weights[0]).all()
        line = slot if is_shared else np.arange(len(slot))
        implied: Floats
        if not isinstance(columns, SparseColumns):
            values, scale = (values, roots[0]) if is_shared else (values[slot], roots[output])
            lines = np.multiply(values, scale, out=np.empty(values.shape, dtype))
            squares, implied = np.vecdot(lines, lines).astype(float), np.zeros(len(slot))
        else:
            values = values if is_shared else values[slot]
            counts = np.diff(values.indptr)
            at = values.indices + (0 if is_shared else (output * roots.shape[1]).repeat(counts))
            data = values.data * roots.take(at)
            squares = np.add.reduceat(np.append(data * data, 0), values.indptr[:-1]) * (counts > 0)
            lines = sp.csr_array((data.astype(dtype), values.indices, values.indptr), values.shape)
            implied = columns.centre[slot]
        profile = Profile.none(len(weights), len(slot))
        if profiled:
            shift = columns.correlate(weights)[output, slot] / total[output]
            profile.shift[output, np.arange(len(slot))] = shift
            np.fill_diagonal(profile.inverse, 1 / total)
            implied = implied + shift
        mean = implied * np.sqrt(total[output])
        return cls.of(lines, line, output, mean, squares[line], False), profile
