"""Products of a dense array, of any dtype, with a few float64 vectors.

BLAS would first copy the array into panels, which for so few vectors costs more than the product,
and it could neither centre nor convert on the way. Here it is read once, in the order it is stored.
"""

from collections.abc import Callable

import numpy as np

from riata.runtime.arrays import Floats
from riata.runtime.compile import kernel, tight_kernel, tight_step
from riata.runtime.lanes import LANES, load, store, zero_like
from riata.runtime.threads import checkpoint, parallel_ranges

_PANEL = 1024  # So many running sums, or packed entries, stay in cache.
_STRIP = 16  # Columns that a later pack of vectors still finds in cache.
_SHORTEST_ROW = 48  # Along shorter rows, a vectorised loop is mostly its own remainder.
_WORK_PER_CALL = 1 << 30  # Bounds the wait for Ctrl-C.
_NOTHING = np.empty(0)


def column_products(
    X: np.ndarray, vectors: Floats, centre: Floats | None = None, squares: Floats = _NOTHING
) -> Floats:
    """`vectors @ (X - centre)`. Any `squares` gain `vectors[0] @ (X - centre) ** 2`."""
    (n, p), count = X.shape, len(vectors)
    X, centre = X.view(), np.zeros(p) if centre is None else centre
    X.flags.writeable = False  # Spares a second compilation for read-only input.
    multiply: Callable[..., None]
    if abs(X.strides[1]) < abs(X.strides[0]) and p >= _SHORTEST_ROW:
        multiply, packed = _along_rows, np.zeros((count + -count % 4, n + -n % 4))
        packed[:count, :n] = vectors
        products = np.empty((len(packed), p))
    else:
        multiply = _dot_columns if count == 1 and not len(squares) else _down_columns
        packed, products = np.require(vectors, float, ["C", "W"]), np.empty((count, p))
    weights = np.append(vectors[0], np.zeros(3)) if len(squares) else _NOTHING
    length = max(_SHORTEST_ROW, _WORK_PER_CALL // (packed.size + 1))

    def fill(start: int, stop: int) -> None:
        for first in range(start, stop, length):
            checkpoint()
            last = min(first + length, stop)
            multiply(X, packed, weights, centre, first, last, products, squares)

    parallel_ranges(fill, p, p * n * max(count, LANES) / 4)
    return products[:count]


@tight_kernel
def _dot_columns(
    X: np.ndarray,
    vectors: Floats,
    weights: Floats,
    centre: Floats,
    start: int,
    stop: int,
    products: Floats,
    squares: Floats,
) -> None:
    """Four columns at a time meet one vector, for which lanes would be mostly empty."""
    for j in range(start, stop, 4):
        b, c, d = min(j + 1, stop - 1), min(j + 2, stop - 1), min(j + 3, stop - 1)
        ca, cb, cc, cd = centre[j], centre[b], centre[c], centre[d]
        sa = sb = sc = sd = 0.0
        for i in range(len(X)):
            v = vectors[0, i]
            sa, sb = sa + v * (X[i, j] - ca), sb + v * (X[i, b] - cb)
            sc, sd = sc + v * (X[i, c] - cc), sd + v * (X[i, d] - cd)
        products[0, j], products[0, b], products[0, c], products[0, d] = sa, sb, sc, sd


@kernel
def _down_columns(
    X: np.ndarray,
    vectors: Floats,
    weights: Floats,
    centre: Floats,
    start: int,
    stop: int,
    products: Floats,
    squares: Floats,
) -> None:
    """Four columns at a time meet a pack of vectors, one to a lane."""
    n, sums = X.shape[0], np.empty((_STRIP, LANES))
    packs = np.zeros((-(-len(vectors) // LANES), min(n, 2 * _PANEL), LANES))
    zero = zero_like(sums)
    for top in range(0, n, 2 * _PANEL):
        first = np.uintp(top)
        rows = range(first, np.uintp(min(top + 2 * _PANEL, n)))
        for index in range(len(vectors)):
            pack, vector = packs[index // LANES], vectors[index]
            for i in rows:
                pack[i - first, np.uintp(index % LANES)] = vector[i]
        for left in range(start, stop, _STRIP):
            right = min(left + _STRIP, stop)
            for index in range(len(packs)):
                pack = packs[index]
                for j in range(left, right, 4):
                    a, b = np.uintp(j), np.uintp(min(j + 1, right - 1))
                    c, d = np.uintp(min(j + 2, right - 1)), np.uintp(min(j + 3, right - 1))
                    ca, cb, cc, cd = centre[a], centre[b], centre[c], centre[d]
                    sa = sb = sc = sd = zero
                    for i in rows:
                        v = load(pack, i - first)
                        sa, sb = sa + v * (X[i, a] - ca), sb + v * (X[i, b] - cb)
                        sc, sd = sc + v * (X[i, c] - cc), sd + v * (X[i, d] - cd)
                    store(sums, j - left, sa)
                    store(sums, j - left + 1, sb)
                    store(sums, j - left + 2, sc)
                    store(sums, j - left + 3, sd)
                for slot in range(min(LANES, len(products) - index * LANES)):
                    out = products[index * LANES + slot, left:]
                    for at in range(right - left):
                        out[at] = sums[at, slot] + (out[at] if top else 0.0)
            for j in range(np.uintp(left), np.uintp(right if len(squares) else left)):
                total = 0.0
                for i in rows:
                    total += weights[i] * (X[i, j] - centre[j]) * (X[i, j] - centre[j])
                squares[j] += total


@tight_kernel
def _along_rows(
    X: np.ndarray,
    vectors: Floats,
    weights: Floats,
    centre: Floats,
    start: int,
    stop: int,
    products: Floats,
    squares: Floats,
) -> None:
    """Four rows at a time meet four vectors, which are padded with zeros both ways."""
    last = len(X) - 1
    for left in range(start, stop, _PANEL):
        columns = range(np.uintp(left), np.uintp(min(left + _PANEL, stop)))
        for v in range(len(vectors)):
            for j in columns:
                products[v, j] = 0.0
        for i in range(0, len(X), 4):
            first, second = X[i], X[min(i + 1, last)]
            third, fourth = X[min(i + 2, last)], X[min(i + 3, last)]
            for v in range(0, len(vectors), 4):
                a, b = _four(vectors[v], i), _four(vectors[v + 1], i)
                c, d = _four(vectors[v + 2], i), _four(vectors[v + 3], i)
                pa, pb, pc, pd = products[v], products[v + 1], products[v + 2], products[v + 3]
                for j in columns:
                    w, x = first[j] - centre[j], second[j] - centre[j]
                    y, z = third[j] - centre[j], fourth[j] - centre[j]
                    pa[j] += w * a[0] + x * a[1] + y * a[2] + z * a[3]
                    pb[j] += w * b[0] + x * b[1] + y * b[2] + z * b[3]
                    pc[j] += w * c[0] + x * c[1] + y * c[2] + z * c[3]
                    pd[j] += w * d[0] + x * d[1] + y * d[2] + z * d[3]
            if len(squares):
                a = _four(weights, i)
                for j in columns:
                    w, x = first[j] - centre[j], second[j] - centre[j]
                    y, z = third[j] - centre[j], fourth[j] - centre[j]
                    squares[j] += w * a[0] * w + x * a[1] * x + y * a[2] * y + z * a[3] * z


@tight_step
def _four(vector: Floats, i: int) -> tuple[float, float, float, float]:
    return vector[i], vector[i + 1], vector[i + 2], vector[i + 3]
