"""Several fits that read X once between them.

Each fit runs as a coroutine: a thread that stops whenever it needs a pass. Once all have stopped,
one sweep over X answers them all. The solvers know nothing of this.
"""

import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from contextvars import copy_context
from functools import partial
from queue import SimpleQueue
from typing import Any, TypeVar

from riata.runtime.threads import parallel_map

Item = TypeVar("Item")
Result = TypeVar("Result")
Sweep = Callable[[list[Any]], list[Any]]  # From requests to their answers, in one pass.

_CANCEL = object()


class _Fit:
    def __init__(self, work: Callable[[], Any]) -> None:
        self.inbox: SimpleQueue[Any] = SimpleQueue()
        self.outbox: SimpleQueue[tuple[Sweep | BaseException | None, Any]] = SimpleQueue()
        self.sweep: Sweep | None = None  # what it waits for, or None once it has its result
        self.value: Any = None  # its request, the answer to that, or its result
        threading.Thread(target=copy_context().run, args=(self._run, work), daemon=True).start()

    def _run(self, work: Callable[[], Any]) -> None:
        _current.fit = self
        try:
            self.receive()
            self.outbox.put((None, work()))
        except BaseException as failure:
            self.outbox.put((failure, None))

    def receive(self) -> Any:
        if (answer := self.inbox.get()) is _CANCEL:
            raise CancelledError
        return answer

    def resume(self) -> None:
        """Let it run until it needs the next pass."""
        self.inbox.put(self.value)
        outcome, self.value = self.outbox.get()
        if isinstance(outcome, BaseException):
            raise outcome
        self.sweep = outcome


class _Current(threading.local):
    fit: _Fit | None = None


_current = _Current()


def in_one_pass(sweep: Sweep, request: Any) -> Any:
    """The answer to a request, from a pass that other fits share if they want an equal sweep."""
    if (fit := _current.fit) is None:
        return sweep([request])[0]
    fit.outbox.put((sweep, request))
    return fit.receive()


def map_sharing_passes(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """As `parallel_map`, but all the items are under way at once, and advance pass by pass."""
    running = fits = [_Fit(partial(function, item)) for item in items]
    try:
        while running:
            parallel_map(_Fit.resume, running)
            waiting = defaultdict(list)
            for fit in running:
                if fit.sweep is not None:
                    waiting[fit.sweep].append(fit)
            for sweep, group in waiting.items():
                for fit, answer in zip(group, sweep([fit.value for fit in group]), strict=True):
                    fit.value = answer
            running = [fit for fit in running if fit.sweep is not None]
    finally:
        for fit in running:
            fit.inbox.put(_CANCEL)
    return [fit.value for fit in fits]
