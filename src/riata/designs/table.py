"""A table: numbers that may have gaps, and indicators that are stored as one code a source."""

from collections.abc import Callable, Sequence
from copy import copy
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from riata.designs.base import Design, Moments
from riata.designs.columns import Columns, DenseColumns, SparseColumns
from riata.designs.scatter import Scatter
from riata.designs.table_scatter import TableScatter
from riata.runtime.arrays import Floats, Ints, read_only
from riata.runtime.compile import kernel
from riata.runtime.lanes import LANES, lane, lane_zeros, load, store, to_lanes, zero_like
from riata.runtime.threads import checkpoint, parallel_ranges

# That of a balanced indicator. By its own spread, a level seen once would be all but unpenalised.
INDICATOR_SCALE = 0.5
_WIDEST_SCATTER = 4000
_MOST_DENSE_ENTRIES = 1 << 23


class Layout(NamedTuple):
    """Where the stored numbers and codes lie among the p columns."""

    numbers: Ints  # the column of each stored number
    gaps: Ints  # the column that indicates its gaps, or -1
    homes: Ints  # (p,) a number's position among the numbers, an indicator's among the codes


class TableDesign(Design):
    """`numbers` holds NaN in each gap, which reads as that column's `fill`. A row's code names the
    one indicator of that source that is 1 there. Where none is, code k is p + k: a spare slot of
    its own lets kernels go without a branch. Both arrays are stored by rows.
    """

    def __init__(self, numbers: Floats, codes: Ints, layout: Layout, fill: Floats) -> None:
        self.numbers, self.codes, self.layout, self.fill = by_rows(numbers), codes, layout, fill
        n, p = self.shape = len(numbers), len(layout.homes)
        self.slots = p + codes.shape[1]
        self.is_number = np.zeros(p, bool)
        self.is_number[layout.numbers] = True
        self.fixed_scale = np.where(self.is_number, np.nan, INDICATOR_SCALE)
        self.stored = numbers.shape[1] + codes.shape[1]
        self.is_sparse = is_mostly_zero(n, p, self.stored)
        self.has_cheap_scatter = p <= min(n, _WIDEST_SCATTER) and 2 * len(fill) < p

    def trained_on(self, weights: Floats | None) -> Self:
        """Gaps are filled with the mean of the rows that have weight, and of no others."""
        if (self.layout.gaps < 0).all():
            return self
        trained = copy(self)
        trained.fill = known_means(
            self.numbers, np.ones(self.shape[0]) if weights is None else weights
        )
        return trained

    def origin(self, rows: Ints, heaviest: int) -> Floats:
        return _origin(self.numbers, rows, heaviest)

    def counts(self, rows: Ints) -> Ints:
        """(p,) in how many of these rows each indicator is 1."""
        counts = np.zeros(self.slots, int)
        _count(self.codes, rows, counts)
        return counts[: self.shape[1]]

    @cached_property
    def _entries(self) -> Ints:
        return np.where(self.is_number, self.shape[0], self.counts(np.arange(self.shape[0])))

    def entries_per_column(self) -> Ints | None:
        return self._entries if self.is_sparse else None

    def correlate(self, vectors: Floats, centre: Floats) -> Floats:
        products = np.empty((len(vectors), self.shape[1]))
        for first in range(0, len(vectors), LANES):
            checkpoint()
            part = slice(first, first + LANES)
            products[part] = self._correlate_pack(vectors[part], centre[self.layout.numbers])
        return products - np.outer(vectors.sum(axis=1), np.where(self.is_number, 0.0, centre))

    def _correlate_pack(self, vectors: Floats, centre: Floats) -> Floats:
        def over(start: int, stop: int) -> Floats:
            sums, pack = lane_zeros(self.slots), to_lanes(vectors[:, start:stop])
            stored = self.numbers[start:stop], self.codes[start:stop]
            _correlate(*stored, self.fill, self.layout.numbers, centre, pack, sums)
            return sums[: self.shape[1], : len(vectors)].T

        return np.sum(parallel_ranges(over, self.shape[0], 8 * self.shape[0] * self.stored), axis=0)

    def moments(self, weights: Floats, vectors: Floats) -> Moments:
        origin, known, first, second = _known_moments(self.numbers, weights)
        # Under the weights that it was trained on, a fill is the mean, and adds no variance.
        absent, to_fill = (1 - known) * (self.layout.gaps >= 0), self.fill - origin
        first, second = first + absent * to_fill, second + absent * to_fill * to_fill
        mean = np.zeros(self.shape[1])
        mean[self.layout.numbers] = origin + first
        sums = self.correlate(np.vstack([weights, weights > 0, vectors]), mean)
        share = np.where(sums[1] == np.count_nonzero(weights), 1.0, sums[0]) * ~self.is_number
        variance = share * (1 - share)
        variance[self.layout.numbers] = second - first * first
        return Moments(mean + share, variance, sums[2:] - np.outer(vectors.sum(axis=1), share))

    def multiply(self, columns: Ints, coefs: Floats, rows: Ints) -> Floats:
        product = np.empty((len(coefs), len(rows)))
        homes, is_number = self.layout.homes[columns], self.is_number[columns]
        used = homes[is_number], columns[is_number], np.unique(homes[~is_number])

        def fill(start: int, stop: int) -> None:
            pack, stored = lane_zeros(self.slots), (self.numbers, self.codes, self.fill)
            for first in range(0, len(coefs), LANES):
                checkpoint()
                part = coefs[first : first + LANES]
                pack[columns, : len(part)] = part.T
                _multiply(*stored, *used, pack, rows, start, stop, product[first : first + LANES])

        parallel_ranges(fill, len(rows), len(rows) * self.stored * (8 + len(coefs)))
        return product

    def take(self, columns: Ints, rows: Ints, centre: Floats, scale: Floats) -> Columns:
        if self.is_sparse:
            return self._take_sparse(columns, rows, centre, scale)
        return DenseColumns(self._take_dense(columns, rows, centre, scale))

    def _take_dense(self, columns: Ints, rows: Ints, centre: Floats, scale: Floats) -> Floats:
        taken = np.empty((len(columns), len(rows)))
        chosen = columns, self.layout.homes[columns], self.is_number[columns], centre, scale
        parallel_ranges(
            lambda start, stop: _take(
                self.numbers, self.codes, self.fill, *chosen, rows, start, stop, taken
            ),
            len(rows),
            8 * taken.size,
        )
        return taken

    def _take_sparse(
        self, columns: Ints, rows: Ints, centre: Floats, scale: Floats
    ) -> SparseColumns:
        """Numbers are centred entry by entry; the centre of an indicator stays implied."""
        is_number = self.is_number[columns]
        counts = np.where(is_number, len(rows), self.counts(rows)[columns])
        starts = np.append(0, counts.cumsum())
        data, indices = scale.repeat(counts), np.empty(starts[-1], np.int32)
        for at in np.flatnonzero(is_number):
            one, line = slice(at, at + 1), slice(starts[at], starts[at + 1])
            data[line] = self._take_dense(columns[one], rows, centre[one], scale[one])[0]
            indices[line] = np.arange(len(rows))
        following = np.full(self.slots, -1)
        following[columns] = starts[:-1]
        _list_rows(self.codes, rows, following, indices)
        pointers = starts.astype(np.int32) if starts[-1] < 2**31 else starts
        values = sp.csr_array((data, indices, pointers), shape=(len(columns), len(rows)))
        return SparseColumns(values, np.where(is_number, 0.0, centre * scale))

    def scatter(
        self, row_sets: Sequence[Ints], weights: Floats | None, response: Floats
    ) -> Scatter:
        parts = TableScatter(self, row_sets, weights, response)
        sets = [parts.of(alone, self.fill) for alone in np.eye(len(row_sets), dtype=bool)]
        return Scatter(*map(np.concatenate, zip(*sets, strict=True)))

    def fold_scatters(
        self, folds: Sequence[Ints], weights: Floats | None, response: Floats
    ) -> Callable[[int | None], tuple[Scatter, Scatter]]:
        parts, positions = TableScatter(self, folds, weights, response), np.arange(len(folds))

        def of_fold(fold: int | None) -> tuple[Scatter, Scatter]:
            training = positions != fold
            fill = self.fill if fold is None else parts.known_means(training)
            return parts.of(training, fill), parts.of(positions == (fold or 0), fill)

        return of_fold


