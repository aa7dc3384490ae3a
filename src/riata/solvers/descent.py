"""Block coordinate descent with momentum, on a batch of alphas at once, one to a lane.

It minimises d'Hd/2 - pull'd + penalty(start + d). Each sweep starts from a point extrapolated
as in Nesterov's method, which takes about the square root of the sweeps that plain descent needs.
A lane's momentum is dropped when its sweep turns against it.
"""

from typing import NamedTuple

import numpy as np

from riata.penalties.penalty import Terms
from riata.runtime.arrays import Floats, Ints
from riata.runtime.compile import kernel, step
from riata.runtime.lanes import (
    LANES,
    Lanes,
    any_nonzero,
    if_positive,
    lane_zeros,
    load,
    store,
    to_lanes,
    zero_like,
)
from riata.runtime.threads import checkpoint
from riata.solvers.hessians import FactoredHessian, Lines

_LARGEST_EXACT_BLOCK = 128
_WORK_PER_CALL = 1e8  # Bounds the wait for Ctrl-C.
_ALPHA, _TARGET, _FORCING, _AGE = range(4)


class _Blocks(NamedTuple):
    """Each block's Hessian as Q diag(curvature) Q', or bounded above by a diagonal."""

    starts: Ints
    curvature: Floats
    rotations: Floats  # the matrices Q, flattened and joined
    rotation_start: Ints  # -1 for a block with a diagonal


class Descent:
    def __init__(self, hessian: FactoredHessian, terms: Terms) -> None:
        self.hessian, self.terms = hessian, terms
        self.blocks = None if terms.is_elementwise else _diagonalise(hessian, terms)
        self.cost_of_sweep = hessian.read.length.sum() + hessian.write.length.sum() + 1.0
        self.cost_of_sweep += 16 * len(terms.norm) + 2 * hessian.size
        # A block's breach of optimality is measured against its threshold, if it has one.
        per_norm = terms.l1 / terms.norm[terms.starts[:-1]]
        typical = per_norm[per_norm > 0].min() if per_norm.any() else 1.0
        l1 = terms.per_variable(terms.l1)
        self.per_unit = 1 / np.where(l1 > 0, l1, typical * terms.norm)

    def solve(
        self,
        pull: Floats,
        start: Floats,
        alphas: Floats,
        target: Floats,
        forcing: float,
        max_sweeps: int,
    ) -> tuple[Floats, int]:
        """The minimisers and the sweeps spent. A lane is done when its worst breach is below
        its `target`, or is `forcing` times that of the first sweep.
        """
        hessian, terms, count = self.hessian, self.terms, start.shape[1]
        state, previous = lane_zeros(count + hessian.size), lane_zeros(count + hessian.size)
        state[:count, : len(alphas)] = start.T
        previous[:count] = state[:count]
        control = np.zeros((4, LANES))
        control[_ALPHA], control[_TARGET] = 1.0, np.inf
        control[_ALPHA, : len(alphas)], control[_TARGET, : len(alphas)] = alphas, target
        control[_FORCING] = forcing
        arguments = *hessian, *terms[1:5], self.per_unit, self.blocks, to_lanes(pull)
        sweeps = 0
        while sweeps < max_sweeps:
            checkpoint()
            allowed = min(max_sweeps - sweeps, int(_WORK_PER_CALL / self.cost_of_sweep) + 1)
            spent = _descend(*arguments, state, previous, control, allowed)
            sweeps += min(spent, allowed)
            if spent <= allowed:
                return state[:count, : len(alphas)].T.copy(), sweeps
        return previous[:count, : len(alphas)].T.copy(), sweeps


def _diagonalise(hessian: FactoredHessian, terms: Terms) -> _Blocks:
    sizes = np.diff(terms.starts)
    bounded = np.isfinite(terms.lower) | np.isfinite(terms.upper)
    exact = (sizes <= _LARGEST_EXACT_BLOCK) & ~np.logical_or.reduceat(bounded, terms.starts[:-1])
    ends = np.cumsum(sizes * sizes * exact)
    rotation_start = np.where(exact, ends - sizes * sizes, -1)
    blocks = _Blocks(terms.starts, np.empty(len(terms.norm)), np.empty(ends[-1]), rotation_start)
    _block_hessians(*hessian, blocks)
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
        floor = 1e-13 * values.max(axis=1, keepdims=True)
        blocks.curvature[terms.starts[alike, None] + np.arange(size)] = np.maximum(values, floor)
    return blocks


