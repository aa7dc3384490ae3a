"""What descent needs to know of a Hessian: each block's curvature, and how much blocks share."""

from typing import NamedTuple

import numpy as np

from riata.penalties.penalty import Terms
from riata.runtime.arrays import Floats, Ints
from riata.runtime.compile import tight_kernel, tight_step
from riata.solvers.hessians import FactoredHessian

_LARGEST_EXACT_BLOCK = 128


class Blocks(NamedTuple):
    """Each block's Hessian as Q diag(curvature) Q', or bounded above by a diagonal."""

    starts: Ints
    curvature: Floats
    rotations: Floats  # the matrices Q, flattened and joined
    rotation_start: Ints  # -1 for a block with a diagonal


def diagonalise(hessian: FactoredHessian, terms: Terms) -> Blocks:
    sizes = np.diff(terms.starts)
    bounded = np.isfinite(terms.lower) | np.isfinite(terms.upper)
    exact = (sizes <= _LARGEST_EXACT_BLOCK) & ~np.logical_or.reduceat(bounded, terms.starts[:-1])
    ends = np.cumsum(sizes * sizes * exact)
    rotation_start = np.where(exact, ends - sizes * sizes, -1)
    blocks = Blocks(terms.starts, np.empty(len(terms.norm)), np.zeros(ends[-1]), rotation_start)
    _block_hessians(hessian, blocks, np.zeros(hessian.width))
    for size in np.unique(sizes[exact]):
        alike = np.flatnonzero(exact & (sizes == size))
        entries = rotation_start[alike, None] + np.arange(size * size)
        matrices = blocks.rotations[entries].reshape(-1, size, size)
        diagonal = matrices.diagonal(axis1=1, axis2=2)
        if np.count_nonzero(matrices) == np.count_nonzero(diagonal):
            values, rotation_start[alike] = diagonal, -1
        else:
            values, vectors = np.linalg.eigh(matrices)
            blocks.rotations[entries] = vectors.reshape(len(alike), -1)
        floor = 100 * np.finfo(hessian.values.dtype).eps * values.max(axis=1, keepdims=True)
        blocks.curvature[terms.starts[alike, None] + np.arange(size)] = np.maximum(values, floor)
    return blocks


def sharing(hessian: FactoredHessian) -> float:
    """Roughly the largest eigenvalue of the first output's correlation matrix, from below."""
    variables = np.flatnonzero(hessian.output == hessian.output[0])
    unit, mean = hessian.diagonal[variables] ** -0.5, hessian.mean[variables]
    vector = np.ones(len(variables))
    for _ in range(3):
        vector *= unit / (np.linalg.norm(vector) or 1.0)
        shift = mean * (mean @ vector)
        _multiply(hessian, variables, vector, np.zeros(hessian.width))
        vector = (vector - shift) * unit
    return float(np.linalg.norm(vector))


@tight_step
def _spread(H: FactoredHessian, v: int, weight: float, image: Floats, absolute: bool) -> None:
    """Add a multiple of a variable's line to the image."""
    line, rows = H.values[H.start[v] :], H.indices[H.start[v] :]
    for at in range(H.length[v]):
        row = np.uintp(rows[at]) if len(H.indices) else at
        image[row] += weight * (abs(line[at]) if absolute else line[at])


@tight_step
def _gather(H: FactoredHessian, v: int, image: Floats, absolute: bool) -> float:
    """A variable's product with what was spread, leaving out the means."""
    if len(H.place):
        return image[H.place[v]]
    line, rows, total = H.values[H.start[v] :], H.indices[H.start[v] :], 0.0
    for at in range(H.length[v]):
        row = np.uintp(rows[at]) if len(H.indices) else at
        total += image[row] * (abs(line[at]) if absolute else line[at])
    return total


@tight_step
def _erase(H: FactoredHessian, v: int, image: Floats) -> None:
    for at in range(H.length[v]):
        image[np.uintp(H.indices[H.start[v] + at]) if len(H.indices) else at] = 0.0


@tight_kernel
def _multiply(H: FactoredHessian, variables: Ints, vector: Floats, image: Floats) -> None:
    for i in range(len(variables)):
        _spread(H, variables[i], vector[i], image, False)
    for i in range(len(variables)):
        vector[i] = _gather(H, variables[i], image, False)


@tight_kernel
def _block_hessians(H: FactoredHessian, blocks: Blocks, image: Floats) -> None:
    """Fill in each exact block's Hessian, and for the others Gershgorin's bound on it."""
    for block in range(len(blocks.rotation_start)):
        corner, last = blocks.starts[block], blocks.starts[block + 1]
        base, size, first = blocks.rotation_start[block], last - corner, corner
        while first < last:  # Each run of variables that share an output is a matrix of its own.
            end = first + 1
            while end < last and H.output[end] == H.output[first]:
                end += 1
            if base >= 0:
                for v in range(first, end):
                    row = blocks.rotations[base + (v - corner) * size :]
                    row[v - corner] = H.diagonal[v]
                    if v > first:
                        _spread(H, v, 1.0, image, False)
                        for u in range(first, v):
                            row[u - corner] = _gather(H, u, image, False) - H.mean[u] * H.mean[v]
                        _erase(H, v, image)
            elif end == first + 1:
                blocks.curvature[first] = H.diagonal[first]
            else:
                for v in range(first, end):
                    _spread(H, v, 1.0, image, True)
                for v in range(first, end):
                    blocks.curvature[v] = _gather(H, v, image, True)
                for v in range(first, end):
                    _erase(H, v, image)
            first = end
