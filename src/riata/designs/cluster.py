"""The chunks of a Dask array or data frame. Jobs go to them, and only their totals come back."""

import threading
from functools import partial, reduce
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


class _DaskBlocks(Blocks):
    chunks: np.ndarray  # of delayed values, by place
    most_fetched = 1 << 29  # The client may be a far smaller machine than the workers.

    def _evaluate(self, steps: dict[Place, list[Step]], merges: list[Merge]) -> list[Any]:
        parts: list[list[Any]] = [[] for _ in merges]
        for place, its_steps in steps.items():
            work = partial(work_on, its_steps, int(self.row_edges[place[0]]))
            results = dask.delayed(work)(self.chunks[place])
            for at, step in enumerate(its_steps):
                parts[step.total].append(results[at])
        with _one_pass_at_a_time, dask.config.set(_QUIET):
            return list(dask.compute(*map(_merged, parts, merges)))


def _merged(parts: list[Any], merge: Merge) -> Any:
    """As a tree on the workers."""
    while len(parts) > 1:
        groups = (parts[at : at + _FAN_IN] for at in range(0, len(parts), _FAN_IN))
        parts = [dask.delayed(partial(reduce, merge))(group) for group in groups]
    return parts[0]


def _edges(sizes: Any) -> Ints:
    return np.cumsum([0, *sizes])


class ArrayChunks(_DaskBlocks):
    def __init__(self, array: Any) -> None:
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
        # Optimising may fuse partitions, so they are counted as they will be read.
        partitions = frame.to_delayed()
        self.chunks = np.fromiter(partitions, object, len(partitions))[:, None]
        self.row_edges = _edges(dask.compute(*map(dask.delayed(len), partitions)))
        self.column_edges = _edges([len(frame.columns)])
