"""Riata as a guest in someone's process: threads, forks, Ctrl-C, memory, caches and logs."""

import errno
import io
import os
import shutil
import signal
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pytest
import scipy.sparse as sp
from conftest import FAMILIES, simulate
from numpy.testing import assert_allclose
from threadpoolctl import threadpool_info, threadpool_limits

import riata
from riata.runtime import progress

needs_posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")
HANG_SECONDS = 300


def run(script, **settings):
    command = [sys.executable, "-c", script]
    ran = subprocess.run(command, capture_output=True, text=True, timeout=HANG_SECONDS, **settings)
    assert ran.returncode == 0, ran.stderr
    return ran.stdout


def test_several_threads_at_once():
    def curve(family):
        return riata.cross_validate(*simulate(60, 140, family), 3, alphas=6, family=family).mean

    alone = [curve(family) for family in FAMILIES]
    with ThreadPoolExecutor(5) as pool:
        for together, expected in zip(pool.map(curve, FAMILIES * 2), alone * 2, strict=True):
            assert_allclose(together, expected, rtol=1e-9)


def test_the_callers_settings_are_left_alone():
    X, y = simulate(60, 10)
    with threadpool_limits(2, "blas"):
        before = threadpool_info(), np.geterr()
        riata.cross_validate(X, y, 3)
        X[0, 0] = np.nan
        with pytest.raises(ValueError, match="NaN"):
            riata.cross_validate(X, y, 3)
        assert (threadpool_info(), np.geterr()) == before


@needs_posix
def test_in_other_processes():
    """The fork comes while other threads hold the compiler's lock and are inside an operator."""
    script = """
import joblib, multiprocessing, threading, time, numpy as np, riata
from numba.core.compiler_lock import global_compiler_lock
from scipy.sparse.linalg import LinearOperator, aslinearoperator
X = np.random.default_rng(0).standard_normal((60, 140))
def score(form):
    return riata.cross_validate(form(X), X[:, 0], 4, alphas=[0.1], n_jobs=2).score
def score_and_compile():
    with global_compiler_lock:
        return score(aslinearoperator)
def linger(x=None):
    if not forked.is_set():
        all_inside.wait()
        time.sleep(0.2) if x is None else forked.wait()
    return x
in_parent, all_inside, forked = score(aslinearoperator), threading.Barrier(3), threading.Event()
slow = LinearOperator((2, 2), linger, linger, dtype=float)
threading.Thread(target=riata.fit, args=(slow, [0, 1], 0.1)).start()
threading.Thread(target=global_compiler_lock(linger)).start()
all_inside.wait()
with multiprocessing.get_context("fork").Pool(1) as pool:
    forked.set()
    scores = [pool.apply_async(score_and_compile).get(60)]
for backend in ("multiprocessing", "loky"):
    scores += joblib.Parallel(2, backend)([joblib.delayed(score)(np.asarray)])
print(np.allclose(scores, in_parent, rtol=1e-12))
"""
    assert run(script) == "True\n"


@pytest.fixture
def install(tmp_path, monkeypatch):
    """A function that loads a kernel afresh, with the number that it takes from another file."""
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "scaling.py").write_text(
        "from riata.runtime.compile import kernel\n"
        "from settings import FACTOR\n"
        "@kernel\n"
        "def scaled(x):\n"
        "    return FACTOR * x\n"
    )

    def load(factor):
        monkeypatch.setitem(sys.modules, "settings", SimpleNamespace(FACTOR=factor))
        monkeypatch.delitem(sys.modules, "scaling", raising=False)
        return import_module("scaling").scaled

    return load


def test_an_upgrade_does_not_run_old_code(install):
    for factor, hits in ((2, 0), (2, 1), (3, 0)):
        scaled = install(factor)
        assert (scaled(1), scaled.stats.cache_hits.total()) == (factor, hits)


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_damaged_cache_is_replaced(install, tmp_path, suffix):
    install(2)(1)
    (file,) = tmp_path.rglob(f"*.{suffix}")
    file.write_bytes(file.read_bytes()[:30])
    for hits in (0, 1):
        scaled = install(2)
        assert (scaled(1), scaled.stats.cache_hits.total()) == (2, hits)


