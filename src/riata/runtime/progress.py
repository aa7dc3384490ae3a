"""A progress bar for long work, at a terminal or in a notebook, and never in a log."""

import sys
import threading
import time
from typing import Any, Self

_QUIET_SECONDS = 1.0


class Progress:
    """Counts steps from any thread. Short jobs never pay for importing the bar."""

    def __init__(self, description: str, total: int) -> None:
        self.description, self.total, self.done = description, total, 0
        self.started = time.monotonic()
        self.bar: Any = None
        self.lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy on another process's worker counts for itself."""
        return Progress, (self.description, self.total)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self.bar is not None:
            self.bar.close()

    def advance(self, steps: int) -> None:
        with self.lock:
            self.done += steps
            if self.bar is not None:
                self.bar.total = max(self.total, self.done)
                self.bar.update(steps)
            elif time.monotonic() - self.started > _QUIET_SECONDS and _someone_watches():
                from tqdm import tqdm

                options = {"total": self.total, "initial": self.done, "leave": False}
                self.bar = tqdm(desc=self.description, unit=" fits", **options)


def _someone_watches() -> bool:
    in_notebook = type(sys.stderr).__module__.startswith("ipykernel")
    return in_notebook or (sys.stderr is not None and sys.stderr.isatty())
