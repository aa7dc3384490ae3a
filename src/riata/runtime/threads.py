"""One budget of threads for a job, spent at the outermost level that can use it.

Kernels are serial and BLAS is held to one thread, because its idle threads spin and starve ours.
"""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import copy_context
from functools import cache
from itertools import pairwise
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

from riata.runtime.arrays import Floats

Item = TypeVar("Item")
Result = TypeVar("Result")

# Waking a thread costs about as much as this many multiply-adds.
WORK_PER_THREAD = 2_000_000


class _Share(threading.local):
    """What the calling thread may use, and the signals that ask it to stop."""

    threads = 1
    cancellations: tuple[threading.Event, ...] = ()


class _BlasHold:
    """Holds BLAS to one thread for as long as any job in the process is running."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.jobs = 0
        self.saved: list[int] = []

    def __enter__(self) -> None:
        with self.lock:
            if not self.jobs:
                self.saved = [library.get_num_threads() for library in _blas_libraries()]
                for library in _blas_libraries():
                    library.set_num_threads(1)
            self.jobs += 1

    def __exit__(self, *exception: object) -> None:
        with self.lock:
            self.jobs -= 1
            if not self.jobs:
                for library, threads in zip(_blas_libraries(), self.saved, strict=True):
                    library.set_num_threads(threads)


_share = _Share()
_blas_hold = _BlasHold()


@cache
def _blas_libraries() -> list[Any]:
    return ThreadpoolController().select(user_api="blas").lib_controllers


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(available_cores(), "riata")


def _after_fork() -> None:
    _pool.cache_clear()  # A child has none of its parent's threads.
    _blas_hold.lock = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


def available_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@contextmanager
def thread_budget(n_jobs: int | None) -> Iterator[None]:
    """Run a job on `n_jobs` threads: None or -1 is all cores, -2 all but one, and so on."""
    cores = available_cores()
    wanted = cores if n_jobs is None else n_jobs if n_jobs > 0 else cores + 1 + n_jobs
    before, _share.threads = _share.threads, max(1, min(wanted, cores))
    try:
        with _blas_hold:
            yield
    finally:
        _share.threads = before


def checkpoint() -> None:
    """Stop a worker whose job was interrupted or has failed. Long loops call this often."""
    if any(signal.is_set() for signal in _share.cancellations):
        raise CancelledError


def parallel_map(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`function` of each item, in order. The caller works too, so Ctrl-C reaches it."""
    workers = min(_share.threads, len(items))
    if workers <= 1:
        return [function(item) for item in items]
    results: list[Any] = [None] * len(items)
    pending = enumerate(items)
    cancelled = threading.Event()
    failures: list[BaseException] = []
    share = _share.threads // workers, (*_share.cancellations, cancelled)

    def work() -> None:
        before = _share.threads, _share.cancellations
        _share.threads, _share.cancellations = share
        try:
            for index, item in pending:
                checkpoint()
                results[index] = function(item)
        except BaseException as failure:
            failures.append(failure)
            cancelled.set()
        finally:
            _share.threads, _share.cancellations = before

    helpers = []
    with suppress(RuntimeError):  # At exit no thread can start, and the caller works alone.
        for _ in range(workers - 1):  # The context holds NumPy's error state.
            helpers.append(_pool().submit(copy_context().run, work))
    try:
        work()
        for helper in helpers:
            if not helper.cancel():  # One still queued behind other jobs has nothing left to do.
                helper.result()
    finally:
        cancelled.set()
    if failures:
        raise failures[0]
    return results


def parallel_ranges(function: Callable[[int, int], Result], size: int, work: float) -> list[Result]:
    """`function(start, stop)` over parts of range(size): a part a thread, if the work repays it."""
    parts = min(_share.threads, int(work // WORK_PER_THREAD), size)
    if parts <= 1:
        return [function(0, size)]
    edges = [size * part // parts for part in range(parts + 1)]
    return parallel_map(lambda ends: function(*ends), list(pairwise(edges)))


def parallel_sum(function: Callable[[int, int], Floats], size: int, work: float) -> Floats:
    """The total of `parallel_ranges`, added into its first part."""
    total, *others = parallel_ranges(function, size, work)
    for other in others:
        total += other
    return total
