"""The classic solvers against scikit-learn's, and signal recovery against spgl1 and PyLops."""

import json
import subprocess
import sys
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from . import ROOT, WORK
from .adapters import UNLIMITED, best_time, warm_time
from .environments import available
from .problem import Problem
from .recovery import ERROR, LENGTH, MEASUREMENTS, NON_ZEROS
from .report import Ratio, at_most, figure, print_table
from .workloads import problems

WORKLOADS = ["riboflavin", "wide", "square"]
# Plain descent is slow on the other workloads' paths, so they are left out.
DESCENTS = {"single": ["diabetes64", *WORKLOADS, "tall"], "path": ["riboflavin", "square"]}
GAP = 1e-6


def classic() -> None:
    lars()
    cyclic()
    recovery()


def lars() -> None:
    import riata

    rows = []
    for name, problem in problems(WORKLOADS):
        X, y, end = problem.X, problem.y, problem.alphas[-1]
        for reach, alpha in (("a hundredth of the top alpha", end), ("alpha 0", 0.0)):
            ours, path = warm_time(
                lambda X=X, y=y, alpha=alpha: riata.lars_path(
                    X, y, min_alpha=alpha, standardize=False
                )
            )
            theirs, knots = quietly(lambda X=X, y=y, alpha=alpha: peer_lars(X, y, alpha))
            ratio = Ratio(theirs / ours)
            times = [f"{figure(ours)} ({len(path)})", f"{figure(theirs)} ({len(knots)})"]
            rows.append([name, reach, *times, ratio, ratio.at_least(3)])
    header = ["workload", "down to", "Riata (knots)", "scikit-learn (knots)", "ratio", "3x"]
    print_table("LARS paths (seconds)", header, rows)


def peer_lars(X: np.ndarray, y: np.ndarray, alpha: float) -> np.ndarray:
    from sklearn.linear_model import lars_path

    return lars_path(X, y, Gram="auto", method="lasso", alpha_min=alpha, max_iter=100_000)[0]


def cyclic() -> None:
    rows = []
    for task, names in DESCENTS.items():
        for name, problem in problems(names, task=task):
            ours, coefs = descend(problem)
            theirs, peer_coefs = peer_descend(problem, GAP * objectives(problem, coefs))
            times = [
                f"{figure(seconds)} ({worst_gap(problem, found):.0e})"
                for seconds, found in ((ours, coefs), (theirs, peer_coefs))
            ]
            ratio = Ratio(theirs / ours)
            rows.append([name, task, *times, ratio, ratio.at_least(1)])
    header = ["workload", "task", "Riata (gap)", "scikit-learn (gap)", "ratio", "1x"]
    print_table(f"Cyclic coordinate descent to a gap of {GAP:g} (seconds)", header, rows)


def descend(problem: Problem) -> tuple[float, np.ndarray]:
    import riata

    options = {"solver": "cyclic", "standardize": False, "tol": GAP, "max_iter": UNLIMITED}
    seconds, path = warm_time(
        lambda: riata.fit_path(problem.X, problem.y, problem.alphas, **options)
    )
    return seconds, path.coefs.toarray()


def peer_descend(problem: Problem, gaps: np.ndarray) -> tuple[float, np.ndarray]:
    """scikit-learn divides its gap by y's mean square, which is 1 here. It takes one tolerance for
    a path, so each alpha is a call of its own, warm started, and only the first checks its input.
    """
    from sklearn.linear_model import lasso_path

    def path() -> np.ndarray:
        coefs = np.zeros((len(gaps) + 1, problem.X.shape[1]))
        for k, (alpha, gap) in enumerate(zip(problem.alphas, gaps, strict=True)):
            options = {"tol": gap, "max_iter": UNLIMITED, "copy_X": False, "check_input": k == 0}
            start = {
                "alphas": [alpha],
                "coef_init": coefs[k].copy(),
                "precompute": k == 0 and "auto",
            }
            coefs[k + 1] = lasso_path(problem.X, problem.y, **start, **options)[1][:, 0]
        return coefs[1:]

    return quietly(path)


def objectives(problem: Problem, coefs: np.ndarray) -> np.ndarray:
    residuals = problem.y - coefs @ problem.X.T
    return (residuals**2).mean(1) / 2 + problem.alphas * np.abs(coefs).sum(1)


def worst_gap(problem: Problem, coefs: np.ndarray) -> float:
    """The duality gap over the objective, with the rescaled residual as the dual point."""
    dual = problem.y - coefs @ problem.X.T
    pull = np.abs(dual @ problem.X).max(1) / len(problem.y)
    dual *= np.minimum(1, problem.alphas / pull)[:, None]
    return float((1 - (dual * (problem.y - dual / 2)).mean(1) / objectives(problem, coefs)).max())


def quietly(call: Callable[[], Any]) -> tuple[float, Any]:
    with warnings.catch_warnings(action="ignore"):
        return best_time(call)


def recovery() -> None:
    runs = {"riata": recover(sys.executable, "riata")}
    if available("sensing"):
        python = str(WORK / "envs" / "sensing" / "bin" / "python")
        runs |= {name: recover(python, name) for name in ("spgl1", "pylops")}
    rows = []
    for name, run in runs.items():
        is_exact = run["error"] <= ERROR
        if name == "riata":
            ratio, verdict = None, at_most(run["megabytes"], 500) if is_exact else "MISSED: inexact"
        else:
            ratio = Ratio(run["seconds"] / runs["riata"]["seconds"], bound=not is_exact)
            verdict = ratio.at_least(2)
        measured = [figure(run["seconds"]), f"{run['error']:.0e}", round(run["megabytes"])]
        rows.append([name, run["setting"], *measured, ratio, verdict])
    title = f"Recovering {NON_ZEROS:,} of {LENGTH:,} entries from {MEASUREMENTS:,} DCT measurements"
    header = ["solver", "setting", "seconds", "error", "peak MB", "ratio", "2x, or 500 MB"]
    print_table(title, header, rows)


def recover(python: str, solver: str) -> dict[str, Any]:
    command = [python, "-m", "benchmarks.recovery", solver]
    return json.loads(subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE).stdout)
