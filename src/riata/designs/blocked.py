"""A grid of blocks, each opened as a design of its own: on disk, or on a cluster."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from operator import methodcaller
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import DTypeLike

from riata.designs.base import Design, Moments
from riata.designs.blocks import Blocks, Job, Merge, Place, Total, spans
from riata.designs.columns import Columns, DenseColumns
from riata.designs.in_place import Fetched, InPlace
from riata.designs.memory import memory_budget
from riata.designs.scatter import Scatter
from riata.designs.sparse import SparseDesign
from riata.designs.standardized import on_all_rows
from riata.runtime.arrays import Floats, Ints

LARGE = 1 << 26  # entries
_WIDEST_SCATTER = 2000
_VECTORS_HELD = 24  # A fit's predictors and residuals take as much memory as so many columns.


class _Part(NamedTuple):
    """What one block holds of some columns and rows."""

    place: Place
    slots: Ints  # among those columns
    band: slice  # among those rows
    within: tuple[Ints, Ints]  # its own columns and rows


class InBlocks(InPlace):
    """Its products are worked out where the blocks are."""

    design: "BlockedDesign"

    def combine(self, coefs: Floats) -> Floats:
        def job(part: _Part) -> Job:
            taken = *part.within, self.centre[part.slots], self.scale[part.slots]
            return partial(_on_columns, taken, methodcaller("combine", coefs.take(part.slots, 1)))

        return self.design._by_band(job, len(coefs), self.columns, self.rows)

    def correlate(self, vectors: Floats) -> Floats:
        n, p = self.design.shape
        centre = np.zeros(p)
        centre[self.columns] = self.centre
        products = self.design.correlate(on_all_rows(vectors, self.rows, n), centre)
        return products.take(self.columns, axis=1) * self.scale

    def gram(self, weights: Floats, dtype: DTypeLike = float) -> Floats:
        def job(band: slice, rows: Ints) -> Job:
            taken = self.columns, rows, self.centre, self.scale
            return partial(_on_columns, taken, methodcaller("gram", weights[band], dtype))

        return self.summed(job)

    def summed(self, job: Callable[[slice, Ints], Job]) -> Floats:
        """The total of a job on each block of whole rows. `job` makes it from the block's place
        among `rows`, and those rows as the block counts them.
        """
        blocks, jobs = self.design.blocks.by_rows(), dict[Place, Job]()
        for i, band in spans(blocks.row_edges):
            if len(rows := self.rows[part := _within(self.rows, band)] - band.start):
                jobs[i, 0] = job(part, rows)
        return self.design._totals(blocks, [jobs], np.add)[0]


class BlockedDesign(Fetched):
    in_place = InBlocks

    def __init__(
        self,
        blocks: Blocks,
        opener: Callable[[Any], Design],
        is_sparse: bool = False,
        width: int | None = None,
    ) -> None:
        """`width` is for blocks of whole rows that open to more columns than they store."""
        self.blocks, self.opener, self.is_sparse = blocks, opener, is_sparse
        self.column_edges = blocks.column_edges if width is None else np.array([0, width])
        n, p = self.shape = blocks.shape[0], int(self.column_edges[-1])
        self.has_cheap_scatter = 2 * p <= n and p <= _WIDEST_SCATTER * (1 + is_sparse)
        self.is_large, self.shares_passes = n * p > LARGE, blocks.is_slow_to_read
        self.memory, self.most_fetched = memory_budget(), blocks.most_fetched

    def correlate(self, vectors: Floats, centre: Floats) -> Floats:
        def job(band: slice, strip: slice) -> Job:
            return partial(_correlate, tuple(vectors[:, band]), centre[strip])

        return np.hstack(self._by_strip(job, np.add))

    def moments(self, weights: Floats, vectors: Floats) -> Moments:
        def job(band: slice, strip: slice) -> Job:
            return partial(_Moments.of, weights[band], vectors[:, band].copy())

        strips = [strip.moments for strip in self._by_strip(job, _Moments.merged)]
        return Moments(*map(np.hstack, zip(*strips, strict=True)))

    def leaves_in_place(self, columns: int, rows: int) -> bool:
        """Only for a tall X, whose working set is most of it: each product is then a pass."""
        is_tall = self.has_cheap_scatter and not self.is_sparse
        return is_tall and super().leaves_in_place(columns + _VECTORS_HELD, rows)

    def fetch(self, columns: Ints, rows: Ints, centre: Floats, scale: Floats) -> Columns:
        parts = list(self._parts(columns, rows))
        jobs: list[dict[Place, Job]] = [
            {place: partial(_raw, *within)} for place, _, _, within in parts
        ]
        pieces = self._totals(self.blocks, jobs, np.add)
        if self.is_sparse and parts:
            gathered = _sparse(parts, pieces, (len(rows), len(columns)))
            return gathered.take(np.arange(len(columns)), np.arange(len(rows)), centre, scale)
        taken = np.empty((len(columns), len(rows)))
        for _, slots, band, _ in reversed(parts):
            piece = pieces.pop()
            taken[slots, band] = piece.toarray() if sp.issparse(piece) else piece
        taken -= centre[:, None]
        taken *= scale[:, None]
        return DenseColumns(taken)

    def multiply(self, columns: Ints, coefs: Floats, rows: Ints) -> Floats:
        def job(part: _Part) -> Job:
            its_columns, its_rows = part.within
            return methodcaller("multiply", its_columns, coefs.take(part.slots, axis=1), its_rows)

        return self._by_band(job, len(coefs), columns, rows)

    def _by_band(
        self, job: Callable[[_Part], Job], count: int, columns: Ints, rows: Ints
    ) -> Floats:
        """(count, rows) the jobs' results, summed over each band's strips."""
        bands: dict[tuple[int, int], dict[Place, Job]] = {}
        for part in self._parts(columns, rows):
            bands.setdefault((part.band.start, part.band.stop), {})[part.place] = job(part)
        product = np.zeros((count, len(rows)))
        values = self._totals(self.blocks, list(bands.values()), np.add)
        for (start, stop), value in zip(bands, values, strict=True):
            product[:, start:stop] = value
        return product

    def scatter(
        self, row_sets: Sequence[Ints], weights: Floats | None, response: Floats
    ) -> Scatter:
        blocks, jobs = self.blocks.by_rows(), dict[Place, Job]()
        for i, band in spans(blocks.row_edges):
            sets = [rows[_within(rows, band)] - band.start for rows in row_sets]
            if any(map(len, sets)):
                its_weights = None if weights is None else weights[band]
                jobs[i, 0] = partial(_scatter, sets, its_weights, response[:, band].copy())
        return self._totals(blocks, [jobs], _merged_scatters)[0]

    def _totals(self, blocks: Blocks, jobs: list[dict[Place, Job]], merge: Merge) -> list[Any]:
        return blocks.totals([Total(self.opener, its_jobs, merge) for its_jobs in jobs])

    def _by_strip(self, job: Callable[[slice, slice], Job], merge: Merge) -> list[Any]:
        bands, strips = list(spans(self.blocks.row_edges)), spans(self.column_edges)
        jobs = [{(i, j): job(band, strip) for i, band in bands} for j, strip in strips]
        return self._totals(self.blocks, jobs, merge)

    def _parts(self, columns: Ints, rows: Ints) -> Iterator[_Part]:
        homes = self.column_edges.searchsorted(columns, side="right") - 1
        strips = [(j, np.flatnonzero(homes == j)) for j in np.unique(homes).tolist()]
        for i, band in spans(self.blocks.row_edges):
            part = _within(rows, band)
            its_rows = rows[part] - band.start
            for j, slots in strips if len(its_rows) else ():
                yield _Part((i, j), slots, part, (columns[slots] - self.column_edges[j], its_rows))


def _correlate(vectors: tuple[Floats, ...], centre: Floats, block: Design) -> Floats:
    """The vectors come one by one, since only a contiguous piece is sent without a copy."""
    return block.correlate(np.array(vectors), centre)


def _on_columns(taken: tuple[Ints, Ints, Floats, Floats], job: Job, block: Design) -> Floats:
    return job(block.take(*taken))


def _within(rows: Ints, band: slice) -> slice:
    return slice(*rows.searchsorted([band.start, band.stop]).tolist())


def _raw(columns: Ints, rows: Ints, block: Design) -> Floats | sp.csr_array:
    return block.take(columns, rows, np.zeros(len(columns)), np.ones(len(columns))).values


def _sparse(parts: list[_Part], pieces: list[Any], shape: tuple[int, int]) -> SparseDesign:
    entries = [
        (piece.data, part.band.start + piece.col, part.slots[piece.row])
        for part, piece in zip(parts, map(sp.coo_array, pieces), strict=True)
    ]
    data, rows, columns = map(np.concatenate, zip(*entries, strict=True))
    return SparseDesign(sp.csc_array((data, (rows, columns)), shape=shape))


def merged_means(weights: tuple[Any, Any], means: tuple[Floats, Floats]) -> tuple[Any, Floats]:
    """The second part's share of the weight, and the mean. Two equal means stay exactly that."""
    total = weights[0] + weights[1]
    share = weights[1] / (total + (total == 0))
    return share, np.where(weights[0] == 0, means[1], means[0] + share * (means[1] - means[0]))


