"""Products of a dense array, of any dtype, with float64 vectors.

BLAS would first copy the array into panels, which for a few vectors costs more than the product,
and it could not centre, weight or convert on the way. Here it is read in the order it is stored.
"""

from collections.abc import Callable, Iterator

import numpy as np

from riata.runtime.arrays import Floats, read_only
from riata.runtime.compile import kernel, step, tight_kernel, tight_step
from riata.runtime.threads import checkpoint, parallel_ranges, parallel_sum
from riata.runtime.tiles import PADDING, WIDE, add_narrow_tiles, add_wide_tiles, aligned

_PANEL = 1024  # So many running sums, or packed entries, stay in cache.
_STRIP = 4 * PADDING  # Columns that a later pack of vectors still finds in cache.
_SHORTEST_ROW = 48  # Along shorter rows, a vectorised loop is mostly its own remainder.
_WORK_PER_CALL = 1 << 31  # Bounds the wait for Ctrl-C.
_NOTHING = np.empty(0)

Range = tuple[int, int]


def column_products(
    X: np.ndarray, vectors: Floats, centre: Floats | None = None, squares: Floats = _NOTHING
) -> Floats:
    """`vectors @ (X - centre)`.

    Any `squares`, which need a centre, gain `vectors[0] @ (X - centre) ** 2`.
    """
    (n, p), count = X.shape, len(vectors)
    X, vectors = read_only(X), read_only(np.ascontiguousarray(vectors, float))
    multiply: Callable[..., None] = down_columns
    if abs(X.strides[1]) < abs(X.strides[0]) and p >= _SHORTEST_ROW:
        multiply = along_rows
    elif count == 1 and not len(squares):
        multiply = _dot_columns
    if centre is None and multiply is not down_columns:
        centre = np.zeros(p)
    work = p * n * max(count, 8) / 4

    def over_rows(top: int, bottom: int) -> Floats:
        sums = np.zeros((count + 4, p))  # Three spare rows, and the squares.
        own_squares = sums[-1, : len(squares)]

        def over_columns(left: int, right: int) -> None:
            for rows, columns in _calls((top, bottom), (left, right), count):
                multiply(X, centre, vectors, rows, columns, sums, own_squares)

        parallel_ranges(over_columns, p, 0 if n > 4 * p else work)
        return sums

    sums = parallel_sum(over_rows, n, work if n > 4 * p else 0)
    if len(squares):
        squares += sums[-1]
    return sums[:count]


