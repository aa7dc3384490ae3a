"""Block coordinate descent with momentum, on a batch of alphas at once, one to a lane.

It minimises d'Hd/2 - pull'd + penalty(start + d). Each sweep starts from a point extrapolated
as in Nesterov's method, which takes about the square root of the sweeps that plain descent needs.
A lane's momentum is dropped when its sweep turns against it.

Sweeps in a fixed order are the fastest, but where columns share a factor they make the error
spiral, and momentum feeds the spiral. There the steps are damped, or the order is shuffled; and
wherever steps grow all the same, momentum is capped. The Hessian may be in float32: it acts only on
d, and the caller's next exact gradient corrects what it gets wrong.
"""

from typing import Any

import numpy as np

from riata.penalties.penalty import Terms
from riata.runtime.arrays import Floats, Ints
from riata.runtime.compile import tight_kernel, tight_step
from riata.runtime.lanes import (
    LANES,
    STACK,
    Lanes,
    any_nonzero,
    cast_like,
    if_positive,
    lane_zeros,
    load,
    load_stack,
    stack,
    stack_numbers,
    stack_sum,
    store,
    to_lanes,
    zero_like,
)
from riata.runtime.sparse_lanes import sparse_add, sparse_dot
from riata.runtime.threads import checkpoint
from riata.solvers.curvature import Blocks, diagonalise
from riata.solvers.hessians import FactoredHessian

_WORK_PER_CALL = 1e8  # Bounds the wait for Ctrl-C.
# The sharing from which a fixed order needs damping, and from which even that is too slow.
_SHARING_TO_DAMP, _SHARING_TO_SHUFFLE = 5, 40
_DAMPING = 1.6
_SINGLE_REDUCTION = 3e-4  # A float32 image is not trusted to shrink a breach further than this.
_NAP = 6  # Blocks that are zero in every lane are visited once in so many sweeps.
_ALPHA, _TARGET, _FORCING, _AGE, _OLDEST, _SMALLEST_STEP = range(6)


class Descent:
    def __init__(self, hessian: FactoredHessian, terms: Terms, sharing: float) -> None:
        self.hessian, self.terms = hessian, terms
        # Shuffling costs little with dense lines, but with sparse ones it defeats the prefetcher.
        # A ridge term lets equal columns in together, and among those the spiral is at its worst.
        is_cheap = not len(hessian.indices)
        most = _SHARING_TO_DAMP if is_cheap else _SHARING_TO_SHUFFLE
        self.is_shuffled = bool(sharing > most or (terms.l2.any() and not is_cheap))
        self.damping = _DAMPING if _SHARING_TO_DAMP < sharing <= most else 1.0
        self.blocks = None if terms.is_elementwise else diagonalise(hessian, terms)
        self.widest = 1 if terms.is_elementwise else np.diff(terms.starts).max()
        self.outputs = int(hessian.output.max(initial=0)) + 1
        self.cost_of_sweep = float(hessian.length.sum()) * (1 if len(hessian.place) else 2)
        self.cost_of_sweep += 32 * len(terms.norm) + 2 * self.outputs * hessian.width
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
        hessian, terms, (lanes, count) = self.hessian, self.terms, start.shape
        coefs, last_coefs = lane_zeros(2 * (count + self.outputs)).reshape(2, -1, LANES)
        images = lane_zeros(2 * self.outputs * hessian.width, hessian.values.dtype)
        coefs[:count, :lanes] = start.T
        last_coefs[:] = coefs
        control = np.zeros((6, LANES))
        control[_ALPHA, :lanes], control[_TARGET, :lanes] = alphas, target
        control[_FORCING] = max(forcing, _SINGLE_REDUCTION * (images.dtype == np.float32))
        control[_OLDEST] = np.inf
        problem: tuple[Any, ...] = *hessian, *terms[1:5], self.per_unit, self.blocks, to_lanes(pull)
        scratch = lane_zeros(3 * self.widest), np.empty(len(terms.l1), np.uintp)
        state = coefs, last_coefs, *images.reshape(2, -1, LANES), control, *scratch
        sweeps = 0
        while sweeps < max_sweeps:
            checkpoint()
            allowed = min(max_sweeps - sweeps, int(_WORK_PER_CALL / self.cost_of_sweep) + 1)
            pace = self.is_shuffled, self.damping, sweeps, allowed
            spent = _descend(*(problem + state + pace))
            sweeps += min(spent, allowed)
            if spent <= allowed:
                break
        return coefs[:count, :lanes].T.copy(), sweeps


