"""How much of X's columns a fit may hold, where X itself is not in memory."""

import os
from contextlib import suppress
from pathlib import Path

# A working set is held while its successor is gathered, and then once more in scaled form.
COPIES = 3
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


class MemoryWarning(UserWarning):
    """A path ended early, because the next alpha's columns would not fit in memory."""


def memory_budget() -> float:
    """In bytes: RIATA_MEMORY_GB, or else what the machine and the container have free."""
    if stated := os.environ.get("RIATA_MEMORY_GB"):
        with suppress(ValueError):
            if float(stated) > 0:
                return 1e9 * float(stated)
        raise ValueError(f"RIATA_MEMORY_GB must be a positive number, not {stated!r}")
    import psutil

    free = psutil.virtual_memory().available
    with suppress(OSError, ValueError):  # Without a limit, it is absent or says "max".
        return min(free, int(_CONTAINER_LIMIT.read_text()) - psutil.Process().memory_info().rss)
    return free


def working_set_bytes(columns: int, rows: int) -> int:
    return COPIES * 8 * columns * rows
