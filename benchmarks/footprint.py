"""What takes a fresh process to measure: start-up time and peak memory."""

import compileall
import multiprocessing
import os
import re
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from . import ROOT
from .report import at_most, figure, print_table

SMALL = (
    "import numpy as np; X = np.random.default_rng(0).normal(size=(100, 20)); y = X[:, :3].sum(1)"
)
RIATA = f"{SMALL}; import riata; riata.fit_path(X, y)"
SKLEARN = f"{SMALL}; from sklearn.linear_model import lasso_path; lasso_path(X, y)"
SIDE = 20_000


def startup() -> None:
    compileall.compile_dir(ROOT / "src", quiet=1)  # pip has compiled the rest
    with TemporaryDirectory() as cache:
        first, notice = launch(RIATA, cache)
        warm, peer = (min(launch(code, cache)[0] for _ in range(3)) for code in (RIATA, SKLEARN))
    rows = [
        ["later runs", figure(warm), f"{figure(peer)}, as scikit-learn", at_most(warm, peer)],
        ["first ever", figure(first), "10, with a notice", at_most(first, 10 if notice else 0)],
    ]
    title = "A new process that imports and fits a small path (seconds)"
    print_table(title, ["run", "Riata", "at most", "target"], rows)
    print(f"\nThe notice: {notice or 'none'}")


def launch(code: str, cache: str) -> tuple[float, str]:
    """The seconds that a script takes, and what it writes to standard error."""
    environment = os.environ | {"NUMBA_CACHE_DIR": cache}
    start = time.perf_counter()
    done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True)
    if done.returncode:
        raise SystemExit(done.stderr.decode())
    return time.perf_counter() - start, done.stderr.decode().strip()


def memory() -> None:
    rows = []
    for function in ("fit_path", "cross_validate"):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
            extra, seconds = fresh.submit(peak_memory, function).result()
        share = extra / (4 * SIDE**2)
        rows.append([function, figure(seconds), extra >> 20, f"{share:.1%}", at_most(share, 0.25)])
    title = f"Memory on top of X: {SIDE:,} x {SIDE:,} float32, up to 500 selected"
    print_table(title, ["call", "seconds", "MiB", "share of X", "at most 25%"], rows)


def peak_memory(function: str) -> tuple[int, float]:
    """The most bytes that the call adds to the process, and its seconds. Needs Linux."""
    import riata

    fit = getattr(riata, function)
    rng = np.random.default_rng(0)
    X = rng.standard_normal((SIDE, SIDE), np.float32)
    y = X[:, :300] @ rng.standard_normal(300) + rng.standard_normal(SIDE)
    fit(X[:50, :100].copy(), y[:50])  # loads the libraries and kernels
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    before, start = peak_resident(), time.perf_counter()
    fit(X, y, max_features=500)
    return peak_resident() - before, time.perf_counter() - start


def peak_resident() -> int:
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])
