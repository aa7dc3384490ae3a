"""From a table's columns to a design: learning an encoding, and applying it to new rows."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from riata.designs.base import Design
from riata.designs.dense import DenseDesign
from riata.designs.table import Layout, TableDesign, by_rows, known_means
from riata.runtime.arrays import Floats, Ints
from riata.tables.levels import Levels, Tally, match
from riata.tables.model import Encoding, Source
from riata.tables.names import list_names

_BAND = 1 << 14  # Rows whose codes stay in cache while each column is written.


class Contents(NamedTuple):
    """A table's columns, sorted into numbers and categories."""

    names: Sequence[str] | range  # an array's columns have only their positions
    numbers: np.ndarray  # (n, those that are not categories), with NaN in gaps
    categories: dict[int, Levels]  # by position among the names, in order

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.numbers), len(self.names)


def learn(contents: Contents, weights: Floats, impute: bool) -> tuple[Design, Encoding]:
    """Only rows with weight count, so that a weight of 0 is the same as no row."""
    names, numbers, categories = contents
    n_rows = int(np.count_nonzero(weights))
    rows = slice(None) if n_rows == len(weights) else np.flatnonzero(weights)
    # Plain numbers are checked by the fit's own first pass.
    with_gaps = find_gaps(contents, impute) if categories or impute else []
    is_plain = not (categories or with_gaps)
    gaps, means = np.zeros(numbers.shape[1], int), [None] * numbers.shape[1]
    gaps[with_gaps] = [np.isnan(numbers[:, at])[rows].sum() for at in with_gaps]
    if not is_plain:
        contents = contents._replace(numbers=by_rows(numbers))
    if impute and is_plain:
        means = DenseDesign(numbers).moments(weights, np.empty((0, len(weights)))).mean.tolist()
    elif impute:
        means = known_means(contents.numbers, weights).tolist()

    tallies = {at: levels.tally(rows) for at, levels in categories.items()}
    encoding = encoding_of(names, tallies, means, gaps, n_rows)
    return DenseDesign(numbers) if is_plain else _table(contents, encoding)[0], encoding


def encoding_of(
    names: Sequence[str] | range,
    tallies: dict[int, Tally],
    means: Sequence[float | None],
    gaps: Ints,
    n_rows: int,
) -> Encoding:
    """From each category's tally, by position, and from each number's mean and count of gaps."""
    sources, rows, of_numbers = [], [], zip(means, gaps.tolist(), strict=True)
    for at, name in enumerate(names):
        name = name if isinstance(name, str) else f"x{name}"
        if at in tallies:
            seen = list(tallies[at])
            reference = seen.pop(0) if len(seen) == 2 else None
            sources.append(Source(name, tuple(seen), reference))
            rows += [tallies[at][word] for word in seen]
        else:
            mean, absent = next(of_numbers)
            sources.append(Source(name, fill=mean, has_gaps=absent > 0))
            rows.append(n_rows - absent)
    return Encoding(tuple(sources), np.append(rows, gaps[gaps > 0]), not isinstance(names, range))


def apply(contents: Contents, encoding: Encoding, impute: bool) -> tuple[Design, list[str]]:
    """The design of new rows, and a clause for each column that has new categories."""
    with_gaps = find_gaps(contents, impute)
    if with_gaps or contents.categories or len(encoding.origins) > len(encoding.sources):
        return _table(contents, encoding)
    return DenseDesign(contents.numbers), []


def find_gaps(contents: Contents, impute: bool) -> list[int]:
    """Which numbers have gaps. Refuses infinities, and gaps that are not to be imputed."""
    names, numbers, categories = contents
    with np.errstate(all="ignore"):
        doubtful = np.flatnonzero(~np.isfinite(numbers.sum(axis=0, dtype=float))).tolist()
    positions = np.delete(np.arange(len(names)), list(categories))
    with_gaps, first_gap = [], {}
    for at in doubtful:
        column, position = numbers[:, at].copy(), int(positions[at])
        if (infinite := np.isinf(column)).any():
            place = f"row {infinite.argmax()}, column {names[position]!r}"
            raise ValueError(f"X is infinite in {place}")
        if (absent := np.isnan(column)).any():
            with_gaps.append(at)
            first_gap[position] = absent.argmax()
    if impute:
        return with_gaps
    for position, (words, codes) in categories.items():
        if (absent := codes == len(words) - 1).any():
            first_gap[position] = absent.argmax()
    if not first_gap:
        return []
    first, *others = sorted(first_gap)
    also = f", and has gaps in {list_names([str(names[at]) for at in others], 30)}" * bool(others)
    raise ValueError(
        f"X is missing (NaN or null) in row {first_gap[first]}, column {names[first]!r}{also}. "
        'To have gaps filled, fit with missing="impute".'
    )


def _table(contents: Contents, encoding: Encoding) -> tuple[TableDesign, list[str]]:
    sources, origins, numbers = encoding.sources, encoding.origins, contents.numbers
    p = len(origins)
    is_number = np.array([source.levels is None for source in sources])
    has_gaps = np.array([source.has_gaps for source in sources])
    first_gap, first_gap_code = p - has_gaps.sum(), len(contents.categories)
    starts = origins[:first_gap].searchsorted(np.arange(len(sources)))
    width = first_gap_code + has_gaps.sum()
    code_type = np.uint16 if p + width <= 1 << 16 else np.uint32
    codes: Ints = np.empty((len(numbers), width), np.dtype(code_type))

    lookups, notices = [], []
    for k, (at, levels) in enumerate(contents.categories.items()):
        source, found = sources[at], _positions(levels.words, sources[at])
        if levels.counts()[found < 0].any():
            notices += new_levels(source, levels.tally())
        has_indicator = (found >= 0) & (found < len(source.levels or ()))
        lookups.append(np.where(has_indicator, starts[at] + found, p + k).astype(codes.dtype))
    with_gaps = np.flatnonzero(has_gaps[is_number])
    choices = np.arange(first_gap, p), np.arange(p + first_gap_code, p + width)
    for top in range(0, len(codes), _BAND):
        band = slice(top, top + _BAND)
        for k, (lookup, levels) in enumerate(
            zip(lookups, contents.categories.values(), strict=True)
        ):
            codes[band, k] = lookup.take(levels.codes[band])
        absent = np.isnan(numbers[band])[:, with_gaps]
        codes[band, first_gap_code:] = np.where(absent, *(it.astype(codes.dtype) for it in choices))

    homes = np.where(is_number, is_number.cumsum(), (~is_number).cumsum())[origins] - 1
    homes[first_gap:] = np.arange(first_gap_code, width)
    gaps = np.where(has_gaps, first_gap + has_gaps.cumsum() - 1, -1)
    layout = Layout(starts[is_number], gaps[is_number], homes)
    fill = np.array([source.fill or 0.0 for source in sources])[is_number]
    return TableDesign(numbers, codes, layout, fill), notices


def new_levels(source: Source, tally: Tally) -> list[str]:
    """A clause on the words that the model has not seen, if there are any."""
    new = [word for word, at in zip(tally, _positions(tally, source), strict=True) if at < 0]
    if not (new and source.knows_levels):
        return []
    shown = list_names(["(missing)" if word is None else word for word in new])
    rows = f"{sum(tally[word] for word in new):,} of {sum(tally.values()):,} rows"
    return [f"{source.name!r} has {shown} in {rows}"]


def _positions(words: Iterable[str | None], source: Source) -> Ints:
    """Among the source's levels and then its reference, or else -1."""
    reference = () if source.reference is None else (source.reference,)
    return match(words, (*(source.levels or ()), *reference))
