"""Where many fits to one X run: on threads, in step over shared passes, or through joblib."""

import sys
import time
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from riata.designs.base import Design
from riata.designs.memory import working_set_bytes
from riata.designs.shared_passes import map_sharing_passes
from riata.runtime.threads import parallel_map, thread_budget

Item = TypeVar("Item")
Result = TypeVar("Result")

_SMALL = 1_000_000  # entries of X
_QUICK_SECONDS = 0.03
_SPARE_COLUMNS = 200  # A working set holds about twice the model, and these.


def map_fits(
    fit: Callable[[Item], Result], items: Sequence[Item], design: Design, size: int
) -> list[Result]:
    """`fit` of each item, in order. `size` is about how many columns one of them selects."""
    if design.memory is None:
        if _joblib_is_set_up():
            return _through_joblib(fit, items)
        is_small = design.shape[0] * design.shape[1] <= _SMALL
        return _on_threads_if_slow(fit, items) if is_small else parallel_map(fit, items)
    n, p = design.shape
    each = working_set_bytes(min(p, 2 * size + _SPARE_COLUMNS), n)
    at_once = len(items) if design.is_sparse else max(1, int(design.memory // each))
    run = map_sharing_passes if design.shares_passes else parallel_map
    return [it for at in range(0, len(items), at_once) for it in run(fit, items[at:][:at_once])]


def _on_threads_if_slow(fit: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Quick fits are mostly Python, and threads would only fight over the GIL."""
    started = time.perf_counter()
    first = [fit(item) for item in items[:1]]
    if time.perf_counter() - started < _QUICK_SECONDS:
        return first + [fit(item) for item in items[1:]]
    return first + parallel_map(fit, items[1:])


def _joblib_is_set_up() -> bool:
    """Whether the caller is inside a `joblib.parallel_config` that names other processes."""
    if "joblib" not in sys.modules:
        return False
    import joblib

    backend, n_jobs = joblib.parallel.get_active_backend()
    if backend.nesting_level or getattr(backend, "uses_threads", False):
        return False
    return bool(joblib.effective_n_jobs(n_jobs or backend.default_n_jobs) > 1)


def _through_joblib(fit: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """One batch a worker, since X travels with each."""
    import joblib

    def run(batch: Sequence[Item]) -> list[Result]:
        with thread_budget(1), np.errstate(invalid="ignore", over="ignore"):
            return [fit(item) for item in batch]

    parallel = joblib.Parallel()
    length = -(-len(items) // joblib.effective_n_jobs(parallel.n_jobs))
    task = joblib.delayed(joblib.wrap_non_picklable_objects(run))
    batches = parallel(task(items[at:][:length]) for at in range(0, len(items), length))
    return [result for batch in batches for result in batch]
