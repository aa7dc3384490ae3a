"""The chunks of a Dask array or data frame. Jobs go to them, and only their totals come back."""

import re
import sys
import threading
from collections import defaultdict
from functools import partial, reduce
from itertools import chain
from typing import Any

import dask
import numpy as np

from riata.designs.blocks import Blocks, Merge, Place, Step, work_on
from riata.runtime.arrays import Ints

_FAN_IN = 4
# Vectors travel in the graph, from which the scheduler can replay the work of a lost worker. Dask
# would advise scattering them, but scattered data dies with its worker.
_QUIET = {"distributed.admin.large-graph-warning-threshold": "1 PB"}
_one_pass_at_a_time = threading.Lock()
# The inner tasks of each kind of shuffle and join. None is left in data that has been persisted.
_SHUFFLING = re.compile(r"zpartd|split-\w+shuffle|(shuffle|hash-join)-transfer|inter-broadcastjoin")


def require_fixed_order(collection: Any) -> None:
    """A shuffle orders its rows by which task ends first, and by which columns are asked for."""
    names = {key[0] if isinstance(key, tuple) else key for key in collection.__dask_graph__()}
    if any(_SHUFFLING.match(str(name)) for name in names):
        raise ValueError(
            "this Dask data comes from a merge, sort or shuffle, whose rows may be in another "
            "order each time they are computed, so X and y would not line up. Fix the order before "
            "you take X and y from the table: table = table.persist(), or write it to Parquet."
        )


class _DaskBlocks(Blocks):
    chunks: np.ndarray  # of delayed values, by place
    most_fetched = 1 << 29  # The client may be a far smaller machine than the workers.

    def _evaluate(self, steps: dict[Place, list[Step]], merges: list[Merge]) -> list[Any]:
        """Totals over the same blocks, such as those of folds, share their tasks."""
        results, slots = {}, [dict[Place, int]() for _ in merges]
        for place, its_steps in steps.items():
            work = partial(work_on, its_steps, int(self.row_edges[place[0]]))
            results[place] = dask.delayed(work)(self.chunks[place])
            for at, step in enumerate(its_steps):
                slots[step.total][place] = at
        teams = defaultdict(list)
        for total, its_slots in enumerate(slots):
            teams[tuple(its_slots)].append(total)
        trees = []
        for places, team in teams.items():
            picks = (partial(_picked, [slots[total][place] for total in team]) for place in places)
            parts = [
                dask.delayed(pick)(results[it]) for pick, it in zip(picks, places, strict=True)
            ]
            trees.append(_merged(parts, [merges[total] for total in team]))
        # Dask may import `distributed` in here. Undoing the setting would then erase its defaults.
        quiet = _QUIET if "distributed" in sys.modules else {}
        with _one_pass_at_a_time, dask.config.set(quiet):
            values = dict(zip(chain(*teams.values()), chain(*dask.compute(*trees)), strict=True))
        return [values[total] for total in range(len(merges))]


def _picked(slots: list[int], results: list[Any]) -> list[Any]:
    return [results[at] for at in slots]


def _merged(parts: list[Any], merges: list[Merge]) -> Any:
    """As a tree on the workers. Each part has a value for each merge."""
    while len(parts) > 1:
        groups = (parts[at : at + _FAN_IN] for at in range(0, len(parts), _FAN_IN))
        parts = [dask.delayed(partial(_reduced, merges))(*group) for group in groups]
    return parts[0]


def _reduced(merges: list[Merge], *parts: list[Any]) -> list[Any]:
    return [reduce(merge, values) for merge, *values in zip(merges, *parts, strict=True)]


def _edges(sizes: Any) -> Ints:
    return np.cumsum([0, *sizes])


class ArrayChunks(_DaskBlocks):
    def __init__(self, array: Any) -> None:
        require_fixed_order(array)
        self.array = array.copy().compute_chunk_sizes() if np.isnan(array.size) else array
        self.chunks = self.array.to_delayed()
        self.row_edges, self.column_edges = map(_edges, self.array.chunks)
        self._whole_rows: Blocks | None = None

    def by_rows(self) -> Blocks:
        if len(self.column_edges) == 2:
            return self
        self._whole_rows = self._whole_rows or ArrayChunks(self.array.rechunk(("auto", -1)))
        return self._whole_rows


class FramePartitions(_DaskBlocks):
    def __init__(self, frame: Any) -> None:
        require_fixed_order(frame)
        # Optimising may fuse partitions, so they are counted as they will be read.
        partitions = frame.to_delayed()
        self.chunks = np.fromiter(partitions, object, len(partitions))[:, None]
        self.row_edges = _edges(dask.compute(*map(dask.delayed(len), partitions)))
        self.column_edges = _edges([len(frame.columns)])