@kernel
def _block_hessians(
    read: Lines,
    write: Lines,
    offset: Ints,
    mean: Floats,
    mean_row: Ints,
    diagonal: Floats,
    size: int,
    blocks: _Blocks,
) -> None:
    """Fill in each exact block's Hessian, and for the others Gershgorin's bound on it."""
    image = np.zeros(size)

    def spread(v: int, weight: float, absolute: bool) -> None:
        for at in range(write.length[v]):
            value = write.values[write.value_start[v] + at]
            row = offset[v] + write.indices[write.index_start[v] + at]
            image[row] = (image[row] + (abs(value) if absolute else value)) * weight

    def gather(v: int, absolute: bool) -> float:
        total = 0.0
        for at in range(read.length[v]):
            value = read.values[read.value_start[v] + at]
            row = offset[v] + read.indices[read.index_start[v] + at]
            total += image[row] * (abs(value) if absolute else value)
        return total

    for block in range(len(blocks.rotation_start)):
        first, last = blocks.starts[block], blocks.starts[block + 1]
        base, width = blocks.rotation_start[block], last - first
        for v in range(first, last):
            spread(v, 1.0, base < 0)
            if base >= 0:
                for other in range(first, v + 1):
                    entry = 0.0
                    if offset[other] == offset[v]:
                        entry = diagonal[v] if other == v else gather(other, False)
                        entry -= 0.0 if other == v else mean[v] * mean[other]
                    blocks.rotations[base + (v - first) * width + other - first] = entry
                spread(v, 0.0, False)
        if base < 0:
            for v in range(first, last):
                blocks.curvature[v] = gather(v, True) if width > 1 else diagonal[v]
            for v in range(first, last):
                spread(v, 0.0, False)


