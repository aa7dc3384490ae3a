"""Soft thresholding by blocks: one block at a time for coordinate descent, or all at once."""

from collections.abc import Callable

import numpy as np

from riata.penalties.penalty import Terms
from riata.runtime.arrays import Floats, Ints
from riata.runtime.compile import kernel, step
from riata.runtime.threads import checkpoint
from riata.solvers.hessians import FactoredHessian

GREEDIEST = -1  # In an order: whichever block would move most.
_WORK_PER_CALL = 1e8  # Bounds the wait for Ctrl-C.

# From a count of blocks, the orders of the next sweeps, one a row. A single row is repeated.
Ordering = Callable[[int], Ints]


class CoordinateDescent:
    """Minimises d'Hd/2 - pull'd + alpha * penalty(start + d), by one block at a time."""

    def __init__(self, hessian: FactoredHessian, terms: Terms, ordering: Ordering) -> None:
        self.hessian, self.terms, self.ordering = hessian, terms, ordering
        self.curvature, output = hessian.diagonal, hessian.output.astype(np.intp)
        entries = int(hessian.length.sum())
        self.image_shape = output.max() + 1, hessian.width + 1
        self.cost_to_read = 10.0 * len(output) + (0 if len(hessian.place) else entries)
        self.cost_of_sweep = self.cost_to_read + entries
        if not terms.is_elementwise:  # The trace on each output bounds a block's Hessian.
            traces = np.zeros((len(terms.l1), output.max() + 1))
            np.add.at(traces, (terms.per_variable(np.arange(len(traces))), output), self.curvature)
            self.curvature = traces.max(axis=1)

    def descend(
        self, pull: Floats, start: Floats, alpha: float, forcing: float, max_sweeps: int
    ) -> tuple[Floats, int]:
        """Sweep until the largest move is `forcing` times that of the first sweep."""
        x, image, target = start.copy(), np.zeros(self.image_shape), np.array([0.0, forcing])
        hessian = self.hessian
        lines = hessian.values, hessian.indices, hessian.start, hessian.length, hessian.place
        model = *lines, hessian.output, hessian.mean, self.curvature, pull, *self.terms[:5], alpha
        sweeps = 0
        while sweeps < max_sweeps:
            checkpoint()
            orders, cost = self.ordering(len(self.curvature)), self.cost_of_sweep
            if orders[0, 0] == GREEDIEST:
                orders = orders[:, : 1 + int(_WORK_PER_CALL / self.cost_to_read)].copy()
                cost += orders.size * self.cost_to_read
            allowed = min(max_sweeps - sweeps, 1 + int(_WORK_PER_CALL / cost))
            allowed = min(allowed, len(orders)) if len(orders) > 1 else allowed
            spent = _sweep(*model, orders, allowed, target, x, image)
            sweeps += min(spent, allowed)
            if spent <= allowed:
                break
        return x, sweeps


def proximal_step(terms: Terms, alpha: float, curvature: Floats, x: Floats, pull: Floats) -> Floats:
    """The minimiser of curvature |d|^2/2 - pull'd + alpha * penalty(x + d), as x + d."""
    moved = np.empty(len(x))
    _proximal_step(*terms[:5], alpha, curvature, x, pull, moved)
    return moved


@kernel
def _proximal_step(
    starts: Ints,
    l1: Floats,
    l2: Floats,
    lower: Floats,
    upper: Floats,
    alpha: float,
    curvature: Floats,
    x: Floats,
    pull: Floats,
    moved: Floats,
) -> None:
    if len(l1) == len(x):
        for v in range(len(x)):
            z, stiffness = curvature[v] * x[v] + pull[v], curvature[v] + alpha * l2[v]
            moved[v] = _shrink(z, alpha * l1[v], stiffness, lower[v], upper[v])
        return
    for block in range(len(l1)):
        first, last = starts[block], starts[block + 1]
        for v in range(first, last):
            moved[v] = curvature[block] * x[v] + pull[v]
        stiffness = curvature[block] + alpha * l2[block]
        _shrink_block(moved, first, last, alpha * l1[block], stiffness, lower, upper)


