"""Rows in time order. Nothing here lets a row see a later one, except `ahead`, for the target."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from riata.cli.sheet import Sheet
from riata.cli.workflow import Workflow
from riata.display.text import count
from riata.runtime.arrays import Ints
from riata.tables.names import list_names

CHANGE = " (change)"


class Series(NamedTuple):
    """A sheet sorted by series and then by time, so that each series is one run of rows."""

    sheet: Sheet
    order: Ints  # where each row was before
    steps: Ints  # the rank of each row's time among all the times
    starts: Ints  # the first row of each row's series
    has_repeats: bool  # whether two rows of one series share a time

    def ahead(self, distance: int) -> Ints:
        """For each row, the one this far along its series, or -1 if there is none."""
        n = len(self.starts)
        rows = np.arange(n) + min(distance, n)
        inside = (rows >= 0) & (rows < n)
        return np.where(inside & (self.starts[rows * inside] == self.starts), rows, -1)

    def carried(self, column: pl.Series) -> pl.Series:
        """Each gap filled with the latest earlier value of its series, if there is one."""
        if self.has_repeats or not column.has_nulls():
            return column
        rows = np.arange(len(column))
        is_source = column.is_not_null().to_numpy() | (rows == self.starts)
        return column[np.maximum.accumulate(rows * is_source)]

    def features(self, names: Sequence[str], changes: bool, notices: list[str]) -> pl.DataFrame:
        given = self.sheet.frame[list(names)].get_columns()
        columns = [self.carried(column) for column in given]
        filled = {
            old.name: new.count() - old.count() for old, new in zip(given, columns, strict=True)
        }
        if total := sum(filled.values()):
            where = list_names([name for name in names if filled[name]])
            notices.append(f"Filled {count(total, 'gap')} with the last known value, in {where}.")
        if self.has_repeats and any(column.has_nulls() for column in given):
            notices.append(
                "Rows share times, so they are not one series: no gap is carried forward."
            )
        if changes:
            before = at_rows(self.ahead(-1))
            for at, column in enumerate(columns):
                if column.dtype.is_numeric():
                    column = column.cast(pl.Float64)
                    columns[at] = (column - column[before]).alias(column.name + CHANGE)
        if len({column.name for column in columns}) < len(columns):
            raise ValueError(f"With --changes, no text column's name may end in {CHANGE!r}.")
        return pl.DataFrame(columns)


def at_rows(rows: Ints) -> pl.Series:
    """An index that gives a null for -1."""
    return pl.Series(rows).replace(-1, None).cast(pl.UInt32)


def in_order(sheet: Sheet, workflow: Workflow) -> Series:
    name, label = workflow.time, workflow.series
    assert name is not None
    times = sheet.frame[name]
    sheet.require(name, times.is_not_null(), "but every row needs its time")
    if not (times.dtype.is_numeric() or times.dtype.is_temporal()):
        raise ValueError(
            f"--time needs dates or numbers, but {name!r} is text, such as {str(times[0])[:60]!r}. "
            "Write dates as 2024-01-31 or, for codes such as 01, use --numeric."
        )
    steps, series = ranks(times), np.zeros(len(times), int)
    if label is not None:
        sheet.require(label, sheet.frame[label].is_not_null(), "but every row needs its series")
        series = ranks(sheet.frame[label])
    order = np.lexsort((steps, series))
    sheet, steps, series = sheet.take(order), steps[order], series[order]
    is_new = np.append(True, (np.diff(steps) != 0) | (np.diff(series) != 0))
    if workflow.horizon:
        remedy = (
            "" if label else ". For several series, fit with --group and the column that names them"
        )
        sheet.require(name, is_new, f"as another row does, but a forecast needs one a time{remedy}")
    return Series(
        sheet, order, steps, series.searchsorted(series), workflow.shares_times or not is_new.all()
    )


def ranks(column: pl.Series) -> Ints:
    return np.unique(column.to_physical().to_numpy(), return_inverse=True)[1]
