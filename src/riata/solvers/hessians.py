"""The Hessian of a working set, in the two forms that the inner solvers take."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from riata.designs.columns import Columns, DenseColumns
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


class Lines(NamedTuple):
    """One sparse vector a variable. Dense ones share a single run of indices."""

    values: Floats
    indices: Ints
    value_start: Ints
    index_start: Ints
    length: Ints

    @classmethod
    def of(cls, matrix: Floats | sp.csr_array, rows: Ints) -> "Lines":
        if isinstance(matrix, np.ndarray):
            width = matrix.shape[1]
            values, indices = matrix.ravel(), np.arange(width, dtype=np.uint32)
            spans = rows * width, np.zeros(len(rows)), np.full(len(rows), width)
        else:
            values = matrix.data
            indices = matrix.indices.astype(np.int32, copy=False).view(np.uint32)
            start = matrix.indptr[rows]
            spans = start, start, matrix.indptr[rows + 1] - start
        return cls(values, indices, *(span.astype(np.uintp) for span in spans))

    @classmethod
    def units(cls, positions: Ints) -> "Lines":
        count = len(positions)
        spans = (
            np.zeros(count, np.uintp),
            np.arange(count, dtype=np.uintp),
            np.ones(count, np.uintp),
        )
        return cls(np.ones(1), positions.astype(np.uint32), *spans)


class FactoredHessian(NamedTuple):
    """H[a, b] = read[a] . write[b] - mean[a] * mean[b] for variables of one output, else 0.

    With both the weighted columns, a step costs a column's entries. With the rows of a Gram matrix
    and unit vectors, it does not depend on n.
    """

    read: Lines
    write: Lines
    offset: Ints  # where the variable's output starts in the image of a step
    mean: Floats
    mean_row: Ints  # where the image keeps that output's sum of mean * step
    diagonal: Floats
    size: int  # rows of the image

    @classmethod
    def of(
        cls, read: Lines, write: Lines, width: int, output: Ints, mean: Floats, squares: Floats
    ) -> "FactoredHessian":
        offset = (output * (width + 1)).astype(np.uintp)
        diagonal = np.maximum(squares - mean * mean, 1e-12 * squares)
        size = (int(output.max(initial=0)) + 1) * (width + 1)
        return cls(read, write, offset, mean, offset + np.uintp(width), diagonal, size)

    @classmethod
    def of_gram(
        cls, gram: Floats | sp.csr_array, squares: Floats, mean: Floats, slot: Ints, output: Ints
    ) -> "FactoredHessian":
        lines = Lines.of(gram, slot), Lines.units(slot)
        return cls.of(*lines, len(mean), output, mean[slot], squares[slot])

    @classmethod
    def of_matrix(cls, matrix: Floats) -> "FactoredHessian":
        slot = np.arange(len(matrix))
        return cls.of_gram(matrix, matrix.diagonal(), np.zeros(len(slot)), slot, 0 * slot)

    @classmethod
    def of_columns(
        cls, columns: Columns, weights: Floats, slot: Ints, output: Ints, profiled: bool
    ) -> tuple["FactoredHessian", Profile]:
        """For a diagonal Hessian in the rows: `weights`, of shape (outputs, n)."""
        total = weights.sum(axis=1)
        if (weights == weights[0]).all():
            line, values, which = slot, columns.values, np.zeros(columns.values.shape[0], int)
        else:
            line, values, which = np.arange(len(slot)), columns.values[slot], output
        roots = np.sqrt(weights)
        if isinstance(columns, DenseColumns):
            values = values * (roots[which] if which.any() else roots[0])
            squares, implied = np.vecdot(values, values), np.zeros(len(slot))
        else:
            counts = np.diff(values.indptr)
            at = (which.repeat(counts), values.indices) if which.any() else (0, values.indices)
            data = values.data * roots[at]
            values = sp.csr_array((data, values.indices, values.indptr), shape=values.shape)
            squares = np.add.reduceat(np.append(data * data, 0), values.indptr[:-1]) * (counts > 0)
            implied = columns.centre[slot]
        profile = Profile.none(len(weights), len(slot))
        if profiled:
            shift = columns.correlate(weights)[output, slot] / total[output]
            profile.shift[output, np.arange(len(slot))] = shift
            np.fill_diagonal(profile.inverse, 1 / total)
            implied = implied + shift
        lines, mean = Lines.of(values, line), implied * np.sqrt(total[output])
        return cls.of(lines, lines, weights.shape[1], output, mean, squares[line]), profile
