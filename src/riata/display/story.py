"""What a report says that a cross-validation does not know."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from riata.display.accuracy import Accuracy
from riata.display.checks import Checks
from riata.runtime.arrays import Floats, Ints
from riata.solvers.solution import Solution


class Story(NamedTuple):
    """All text is plain, and is escaped by the report. Arrays have one entry a fitted row."""

    data: str  # the file's name
    target: Sequence[str]  # the name of each column of y
    y: Any  # as `cross_validate` got it
    rows_read: int  # before any were dropped or set aside as a test
    command: str = ""  # the shell command that reproduces the report
    rows_dropped: int = 0
    notices: Sequence[str] = ()  # sentences on what was dropped, imputed or reinterpreted
    findings: Sequence[str] = ()  # sentences that a reader must not miss; they head the report
    weights: Floats | None = None
    offset: Floats | None = None
    row_numbers: Ints | None = None  # where in the file each row is; by default 1, 2, ...
    row_word: str = "row"  # what those numbers count
    times: Any = None  # of each row's target, as an array of dates or numbers
    horizon: int = 0  # how many rows ahead a forecast looks
    changes: bool = False  # whether the offset is the last known value
    naive_link: Floats | None = None  # the last known value, NaN where there is none
    lead_up: Solution | None = None  # where only one alpha was scored, a path that ends there
    test: Accuracy | None = None  # from `assess`, on rows that took no part in the fit
    checks: Checks = Checks()
