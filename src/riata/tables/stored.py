"""A table that stays on disk or on a cluster, encoded a block of rows at a time."""

from collections import Counter
from collections.abc import Callable, Sequence
from copy import copy
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from riata.designs.base import Design
from riata.designs.blocked import BlockedDesign, merged_means
from riata.designs.blocks import Blocks, Job, Merge, Place, Total, spans
from riata.designs.columns import Columns
from riata.designs.scatter import Scatter
from riata.designs.table import INDICATOR_SCALE, TableDesign, by_rows, known_means
from riata.runtime.arrays import Floats, Ints
from riata.tables.encoding import Contents, apply, find_gaps
from riata.tables.levels import Levels, match
from riata.tables.model import Encoding, Source
from riata.tables.names import list_names
from riata.tables.unloaded import Unloaded

_JUDGED_ROWS = 100_000
_NARROW = 4  # Reading one column in so many by itself beats sharing a pass over them all.


class StoredTable(Unloaded):
    """Blocks of whole rows: data frames or, where there are no names, arrays."""

    def __init__(self, blocks: Blocks, names: Sequence[str] | None) -> None:
        self.blocks, self.names, self.has_names = blocks, names, names is not None

    @property
    def shape(self) -> tuple[int, int]:
        return self.blocks.shape

    def learn(self, weights: Floats, impute: bool) -> tuple[Design, Encoding]:
        """Plain numbers that are not to be imputed take no pass."""
        names = self.names or [f"x{at}" for at in range(self.shape[1])]
        categories = self._categories() if self.names else set()
        sources = [Source(name, () if at in categories else None) for at, name in enumerate(names)]
        n_rows = int(np.count_nonzero(weights))
        encoding = Encoding(tuple(sources), np.full(len(names), n_rows), self.has_names)
        if categories or impute:
            encoding = self._survey(encoding, weights, impute).encoding(encoding, n_rows, impute)
        return StoredDesign(self.blocks, encoding, impute), encoding

    def apply(self, encoding: Encoding | None, impute: bool) -> tuple[Design, list[str]]:
        if encoding is None:
            positions = np.arange(self.shape[1])
            encoding = Encoding(tuple(Source(f"x{at}") for at in positions), positions, False)
        elif not self.has_names:
            encoding = Encoding(encoding.sources, encoding.rows, by_name=False)
        notices, n = [], self.shape[0]
        if any(source.levels is not None for source in encoding.sources):
            for at, counts in self._survey(encoding, np.ones(n), impute).levels.items():
                notices += _novelties(encoding.sources[at], counts, n)
        return StoredDesign(self.blocks, encoding, impute), notices

    def _categories(self) -> set[int]:
        """Text is judged on the first rows. In too few, any column would look like identifiers."""
        from riata.tables.contents import training_contents

        first, *others = (
            (i, 0) for i, band in spans(self.blocks.row_edges) if band.start < _JUDGED_ROWS
        )
        (head,) = self.blocks.totals([Total(_frame, {first: _Head.of})])
        if not head.positions:
            return head.declared
        if others:
            jobs: dict[Place, Job] = dict.fromkeys(others, partial(_text, head.positions))
            (rest,) = self.blocks.totals([Total(_frame, jobs, _stacked)])
            head = head._replace(text=_stacked(head.text, rest))
        found = training_contents(_frame(head.text)).categories
        return head.declared | {head.positions[at] for at in found}

    def _survey(self, encoding: Encoding, weights: Floats, impute: bool) -> "_Survey":
        bands = spans(self.blocks.row_edges)
        jobs: dict[Place, Job] = {(i, 0): partial(_Survey.of, weights[band]) for i, band in bands}
        opener = partial(_checked_contents, encoding, impute)
        return self.blocks.totals([Total(opener, jobs, _Survey.merged)])[0]


def _frame(stored: Any) -> Any:
    from riata.tables.frames import Frame

    return Frame.of(stored)


class _Head(NamedTuple):
    declared: set[int]  # the columns that have a categorical type
    positions: list[int]  # of those whose values must be looked at
    text: Any  # their first rows

    @classmethod
    def of(cls, frame: Any) -> "_Head":
        declared = {at for at, kind in enumerate(frame.kinds) if kind == "category"}
        positions = [at for at, it in enumerate(frame.kinds) if it in ("text", "date", "nested")]
        return cls(declared, positions, _text(positions, frame) if positions else None)


def _text(positions: list[int], frame: Any) -> Any:
    return frame.pick(positions).data.head(_JUDGED_ROWS).to_native()


