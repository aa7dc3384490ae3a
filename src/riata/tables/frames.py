"""Columns of pandas, Polars and Arrow frames as NumPy arrays. Importing this loads Narwhals."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from riata.runtime.arrays import Floats, Ints
from riata.tables.levels import Levels, is_missing, spell

_BLOCK_ENTRIES = 1 << 19
_LEAST_BLOCK_ROWS = 4096
_SHORT_COLUMN = 4096  # Python numbers this many values before Polars has planned a query.

# What a column's type says. "category" is declared as one; "text" has to be looked at.
Kind = Literal["float", "integer", "decimal", "category", "text", "date", "nested"]
_PLAIN = ("float", "integer")  # NumPy has these types too.


class Frame(NamedTuple):
    data: nw.DataFrame[Any]
    names: list[str]
    kinds: list[Kind]

    @classmethod
    def of(cls, table: Any) -> "Frame | None":
        """None for anything that is not a data frame."""
        data = nw.from_native(table, pass_through=True)
        if isinstance(data, nw.LazyFrame):
            raise ValueError("the data frame is lazy: collect it into memory first")
        if not isinstance(data, nw.DataFrame):
            if not hasattr(table, "__arrow_c_stream__"):
                return None
            data = nw.from_arrow(table, backend="polars")  # An Arrow record batch, for one.
        names = [str(name) for name in data.columns]
        if len(set(names)) < len(names):
            raise ValueError("two of the data frame's columns have names that read the same")
        return cls(data, names, _kinds(data))

    def pick(self, positions: Sequence[int]) -> "Frame":
        if list(positions) == list(range(len(self.names))):
            return self
        names, kinds = [self.names[at] for at in positions], [self.kinds[at] for at in positions]
        if self.data.implementation.is_polars():  # Its `select` would plan a query of them all.
            columns = self.data.to_native().get_columns()
            data = nw.get_native_namespace(self.data).DataFrame([columns[at] for at in positions])
            return Frame(nw.from_native(data), names, kinds)
        return Frame(self.data[:, positions], names, kinds)

    def column(self, position: int) -> Any:
        """In its library's own type."""
        native, library = self.data.to_native(), self.data.implementation
        if library.is_polars():
            return native.to_series(position)
        return native.column(position) if library.is_pyarrow() else native.iloc[:, position]

    def distinct(self, position: int) -> tuple[list[Any], Ints]:
        """The column's distinct values, and each row's index among them. A null may be -1."""
        # Narwhals has no call for this, and each library's own is many times faster than a join.
        column, library = self.column(position), self.data.implementation
        try:
            if self.kinds[position] == "nested":
                raise TypeError("its entries have parts")
            if library.is_polars():
                return _distinct_in_polars(column)
            if library.is_pyarrow():
                encoded = column.combine_chunks().dictionary_encode()
                codes = encoded.indices.cast("int64").fill_null(-1)
                return encoded.dictionary.to_pylist(), codes.to_numpy()
            codes, values = column.array.factorize()
            return values.tolist(), codes
        except TypeError as error:
            name = self.names[position]
            raise ValueError(f"column {name!r} holds neither numbers nor text: {error}") from None

    def levels(self, position: int) -> Levels:
        return Levels.of(*self.distinct(position))

    def matrix(self) -> np.ndarray:
        """All the columns as numbers, with NaN in gaps. A view, where the library has one."""
        if all(kind in _PLAIN for kind in self.kinds):
            array = np.asarray(self.data.to_native())
            if array.dtype != object:
                return array
        return self.numbers()

    def numbers(self) -> Floats:
        """As `matrix`, in float64 and by rows. A block at a time, so that there is one copy."""
        n, width = len(self.data), len(self.names)
        numbers = np.empty((n, width))
        plain = [at for at, kind in enumerate(self.kinds) if kind in _PLAIN]
        for at in sorted(set(range(width)).difference(plain)):
            numbers[:, at] = self._parsed(at)
        if plain:
            data, length = self.pick(plain).data, max(_LEAST_BLOCK_ROWS, _BLOCK_ENTRIES // width)
            columns = plain if len(plain) < width else slice(None)
            for top in range(0, n, length):
                block = data if n <= length else data[top : top + length]
                numbers[top : top + length, columns] = _floats(block)
        return numbers

    def _parsed(self, position: int) -> Floats:
        """The numbers in a column of any other type."""
        if self.kinds[position] == "decimal":
            return self.data[:, position].cast(nw.Float64).to_numpy()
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


def _kinds(data: nw.DataFrame[Any]) -> list[Kind]:
    """Narwhals is asked once for each type: a wide table has few, and asking is slow."""
    native = data.to_native()
    types = native.schema.types if data.implementation.is_pyarrow() else native.dtypes
    by_class = data.implementation.is_polars()  # Its types are slow to compare.
    keys = [type(it) if by_class or hasattr(it, "categories") else it for it in types]
    examples = dict(zip(keys, data.columns, strict=True))
    kinds = {key: _kind(data.get_column(name).dtype) for key, name in examples.items()}
    return [kinds[key] for key in keys]


def _kind(dtype: Any) -> Kind:
    if dtype in (nw.Decimal, nw.Int128, nw.UInt128):
        return "decimal"
    if dtype.is_numeric():
        return "integer" if dtype.is_integer() else "float"
    if dtype in (nw.Categorical, nw.Enum, nw.Boolean):
        return "category"
    return "date" if dtype.is_temporal() else "nested" if dtype.is_nested() else "text"


def _distinct_in_polars(column: Any) -> tuple[list[Any], Ints]:
    import polars as pl

    if len(column) <= _SHORT_COLUMN or column.dtype == pl.Object:
        entries = column.to_list()
        index = {value: at for at, value in enumerate(dict.fromkeys(entries))}
        return list(index), np.fromiter(map(index.get, entries), int, len(entries))
    if column.dtype == pl.Enum:
        values, codes = column.dtype.categories, column.to_physical()
    else:
        values = column.unique().drop_nulls()
        codes = column.replace_strict(values, np.arange(len(values), dtype="i4"), default=None)
    return values.to_list(), codes.cast(pl.Int32).fill_null(-1).to_numpy()


def _floats(data: nw.DataFrame[Any]) -> np.ndarray:
    if data.implementation.is_pandas_like():  # Its nullable types would come as objects.
        return data.to_native().to_numpy(float, na_value=np.nan)
    return np.asarray(data.to_native())


def column_names(values: Any) -> tuple[str, ...]:
    """The name of a series or those of a frame's columns, if they have any."""
    data = nw.from_native(values, pass_through=True, allow_series=True)
    if isinstance(data, nw.DataFrame):
        return tuple(map(str, data.columns))
    is_named = isinstance(data, nw.Series) and data.name not in (None, "")
    return (str(data.name),) if is_named else ()
