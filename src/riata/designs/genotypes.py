"""Genotypes at two bits a call, as PLINK packs them, multiplied without being unpacked."""

from collections.abc import Callable
from copy import copy
from typing import Self

import numpy as np

from riata.designs.base import Moments
from riata.designs.columns import DenseColumns
from riata.designs.in_place import Fetched
from riata.designs.memory import memory_budget
from riata.designs.shared_passes import in_one_pass
from riata.runtime.arrays import Bools, Floats, Ints
from riata.runtime.compile import kernel, tight_kernel, tight_step
from riata.runtime.lanes import LANES, Lanes, lane, lane_zeros, load, store, to_lanes, zero_like
from riata.runtime.threads import checkpoint, parallel_ranges

MISSING = 1
COPIES = np.array([2.0, 0.0, 1.0, 0.0])  # of the first allele, by code
_BAND = 1024  # Bytes of a variant whose people's vectors stay in cache.
_PANEL_BYTES = 1 << 23  # What is read for one fit is still in cache for the next.
# For each byte: which of its four people have code 0 and 1, and then which have 2 and 3.
_CODES = np.arange(256)[:, None, None] >> 2 * np.arange(4) & 3
_HAS_CODE = to_lanes(np.equal(_CODES, np.arange(4)[:, None]).reshape(-1, LANES).T)