@tight_kernel
def _descend(
    values: Floats,
    indices: Ints,
    start: Ints,
    length: Ints,
    place: Ints,
    output: Ints,
    mean: Floats,
    diagonal: Floats,
    width: int,
    l1: Floats,
    l2: Floats,
    lower: Floats,
    upper: Floats,
    per_unit: Floats,
    blocks: Blocks | None,
    pull: Floats,
    coefs: Floats,
    last_coefs: Floats,
    image: Floats,
    last_image: Floats,
    control: Floats,
    work: Floats,
    order: Ints,
    is_shuffled: bool,
    damping: float,
    sweeps_so_far: int,
    sweeps: int,
) -> int:
    """Sweep until every lane is done, and return the count, or one more than was allowed.

    `image` is the sum of the lines, each times its variable's step, and after the variables `coefs`
    holds each output's like sum of the means. All are linear in the step, so momentum moves them
    alike: the sums before a sweep, and a coefficient when its turn comes. For a sparse Gram matrix
    `image` is the step itself, since such a row is read faster than it is written.
    """
    count, is_sparse, is_gram = np.uintp(len(diagonal)), len(indices) > 0, len(place) > 0
    zero, alpha = zero_like(coefs), load(control, _ALPHA)

    def slope(v: int) -> Lanes:
        base, at = output[v] * np.uintp(width), start[v]
        total = zero_like(image)
        if is_sparse:
            total = sparse_dot(values, indices, at, at + length[v], image[base:])
        elif is_gram:
            total = load(image, base + place[v])
        else:
            total = _dot(values[at:], image[base:], width)
        shift = load(coefs, count + output[v]) * mean[v]
        return load(pull, v) - cast_like(coefs, total) + shift

    def move(v: int, change: Lanes) -> None:
        base, at, weight = output[v] * np.uintp(width), start[v], cast_like(image, change)
        store(coefs, count + output[v], load(coefs, count + output[v]) + change * mean[v])
        if is_gram and is_sparse:
            store(image, base + place[v], load(image, base + place[v]) + weight)
        elif is_sparse:
            sparse_add(values, indices, at, at + length[v], image[base:], weight)
        else:
            _add(values[at:], image[base:], width, weight)

    awake, since_all, seed = 0, _NAP, np.uint64(sweeps_so_far)
    for sweep in range(sweeps):
        age = load(control, _AGE)
        momentum = max(age - 1, 0.0) / (age + 2)
        _extrapolate(image, last_image, cast_like(image, momentum))
        _extrapolate(coefs[count:], last_coefs[count:], momentum)
        if since_all >= _NAP:
            awake, since_all = len(order), 0
            for block in range(awake):
                order[block] = block
        for turn in range(awake if is_shuffled else 0):
            seed = seed * np.uint64(6364136223846793005) + np.uint64(1)
            other = ((seed >> np.uint64(32)) * np.uint64(turn + 1)) >> np.uint64(32)
            order[turn], order[other] = order[other], order[turn]

        worst = agreement = step_size = zero
        visits, awake = awake, 0
        for turn in range(visits):
            block = order[turn]
            kink, ridge = alpha * l1[block], alpha * l2[block]
            if blocks is None:
                first, last = block, block + np.uintp(1)
            else:
                first, last = np.uintp(blocks.starts[block]), np.uintp(blocks.starts[1:][block])
            in_use = zero
            for v in range(first, last):
                now = load(coefs, v)
                store(coefs, v, now + momentum * (now - load(last_coefs, v)))
                store(last_coefs, v, now)
                store(work, v - first, slope(v))
                in_use += abs(now)
            if blocks is None:
                bend = damping * diagonal[first]
                z = load(work, 0) + load(coefs, first) * bend
                shrunk = (z - max(min(z, kink), zero - kink)) * (1 / bend)
                if l2[block] > 0:
                    shrunk *= bend / (ridge + bend)
                store(work, 0, max(min(shrunk, upper[first]), lower[first]))
            else:
                _minimise_block(blocks, block, kink, ridge, damping, lower, upper, coefs, work)
            for v in range(first, last):
                new = load(work, v - first)
                change = new - load(coefs, v)
                if any_nonzero(change):
                    store(coefs, v, new)
                    move(v, change)
                    force = change * (ridge + damping * diagonal[v])
                    worst = max(worst, abs(force) * per_unit[v])
                    agreement += force * (new - load(last_coefs, v))
                    step_size += force * change
                    in_use += abs(new)
            order[awake] = block
            awake += any_nonzero(in_use)

        target = max(load(control, _TARGET), worst * load(control, _FORCING))
        store(control, _TARGET, target)
        store(control, _FORCING, zero)
        unfinished = max(worst - target, 0.0)
        if not any_nonzero(unfinished) and visits == len(order):
            return sweep + 1
        is_early = sweeps_so_far + sweep < 2
        since_all = since_all + 1 if any_nonzero(unfinished) and not is_early else _NAP
        _pace(control, agreement, step_size, unfinished)
    return sweeps + 1


