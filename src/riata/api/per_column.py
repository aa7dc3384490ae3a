"""Options that are given for each column: by position, or for a data frame by name."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from riata.api.arrays import read_labels, real_array, require
from riata.runtime.arrays import Bools, Floats, Ints
from riata.tables.model import Encoding
from riata.tables.names import resolve_names


class PerColumn(NamedTuple):
    """What is said of a table's column holds for all the columns that are made from it."""

    p: int
    encoding: Encoding | None

    def penalty_factor(self, given: Any) -> Floats | None:
        if given is None:
            return None
        factor = self._numbers("penalty_factor", given, 1.0)
        self._require("penalty_factor", factor >= 0, "is negative or NaN")
        return factor

    def bounds(self, given: Any) -> tuple[Floats, Floats] | None:
        if given is None:
            return None
        for pair in given.values() if isinstance(given, Mapping) else [given]:
            if not hasattr(pair, "__getitem__") or np.isscalar(pair) or len(pair) != 2:
                raise ValueError(
                    "bounds must be a pair, (lower, upper), or a dict of pairs by name"
                )
        if isinstance(given, Mapping):
            given = [{name: pair[side] for name, pair in given.items()} for side in (0, 1)]
        lower = self._numbers("bounds", given[0], -np.inf)
        upper = self._numbers("bounds", given[1], np.inf)
        self._require("bounds", (lower <= 0) & (upper >= 0), "must contain 0, but do not")
        return lower, upper

    def groups(self, given: Any, factor: Floats | None) -> Ints | None:
        if given is None:
            return None
        if isinstance(given, str):
            if given != "columns":
                raise ValueError(f"feature_groups must be labels or 'columns', not {given!r}")
            groups = self._origins("feature_groups")
        elif self._is_by_name(given):
            names, labels = zip(*given.items(), strict=True) if len(given) else ((), ())
            numbered = read_labels("feature_groups", np.array(labels, object), len(names), "name")
            entry = self._entries("feature_groups", names)
            alone = len(names) + np.arange(self.p)
            groups = np.where(entry < 0, alone, np.append(numbered, 0)[entry])
            groups = np.unique(groups, return_inverse=True)[1]
        elif np.shape(given) == (self._width(),):
            groups = read_labels("feature_groups", given, self._width(), "column")
            groups = groups[self._origins("feature_groups")]
        else:
            groups = read_labels("feature_groups", given, self.p, "column")
        if factor is not None:
            least = np.full(self.p, np.inf)
            np.minimum.at(least, groups, factor)
            self._require(
                "penalty_factor",
                (factor == least[groups]) | (factor == np.inf),
                "must be the same throughout a group (or inf, to leave a column out), but differs",
            )
        return groups

    def _numbers(self, option: str, given: Any, default: float) -> Floats:
        if self._is_by_name(given):
            stated = {name: value for name, value in given.items() if value is not None}
            values, entry = real_array(option, list(stated.values())), self._entries(option, stated)
            if values.ndim != 1:
                raise ValueError(f"{option} must give one number for each name")
            return np.append(values, default)[entry]
        values = real_array(option, default if given is None else given).astype(float)
        if values.shape in ((), (self.p,)):
            return np.broadcast_to(values, self.p).copy()
        if values.shape != (self._width(),):
            raise ValueError(
                f"{option} must be one number, or {self._width()}, one a column, not {values.shape}"
            )
        return np.append(values, default)[self._origins(option)]

    def _is_by_name(self, given: Any) -> bool:
        """A pandas series indexed by names counts: by position it could be out of order."""
        is_series = self.encoding is not None and self.encoding.by_name and hasattr(given, "items")
        return isinstance(given, Mapping) or (
            is_series and all(isinstance(name, str) for name, _ in given.items())
        )

    def _entries(self, option: str, names: Any) -> Ints:
        """For each column, the position of the name that speaks for it, or -1 if none does."""
        if self.encoding is None or not self.encoding.by_name:
            raise ValueError(f"{option} is given by name, but X is not a data frame")
        sources, made = [source.name for source in self.encoding.sources], self.encoding.names
        try:
            resolved = resolve_names(map(str, names), [*sources, *made])
        except ValueError as error:
            raise ValueError(f"{option}: {error}") from None
        position = {name: at for at, name in enumerate(resolved)}
        own, whole = ([position.get(name, -1) for name in listed] for listed in (made, sources))
        return np.where(np.array(own) >= 0, own, np.append(whole, -1)[self._origins(option)])

    def _origins(self, option: str) -> Ints:
        """The table's column that speaks for each column, or -1."""
        if self.encoding is None:
            return np.arange(self.p)
        origins = self.encoding.origins.copy()
        if option == "bounds":  # They are in a number's units, which its indicator does not share.
            origins[self.p - sum(source.has_gaps for source in self.encoding.sources) :] = -1
        return origins

    def _width(self) -> int:
        return self.p if self.encoding is None else len(self.encoding.sources)

    def _require(self, option: str, is_fine: Bools, complaint: str) -> None:
        if self.encoding is not None and self.encoding.by_name and not is_fine.all():
            name = self.encoding.names[is_fine.argmin()]
            raise ValueError(f"{option} {complaint} in column {name!r}")
        require(option, is_fine, complaint, "column")
