"""What is left of each column after a square-root Lasso on all the others.

That residual z is the shortest whose correlation with every other column is at most a given bound.
Nothing depends on y, and no alpha needs tuning. Columns go in blocks: one matrix product checks a
whole block against all columns, and descent then runs on each one's few close neighbours.
"""

import numpy as np

from riata.runtime.arrays import Floats, Ints
from riata.runtime.compile import tight_kernel, tight_step
from riata.runtime.threads import checkpoint
from riata.runtime.vectors import dot, subtract

_TOLERANCE = 0.01  # A correlation may pass the bound by this share of it.
_MOST_ROUNDS, _MOST_SWEEPS = 60, 24
_STRIDE = 1.3  # Over-relaxation.
# Once moves have shrunk by this, a look for new neighbours gains more than a sweep.
_PROGRESS = 0.3
VANISHED = 1e-6  # A residual this short belongs to a column that the others reproduce.


def residuals(lines: Floats, rough: Floats, block: Ints, bound: float) -> Floats:
    """For columns of unit length, given as the rows of `lines`.

    `rough` is the same in single precision, which is ample for finding the close neighbours.
    """
    found = lines[block]
    newcomers = 16 + lines.shape[1] // 6
    room = min(len(lines), 2 * lines.shape[1] + newcomers)
    members, coefs = np.empty((len(block), room), np.intp), np.zeros((len(block), room))
    sizes, pending = np.zeros(len(block), np.intp), np.arange(len(block))
    for _ in range(_MOST_ROUNDS):
        checkpoint()
        products = found[pending].astype(rough.dtype) @ rough.T
        products[np.arange(len(pending)), block[pending]] = 0
        left = _improve(lines, bound, newcomers, products, pending, found, members, coefs, sizes)
        if not len(pending := pending[:left]):
            break
    return found


@tight_step
def _descend(lines: Floats, bound: float, z: Floats, members: Ints, coefs: Floats) -> None:
    """Coordinate descent, with the threshold following the residual's length.

    In a fixed order it crawls where columns share factors, so each sweep is shuffled.
    """
    enough, state = 0.0, len(members)
    for _ in range(_MOST_SWEEPS):
        length, moved = np.sqrt(dot(z, z)), 0.0
        for slot in range(len(members)):
            state = (1664525 * state + 1013904223) & 0xFFFFFFFF  # The same order in every run.
            other = slot + ((state * (len(members) - slot)) >> 32)
            members[slot], members[other] = members[other], members[slot]
            coefs[slot], coefs[other] = coefs[other], coefs[slot]
            line = lines[members[slot]]
            free = coefs[slot] + _STRIDE * dot(line, z)
            change = np.copysign(max(abs(free) - _STRIDE * bound * length, 0.0), free) - coefs[slot]
            if change != 0:
                coefs[slot] += change
                moved = max(moved, abs(change))
                subtract(z, change, line)
        enough = enough or _PROGRESS * moved
        if moved < max(enough, _TOLERANCE / 4 * bound * length) or length < VANISHED:
            return


@tight_kernel
def _improve(
    lines: Floats,
    bound: float,
    newcomers: int,
    products: Floats,
    pending: Ints,
    found: Floats,
    members: Ints,
    coefs: Floats,
    sizes: Ints,
) -> int:
    """Admit each pending column's worst violators, and descend. Those that had any stay pending."""
    left = 0
    for row in range(len(pending)):
        node, product = pending[row], products[row]
        member, coef, length = members[node], coefs[node], np.sqrt(dot(found[node], found[node]))
        bar, kept, is_open = bound * length * (1 + _TOLERANCE), 0, False
        for slot in range(sizes[node]):
            if coef[slot] != 0:
                is_open |= abs(product[member[slot]]) > bar
                member[kept], coef[kept] = member[slot], coef[slot]
                product[member[kept]] = 0.0
                kept += 1
        # Insertion keeps the newcomers in order, worst first. Once they are full, the bar rises.
        size, end = kept, min(kept + newcomers, len(member))
        for j in range(len(product) if kept < end else 0):
            if abs(product[j]) > bar:
                slot, size = min(size, end - 1), min(size + 1, end)
                while slot > kept and abs(product[member[slot - 1]]) < abs(product[j]):
                    member[slot] = member[slot - 1]
                    slot -= 1
                member[slot], coef[size - 1] = j, 0.0
                if size == end:
                    bar = abs(product[member[end - 1]])
        sizes[node] = size
        if (is_open or size > kept) and length >= VANISHED:
            _descend(lines, bound, found[node], member[:size], coef[:size])
            pending[left] = node
            left += 1
    return left
