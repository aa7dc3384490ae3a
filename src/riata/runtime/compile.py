"""The decorator that turns a function into a cached, serial kernel that releases the GIL."""

import gc
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.core.compiler_lock import global_compiler_lock

from riata.runtime.cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered and fused, but NaN and infinity keep their meaning.
OPTIONS = {
    "nogil": True,
    "fastmath": {"reassoc", "contract", "nsz"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}

# A child that is forked while another thread compiles or loads would wait for that thread for ever.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock.release,
    )


def kernel(function: Function, **options: Any) -> Function:
    """Compile a function that Python calls."""
    compiled = numba.njit(function, **OPTIONS, **options)
    # Where no cache folder is writable, each process compiles for itself.
    with suppress(RuntimeError):
        compiled._cache = KernelCache(function)
    return cast(Function, compiled)


def step(function: Function, **options: Any) -> Function:
    """Compile a function that only kernels call."""
    return cast(Function, numba.njit(function, no_cpython_wrapper=True, **OPTIONS, **options))


def tight_kernel(function: Function) -> Function:
    """A kernel that allocates nothing, and so need not count references to arrays.

    Each count is an atomic operation and a call, which in a short loop costs more than the work.
    """
    return kernel(function, _nrt=False)


def tight_step(function: Function) -> Function:
    """The same for a step."""
    return step(function, _nrt=False)


def inlined(function: Function) -> Function:
    """A step of one of the shared files, which becomes part of each loop that calls it."""
    return step(function, _nrt=False, forceinline=True)


class _WhileCompiling(event.Listener):
    """Says once why a first call is slow. Also holds off the garbage collector, which would spend a
    tenth of that time walking the compiler's objects. Numba compiles under one lock.
    """

    has_told = False
    outermost: Any = None  # the kernel for which the collector is held

    def on_start(self, started: event.Event) -> None:
        if not started.data["dispatcher"].py_func.__module__.startswith("riata."):
            return
        if not self.has_told:
            self.has_told = True
            notice = "riata: compiling for this machine, which takes a few seconds and is cached."
            print(notice, file=sys.stderr)
        if gc.isenabled():
            self.outermost = started.data["dispatcher"]
            gc.disable()

    def on_end(self, ended: event.Event) -> None:
        if ended.data["dispatcher"] is self.outermost:
            self.outermost = None
            gc.enable()


event.register("numba:compile", _WhileCompiling())
