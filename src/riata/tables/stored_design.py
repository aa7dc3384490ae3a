"""The design of a table that stays on disk or on a cluster. Each block is encoded as it is read."""

from collections.abc import Callable, Sequence
from copy import copy
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from riata.designs.base import Design
from riata.designs.blocked import BlockedDesign, merged_means
from riata.designs.blocks import Blocks, Job, Merge, Place, spans
from riata.designs.columns import Columns
from riata.designs.scatter import Scatter
from riata.designs.table import INDICATOR_SCALE, TableDesign, by_rows, is_mostly_zero, known_means
from riata.runtime.arrays import Floats, Ints
from riata.tables.encoding import Contents, apply
from riata.tables.model import Encoding

_NARROW = 4  # Reading one column in so many by itself beats sharing a pass over them all.


def block_frame(stored: Any) -> Any:
    from riata.tables.frames import Frame

    return Frame.of(stored)


def block_contents(encoding: Encoding, stored: Any) -> Contents:
    if encoding.by_name:
        from riata.tables.contents import scoring_contents

        return scoring_contents(block_frame(stored), encoding)
    if hasattr(type(stored), "columns"):
        numbers = block_frame(stored).matrix()
    else:
        numbers = stored.toarray() if hasattr(stored, "toarray") else np.ma.filled(stored, np.nan)
    return Contents(range(numbers.shape[1]), numbers, {})


def _open(encoding: Encoding, impute: bool, stored: Any) -> Design:
    return apply(block_contents(encoding, stored), encoding, impute)[0]


class Known(NamedTuple):
    """Of each number: the weight of the rows in which it is known, and its mean there."""

    weight: Floats
    mean: Floats

    @classmethod
    def of(cls, weights: Floats, block: Contents | TableDesign) -> "Known":
        return cls(weights @ ~np.isnan(block.numbers), known_means(by_rows(block.numbers), weights))

    def merged(self, other: "Known") -> "Known":
        mean = merged_means((self.weight, other.weight), (self.mean, other.mean))[1]
        return Known(self.weight + other.weight, mean)


class StoredDesign(BlockedDesign):
    def __init__(self, blocks: Blocks, encoding: Encoding, impute: bool) -> None:
        sources, origins = encoding.sources, encoding.origins
        n, p, opener = blocks.shape[0], len(origins), partial(_open, encoding, impute)
        super().__init__(blocks, opener, is_mostly_zero(n, p, len(sources)), p)
        self.encoding, self.impute = encoding, impute
        self.is_number = np.array([column.kind == "number" for column in encoding.columns])
        self.fixed_scale = np.where(self.is_number, np.nan, INDICATOR_SCALE)
        self.has_gaps = np.array([it.has_gaps for it in sources if it.levels is None], bool)
        self.weights: Floats | None = None  # those of a fold, whose own means fill the gaps
        self._fill: Floats | None = None

    def trained_on(self, weights: Floats | None) -> Self:
        if not self.has_gaps.any():
            return self
        trained = copy(self)
        trained.weights = np.ones(self.shape[0]) if weights is None else weights
        trained._fill = None
        return trained

    def fetch(self, columns: Ints, rows: Ints, centre: Floats, scale: Floats) -> Columns:
        design, columns = self._narrowed(columns)
        return BlockedDesign.fetch(design, columns, rows, centre, scale)

    def multiply(self, columns: Ints, coefs: Floats, rows: Ints) -> Floats:
        design, columns = self._narrowed(columns)
        return BlockedDesign.multiply(design, columns, coefs, rows)

    def first_unusable(self) -> None:
        """Each block is checked as it is opened."""

    def fold_scatters(
        self, folds: Sequence[Ints], weights: Floats | None, response: Floats
    ) -> Callable[[int | None], tuple[Scatter, Scatter]]:
        """Another fill adds a multiple of a number's indicator to it, so one pass serves all."""
        of_fold = super().fold_scatters(folds, weights, response)
        if not self.has_gaps.any():
            return of_fold
        numbers = np.flatnonzero(self.is_number)[self.has_gaps]
        gaps = np.arange(self.shape[1] - len(numbers), self.shape[1])
        fill = np.array([source.fill for source in self.encoding.sources if source.has_gaps])

        def refilled(fold: int | None) -> tuple[Scatter, Scatter]:
            training, held_out = of_fold(fold)
            known = 1 - training.mean[0, gaps]
            shift = np.divide(training.mean[0, numbers] - fill, known, -fill, where=known > 0)
            return _shifted(training, numbers, gaps, shift), _shifted(
                held_out, numbers, gaps, shift
            )

        return refilled

    def _narrowed(self, columns: Ints) -> tuple["StoredDesign", Ints]:
        """The design of only the sources of these columns, and their positions in it."""
        encoding = self.encoding
        used = np.unique(encoding.origins[columns])
        names = [encoding.sources[at].name for at in used]
        is_narrow = encoding.by_name and 0 < _NARROW * len(used) <= len(encoding.sources)
        if not is_narrow or (blocks := self.blocks.with_columns(names)) is None:
            return self, columns
        sources, kept = list(encoding.sources), np.flatnonzero(np.isin(encoding.origins, used))
        if self.weights is not None:
            numbers = encoding.origins[self.is_number].tolist()
            for at, fill in zip(numbers, self._own_fill().tolist(), strict=True):
                sources[at] = sources[at]._replace(fill=fill)
        narrow = Encoding(tuple(sources[at] for at in used), encoding.rows[kept])
        design = StoredDesign(blocks, narrow, self.impute)
        design.is_sparse, design.memory = self.is_sparse, self.memory
        return design, kept.searchsorted(columns)

    def _own_fill(self) -> Floats:
        if self._fill is None:
            assert self.weights is not None
            bands = spans(self.blocks.row_edges)
            jobs: dict[Place, Job] = {(i, 0): partial(Known.of, self.weights[b]) for i, b in bands}
            self._fill = super()._totals(self.blocks, [jobs], Known.merged)[0].mean
        return self._fill

    def _totals(self, blocks: Blocks, jobs: list[dict[Place, Job]], merge: Merge) -> list[Any]:
        if self.weights is not None:
            refill = partial(partial, _with_fill, self._own_fill())
            jobs = [{place: refill(job) for place, job in some.items()} for some in jobs]
        return super()._totals(blocks, jobs, merge)


def _with_fill(fill: Floats, job: Job, block: TableDesign) -> Any:
    block = copy(block)
    block.fill = fill
    return job(block)


def _shifted(scatter: Scatter, numbers: Ints, gaps: Ints, shift: Floats) -> Scatter:
    """The scatter once each number has gained `shift` times its indicator."""
    mean, products = scatter.mean[0].copy(), scatter.products[0].copy()
    before = products[numbers, numbers]
    mean[numbers] += shift * mean[gaps]
    products[numbers] += shift[:, None] * products[gaps]
    products[:, numbers] += shift * products[:, gaps]
    constant = numbers[products[numbers, numbers] <= 1e-12 * before]  # Only rounding is left.
    products[constant] = products[:, constant] = 0
    return Scatter(scatter.weight, mean[None], products[None])