class PackedCalls:
    """A row of bytes for each variant in a file. A byte holds four people, from its low bits."""

    def __init__(self, packed: np.ndarray) -> None:
        self.bytes = packed.view(np.ndarray)
        self.bytes.flags.writeable = False

    def sweep(self, jobs: list[tuple[int, Callable[[int, int], None]]]) -> list[None]:
        """Run jobs over the same number of variants, a panel at a time."""
        p, width = jobs[0][0], self.bytes.shape[1]
        length = max(64, min(_PANEL_BYTES // width, 2048))

        def over(start: int, stop: int) -> None:
            for first in range(start, stop, length):
                for _, job in jobs:
                    checkpoint()
                    job(first, min(first + length, stop))

        parallel_ranges(over, p, 16 * p * width * len(jobs))
        return [None] * len(jobs)


class GenotypeDesign(Fetched):
    """Copies of an allele, for some of a file's people and variants. A missing call reads as
    `fill`, by default the variant's mean over the people that have weight.
    """

    is_large = True

    def __init__(
        self,
        packed: np.ndarray,
        people: Ints,
        variants: Ints,
        counts_second: Bools | None = None,
        fill: Floats | None = None,
    ) -> None:
        self.calls, self.people, self.variants = PackedCalls(packed), people, variants
        self.shape = len(people), len(variants)
        self.counts_second, self._fill = counts_second, fill
        self.weights = np.full(len(people), 1 / len(people))
        self._shares: Floats | None = None
        self.memory = memory_budget()
        self.shares_passes = len(variants) * packed.shape[1] > self.memory / 2

    def trained_on(self, weights: Floats | None) -> Self:
        trained = copy(self)
        trained._fill = trained._shares = None
        trained.weights = np.ones(self.shape[0]) if weights is None else weights
        return trained

    def fill(self, columns: Ints | slice = slice(None)) -> Floats:
        """A few columns' means are found without a pass."""
        if self._fill is None and not isinstance(columns, slice):
            return self._known_means(self._code_shares(self.weights, columns), columns)
        if self._fill is None:
            self._shares = self._code_shares(self.weights, columns)
            self._fill = self._known_means(self._shares, columns)
        return self._fill[columns]

    def correlate(self, vectors: Floats, centre: Floats) -> Floats:
        levels = self._levels(slice(None)) - centre[:, None]
        count, slots = len(vectors), 4 * self.calls.bytes.shape[1]
        packs = lane_zeros(-(-count // LANES) * slots).reshape(-1, slots, LANES)
        for at, vector in enumerate(vectors):
            packs[at // LANES, :, at % LANES] = self._by_slot(vector)
        products = np.empty((count, self.shape[1]))
        self._pass(_correlate, self.variants, levels, packs, products)
        return products

    def moments(self, weights: Floats, vectors: Floats) -> Moments:
        origin, shares = self.fill(), self._shares
        if shares is None or not np.array_equal(weights, self.weights):
            shares = self._code_shares(weights, slice(None))
        # Measured from its fill, a variant that does not vary is exactly 0.
        levels = self._levels(slice(None)) - origin[:, None]
        first, second = np.vecdot(shares, levels), np.vecdot(shares, levels * levels)
        mean = origin + first
        return Moments(mean, second - first * first, self.correlate(vectors, mean))

    def fetch(self, columns: Ints, rows: Ints, centre: Floats, scale: Floats) -> DenseColumns:
        levels = (self._levels(columns) - centre[:, None]) * scale[:, None]
        taken = np.empty((len(columns), len(rows)))
        chosen = self.calls.bytes, self.variants[columns], levels, self.people[rows], taken
        parallel_ranges(lambda *ends: _unpack(*chosen, *ends), len(columns), 8 * taken.size)
        return DenseColumns(taken)

    def multiply(self, columns: Ints, coefs: Floats, rows: Ints) -> Floats:
        """By columns, so that each variant is read once."""
        product = np.zeros((len(coefs), len(rows)))
        for part in np.array_split(np.arange(len(columns)), 1 + len(columns) * len(rows) // 2**22):
            checkpoint()
            product += coefs[:, part] @ self.values(columns[part], rows)
        return product

    def first_unusable(self) -> None:
        return None

    def _copies(self, columns: Ints | slice) -> Floats:
        """(columns, 4) what each code of a known call stands for."""
        copies = np.tile(COPIES, (len(self.variants[columns]), 1))
        if self.counts_second is not None:
            copies[self.counts_second[columns]] = 2 - COPIES
        return copies

    def _levels(self, columns: Ints | slice) -> Floats:
        levels = self._copies(columns)
        levels[:, MISSING] = self.fill(columns)
        return levels

    def _known_means(self, shares: Floats, columns: Ints | slice) -> Floats:
        known = shares * (np.arange(4) != MISSING)
        total = known.sum(axis=1)
        return np.vecdot(known, self._copies(columns)) / (total + (total == 0))

    def _code_shares(self, weights: Floats, columns: Ints | slice) -> Floats:
        """(columns, 4) the weight of the people that have each code."""
        variants, twice = self.variants[columns], lane_zeros(self.calls.bytes.shape[1])
        twice[:] = np.tile(self._by_slot(weights).reshape(-1, 4), 2)
        shares = np.empty((len(variants), 4))
        if isinstance(columns, slice):
            self._pass(_weigh_codes, variants, _HAS_CODE, twice, shares)
        else:
            _weigh_codes(self.calls.bytes, variants, _HAS_CODE, twice, shares, 0, len(variants))
        return shares

    def _by_slot(self, vector: Floats) -> Floats:
        """In the file's order, with zeros for the people that are left out and for its padding."""
        return np.asarray(np.bincount(self.people, vector, 4 * self.calls.bytes.shape[1]), float)

    def _pass(self, compiled: Callable[..., None], *arrays: np.ndarray) -> None:
        def job(start: int, stop: int) -> None:
            compiled(self.calls.bytes, *arrays, start, stop)

        in_one_pass(self.calls.sweep, (self.shape[1], job))


@kernel
def _correlate(
    packed: np.ndarray,
    variants: Ints,
    levels: Floats,
    packs: Floats,
    products: Floats,
    start: int,
    stop: int,
) -> None:
    """Four variants at a time meet a pack of vectors, one to a lane."""
    width, zero, sums = packed.shape[1], zero_like(packs), np.empty((4, LANES))
    for top in range(0, width, _BAND):
        band = range(np.uintp(top), np.uintp(min(top + _BAND, width)))
        for j in range(start, stop, 4):
            a, b, c, d = j, min(j + 1, stop - 1), min(j + 2, stop - 1), min(j + 3, stop - 1)
            pa, pb = packed[variants[a]], packed[variants[b]]
            pc, pd = packed[variants[c]], packed[variants[d]]
            la, lb, lc, ld = levels[a], levels[b], levels[c], levels[d]
            for index in range(len(packs)):
                pack = packs[index]
                sa = sb = sc = sd = zero
                for i in band:
                    at = np.uintp(4) * i
                    v = (
                        load(pack, at),
                        load(pack, at + np.uintp(1)),
                        load(pack, at + np.uintp(2)),
                        load(pack, at + np.uintp(3)),
                    )
                    sa, sb = sa + _of_byte(pa[i], la, v), sb + _of_byte(pb[i], lb, v)
                    sc, sd = sc + _of_byte(pc[i], lc, v), sd + _of_byte(pd[i], ld, v)
                store(sums, 0, sa)
                store(sums, 1, sb)
                store(sums, 2, sc)
                store(sums, 3, sd)
                for slot in range(min(LANES, len(products) - index * LANES)):
                    out = products[index * LANES + slot]
                    for k in range(min(4, stop - j)):
                        out[j + k] = sums[k, slot] + (out[j + k] if top else 0.0)


@tight_step
def _of_byte(byte: int, levels: Floats, v: tuple[Lanes, Lanes, Lanes, Lanes]) -> Lanes:
    low = v[0] * levels[byte & 3] + v[1] * levels[byte >> 2 & 3]
    return low + v[2] * levels[byte >> 4 & 3] + v[3] * levels[byte >> 6]


@tight_kernel
def _weigh_codes(
    packed: np.ndarray,
    variants: Ints,
    has_code: Floats,
    weights: Floats,
    shares: Floats,
    start: int,
    stop: int,
) -> None:
    """Two variants at a time. A row of `weights` holds those of a byte's four people, twice."""
    for a in range(start, stop, 2):
        b = min(a + 1, stop - 1)
        first, second = packed[variants[a]], packed[variants[b]]
        low_a = high_a = low_b = high_b = zero_like(weights)
        for i in range(len(first)):
            weight, at, other = load(weights, i), 2 * first[i], 2 * second[i]
            low_a += weight * load(has_code, at)
            high_a += weight * load(has_code, at + 1)
            low_b += weight * load(has_code, other)
            high_b += weight * load(has_code, other + 1)
        shares[a, 0], shares[a, 1] = _halves(low_a)
        shares[a, 2], shares[a, 3] = _halves(high_a)
        shares[b, 0], shares[b, 1] = _halves(low_b)
        shares[b, 2], shares[b, 3] = _halves(high_b)


@tight_step
def _halves(sums: Lanes) -> tuple[float, float]:
    first = second = 0.0
    for person in range(4):
        first, second = first + lane(sums, person), second + lane(sums, 4 + person)
    return first, second


@tight_kernel
def _unpack(
    packed: np.ndarray,
    variants: Ints,
    levels: Floats,
    people: Ints,
    out: Floats,
    start: int,
    stop: int,
) -> None:
    for j in range(start, stop):
        row = packed[variants[j]]
        for i in range(len(people)):
            out[j, i] = levels[j, row[np.uintp(people[i] >> 2)] >> 2 * (people[i] & 3) & 3]
