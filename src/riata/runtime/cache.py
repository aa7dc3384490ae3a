"""Where compiled kernels are kept between processes.

Numba's own cache watches only a kernel's file, and numbers a kernel's variants in a shared index.
So an upgrade can leave old code running, and two processes that save at once can swap their
variants. Here a file's name says all that its code depends on, and no file ever changes meaning.
"""

import hashlib
import inspect
import pickle
import sys
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.extending import is_jitted

# Any kernel may be built from the lanes and steps in this folder.
_SHARED_SOURCES = [
    zlib.crc32(file.read_bytes())
    for file in sorted(Path(__file__).parent.glob("*.py"))
    if file.stem not in ("progress", "threads")
]


def _called_sources(function: Any, signature: Any) -> list[int]:
    """Checksums of the files whose kernels it imports, and of those that define its arguments."""
    callees = [it.py_func for it in function.__globals__.values() if is_jitted(it)]
    records = [it.instance_class for it in signature if hasattr(it, "instance_class")]
    files = set(map(inspect.getfile, callees + records))
    return sorted(zlib.crc32(Path(file).read_bytes()) for file in files)


class KernelCache(FunctionCache):
    def __init__(self, function: Any) -> None:
        super().__init__(function)
        self._cache_file = _Variants(
            function, self.cache_path, self._impl.locator.get_source_stamp()
        )


class _Variants:
    """A file for each signature and processor. If it is damaged or the disk is full, that costs
    only the time to compile.
    """

    def __init__(self, function: Any, folder: str, stamp: Any) -> None:
        self.function, self.folder, self.stamp = function, folder, stamp

    def load(self, key: Any) -> Any:
        with suppress(OSError, EOFError, pickle.UnpicklingError):
            return self._file(key).load(key)

    def save(self, key: Any, compiled: Any) -> None:
        with suppress(OSError):
            file = self._file(key)
            file.flush()
            file.save(key, compiled)

    def _file(self, key: Any) -> IndexDataCacheFile:
        # The numbers that a module imports are compiled into its kernels.
        numbers = [it for it in self.function.__globals__.values() if isinstance(it, int | float)]
        sources = _SHARED_SOURCES, _called_sources(self.function, key[0])
        origins = key, self.stamp, sources, numbers, numba.__version__, sys.version
        digest = hashlib.sha256(repr(origins).encode()).hexdigest()[:16]
        return IndexDataCacheFile(self.folder, f"{self.function.__name__}-{digest}", self.stamp)