@tight_step
def _pace(control: Floats, agreement: Lanes, step_size: Lanes, unfinished: Lanes) -> None:
    """Age each lane's momentum, or drop it. If its steps have grown, also cap its age."""
    age, oldest = load(control, _AGE), load(control, _OLDEST)
    smallest = if_positive(age, load(control, _SMALLEST_STEP), np.inf)
    growth = if_positive(unfinished, max(step_size - 2 * smallest, 0.0), 0.0)
    oldest = if_positive(growth, 0.7 * min(oldest, age), oldest + 0.1)
    keeps_going = if_positive(growth, 0.0, agreement)
    store(control, _AGE, if_positive(keeps_going, min(age + 1, oldest), 0.0))
    store(control, _OLDEST, oldest)
    store(control, _SMALLEST_STEP, min(smallest, step_size))


@tight_step
def _extrapolate(values: Floats, last_values: Floats, momentum: Lanes) -> None:
    for row in range(len(values)):
        now = load(values, row)
        store(values, row, now + momentum * (now - load(last_values, row)))
        store(last_values, row, now)


@tight_step
def _dot(line: Floats, image: Floats, width: int) -> Lanes:
    stacked = stack(zero_like(image))
    for row in range(0, width - STACK + 1, STACK):
        stacked += load_stack(image, row) * stack_numbers(line, row)
    total = stack_sum(stacked)
    for row in range(width - width % STACK, width):
        total += load(image, row) * line[row]
    return total


@tight_step
def _add(line: Floats, image: Floats, width: int, weight: Lanes) -> None:
    weights = stack(weight)
    for row in range(0, width - STACK + 1, STACK):
        store(image, row, load_stack(image, row) + weights * stack_numbers(line, row))
    for row in range(width - width % STACK, width):
        store(image, row, load(image, row) + weight * line[row])


@tight_step
def _minimise_block(
    blocks: Blocks,
    block: int,
    kink: Lanes,
    ridge: Lanes,
    damping: float,
    lower: Floats,
    upper: Floats,
    coefs: Floats,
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
        bend = damping * curvature[i]
        if base < 0:
            z = load(work, i) + load(coefs, first + i) * bend
            z = min(z, 0.0) if upper[first + i] == 0 else z
            z = max(z, 0.0) if lower[first + i] == 0 else z
        else:
            z = zero
            for j in range(width):
                z += (load(work, j) + load(coefs, first + j) * bend) * Q[j * width + i]
        store(Z, i, z)
        squares += z * z
        high = max(high, 1 / (ridge + bend))
    excess = max(np.sqrt(squares) - kink, 0.0)
    if not any_nonzero(excess):
        for i in range(width):
            store(work, i, zero)
        return

    low, high = zero, high * excess
    radius = zero
    for i in range(width):
        radius += load(coefs, first + i) * load(coefs, first + i)
    radius = if_positive(radius, min(np.sqrt(radius), high), high)
    for _ in range(100):
        squares = stiffness = zero
        for i in range(width):
            bend = damping * curvature[i]
            share = radius / ((ridge + bend) * radius + kink)
            free = load(Z, i) * share
            x = max(min(free, upper[first + i]), lower[first + i])
            store(X, i, if_positive(excess, x, 0.0))
            squares += x * x
            stiffness += x * x * if_positive(abs(free - x), 1.0, (ridge + bend) * share)
        length = np.sqrt(squares)
        if not any_nonzero(
            if_positive(excess, max(abs(length - radius) - 1e-13 * radius, 0.0), 0.0)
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
