"""A Cholesky factor that variables join and leave, as the exact solvers' kernels share it."""

from typing import NamedTuple

import numpy as np

from riata.runtime.arrays import Floats, Ints
from riata.runtime.compile import step
from riata.runtime.lanes import load, store

SIZE, GAPS = range(2)


class Factor(NamedTuple):
    """R'R is the Hessian of the active variables. A variable that leaves leaves a gap behind."""

    R: Floats  # upper triangular
    reciprocal: Floats  # of R's diagonal; 0 at a gap
    member: Ints  # the variable in each place; -1 at a gap
    sign: Floats  # of that variable
    pending: Floats  # R times the step to the minimum of the face
    counts: Ints  # places in use, gaps, the alpha being solved, rounds spent on it

    @classmethod
    def empty(cls, capacity: int) -> "Factor":
        reciprocal, sign, pending = np.zeros((3, capacity))
        R = np.empty((capacity, capacity | 1))  # An odd stride keeps a column off one cache set.
        return cls(R, reciprocal, np.empty(capacity, np.intp), sign, pending, np.zeros(4, np.intp))

    def grown(self, capacity: int) -> "Factor":
        new, size = Factor.empty(capacity), self.counts[SIZE]
        new.R[:size, :size] = self.R[:size, :size]
        for grown, kept in zip(new[1:], self[1:], strict=True):
            grown[: len(kept)] = kept
        return new

    def members(self) -> Ints:
        members = self.member[: self.counts[SIZE]]
        return members[members >= 0]


@step
def update_pull(H: Floats, c: Floats, x: Floats, active: Ints, pull: Floats) -> None:
    """pull = c - Hx for the inactive variables, by rows or by columns, whichever reads less."""
    m = len(x)
    balance = 0
    for j in range(m):
        balance += (x[j] != 0) + active[j] - 1
    if balance > 0:
        for j in range(m):
            if not active[j]:
                total = c[j]
                for i in range(m):
                    total -= H[j, i] * x[i]
                pull[j] = total
    else:
        for i in range(m):
            pull[i] = c[i]
        for j in range(m):
            weight = x[j]
            if weight != 0:
                for i in range(m):
                    pull[i] -= weight * H[j, i]


@step
def forward(R: Floats, reciprocal: Floats, k: int, T: Floats) -> None:
    """T = inverse(R') T in every lane. Rows of R go four at a time, to touch T less."""
    for i in range(0, k - 3, 4):
        r0, r1, r2, r3 = R[i], R[i + 1], R[i + 2], R[i + 3]
        t0 = load(T, i) * reciprocal[i]
        t1 = (load(T, i + 1) - t0 * r0[i + 1]) * reciprocal[i + 1]
        t2 = (load(T, i + 2) - t0 * r0[i + 2] - t1 * r1[i + 2]) * reciprocal[i + 2]
        t3 = load(T, i + 3) - t0 * r0[i + 3] - t1 * r1[i + 3] - t2 * r2[i + 3]
        t3 *= reciprocal[i + 3]
        store(T, i, t0)
        store(T, i + 1, t1)
        store(T, i + 2, t2)
        store(T, i + 3, t3)
        for j in range(np.uintp(i + 4), np.uintp(k)):
            store(T, j, load(T, j) - t0 * r0[j] - t1 * r1[j] - t2 * r2[j] - t3 * r3[j])
    for i in range(k - k % 4, k):
        t0 = load(T, i) * reciprocal[i]
        store(T, i, t0)
        for later in range(i + 1, k):
            store(T, later, load(T, later) - t0 * R[i, later])


@step
def remove(
    R: Floats,
    reciprocal: Floats,
    member: Ints,
    pending: Floats,
    k: int,
    active: Ints,
    spikes: Floats,
) -> int:
    """Turn the places of variables that are no longer active into gaps, and count them.

    Such a row of R is rotated into the rows below it; several go down together, in one pass.
    """
    removed = start = 0
    while start < k:
        first, start, carried = start, k, 0
        for i in range(first, k):
            if member[i] < 0:
                continue
            for a in range(carried):
                radius = np.sqrt(R[i, i] ** 2 + spikes[a, i] ** 2)
                cos, sin = R[i, i] / radius, spikes[a, i] / radius
                for j in range(np.uintp(i), np.uintp(k)):
                    kept, spike = R[i, j], spikes[a, j]
                    R[i, j], spikes[a, j] = cos * kept + sin * spike, cos * spike - sin * kept
                kept, spike = pending[i], spikes[a, k]
                pending[i], spikes[a, k] = cos * kept + sin * spike, cos * spike - sin * kept
                reciprocal[i] = 1 / radius
            if active[member[i]]:
                continue
            if carried == len(spikes):
                start = min(start, i)
                continue
            for j in range(np.uintp(i), np.uintp(k)):
                spikes[carried, j] = R[i, j]
            spikes[carried, k] = pending[i]
            member[i], reciprocal[i], pending[i] = -1, 0.0, 0.0
            carried += 1
        removed += carried
    return removed


@step
def close_gaps(R: Floats, reciprocal: Floats, member: Ints, sign: Floats, k: int) -> int:
    places = np.empty(k, np.intp)
    size = 0
    for i in range(k):
        places[size] = i
        size += member[i] >= 0
    for new in range(size):
        old = places[new]
        for j in range(np.uintp(new), np.uintp(size)):
            R[new, j] = R[old, np.uintp(places[j])]
        reciprocal[new], member[new], sign[new] = reciprocal[old], member[old], sign[old]
    return size
