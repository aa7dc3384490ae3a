"""What the display layer reads from a fit, a path and a cross-validation."""

from typing import Protocol

from riata.families.base import Measure
from riata.runtime.arrays import Floats
from riata.selection.rules import Curve
from riata.solvers.solution import Solution
from riata.tables.model import Context


class Solved(Protocol):
    """A path, or a fit: a path of one alpha."""

    @property
    def context(self) -> Context: ...
    @property
    def solution(self) -> Solution: ...


class Validated(Protocol):
    @property
    def path(self) -> Solved: ...
    @property
    def best(self) -> Solved: ...
    @property
    def curve(self) -> Curve: ...
    @property
    def scoring(self) -> Measure: ...
    @property
    def rule(self) -> str: ...
    @property
    def positions(self) -> dict[str, int]: ...
    @property
    def held_out_link(self) -> Floats: ...
    @property
    def empty_link(self) -> Floats: ...
    @property
    def by_l1_ratio(self) -> dict[float, float]: ...
    @property
    def notes(self) -> tuple[str, ...]: ...
