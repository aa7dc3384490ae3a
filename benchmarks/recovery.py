"""One solver's recovery of a sparse signal, in a process of its own. It prints a line of JSON.

A peer gets the loosest of its settings that reaches the error. Imports are local, as no environment
has all the solvers.
"""

import json
import sys
import warnings
from collections.abc import Callable, Iterator

import numpy as np
from scipy import fft
from scipy.sparse.linalg import LinearOperator

from .adapters import best_time
from .footprint import peak_resident

LENGTH, NON_ZEROS, MEASUREMENTS = 65_536, 1000, 8192
ERROR = 1e-6

Attempts = Iterator[tuple[str, Callable[[], np.ndarray]]]


def pose() -> tuple[LinearOperator, np.ndarray]:
    rng = np.random.default_rng(0)
    rows = np.sort(rng.choice(LENGTH, MEASUREMENTS, replace=False))
    signal = np.zeros(LENGTH)
    signal[rng.choice(LENGTH, NON_ZEROS, replace=False)] = rng.standard_normal(NON_ZEROS)

    def measure(x: np.ndarray) -> np.ndarray:
        return fft.dct(x, norm="ortho")[rows]

    def adjoint(values: np.ndarray) -> np.ndarray:
        full = np.zeros(LENGTH)
        full[rows] = values
        return fft.idct(full, norm="ortho")

    return LinearOperator((MEASUREMENTS, LENGTH), measure, adjoint, dtype=float), signal


def riata(A: LinearOperator, b: np.ndarray) -> Attempts:
    import riata

    riata.basis_pursuit(A, b)  # loads the compiled kernels
    yield "defaults", lambda: riata.basis_pursuit(A, b).coef


def spgl1(A: LinearOperator, b: np.ndarray) -> Attempts:
    from spgl1 import spg_bp

    for tol in np.logspace(-4, -10, 13):
        options = {"opt_tol": tol, "bp_tol": tol / 100, "ls_tol": tol / 100, "iter_lim": 3000}
        yield f"opt_tol {tol:.0e}", lambda options=options: spg_bp(A, b, **options)[0]


def pylops(A: LinearOperator, b: np.ndarray) -> Attempts:
    """Its FISTA solves one Lasso, whose bias needs a tiny penalty, and that takes many thousands of
    steps from a cold start. So it gets warm starts down a ladder of penalties, and the exact step.
    """
    from pylops import aslinearoperator
    from pylops.optimization.sparsity import fista

    def solve(steps: int) -> np.ndarray:
        x, top = np.zeros(LENGTH), np.abs(A.rmatvec(b)).max()
        for penalty in top * np.logspace(-0.5, -6.5, 13):
            x = fista(aslinearoperator(A), b, x, niter=steps, eps=penalty, alpha=1, tol=0)[0]
        return x

    for steps in (10, 15, 20, 25, 30, 40, 60, 100, 200):
        yield f"13 penalties, {steps} steps each", lambda steps=steps: solve(steps)


def main(solver: str) -> None:
    warnings.simplefilter("ignore")
    A, signal = pose()
    for setting, call in globals()[solver](A, A @ signal):  # noqa: B007
        error = np.linalg.norm(call() - signal) / np.linalg.norm(signal)
        if error <= ERROR:
            break
    seconds = best_time(call)[0]
    megabytes = peak_resident() / 1e6  # getrusage would report the peak of the parent process
    print(
        json.dumps({"setting": setting, "seconds": seconds, "error": error, "megabytes": megabytes})
    )


if __name__ == "__main__":
    main(sys.argv[1])
