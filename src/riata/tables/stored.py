"""A table that stays on disk or on a cluster, and how its encoding is learned block by block."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from riata.designs.base import Design
from riata.designs.blocks import Blocks, Job, Place, Total, spans
from riata.runtime.arrays import Floats, Ints
from riata.tables.encoding import Contents, encoding_of, find_gaps, new_levels
from riata.tables.levels import Levels, Tally
from riata.tables.model import Encoding, Source
from riata.tables.stored_design import Known, StoredDesign, block_contents, block_frame
from riata.tables.unloaded import Unloaded

_JUDGED_ROWS = 100_000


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
            survey = self._survey(encoding, weights, impute)
            means = survey.known.mean.tolist() if impute else [None] * len(survey.gaps)
            labels = self.names or range(len(names))
            encoding = encoding_of(labels, survey.tallies(), means, survey.gaps, n_rows)
        return StoredDesign(self.blocks, encoding, impute), encoding

    def apply(self, encoding: Encoding | None, impute: bool) -> tuple[Design, list[str]]:
        if encoding is None:
            positions = np.arange(self.shape[1])
            encoding = Encoding(tuple(Source(f"x{at}") for at in positions), positions, False)
        elif not self.has_names:
            encoding = Encoding(encoding.sources, encoding.rows, by_name=False)
        notices, n = [], self.shape[0]
        if any(source.levels is not None for source in encoding.sources):
            for at, tally in self._survey(encoding, np.ones(n), impute).tallies().items():
                notices += new_levels(encoding.sources[at], tally)
        return StoredDesign(self.blocks, encoding, impute), notices

    def _categories(self) -> set[int]:
        """Text is judged on the first rows. In too few, any column would look like identifiers."""
        from riata.tables.contents import training_contents

        first, *others = (
            (i, 0) for i, band in spans(self.blocks.row_edges) if band.start < _JUDGED_ROWS
        )
        (head,) = self.blocks.totals([Total(block_frame, {first: _Head.of})])
        if not head.positions:
            return head.declared
        if others:
            jobs: dict[Place, Job] = dict.fromkeys(others, partial(_text, head.positions))
            (rest,) = self.blocks.totals([Total(block_frame, jobs, _stacked)])
            head = head._replace(text=_stacked(head.text, rest))
        found = training_contents(block_frame(head.text)).categories
        return head.declared | {head.positions[at] for at in found}

    def _survey(self, encoding: Encoding, weights: Floats, impute: bool) -> "_Survey":
        bands = spans(self.blocks.row_edges)
        jobs: dict[Place, Job] = {(i, 0): partial(_Survey.of, weights[band]) for i, band in bands}
        opener = partial(_checked_contents, encoding, impute)
        return self.blocks.totals([Total(opener, jobs, _Survey.merged)])[0]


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


def _checked_contents(encoding: Encoding, impute: bool, stored: Any) -> Contents:
    contents = block_contents(encoding, stored)
    find_gaps(contents, impute)
    return contents


class _Survey(NamedTuple):
    """What an encoding needs to know of the rows that have weight."""

    known: Known
    gaps: Ints
    levels: dict[int, Counter[str | None]]

    @classmethod
    def of(cls, weights: Floats, contents: Contents) -> "_Survey":
        rows = np.flatnonzero(weights)
        levels = {at: Counter(column.tally(rows)) for at, column in contents.categories.items()}
        return cls(Known.of(weights, contents), np.isnan(contents.numbers)[rows].sum(0), levels)

    def merged(self, other: "_Survey") -> "_Survey":
        levels = {at: counts + other.levels[at] for at, counts in self.levels.items()}
        return _Survey(self.known.merged(other.known), self.gaps + other.gaps, levels)

    def tallies(self) -> dict[int, Tally]:
        return {at: _in_order(counts) for at, counts in self.levels.items()}


def _in_order(counts: Counter[str | None]) -> Tally:
    words = Levels.of(list(counts), np.empty(0, int)).words
    return {word: counts[word] for word in words if word in counts}