def is_mostly_zero(n: int, p: int, stored: int) -> bool:
    """Whether indicators are handed to the solvers as lists of rows, or written out in full."""
    return p > 3 * stored and n * p > _MOST_DENSE_ENTRIES


def by_rows(numbers: np.ndarray) -> Floats:
    """The one form of array for which the kernels are compiled."""
    return read_only(np.ascontiguousarray(numbers, float))


def known_means(numbers: Floats, weights: Floats) -> Floats:
    """The weighted mean of each column where it is known, or 0 if it never is."""
    origin, known, first, _ = _known_moments(numbers, weights)
    return origin + first / (known + (known == 0))


def _known_moments(numbers: Floats, weights: Floats) -> Floats:
    """An origin for each column, and its known entries' moments of order 0, 1 and 2 about that."""
    origin = _origin(numbers, np.flatnonzero(weights), int(weights.argmax()))

    def over(start: int, stop: int) -> Floats:
        sums = np.zeros((3, len(origin)))
        _known_sums(numbers[start:stop], weights[start:stop], origin, sums)
        return sums

    return np.vstack([origin, sum(parallel_ranges(over, len(weights), 4 * numbers.size))])


def _origin(numbers: Floats, rows: Ints, heaviest: int) -> Floats:
    """A known entry of each column, measured from which a constant column is exactly 0."""
    origin = numbers[heaviest].copy()
    _first_known(numbers, rows, origin)
    return origin