def weighted_gram(vectors: Floats, weights: Floats) -> Floats:
    """`vectors * weights @ vectors.T`."""
    (count, n), vectors = vectors.shape, read_only(np.ascontiguousarray(vectors))
    weights = read_only(np.ascontiguousarray(weights))

    def over_rows(top: int, bottom: int) -> Floats:
        gram = np.zeros((count, count))
        for rows, _ in _calls((top, bottom), (0, 1), count * count // 2):
            _add_gram(vectors, weights, rows, gram)
        return gram

    return parallel_sum(over_rows, n, n * count * count / 8)


def _calls(rows: Range, columns: Range, cost: int) -> Iterator[tuple[Range, Range]]:
    """Pieces of a block of X, at `cost` an entry, that each take a fraction of a second."""
    entries, (top, bottom), (left, right) = _WORK_PER_CALL // (cost + 8), rows, columns
    width = max(_STRIP, entries // _PANEL)
    height = max(_PANEL, entries // max(min(width, right - left), 1))
    for i in range(top, bottom, height):
        for j in range(left, right, width):
            checkpoint()
            yield (i, min(i + height, bottom)), (j, min(j + width, right))


@tight_kernel
def _dot_columns(
    X: np.ndarray,
    centre: Floats,
    vectors: Floats,
    rows: Range,
    columns: Range,
    sums: Floats,
    _squares: Floats,
) -> None:
    """Four columns at a time meet one vector, for which lanes would be mostly empty."""
    last = columns[1] - 1
    for j in range(columns[0], columns[1], 4):
        b, c, d = min(j + 1, last), min(j + 2, last), min(j + 3, last)
        ca, cb, cc, cd = centre[j], centre[b], centre[c], centre[d]
        sa = sb = sc = sd = 0.0
        for i in range(np.uintp(rows[0]), np.uintp(rows[1])):
            v = vectors[0, i]
            sa, sb = sa + v * (X[i, j] - ca), sb + v * (X[i, b] - cb)
            sc, sd = sc + v * (X[i, c] - cc), sd + v * (X[i, d] - cd)
        sa, sb, sc, sd = sa + sums[0, j], sb + sums[0, b], sc + sums[0, c], sd + sums[0, d]
        sums[0, j], sums[0, b], sums[0, c], sums[0, d] = sa, sb, sc, sd


@kernel
def down_columns(
    X: np.ndarray,
    centre: Floats | None,
    vectors: Floats,
    rows: Range,
    columns: Range,
    sums: Floats,
    squares: Floats,
) -> None:
    """A strip of columns at a time meets each pack of vectors, one to a lane."""
    packs, strip = _buffers(len(vectors), rows[1] - rows[0])
    for top in range(rows[0], rows[1], _PANEL):
        panel = top, min(top + _PANEL, rows[1])
        _pack(vectors, panel, packs, WIDE // 2)
        for left in range(columns[0], columns[1], _STRIP):
            right = min(left + _STRIP, columns[1])
            for index in range(len(packs)):
                lanes = min(WIDE, len(vectors) - index * WIDE)
                if 2 * lanes > WIDE:
                    add_wide_tiles(X, centre, panel, (left, right), packs[index], strip)
                else:
                    add_narrow_tiles(X, centre, panel, (left, right), packs[index], strip)
                _unpack(strip, index * WIDE, lanes, left, right, sums)
            if centre is not None:
                for j in range(np.uintp(left), np.uintp(right if len(squares) else left)):
                    total = 0.0
                    for i in range(np.uintp(top), np.uintp(panel[1])):
                        total += vectors[0, i] * (X[i, j] - centre[j]) * (X[i, j] - centre[j])
                    squares[j] += total


@kernel
def _add_gram(vectors: Floats, weights: Floats, rows: Range, gram: Floats) -> None:
    """As `down_columns` for the lower triangle, which is then mirrored."""
    count, (packs, strip) = len(vectors), _buffers(len(vectors), rows[1] - rows[0])
    for top in range(rows[0], rows[1], _PANEL):
        panel = top, min(top + _PANEL, rows[1])
        _pack(vectors, panel, packs, packs.shape[2])
        for index in range(len(packs)):
            for i in range(np.uintp(panel[1] - top)):
                weight = weights[np.uintp(top) + i]
                for slot in range(WIDE):
                    packs[index, i, slot] *= weight
        for left in range(0, count, _STRIP):
            for index in range(left // WIDE, len(packs)):
                right = min(left + _STRIP, (index + 1) * WIDE, count)
                add_wide_tiles(vectors.T, None, panel, (left, right), packs[index], strip)
                _unpack(strip, index * WIDE, min(WIDE, count - index * WIDE), left, right, gram)
    for corner in range(0, count, 8):
        for j in range(np.uintp(corner), np.uintp(count)):
            for k in range(np.uintp(corner), np.uintp(min(corner + 8, int(j)))):
                gram[k, j] = gram[j, k]


@step
def _buffers(vectors: int, rows: int) -> tuple[Floats, Floats]:
    """Room for the packs of a panel, and for the sums of a strip."""
    count, depth = -(-vectors // WIDE), min(rows, _PANEL)
    packs = aligned(np.empty(count * depth * WIDE + 8)).reshape(count, depth, WIDE)
    return packs, aligned(np.zeros(_STRIP * WIDE + 8)).reshape(_STRIP, WIDE)


@tight_step
def _pack(vectors: Floats, rows: Range, packs: Floats, multiple: int) -> None:
    """Spare lanes, up to a multiple, repeat the last vector. Stale memory could be subnormal."""
    last, top = len(vectors) - 1, np.uintp(rows[0])
    for first in range(0, len(vectors) + -len(vectors) % multiple, 4):
        a, b = vectors[min(first, last)], vectors[min(first + 1, last)]
        c, d = vectors[min(first + 2, last)], vectors[min(first + 3, last)]
        pack = packs[first // WIDE, :, first % WIDE :]
        for i in range(top, np.uintp(rows[1])):
            at = i - top
            pack[at, 0], pack[at, 1], pack[at, 2], pack[at, 3] = a[i], b[i], c[i], d[i]


@tight_step
def _unpack(strip: Floats, first: int, lanes: int, left: int, right: int, sums: Floats) -> None:
    """Add each lane to its own row of the sums, and clear the strip."""
    for slot in range(lanes):
        out = sums[first + slot, left:]
        for at in range(right - left):
            out[at] += strip[at, slot]
    for at in range(len(strip)):
        for slot in range(WIDE):
            strip[at, slot] = 0.0


@tight_kernel
def along_rows(
    X: np.ndarray,
    centre: Floats,
    vectors: Floats,
    rows: Range,
    columns: Range,
    sums: Floats,
    squares: Floats,
) -> None:
    """Four rows at a time meet four vectors. Those past the last go to the spare sums."""
    last, most = rows[1] - 1, len(vectors) - 1
    for left in range(columns[0], columns[1], _PANEL):
        panel = range(np.uintp(left), np.uintp(min(left + _PANEL, columns[1])))
        for i in range(rows[0], rows[1], 4):
            first, second = X[i], X[min(i + 1, last)]
            third, fourth = X[min(i + 2, last)], X[min(i + 3, last)]
            for v in range(0, len(vectors), 4):
                a, b = _four(vectors[v], i, last), _four(vectors[min(v + 1, most)], i, last)
                c = _four(vectors[min(v + 2, most)], i, last)
                d = _four(vectors[min(v + 3, most)], i, last)
                pa, pb, pc, pd = sums[v], sums[v + 1], sums[v + 2], sums[v + 3]
                for j in panel:
                    w, x = first[j] - centre[j], second[j] - centre[j]
                    y, z = third[j] - centre[j], fourth[j] - centre[j]
                    pa[j] += w * a[0] + x * a[1] + y * a[2] + z * a[3]
                    pb[j] += w * b[0] + x * b[1] + y * b[2] + z * b[3]
                    pc[j] += w * c[0] + x * c[1] + y * c[2] + z * c[3]
                    pd[j] += w * d[0] + x * d[1] + y * d[2] + z * d[3]
            if len(squares):
                a = _four(vectors[0], i, last)
                for j in panel:
                    w, x = first[j] - centre[j], second[j] - centre[j]
                    y, z = third[j] - centre[j], fourth[j] - centre[j]
                    squares[j] += w * a[0] * w + x * a[1] * x + y * a[2] * y + z * a[3] * z


@tight_step
def _four(vector: Floats, i: int, last: int) -> tuple[float, float, float, float]:
    """Entries past the last are 0."""
    b, c, d = vector[min(i + 1, last)], vector[min(i + 2, last)], vector[min(i + 3, last)]
    return vector[i], b * (i + 1 <= last), c * (i + 2 <= last), d * (i + 3 <= last)
