"""The start of many small least-squares paths on one X, followed side by side.

One such path takes less time than the general solvers need to set out. Here a step of LARS for a
whole batch of row weights is one matrix product and one kernel. Only the usual case is handled:
a path that meets a tie or a dependent column is given up, and left to the general solvers. With
those alone, stability selection on small data takes 3 to 7 times as long.
"""

from typing import NamedTuple

import numpy as np

from riata.designs.standardized import Scaling
from riata.runtime.arrays import Floats, Ints
from riata.runtime.compile import tight_kernel, tight_step
from riata.runtime.threads import checkpoint
from riata.solvers.task import Task

_MOST_WORK = 3e7  # rows x columns x size, beyond which screening gains more than setting out costs
_MOST_ROWS = 10_000  # Each path keeps a basis, of a few dozen whole columns.
_TIE = 1e-9
_SIZE, _NEXT, _RECORDED, _STATUS = range(4)
_RUNNING, _DONE, _GIVEN_UP = range(3)


class _Paths(NamedTuple):
    """The first axis is the path. A column enters as (x - mean) * scale * root."""

    roots: Floats
    mean: Floats
    scale: Floats
    pull: Floats
    alpha: Floats
    stops: Floats  # the alphas at which the support is looked at
    active: Ints
    coefs: Floats
    move: Floats  # of the coefficients, as alpha falls by 1
    basis: Floats  # orthonormal, for the active columns
    triangle: Floats  # row k holds active column k in that basis
    recorded: Ints  # the support at the last stop that was small enough
    counts: Ints  # at _SIZE, _NEXT (the stop), _RECORDED and _STATUS