@kernel
def _sweep(
    values: Floats,
    indices: Ints,
    start: Ints,
    length: Ints,
    place: Ints,
    output: Ints,
    mean: Floats,
    curvature: Floats,
    pull: Floats,
    starts: Ints,
    l1: Floats,
    l2: Floats,
    lower: Floats,
    upper: Floats,
    alpha: float,
    orders: Ints,
    sweeps: int,
    target: Floats,
    x: Floats,
    image: Floats,
) -> int:
    """Sweep until no move exceeds target[0]. Returns the count, or one more than was allowed.

    The first sweep sets that target, to target[1] times its own largest move. For each output,
    `image` holds the lines weighted by the step so far, and last the means.
    """
    best = np.empty(len(x))
    is_dense, is_gram, means = len(indices) == 0, len(place) > 0, image.shape[1] - 1

    def propose(block: int) -> float:
        """Put the block's best coefficients in `best`. Returns twice the least that they gain."""
        first, last = np.uintp(starts[block]), np.uintp(starts[block + 1])
        for v in range(first, last):
            k, line = output[v], start[v]
            z = pull[v] + curvature[block] * x[v] + image[k, means] * mean[v]
            if is_gram:
                z -= image[k, place[v]]
            elif is_dense:
                for at in range(length[v]):
                    z -= image[k, at] * values[line + at]
            else:
                for at in range(line, line + length[v]):
                    z -= image[k, indices[at]] * values[at]
            best[v] = z
        kink, stiffness = alpha * l1[block], curvature[block] + alpha * l2[block]
        if len(l1) == len(x):
            best[first] = _shrink(best[first], kink, stiffness, lower[first], upper[first])
        else:
            _shrink_block(best, starts[block], starts[block + 1], kink, stiffness, lower, upper)
        squares = 0.0
        for v in range(first, last):
            squares += (best[v] - x[v]) ** 2
        return stiffness * squares

    for sweep in range(sweeps):
        largest = 0.0
        for block in orders[sweep % len(orders)]:
            chosen, gain = block, -1.0
            for rival in range(max(block, 0), len(l1) if block == GREEDIEST else block + 1):
                offer = propose(rival)
                if offer > gain:
                    chosen, gain = rival, offer
            largest = max(largest, gain)
            for v in range(np.uintp(starts[chosen]), np.uintp(starts[chosen + 1])):
                change = best[v] - x[v]
                if change == 0:
                    continue
                x[v] = best[v]
                k, line = output[v], start[v]
                image[k, means] += change * mean[v]
                if is_dense:
                    for at in range(length[v]):
                        image[k, at] += change * values[line + at]
                else:
                    for at in range(line, line + length[v]):
                        image[k, indices[at]] += change * values[at]
            if block == GREEDIEST and gain <= max(target[0], target[1] * np.sqrt(largest)) ** 2:
                return sweep + 1
        target[0], target[1] = max(target[0], target[1] * np.sqrt(largest)), 0.0
        if np.sqrt(largest) <= target[0]:
            return sweep + 1
    return sweeps + 1


@step
def _shrink(z: float, kink: float, stiffness: float, lower: float, upper: float) -> float:
    """The minimiser of stiffness x^2/2 - z x + kink |x| between the bounds."""
    return max(min((z - max(min(z, kink), -kink)) / stiffness, upper), lower)


@step
def _shrink_block(
    z: Floats, first: int, last: int, kink: float, stiffness: float, lower: Floats, upper: Floats
) -> None:
    """As `_shrink` with a Euclidean norm, in place. The answer is a multiple of z, clipped."""
    squares = 0.0
    for v in range(first, last):
        z[v] = z[v] if (upper[v] if z[v] > 0 else lower[v]) != 0 else 0.0
        squares += z[v] * z[v]
    low, high = 0.0, (1 - kink / np.sqrt(squares)) / stiffness if squares > kink * kink else 0.0
    is_clipped = False
    for v in range(first, last):
        is_clipped |= not lower[v] <= high * z[v] <= upper[v]
    for _ in range(60 if is_clipped else 0):  # The multiple is then found by bisection.
        multiple, squares = (low + high) / 2, 0.0
        for v in range(first, last):
            squares += max(min(multiple * z[v], upper[v]), lower[v]) ** 2
        is_short = multiple * (stiffness + kink / np.sqrt(squares)) < 1
        low, high = (multiple, high) if is_short else (low, multiple)
    for v in range(first, last):
        z[v] = max(min(high * z[v], upper[v]), lower[v])