class _Moments(NamedTuple):
    weight: float
    sums: Floats  # of the vectors
    moments: Moments

    @classmethod
    def of(cls, weights: Floats, vectors: Floats, block: Design) -> "_Moments":
        weight = weights.sum()
        shares = weights / weight if weight else np.full(len(weights), 1 / len(weights))
        return cls(weight, vectors.sum(axis=1), block.moments(shares, vectors))

    @np.errstate(invalid="ignore", over="ignore")
    def merged(self, other: "_Moments") -> "_Moments":
        a, b = self.moments, other.moments
        share, mean = merged_means((self.weight, other.weight), (a.mean, b.mean))
        variance = (1 - share) * (a.variance + share * (b.mean - a.mean) ** 2) + share * b.variance
        products = a.products + np.outer(self.sums, a.mean - mean)
        products += b.products + np.outer(other.sums, b.mean - mean)
        sums = self.sums + other.sums
        return _Moments(self.weight + other.weight, sums, Moments(mean, variance, products))


def _scatter(sets: list[Ints], weights: Floats | None, response: Floats, block: Design) -> Scatter:
    """A set with no rows here has no weight."""
    present = np.flatnonzero([len(rows) for rows in sets])
    if isinstance(block, SparseDesign):
        each = [_sparse_scatter(block, sets[at], weights, response) for at in present]
        found = Scatter(*map(np.array, zip(*each, strict=True)))
    else:
        found = block.scatter([sets[at] for at in present], weights, response)
    scatter = Scatter(*(np.zeros((len(sets), *field.shape[1:])) for field in found))
    for field, values in zip(scatter, found, strict=True):
        field[present] = values
    return scatter


