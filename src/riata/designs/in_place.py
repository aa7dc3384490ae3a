"""A working set that stays in its storage, and is read again for each product."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar, Self, cast

import numpy as np
from numpy.typing import DTypeLike

from riata.designs.base import Design
from riata.designs.columns import Columns
from riata.designs.memory import working_set_bytes
from riata.runtime.arrays import Floats, Ints
from riata.runtime.threads import checkpoint

_BAND = 2048  # So many rows make adding up the bands' Gram matrices cheap.


@dataclass(frozen=True)
class InPlace:
    """`(X[rows, columns] - centre) * scale`, of which a band of rows is in memory at a time."""

    design: "Fetched"
    columns: Ints
    rows: Ints
    centre: Floats
    scale: Floats

    @property
    def values(self) -> Floats:
        return self.dense()

    def dense(self) -> Floats:
        return self._fetch(slice(None)).dense()

    def pick(self, which: Ints) -> Self:
        columns, centre, scale = self.columns[which], self.centre[which], self.scale[which]
        return replace(self, columns=columns, centre=centre, scale=scale)

    def combine(self, coefs: Floats) -> Floats:
        used = np.flatnonzero(coefs.any(axis=0))
        picked, coefs = self.pick(used), coefs.take(used, axis=1)
        return np.hstack([picked._fetch(band).combine(coefs) for band in self._bands()])

    def correlate(self, vectors: Floats) -> Floats:
        return self._total(lambda band: self._fetch(band).correlate(vectors[:, band].copy()))

    def gram(self, weights: Floats, dtype: DTypeLike = float) -> Floats:
        return self._total(lambda band: self._fetch(band).gram(weights[band], dtype))

    def _bands(self) -> list[slice]:
        return [slice(top, top + _BAND) for top in range(0, len(self.rows), _BAND)]

    def _fetch(self, band: slice) -> Columns:
        checkpoint()
        rows = self.rows[band]
        Design.require_room(self.design, len(self.columns), len(rows))
        return self.design.fetch(self.columns, rows, self.centre, self.scale)

    def _total(self, term: Callable[[slice], Floats]) -> Floats:
        first, *others = self._bands()
        total = term(first)
        for band in others:
            total += term(band)
        return total


class Fetched(Design):
    """A storage outside this process's memory, from which only a small working set is fetched."""

    memory: float
    most_fetched: float = 1 << 30  # bytes, below which columns in memory are the quicker
    in_place: ClassVar = InPlace

    @abstractmethod
    def fetch(self, columns: Ints, rows: Ints, centre: Floats, scale: Floats) -> Columns:
        """As `take`, but always into memory."""

    def leaves_in_place(self, columns: int, rows: int) -> bool:
        is_large = working_set_bytes(columns, rows) > min(self.memory, self.most_fetched)
        return is_large and columns < rows

    def require_room(self, columns: int, rows: int) -> None:
        """Of columns that stay in place, the solvers hold only the Gram matrix."""
        super().require_room(columns, columns if self.leaves_in_place(columns, rows) else rows)

    def take(self, columns: Ints, rows: Ints, centre: Floats, scale: Floats) -> Columns:
        self.require_room(len(columns), len(rows))
        if self.leaves_in_place(len(columns), len(rows)):
            return cast(Columns, self.in_place(self, columns, rows, centre, scale))
        return self.fetch(columns, rows, centre, scale)
