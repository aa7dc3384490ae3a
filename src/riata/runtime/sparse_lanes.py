"""A sparse line against rows of lanes: the two loops where all sparse solvers spend their time.

Entries go in pairs, so that no addition waits for the one before. A line's indices are distinct.
"""

from typing import cast

import numpy as np

from riata.runtime.arrays import Floats, Ints
from riata.runtime.compile import inlined
from riata.runtime.lanes import Lanes, load, store, zero_like

_ONE = cast(int, np.uintp(1))  # Numba would check a signed index for being negative.


@inlined
def sparse_dot(values: Floats, indices: Ints, at: int, end: int, rows: Floats) -> Lanes:
    """The sum of the rows at the indices, each times its value."""
    even = odd = zero_like(rows)
    while at + _ONE < end:
        even += load(rows, indices[at]) * values[at]
        odd += load(rows, indices[at + _ONE]) * values[at + _ONE]
        at += _ONE + _ONE
    if at < end:
        even += load(rows, indices[at]) * values[at]
    return even + odd


@inlined
def sparse_add(
    values: Floats, indices: Ints, at: int, end: int, rows: Floats, weight: Lanes
) -> None:
    """Add `weight` times each value to the row at its index."""
    while at + _ONE < end:
        first, second = indices[at], indices[at + _ONE]
        even = load(rows, first) + weight * values[at]
        odd = load(rows, second) + weight * values[at + _ONE]
        store(rows, first, even)
        store(rows, second, odd)
        at += _ONE + _ONE
    if at < end:
        store(rows, indices[at], load(rows, indices[at]) + weight * values[at])