def _sparse_scatter(
    block: SparseDesign, rows: Ints, weights: Floats | None, response: Floats
) -> tuple[float, Floats, Floats]:
    """The weight, means and products of some rows, which are never made dense."""
    (n, p), weights = block.shape, np.ones(len(rows)) if weights is None else weights[rows]
    shares, origin = weights / weights.sum(), response[:, rows[0]]
    mean, variance, _ = block.moments(on_all_rows(shares[None], rows, n)[0], np.empty((0, n)))
    columns = block.take(np.arange(p), rows, mean, 1.0 * (variance != 0))
    centred = response[:, rows] - origin[:, None]
    shift = centred @ shares
    centred -= shift[:, None]
    cross, own = columns.correlate(centred * weights), centred * weights @ centred.T
    products = np.block([[columns.gram(weights), cross.T], [cross, own]])
    return weights.sum(), np.append(mean, origin + shift), products


@np.errstate(invalid="ignore", over="ignore")
def _merged_scatters(a: Scatter, b: Scatter) -> Scatter:
    share, mean = merged_means((a.weight[:, None], b.weight[:, None]), (a.mean, b.mean))
    between = (b.mean - a.mean) * np.sqrt(a.weight[:, None] * share)
    products = between[:, :, None] * between[:, None]
    products += a.products
    products += b.products
    return Scatter(a.weight + b.weight, mean, products)
