"""Columns of pandas, Polars and Arrow frames as NumPy arrays. Importing this loads Narwhals."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np

from riata.runtime.arrays import Floats, Ints
from riata.tables.levels import Levels, is_missing, spell

_BLOCK_ENTRIES = 1 << 19
_LEAST_BLOCK_ROWS = 4096


class Frame(NamedTuple):
    data: nw.DataFrame[Any]
    names: list[str]
    dtypes: list[Any]

    @classmethod
    def of(cls, table: Any) -> "Frame | None":
        """None for anything that is not a data frame."""
        data = nw.from_native(table, pass_through=True)
        if isinstance(data, nw.LazyFrame):
            raise ValueError("the data frame is lazy: collect it into memory first")
        if not isinstance(data, nw.DataFrame):
            return None
        names = [str(name) for name in data.columns]
        if len(set(names)) < len(names):
            raise ValueError("two of the data frame's columns have names that read the same")
        return cls(data, names, data.schema.dtypes())

    def pick(self, positions: Sequence[int]) -> "Frame":
        if list(positions) == list(range(len(self.names))):
            return self
        names, dtypes = ([field[at] for at in positions] for field in self[1:])
        return Frame(self.data[:, positions], names, dtypes)

    def is_numeric(self, position: int) -> bool:
        return self.dtypes[position].is_numeric()

    def is_declared(self, position: int) -> bool:
        """Whether the column's type says that it holds categories."""
        return self.dtypes[position] in (nw.Categorical, nw.Enum, nw.Boolean)

    def distinct(self, position: int) -> tuple[list[Any], Ints]:
        """The column's distinct values, and each row's index among them, which is -1 for a null."""
        # Narwhals has no call for this, and each library's own is many times faster than a join.
        column, dtype = self.data[:, position].to_native(), self.dtypes[position]
        refusal = f"column {self.names[position]!r} holds neither numbers nor text"
        if dtype.is_nested():
            raise ValueError(f"{refusal}, but {dtype}")
        if self.data.implementation.is_polars():
            values = column.drop_nulls().unique()
            if not len(values):
                return [], np.full(len(column), -1)
            codes = column.replace_strict(values, np.arange(len(values), dtype="i4"), default=-1)
            return values.to_list(), codes.to_numpy()
        if self.data.implementation.is_pyarrow():
            encoded = column.combine_chunks().dictionary_encode()
            codes = encoded.indices.cast("int64").fill_null(-1)
            return encoded.dictionary.to_pylist(), codes.to_numpy()
        try:
            codes, values = column.factorize()
        except TypeError as error:
            raise ValueError(f"{refusal}: {error}") from None
        return values.tolist(), codes

    def levels(self, position: int) -> Levels:
        return Levels.of(*self.distinct(position))

    def matrix(self) -> np.ndarray:
        """All the columns as numbers, with NaN in gaps. A view, where the library has one."""
        if all(dtype.is_float() or dtype.is_integer() for dtype in self.dtypes):
            array = np.asarray(self.data.to_native())
            if array.dtype != object:
                return array
        return self.numbers()

    def numbers(self) -> Floats:
        """As `matrix`, in float64 and by rows. A block at a time, so that there is one copy."""
        n, width = len(self.data), len(self.names)
        numbers = np.empty((n, width))
        plain = [at for at in range(width) if self.is_numeric(at)]
        for at in sorted(set(range(width)).difference(plain)):
            numbers[:, at] = self._parsed(at)
        if plain:
            data, length = self.pick(plain).data, max(_LEAST_BLOCK_ROWS, _BLOCK_ENTRIES // width)
            columns = plain if len(plain) < width else slice(None)
            for top in range(0, n, length):
                numbers[top : top + length, columns] = _floats(data[top : top + length])
        return numbers

    def _parsed(self, position: int) -> Floats:
        """The numbers in a column whose type is not numeric."""
        values, codes = self.distinct(position)
        parsed = np.full(len(values) + 1, np.nan)
        for code, value in enumerate(values):
            try:
                parsed[code] = np.nan if is_missing(value) else float(value)
            except (TypeError, ValueError):
                if code in codes:
                    raise ValueError(
                        f"column {self.names[position]!r} must hold numbers, but has "
                        f"{spell(value)[:60]!r} in row {(codes == code).argmax()}"
                    ) from None
        return parsed[codes]


def _floats(data: nw.DataFrame[Any]) -> Floats:
    if data.implementation.is_pandas_like():  # Its nullable types would come as objects.
        return data.to_native().to_numpy(float, na_value=np.nan)
    return data.select(nw.all().cast(nw.Float64)).to_numpy()


def column_names(values: Any) -> tuple[str, ...]:
    """The name of a series or those of a frame's columns, if they have any."""
    data = nw.from_native(values, pass_through=True, allow_series=True)
    if isinstance(data, nw.DataFrame):
        return tuple(map(str, data.columns))
    is_named = isinstance(data, nw.Series) and data.name not in (None, "")
    return (str(data.name),) if is_named else ()