def test_a_full_disk_does_not_stop_a_kernel(install, monkeypatch):
    write = Mock(side_effect=OSError(errno.ENOSPC, "No space left on device"))
    monkeypatch.setattr("numba.core.caching.IndexDataCacheFile._save_data", write)
    assert install(2)(1) == 2
    write.assert_called_once()


@needs_posix
def test_without_a_writable_cache_folder(tmp_path):
    """A file stands wherever a cache folder could go, which stops even the superuser."""
    package = tmp_path / "riata"
    shutil.copytree(Path(riata.__file__).parent, package, ignore=shutil.ignore_patterns("__py*"))
    for file in list(package.rglob("__init__.py")):
        file.with_name("__pycache__").touch()
    places = dict.fromkeys(
        ["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(package / "__pycache__")
    )
    script = """
import riata
print(riata.__file__, riata.fit([[0, 1], [1, 0], [2, 0], [3, 1]], [1, 3, 5, 7], 0.1).support)
"""
    printed = run(script, env=os.environ | places | {"PYTHONPATH": str(tmp_path)})
    assert printed == f"{package / '__init__.py'} [0]\n"
    assert not list(tmp_path.rglob("*.nbi"))


@needs_posix
def test_ctrl_c_ends_a_long_fit_and_leaves_the_library_usable():
    script = """
import signal, threading, numpy as np, riata
signal.signal(signal.SIGINT, signal.default_int_handler)
X = np.random.default_rng(0).standard_normal((400, 800))
y = X[:, :50].sum(axis=1) > 0
def quick():
    return riata.cross_validate(X, y, 2, alphas=[0.1], family="binomial").score
before = quick()
try:
    threading.Timer(0.3, print, ["working"], {"flush": True}).start()
    riata.cross_validate(X, y, 400, alphas=5000, family="binomial")
except KeyboardInterrupt:
    print("interrupted", quick() == before)
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, text=True) as job:
        try:
            assert job.stdout.readline() == "working\n"
            job.send_signal(signal.SIGINT)
            assert job.communicate(timeout=HANG_SECONDS)[0] == "interrupted True\n"
        finally:
            job.kill()


def peak_bytes(work):
    work()  # Compiling takes memory too.
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("shape", [(100, 40_000), (100_000, 40)], ids=["wide", "tall"])
def test_folds_do_not_copy_X(shape):
    rng = np.random.default_rng(0)
    X = rng.standard_normal(shape)
    y = X[:, 0] + rng.standard_normal(len(X))
    peak = peak_bytes(lambda: riata.cross_validate(X, y, 3, alphas=[0.8, 0.5], n_jobs=1))
    assert peak < X.nbytes / 2


def test_sparse_X_is_never_made_dense():
    X = sp.random_array((5000, 20_000), density=2e-4, format="csc", rng=0)
    y = X[:, :200].sum(axis=1)
    peak = peak_bytes(lambda: riata.cross_validate(X, y, 3, alphas=[0.01, 0.005], n_jobs=1))
    assert peak < 8 * np.prod(X.shape) / 20


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize("stream", [io.StringIO, Terminal])
@pytest.mark.parametrize("is_long", [True, False])
def test_progress_shows_only_for_long_work_at_a_terminal(stream, is_long, monkeypatch, capsys):
    X, y = simulate(60, 10)
    riata.cross_validate(X, y, 3)  # Any notice about compiling comes now.
    monkeypatch.setattr(progress, "_QUIET_SECONDS", -1 if is_long else np.inf)
    monkeypatch.setattr("tqdm.tqdm.monitor_interval", 0)
    monkeypatch.setattr(sys, "stderr", shown := stream())
    riata.cross_validate(X, y, 3)
    if is_long and stream is Terminal:
        assert "cross-validation" in shown.getvalue()
    else:
        assert not shown.getvalue()
    assert not capsys.readouterr().out