@kernel
def _descend(
    read: Lines,
    write: Lines,
    offset: Ints,
    mean: Floats,
    mean_row: Ints,
    diagonal: Floats,
    size: int,
    l1: Floats,
    l2: Floats,
    lower: Floats,
    upper: Floats,
    per_unit: Floats,
    blocks: _Blocks | None,
    pull: Floats,
    state: Floats,
    previous: Floats,
    control: Floats,
    sweeps: int,
) -> int:
    """Sweep until every lane is done, and return the count, or one more than was allowed.

    `state` holds the coefficients and then the image of the step under `write`. Both are linear in
    the step, so momentum moves them alike. `previous` is the state after the last sweep.
    """
    count = len(diagonal)
    image = state[count:]
    zero, alpha = zero_like(state), load(control, _ALPHA)
    widest = 1
    if blocks is not None:
        for block in range(len(l1)):
            widest = max(widest, blocks.starts[block + 1] - blocks.starts[block])
    work = np.empty((3 * widest, LANES))

    def slope(v: int) -> Lanes:
        values, indices, base = read.value_start[v], read.index_start[v], offset[v]
        one, two, odd = np.uintp(1), np.uintp(2), read.length[v] & np.uintp(1)
        even_sum, odd_sum = load(pull, v), zero
        if odd:
            odd_sum -= load(image, base + read.indices[indices]) * read.values[values]
        for pair in range(read.length[v] // two):
            i, j = indices + odd + two * pair, values + odd + two * pair
            even_sum -= load(image, base + read.indices[i]) * read.values[j]
            odd_sum -= load(image, base + read.indices[i + one]) * read.values[j + one]
        return even_sum + odd_sum + load(image, mean_row[v]) * mean[v]

    def move(v: int, change: Lanes) -> None:
        values, indices, base = write.value_start[v], write.index_start[v], offset[v]
        store(image, mean_row[v], load(image, mean_row[v]) + change * mean[v])
        for at in range(write.length[v]):
            row = base + write.indices[indices + at]
            store(image, row, load(image, row) + change * write.values[values + at])

    for sweep in range(sweeps):
        worst = agreement = zero
        for block in range(len(l1)):
            kink, ridge = alpha * l1[block], alpha * l2[block]
            if blocks is None:
                first, last = np.uintp(block), np.uintp(block + 1)
                z = slope(first) + load(state, first) * diagonal[first]
                shrunk = (z - max(min(z, kink), zero - kink)) * (1 / (ridge + diagonal[first]))
                store(work, 0, max(min(shrunk, upper[first]), lower[first]))
            else:
                first, last = np.uintp(blocks.starts[block]), np.uintp(blocks.starts[block + 1])
                for v in range(first, last):
                    store(work, v - first, slope(v))
                _minimise_block(blocks, block, kink, ridge, lower, upper, state, work)
            for v in range(first, last):
                new = load(work, v - first)
                change = new - load(state, v)
                if any_nonzero(change):
                    store(state, v, new)
                    move(v, change)
                    force = change * (ridge + diagonal[v])
                    worst = max(worst, abs(force) * per_unit[v])
                    agreement += force * (new - load(previous, v))

        target = max(load(control, _TARGET), worst * load(control, _FORCING))
        store(control, _TARGET, target)
        store(control, _FORCING, zero)
        if not any_nonzero(max(worst - target, 0.0)):
            return sweep + 1
        age = if_positive(agreement, load(control, _AGE) + 1, 0.0)
        store(control, _AGE, age)
        momentum = max(age - 1, 0.0) / (age + 2)
        for row in range(len(state)):
            now = load(state, row)
            store(state, row, now + momentum * (now - load(previous, row)))
            store(previous, row, now)
    return sweeps + 1


@step
def _minimise_block(
    blocks: _Blocks,
    block: int,
    kink: Lanes,
    ridge: Lanes,
    lower: Floats,
    upper: Floats,
    state: Floats,
    work: Floats,
) -> None:
    """Replace a block's slopes, at the head of `work`, by its best coefficients.

    In the eigenbasis these are z r / (curvature r + kink), clipped to the bounds, where r is their
    own norm. Newton's method finds r, with bisection to keep it inside a bracket.
    """
    first, base = blocks.starts[block], blocks.rotation_start[block]
    width = blocks.starts[block + 1] - first
    curvature, Q = blocks.curvature[first:], blocks.rotations[max(base, 0) :]
    zero = zero_like(work)
    Z, X = work[width:], work[2 * width :]

    squares = high = zero
    for i in range(width):
        if base < 0:
            z = load(work, i) + load(state, first + i) * curvature[i]
            z = min(z, 0.0) if upper[first + i] == 0 else z
            z = max(z, 0.0) if lower[first + i] == 0 else z
        else:
            z = zero
            for j in range(width):
                z += (load(work, j) + load(state, first + j) * curvature[i]) * Q[j * width + i]
        store(Z, i, z)
        squares += z * z
        high = max(high, 1 / (ridge + curvature[i]))
    excess = max(np.sqrt(squares) - kink, 0.0)
    if not any_nonzero(excess):
        for i in range(width):
            store(work, i, zero)
        return

    low, high = zero, high * excess
    radius = zero
    for i in range(width):
        radius += load(state, first + i) * load(state, first + i)
    radius = if_positive(radius, min(np.sqrt(radius), high), high)
    for _ in range(100):
        squares = stiffness = zero
        for i in range(width):
            share = radius / ((ridge + curvature[i]) * radius + kink)
            free = load(Z, i) * share
            x = max(min(free, upper[first + i]), lower[first + i])
            store(X, i, if_positive(excess, x, 0.0))
            squares += x * x
            stiffness += x * x * if_positive(abs(free - x), 1.0, (ridge + curvature[i]) * share)
        length = np.sqrt(squares)
        if not any_nonzero(
            if_positive(excess, max(abs(length - radius) - 1e-14 * radius, 0.0), 0.0)
        ):
            break
        low = if_positive(length - radius, radius, low)
        high = if_positive(length - radius, high, radius)
        newton = radius + (length - radius) * squares / stiffness
        inside = min(newton - low, high * (1 + 1e-14) - newton)
        radius = if_positive(inside, newton, if_positive(length - radius, (low + high) / 2, low))
        radius = if_positive(radius, radius, high / 16)
    for j in range(width):
        x = load(X, j) if base < 0 else zero
        for i in range(width if base >= 0 else 0):
            x += load(X, i) * Q[j * width + i]
        store(work, j, x)