class Lockstep(NamedTuple):
    task: Task
    values: Floats  # (n, p) less their medians, so that squares lose no digits
    squares: Floats

    @classmethod
    def of(cls, task: Task, size: int) -> "Lockstep | None":
        """None for a task that this does not suit."""
        design, factor, (n, p) = task.design, task.penalty_factor, task.design.shape
        is_plain = task.l1_ratio == 1 and task.bounds is None and task.groups is None
        is_plain &= task.family.is_quadratic and task.family.outputs == 1 and task.fit_intercept
        is_plain &= factor is None or bool(factor.all())
        learns = design.trained_on(task.family.weights) is not design
        if not is_plain or learns or n > _MOST_ROWS or n * p * max(size, 8) > _MOST_WORK:
            return None
        lines = design.values(np.arange(p), np.arange(n))
        values = np.subtract(lines.T, np.sort(lines)[:, n // 2], order="C")
        return cls(task, values, np.square(values))

    def supports(self, weights: Floats, grid: Floats, size: int) -> list[Ints | None]:
        """For each row of weights, the support at the last share of its top alpha on the grid
        before more than `size` are selected; or None if that path was given up.
        """
        task, values, count = self.task, self.values, len(weights)
        weights = weights / weights.sum(axis=1, keepdims=True)
        mean, second = weights @ values, weights @ self.squares
        variance = second - mean * mean
        variance[variance <= 1e-13 * second] = 0
        scale = np.array(
            [
                Scaling.from_moments(task.design, *it, task.standardize, True).factor
                for it in zip(mean, variance, strict=True)
            ]
        )
        if task.penalty_factor is not None:
            scale /= task.penalty_factor
        response = task.response()[0] - task.response()[0, weights.argmax(axis=1), None]
        images = (response - np.vecdot(response, weights)[:, None]) * weights
        pull = images @ values * scale
        top, room = np.abs(pull).max(axis=1), 2 * size + 8
        paths = _Paths(
            np.sqrt(weights),
            mean,
            scale,
            pull,
            top,
            top[:, None] * grid[1:],
            np.zeros((count, room), np.intp),
            np.zeros((count, room)),
            np.zeros((count, room)),
            np.zeros((count, room, len(values))),
            np.zeros((count, room, room)),
            np.zeros((count, size), np.intp),
            np.zeros((count, 4), np.intp),
        )
        status, products = paths.counts[:, _STATUS], np.zeros_like(pull)
        for _ in range(8 * room):
            checkpoint()
            running = np.flatnonzero(status == _RUNNING)
            if not len(running):
                break
            np.matmul(images[running], values, out=products[: len(running)])
            _advance(values, paths, running, products, images)
        return [
            support[: counts[_RECORDED]] if counts[_STATUS] == _DONE else None
            for support, counts in zip(paths.recorded, paths.counts, strict=True)
        ]


@tight_kernel
def _advance(
    values: Floats, paths: _Paths, running: Ints, products: Floats, images: Floats
) -> None:
    """Move each path to its next knot. `products` are X' times the `images` of their directions."""
    for row in range(len(running)):
        at = running[row]
        counts, active, coefs, move = (
            paths.counts[at],
            paths.active[at],
            paths.coefs[at],
            paths.move[at],
        )
        alpha, pull, scale, drift = paths.alpha[at], paths.pull[at], paths.scale[at], products[row]
        size = counts[_SIZE]
        for j in range(len(drift)):
            drift[j] *= scale[j] if size else 0.0
        for k in range(size):
            drift[active[k]] = pull[active[k]] / alpha

        # A pull moves along a line, and meets alpha on the side where that line ends at alpha = 0.
        following, entering, leaving, runner_up = 0.0, -1, -1, 0.0
        for j in range(len(drift)):
            end = pull[j] - alpha * drift[j]
            slack = alpha - (pull[j] if end > 0 else -pull[j])
            if alpha * abs(end) > runner_up * (abs(end) + slack) and abs(end) > _TIE * alpha:
                meeting = alpha * abs(end) / (abs(end) + slack)
                runner_up = min(meeting, following)
                if meeting > following:
                    following, entering = meeting, j
        for k in range(size):
            if coefs[k] * move[k] < 0 and alpha + coefs[k] / move[k] > runner_up:
                meeting = alpha + coefs[k] / move[k]
                runner_up = min(meeting, following)
                if meeting > following:
                    following, leaving = meeting, k

        stops, is_full = paths.stops[at], size > paths.recorded.shape[1]
        passes_stop = stops[counts[_NEXT]] >= following
        if passes_stop and not is_full:
            counts[_RECORDED] = size
            for k in range(size):
                paths.recorded[at, k] = active[k]
            while counts[_NEXT] < len(stops) and stops[counts[_NEXT]] >= following:
                counts[_NEXT] += 1
        if (passes_stop and is_full) or counts[_NEXT] == len(stops):
            counts[_STATUS] = _DONE
            continue
        if runner_up > following * (1 - _TIE) or size == len(active):
            counts[_STATUS] = _GIVEN_UP
            continue

        for j in range(len(drift)):
            pull[j] -= (alpha - following) * drift[j]
        for k in range(size):
            coefs[k] += (alpha - following) * move[k]
        if leaving < 0:
            active[size], coefs[size], changed, counts[_SIZE] = entering, 0.0, size, size + 1
        else:
            for k in range(leaving, size - 1):
                active[k], coefs[k] = active[k + 1], coefs[k + 1]
            changed, counts[_SIZE] = leaving, size - 1
        paths.alpha[at] = following
        for k in range(changed, counts[_SIZE]):
            if not _orthogonalise(values, paths, at, k):
                counts[_STATUS] = _GIVEN_UP
        _aim(paths, at, images[at])


@tight_step
def _orthogonalise(values: Floats, paths: _Paths, at: int, k: int) -> bool:
    """Extend the basis by active column k, unless that all but depends on the earlier ones."""
    j, basis, row = paths.active[at, k], paths.basis[at], paths.triangle[at, k]
    line, whole, left = basis[k], 0.0, 0.0
    for i in range(len(line)):
        line[i] = (values[i, j] - paths.mean[at, j]) * paths.scale[at, j] * paths.roots[at, i]
        whole += line[i] * line[i]
    for earlier in range(k):
        share = 0.0
        for i in range(len(line)):
            share += basis[earlier, i] * line[i]
        for i in range(len(line)):
            line[i] -= share * basis[earlier, i]
        row[earlier] = share
    for i in range(len(line)):
        left += line[i] * line[i]
    row[k] = np.sqrt(left)
    for i in range(len(line)):
        line[i] /= row[k]
    return left > 1e-6 * whole


@tight_step
def _aim(paths: _Paths, at: int, image: Floats) -> None:
    """The direction in which the active pulls fall in step with alpha, and its weighted image."""
    size, triangle, move = paths.counts[at, _SIZE], paths.triangle[at], paths.move[at]
    for i in range(len(image)):
        image[i] = 0.0
    for k in range(size):
        rest = np.sign(paths.pull[at, paths.active[at, k]])
        for earlier in range(k):
            rest -= triangle[k, earlier] * move[earlier]
        move[k] = rest / triangle[k, k]
        for i in range(len(image)):
            image[i] += move[k] * paths.basis[at, k, i] * paths.roots[at, i]
    for k in range(size - 1, -1, -1):
        move[k] /= triangle[k, k]
        for earlier in range(k):
            move[earlier] -= triangle[k, earlier] * move[k]