@kernel
def _first_known(numbers: Floats, rows: Ints, origin: Floats) -> None:
    """Replace each NaN in `origin` by its column's first known entry, or failing that by 0."""
    for j in range(len(origin)):
        for i in rows:
            if not np.isnan(origin[j]):
                break
            origin[j] = numbers[i, j]
        if np.isnan(origin[j]):
            origin[j] = 0.0


@kernel
def _known_sums(numbers: Floats, weights: Floats, origin: Floats, sums: Floats) -> None:
    known, first, second = sums[0], sums[1], sums[2]
    for i in range(len(numbers)):
        if weights[i] > 0:
            for j in range(len(origin)):
                x = numbers[i, j] - origin[j]
                w, x = (weights[i], x) if x == x else (0.0, 0.0)
                known[j] += w
                first[j] += w * x
                second[j] += w * x * x


@kernel
def _count(codes: Ints, rows: Ints, counts: Ints) -> None:
    for i in rows:
        for k in range(codes.shape[1]):
            counts[codes[i, k]] += 1


@kernel
def _list_rows(codes: Ints, rows: Ints, following: Ints, indices: Ints) -> None:
    """Append each row's position to the list of every wanted indicator that is 1 in it."""
    for position in range(len(rows)):
        for k in range(codes.shape[1]):
            code = codes[rows[position], k]
            if following[code] >= 0:
                indices[following[code]] = position
                following[code] += 1


@kernel
def _correlate(
    numbers: Floats,
    codes: Ints,
    fill: Floats,
    columns: Ints,
    centre: Floats,
    pack: Floats,
    sums: Floats,
) -> None:
    for i in range(len(pack)):
        v = load(pack, i)
        for j in range(len(fill)):
            x = numbers[i, j]
            x = (x if x == x else fill[j]) - centre[j]
            store(sums, columns[j], load(sums, columns[j]) + v * x)
        for k in range(codes.shape[1]):
            store(sums, codes[i, k], load(sums, codes[i, k]) + v)


@kernel
def _multiply(
    numbers: Floats,
    codes: Ints,
    fill: Floats,
    used_numbers: Ints,
    their_columns: Ints,
    used_codes: Ints,
    pack: Floats,
    rows: Ints,
    start: int,
    stop: int,
    out: Floats,
) -> None:
    for position in range(start, stop):
        i, total = np.uintp(rows[position]), zero_like(pack)
        for at in range(len(used_numbers)):
            j = np.uintp(used_numbers[at])
            x = numbers[i, j]
            total += load(pack, their_columns[at]) * (x if x == x else fill[j])
        for k in used_codes:
            total += load(pack, codes[i, np.uintp(k)])
        for v in range(len(out)):
            out[v, position] = lane(total, v)


@kernel
def _take(
    numbers: Floats,
    codes: Ints,
    fill: Floats,
    columns: Ints,
    homes: Ints,
    is_number: np.ndarray,
    centre: Floats,
    scale: Floats,
    rows: Ints,
    start: int,
    stop: int,
    out: Floats,
) -> None:
    for top in range(start, stop, 64):  # A band of rows stays in cache for all the columns.
        band = range(np.uintp(top), np.uintp(min(top + 64, stop)))
        for slot in range(len(columns)):
            home, shift, factor = np.uintp(homes[slot]), centre[slot], scale[slot]
            if is_number[slot]:
                for i in band:
                    x = numbers[np.uintp(rows[i]), home]
                    out[slot, i] = ((x if x == x else fill[home]) - shift) * factor
            else:
                for i in band:
                    is_one = codes[np.uintp(rows[i]), home] == columns[slot]
                    out[slot, i] = (is_one - shift) * factor
