"""A Cholesky factor that variables join and leave, as the exact solvers' kernels share it."""

from typing import NamedTuple

import numpy as np

from riata.runtime.arrays import Floats, Ints
from riata.runtime.compile import tight_step
from riata.runtime.lanes import load, store
from riata.runtime.vectors import dot, subtract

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


@tight_step
def update_pull(H: Floats, c: Floats, x: Floats, active: Ints, pull: Floats) -> None:
    """pull = c - Hx for the inactive variables, by rows or by columns, whichever reads less."""
    m = len(x)
    balance = 0
    for j in range(m):
        balance += (x[j] != 0) + active[j] - 1
    by_rows = balance > 0
    for j in range(m):
        pull[j] = c[j] if not (by_rows and active[j]) else pull[j]
    count = a = b = d = 0
    for j in range(m):  # Rows of H go four at a time, which keeps more of memory's lines busy.
        if active[j] if by_rows else x[j] == 0:
            continue
        count += 1
        if count % 4:
            a, b, d = j, a, b
        elif by_rows:
            sa = sb = sd = sj = 0.0
            for i in range(m):
                sa, sb = sa + H[a, i] * x[i], sb + H[b, i] * x[i]
                sd, sj = sd + H[d, i] * x[i], sj + H[j, i] * x[i]
            pull[a], pull[b], pull[d], pull[j] = c[a] - sa, c[b] - sb, c[d] - sd, c[j] - sj
        else:
            xa, xb, xd, xj = x[a], x[b], x[d], x[j]
            for i in range(m):
                pull[i] -= xa * H[a, i] + xb * H[b, i] + xd * H[d, i] + xj * H[j, i]
    for _ in range(count % 4):
        if by_rows:
            pull[a] -= dot(x, H[a])
        else:
            subtract(pull, x[a], H[a, :m])
        a, b = b, d


@tight_step
def forward_one(R: Floats, reciprocal: Floats, k: int, t: Floats) -> None:
    """t = inverse(R') t."""
    for i in range(0, k - 3, 4):
        r0, r1, r2, r3 = R[i], R[i + 1], R[i + 2], R[i + 3]
        t0 = t[i] * reciprocal[i]
        t1 = (t[i + 1] - t0 * r0[i + 1]) * reciprocal[i + 1]
        t2 = (t[i + 2] - t0 * r0[i + 2] - t1 * r1[i + 2]) * reciprocal[i + 2]
        t3 = (t[i + 3] - t0 * r0[i + 3] - t1 * r1[i + 3] - t2 * r2[i + 3]) * reciprocal[i + 3]
        t[i], t[i + 1], t[i + 2], t[i + 3] = t0, t1, t2, t3
        for j in range(np.uintp(i + 4), np.uintp(k)):
            t[j] -= t0 * r0[j] + t1 * r1[j] + t2 * r2[j] + t3 * r3[j]
    for i in range(k - k % 4, k):
        t[i] *= reciprocal[i]
        for later in range(i + 1, k):
            t[later] -= t[i] * R[i, later]


@tight_step
def backward_one(R: Floats, reciprocal: Floats, k: int, t: Floats, x: Floats) -> None:
    """x = inverse(R) t."""
    for i in range(k - 4, -1, -4):
        r0, r1, r2, r3 = R[i], R[i + 1], R[i + 2], R[i + 3]
        t0, t1, t2, t3 = t[i], t[i + 1], t[i + 2], t[i + 3]
        for j in range(np.uintp(i + 4), np.uintp(k)):
            t0, t1 = t0 - r0[j] * x[j], t1 - r1[j] * x[j]
            t2, t3 = t2 - r2[j] * x[j], t3 - r3[j] * x[j]
        t3 *= reciprocal[i + 3]
        t2 = (t2 - r2[i + 3] * t3) * reciprocal[i + 2]
        t1 = (t1 - r1[i + 3] * t3 - r1[i + 2] * t2) * reciprocal[i + 1]
        x[i] = (t0 - r0[i + 3] * t3 - r0[i + 2] * t2 - r0[i + 1] * t1) * reciprocal[i]
        x[i + 1], x[i + 2], x[i + 3] = t1, t2, t3
    for i in range(k % 4 - 1, -1, -1):
        x[i] = (t[i] - dot(x[i + 1 : k], R[i, i + 1 :])) * reciprocal[i]


@tight_step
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


@tight_step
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


@tight_step
def close_gaps(R: Floats, reciprocal: Floats, member: Ints, sign: Floats, k: int) -> int:
    size = 0
    for old in range(k):
        if member[old] >= 0:
            at = np.uintp(size)
            for j in range(np.uintp(old), np.uintp(k)):
                R[size, at] = R[old, j]
                at += np.uintp(member[j] >= 0)
            reciprocal[size], member[size], sign[size] = reciprocal[old], member[old], sign[old]
            size += 1
    return size