def _stacked(top: Any, bottom: Any) -> Any:
    import narwhals.stable.v2 as nw

    return nw.concat([nw.from_native(top), nw.from_native(bottom)]).to_native()


def _contents(encoding: Encoding, stored: Any) -> Contents:
    if encoding.by_name:
        from riata.tables.contents import scoring_contents

        return scoring_contents(_frame(stored), encoding)
    if hasattr(type(stored), "columns"):
        numbers = _frame(stored).matrix()
    else:
        numbers = stored.toarray() if hasattr(stored, "toarray") else np.ma.filled(stored, np.nan)
    return Contents(range(numbers.shape[1]), numbers, {})


def _checked_contents(encoding: Encoding, impute: bool, stored: Any) -> Contents:
    contents = _contents(encoding, stored)
    find_gaps(contents, impute)
    return contents


def _open(encoding: Encoding, impute: bool, stored: Any) -> Design:
    return apply(_contents(encoding, stored), encoding, impute)[0]


class _Known(NamedTuple):
    """Of each number: the weight of the rows in which it is known, and its mean there."""

    weight: Floats
    mean: Floats

    @classmethod
    def of(cls, weights: Floats, block: Contents | TableDesign) -> "_Known":
        return cls(weights @ ~np.isnan(block.numbers), known_means(by_rows(block.numbers), weights))

    def merged(self, other: "_Known") -> "_Known":
        mean = merged_means((self.weight, other.weight), (self.mean, other.mean))[1]
        return _Known(self.weight + other.weight, mean)


class _Survey(NamedTuple):
    """What an encoding needs to know of the rows that have weight."""

    known: _Known
    gaps: Ints
    levels: dict[int, Counter[str | None]]

    @classmethod
    def of(cls, weights: Floats, contents: Contents) -> "_Survey":
        rows = np.flatnonzero(weights)
        levels = {
            at: +Counter(dict(zip(column.words, column.counts(rows).tolist(), strict=True)))
            for at, column in contents.categories.items()
        }
        return cls(_Known.of(weights, contents), np.isnan(contents.numbers)[rows].sum(0), levels)

    def merged(self, other: "_Survey") -> "_Survey":
        levels = {at: counts + other.levels[at] for at, counts in self.levels.items()}
        return _Survey(self.known.merged(other.known), self.gaps + other.gaps, levels)

    def encoding(self, draft: Encoding, n_rows: int, impute: bool) -> Encoding:
        sources, rows = [], []
        numbers = zip(self.known.mean.tolist(), self.gaps.tolist(), strict=True)
        for at, (name, *_) in enumerate(draft.sources):
            if at in self.levels:
                seen = _in_order(self.levels[at])
                reference = seen.pop(0) if len(seen) == 2 else None
                sources.append(Source(name, tuple(seen), reference))
                rows += [self.levels[at][word] for word in seen]
            else:
                mean, gaps = next(numbers)
                sources.append(Source(name, fill=mean if impute else None, has_gaps=gaps > 0))
                rows.append(n_rows - gaps)
        return Encoding(tuple(sources), np.append(rows, self.gaps[self.gaps > 0]), draft.by_name)


def _in_order(counts: Counter[str | None]) -> list[str | None]:
    return [word for word in Levels.of(list(counts), np.empty(0, int)).words if word in counts]


def _novelties(source: Source, counts: Counter[str | None], n: int) -> list[str]:
    known = (*(source.levels or ()), *([] if source.reference is None else [source.reference]))
    words = _in_order(counts)
    new = [word for word, at in zip(words, match(words, known), strict=True) if at < 0]
    if not (new and source.knows_levels):
        return []
    shown = list_names(["(missing)" if word is None else word for word in new])
    return [f"{source.name!r} has {shown} in {sum(counts[word] for word in new):,} of {n:,} rows"]


class StoredDesign(BlockedDesign):
    def __init__(self, blocks: Blocks, encoding: Encoding, impute: bool) -> None:
        sources, origins = encoding.sources, encoding.origins
        n, p, opener = blocks.shape[0], len(origins), partial(_open, encoding, impute)
        super().__init__(blocks, opener, p > 3 * len(sources) and n * p > 1 << 23, p)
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
            jobs: dict[Place, Job] = {(i, 0): partial(_Known.of, self.weights[b]) for i, b in bands}
            self._fill = super()._totals(self.blocks, [jobs], _Known.merged)[0].mean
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
