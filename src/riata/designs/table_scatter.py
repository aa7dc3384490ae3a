"""The scatter of a table from counts and sums by level, for any filling of its gaps.

Each set of rows is summed once, with its gaps at its own origin. Filling them with f instead adds
(f - origin) times the indicator of the gaps to the column, and the scatter follows by linearity.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from riata.designs.scatter import Scatter
from riata.runtime.arrays import Bools, Floats, Ints
from riata.runtime.compile import kernel
from riata.runtime.lanes import LANES, lane_zeros, load, store
from riata.runtime.threads import checkpoint, parallel_map, parallel_ranges

if TYPE_CHECKING:
    from riata.designs.table import TableDesign

_BAND = 1024


class TableScatter:
    def __init__(
        self,
        table: "TableDesign",
        row_sets: Sequence[Ints],
        weights: Floats | None,
        response: Floats,
    ) -> None:
        self.table, self.weights, self.response = table, weights, response
        self.roots = np.empty(0) if weights is None else np.sqrt(weights)
        self.with_gaps = np.flatnonzero(table.layout.gaps >= 0)
        self.filled = table.layout.numbers[self.with_gaps]
        self.indicators = table.layout.gaps[self.with_gaps]
        parts, origins = zip(*parallel_map(self._of_rows, row_sets), strict=True)
        self.parts = Scatter(*map(np.concatenate, zip(*parts, strict=True)))
        self.origins = np.array(origins)[:, self.filled]

    def _of_rows(self, rows: Ints) -> tuple[Scatter, Floats]:
        table, weights, response = self.table, self.weights, self.response
        rows = rows if weights is None else rows[weights[rows] > 0]
        p, width = table.shape[1], table.shape[1] + len(response) + 1
        dense = np.append(table.layout.numbers, np.arange(p, width))  # numbers, responses and 1
        heaviest = rows[0 if weights is None else weights[rows].argmax()]
        origin = np.append(table.origin(rows, heaviest), response[:, heaviest])
        packs = -(-len(dense) // LANES)

        def over(start: int, stop: int) -> Floats:
            total, products = np.zeros((width, width)), np.zeros((packs * LANES, packs * LANES))
            block, by_level = (lane_zeros(size * packs).reshape(size, -1) for size in (_BAND, p))
            stored = table.numbers, table.codes, self.roots, response, origin
            for top in range(start, stop, _BAND):
                checkpoint()
                band = rows[top : min(top + _BAND, stop)]
                _add_rows(*stored, band, block, by_level, total)
                products += block[: len(band)].T @ block[: len(band)]
            total[:p, dense] = by_level[:, : len(dense)]
            total += total.T.copy()
            np.fill_diagonal(total, total[-1])
            total[np.ix_(dense, dense)] = products[: len(dense), : len(dense)]
            return total

        sums = np.sum(parallel_ranges(over, len(rows), len(rows) * table.stored**2), axis=0)
        origins = np.zeros(width - 1)
        origins[dense[:-1]] = origin
        if weights is not None:  # Counts are exact, but sums of weights depend on their order.
            always = np.flatnonzero(table.counts(rows) == len(rows))
            origins[always], sums[always], sums[:, always] = 1.0, 0.0, 0.0
        return Scatter.from_sums(sums[None], origins[None]), origins

    def known_means(self, kept: Bools) -> Floats:
        """The fill that a fit on some of the sets would learn."""
        weight, mean, origins = self.parts.weight[kept], self.parts.mean[kept], self.origins[kept]
        known = 1 - mean[:, self.indicators]
        anchor = origins[known.argmax(axis=0), np.arange(len(self.filled))]
        first = weight @ (mean[:, self.filled] - origins + known * (origins - anchor))
        total, fill = weight @ known, self.table.fill.copy()
        fill[self.with_gaps] = anchor + first / (total + (total == 0))
        return fill

    def of(self, kept: Bools, fill: Floats) -> Scatter:
        """Some of the sets as one, with their gaps filled."""
        filled, indicators = self.filled, self.indicators
        weight, mean, products = (field[kept] for field in self.parts)
        step = fill[self.with_gaps] - self.origins[kept]
        mean[:, filled] += step * mean[:, indicators]
        products[:, filled] += step[:, :, None] * products[:, indicators]
        products[:, :, filled] += step[:, None] * products[:, :, indicators]
        return Scatter(weight, mean, products).merged()


@kernel
def _add_rows(
    numbers: Floats,
    codes: Ints,
    roots: Floats,
    response: Floats,
    origin: Floats,
    rows: Ints,
    block: Floats,
    by_level: Floats,
    pairs: Floats,
) -> None:
    """Gather a = root * ((numbers, y) - origin, 1) for each row. Add root * a to each indicator
    that is 1 there, and the row's weight to each pair of them. No roots means 1.
    """
    q, packs = numbers.shape[1], block.shape[1] // LANES
    for at in range(len(rows)):
        i = np.uintp(rows[at])
        root = roots[i] if len(roots) else 1.0
        for j in range(q):
            x = numbers[i, j] - origin[j]
            block[at, j] = x * root if x == x else 0.0
        for k in range(len(response)):
            block[at, q + k] = (response[k, i] - origin[q + k]) * root
        block[at, len(origin)] = root
    ones = np.empty(codes.shape[1], np.uintp)
    for at in range(len(rows)):
        i, count = np.uintp(rows[at]), 0
        root = block[at, len(origin)]
        for k in range(codes.shape[1]):
            ones[count] = codes[i, k]
            count += codes[i, k] < len(by_level)
        for a in range(count):
            first = np.intp(ones[a]) * packs
            for pack in range(packs):
                term = load(block, at * packs + pack) * root
                store(by_level, first + pack, load(by_level, first + pack) + term)
            for b in range(a):
                pairs[ones[a], ones[b]] += root * root
