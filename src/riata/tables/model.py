"""A fitted model as plain records, which hold nothing of any single training row."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from riata.runtime.arrays import Floats, Ints


class Baseline(NamedTuple):
    """A Cox model's cumulative hazard for a linear predictor of 0, as a step function."""

    times: Floats
    log_cumulative_hazard: Floats


class Source(NamedTuple):
    """A column of the user's table, and what the fit learned of it."""

    name: str
    # The categories that have an indicator, with None for the missing one. None for a number.
    levels: tuple[str | None, ...] | None = None
    reference: str | None = None  # of exactly two categories, the one with no indicator
    fill: float | None = None  # with missing="impute", what stands in for a missing number
    has_gaps: bool = False  # whether a number has an indicator of the rows in which it is missing
    knows_levels: bool = True  # False if a model file left out the names of unselected levels


class Column(NamedTuple):
    """A column that has a coefficient: a number, or an indicator that Riata made."""

    source: str
    kind: Literal["number", "level", "missing"]  # "missing" is for numbers and categories alike
    level: str | None
    rows: int  # training rows in which an indicator is 1, or a number is known


@dataclass(frozen=True, eq=False)
class Encoding:
    """How a table becomes columns: each source's in turn, then the indicators of numbers' gaps."""

    sources: tuple[Source, ...]
    rows: Ints  # (p,) as in `Column`; a model file keeps them only for selected columns
    by_name: bool = True  # False for an array, whose columns go by position

    @cached_property
    def origins(self) -> Ints:
        """(p,) the position in `sources` of the one that each column comes from."""
        widths = [1 if source.levels is None else len(source.levels) for source in self.sources]
        gaps = np.flatnonzero([source.has_gaps for source in self.sources])
        return np.concatenate([np.arange(len(widths)).repeat(widths), gaps])

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        made: list[tuple[str, Any, str | None]] = []
        for name, levels, *_ in self.sources:
            if levels is None:
                made.append((name, "number", None))
            else:
                made += [(name, "missing" if level is None else "level", level) for level in levels]
        made += [(source.name, "missing", None) for source in self.sources if source.has_gaps]
        return tuple(Column(*it, rows) for it, rows in zip(made, self.rows.tolist(), strict=True))

    @cached_property
    def names(self) -> tuple[str, ...]:
        """Such as "area", "town=Ames" and "area (missing)". No two are the same."""
        names, taken = [], {source.name for source in self.sources}
        for name, kind, level, _ in self.columns:
            if kind != "number":
                name += " (missing)" if level is None else f"={level}"
                while name in taken:
                    name += "'"
                taken.add(name)
            names.append(name)
        return tuple(names)


@dataclass(frozen=True, eq=False)
class Context:
    """What all the fits of one path share."""

    family: str
    # As used: l1_ratio, standardize, fit_intercept, joint, ties, tol, missing, solver, max_iter,
    # max_features, random_state and weighted; and for each column, or None: penalty_factor, bounds
    # and feature_groups, which a model file abridges.
    options: dict[str, Any]
    n_rows: int  # with positive weight
    n_columns: int
    has_outputs: bool  # whether coef is (outputs, p)
    has_offset: bool
    null_loss: float
    names: tuple[str, ...] | None
    classes: np.ndarray | None
    spread: Floats  # (p,) a coefficient times this is its standardised effect
    # These two exist only in the process that made the fit.
    signature: Floats | None = None  # (2, p) equal, to rounding, only for twin columns
    entries: Ints | None = None  # (p,) the rows in which each column of a sparse X is stored
    encoding: Encoding | None = None  # None for an array that is used as it is
    targets: tuple[str, ...] = ()  # the names of y's columns, if it had any
    # Any JSON, which the model file keeps. The command line notes here how to score a new file.
    workflow: dict[str, Any] = field(default_factory=dict)
    relax: float = 0.0  # the share of the unpenalised refit in the coefficients
    adaptive: float = 0.0  # the exponent of the pilot's weights, which `penalty_factor` includes
    # For each alpha whose refit separates the outcomes, the alpha of the ridge that it was given.
    refit_ridges: dict[float, float] = field(default_factory=dict)

    def column(self, column: int) -> Column:
        if self.encoding is None:
            return Column(self.name(column), "number", None, self.n_rows)
        return self.encoding.columns[column]

    def name(self, column: int) -> str:
        return f"x{column}" if self.names is None else self.names[column]

    @cached_property
    def all_names(self) -> tuple[str, ...]:
        return tuple(map(self.name, range(self.n_columns)))

    def twins(self, column: int) -> Ints:
        """The other columns that equal this one, up to sign, scale and shift."""
        if self.signature is None:
            return np.empty(0, int)
        tolerance = 1e-10 * np.abs(self.signature).max(axis=1, keepdims=True)
        alike = (np.abs(self.signature - self.signature[:, column, None]) <= tolerance).all(axis=0)
        alike[column] = False
        return np.flatnonzero(alike & (self.spread > 0))
