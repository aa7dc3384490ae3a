"""Data that is worked on a block at a time, and never held whole."""

import re
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from riata.designs.memory import memory_budget
from riata.designs.shared_passes import in_one_pass
from riata.runtime.arrays import Ints
from riata.runtime.threads import checkpoint, parallel_ranges

BLOCK_ENTRIES = 1 << 23

Place = tuple[int, int]  # a block's band of rows, and its strip of columns
Job = Callable[[Any], Any]
Merge = Callable[[Any, Any], Any]


class Total(NamedTuple):
    """Jobs on some blocks, whose results are merged in order. Everything here can be pickled."""

    opener: Job  # From a block as it is stored to what the jobs take.
    jobs: dict[Place, Job]
    merge: Merge = np.add


class Step(NamedTuple):
    total: int
    opener: Job
    job: Job


class Blocks(ABC):
    row_edges: Ints
    column_edges: Ints
    is_slow_to_read = True
    most_fetched = np.inf  # the bytes of a tall working set that are worth bringing into memory

    @property
    def shape(self) -> tuple[int, int]:
        return int(self.row_edges[-1]), int(self.column_edges[-1])

    def totals(self, totals: list[Total]) -> list[Any]:
        """The value of each total, from one pass that other fits may share."""
        return in_one_pass(self._sweep, totals)

    def by_rows(self) -> "Blocks":
        """The same data in blocks of whole rows."""
        return self

    def with_columns(self, names: list[str]) -> "Blocks | None":
        """Some of a table's columns, if they can be read without the others."""
        return None

    @abstractmethod
    def _evaluate(self, steps: dict[Place, list[Step]], merges: list[Merge]) -> list[Any]: ...

    def _sweep(self, requests: list[list[Total]]) -> list[list[Any]]:
        totals, steps = [total for request in requests for total in request], defaultdict(list)
        for index, (opener, jobs, _) in enumerate(totals):
            for place, job in jobs.items():
                steps[place].append(Step(index, opener, job))
        values = iter(self._evaluate(dict(sorted(steps.items())), [it.merge for it in totals]))
        return [[next(values) for _ in request] for request in requests]


def spans(edges: Ints) -> Iterator[tuple[int, slice]]:
    """Each band or strip that is not empty, with its position."""
    for index, (start, stop) in enumerate(pairwise(edges.tolist())):
        if start < stop:
            yield index, slice(start, stop)


def edges_of(size: int, length: int) -> Ints:
    return np.append(np.arange(0, size, max(1, length)), size)


def work_on(steps: list[Step], top: int, stored: Any) -> list[Any]:
    """The result of each step on a block whose first row is `top`."""
    try:
        opened = {opener: opener(stored) for opener in {step.opener for step in steps}}
    except ValueError as error:  # An opener counts rows from the start of its block.
        message = re.sub(r"(?<= in row )\d+", lambda row: str(top + int(row[0])), str(error))
        raise ValueError(message) from None
    with np.errstate(invalid="ignore", over="ignore"):  # The fit checks the totals.
        return [job(opened[opener]) for _, opener, job in steps]


class LocalBlocks(Blocks):
    """Blocks that this process reads, one at a time on each thread."""

    @abstractmethod
    def read(self, place: Place) -> Any: ...

    def _evaluate(self, steps: dict[Place, list[Step]], merges: list[Merge]) -> list[Any]:
        places = list(steps)

        def add(values: dict[int, Any], index: int, value: Any) -> None:
            values[index] = merges[index](values[index], value) if index in values else value

        def over(start: int, stop: int) -> dict[int, Any]:
            values: dict[int, Any] = {}
            for place in places[start:stop]:
                checkpoint()
                results = work_on(steps[place], int(self.row_edges[place[0]]), self.read(place))
                for step, result in zip(steps[place], results, strict=True):
                    add(values, step.total, result)
            return values

        values, *others = parallel_ranges(over, len(places), len(places) * BLOCK_ENTRIES)
        for other in others:
            for index, value in other.items():
                add(values, index, value)
        return [values[index] for index in range(len(merges))]


class MappedBlocks(LocalBlocks):
    """A memory-mapped array, cut so that a pass reads its file from start to end."""

    def __init__(self, array: np.ndarray, whole_rows: bool = False) -> None:
        self.array, (n, p) = array, array.shape
        whole_rows = whole_rows or abs(array.strides[1]) <= abs(array.strides[0])
        self.row_edges = edges_of(n, BLOCK_ENTRIES // p if whole_rows else n)
        self.column_edges = edges_of(p, p if whole_rows else BLOCK_ENTRIES // n)
        self.is_slow_to_read = array.nbytes > memory_budget() / 2

    def by_rows(self) -> Blocks:
        return self if len(self.column_edges) == 2 else MappedBlocks(self.array, whole_rows=True)

    def read(self, place: Place) -> np.ndarray:
        (i, j), rows, columns = place, self.row_edges, self.column_edges
        return self.array[rows[i] : rows[i + 1], columns[j] : columns[j + 1]]
