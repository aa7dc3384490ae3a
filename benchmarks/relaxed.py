"""Relaxed cross-validation against cv.glmnet(relax = TRUE), and what each variant selects.

In the race each side gets one core, the same ten folds and 100 alphas, and is charged CPU seconds.
"""

import argparse
import os
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import riata

from . import ROOT, WORK
from .environments import available
from .problem import Problem, save_problem
from .report import Ratio, figure, print_mean, print_table
from .workloads import problems

NAMES = [
    "diabetes64",
    "spectra",
    "riboflavin",
    "narrow",
    "leukemia-logit",
]
VARIANTS: dict[str, dict[str, Any]] = {
    "Lasso": {},
    "relax=True": {"relax": True},
    "relax=1": {"relax": 1},
    "adaptive=True": {"adaptive": True},
}


def ours(problem: Problem) -> tuple[float, float]:
    """The least seconds of three runs, and the best held-out error."""
    y = problem.y.argmax(axis=1) if problem.family == "multinomial" else problem.y
    options = {"alphas": problem.alphas, "family": problem.family, "standardize": False}
    times = []
    for _ in range(3):
        start = time.process_time()
        cv = riata.cross_validate(problem.X, y, problem.folds, relax=True, n_jobs=1, **options)
        times.append(time.process_time() - start)
    return min(times), cv.mean.min()


def glmnet(problem: Problem) -> tuple[float, float]:
    with TemporaryDirectory() as folder:
        save_problem(problem, Path(folder))
        command = [WORK / "envs/r/bin/Rscript", "benchmarks/relaxed.R", folder]
        one_core = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
        seconds = subprocess.check_output(command, cwd=ROOT, env=one_core)
        return float(seconds), np.fromfile(Path(folder, "errors")).min()


def race(names: list[str]) -> None:
    ratios: list[Ratio | None] = []

    def row(name: str, problem: Problem) -> list[object]:
        (seconds, error), (peer_seconds, peer_error) = ours(problem), glmnet(problem)
        ratios.append(ratio := Ratio(peer_seconds / seconds))
        times = figure(seconds), figure(peer_seconds), ratio, ratio.at_least(5)
        return [name, *times, f"{error:.4g}", f"{peer_error:.4g}"]

    header = ["workload", "riata", "glmnet", "ratio", "5x", "riata's best error", "glmnet's"]
    print_table(
        "Relaxed cross-validation, CPU seconds", header, [row(*it) for it in problems(names)]
    )
    print_mean("against glmnet", ratios, 5)


def selections(repeats: int = 50) -> None:
    """Five effects of 1 and -1 among columns whose neighbours correlate at 0.5, with unit noise."""
    rows = []
    for n, p, size in ((200, 50, 1), (100, 1000, 1), (100, 1000, 0)):
        covariance = 0.5 ** np.abs(np.subtract.outer(np.arange(p), np.arange(p)))
        root, truth = np.linalg.cholesky(covariance), np.zeros(p)
        truth[0:25:5] = size * np.array([1, -1, 1, -1, 1])
        found: dict[str, list[Any]] = {name: [] for name in VARIANTS}
        for seed in range(repeats):
            rng = np.random.default_rng(seed)
            X = rng.standard_normal((n, p)) @ root.T
            y = X @ truth + rng.standard_normal(n)
            for name, options in VARIANTS.items():
                coef = riata.cross_validate(X, y, **options).best.coef
                false, missed = np.count_nonzero(coef[truth == 0]), (coef[truth != 0] == 0).sum()
                found[name].append((false, missed, (coef - truth) @ covariance @ (coef - truth)))
        data = f"{n} x {p:,}" + ", pure noise" * (not size)
        rows += [[data, name, *(f"{it:.2f}" for it in np.mean(found[name], 0))] for name in found]
    header = ["data", "method", "false features", "missed", "excess squared error"]
    print_table(f"Means of {repeats} data sets", header, rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", nargs="?", default="race", choices=["race", "selections"])
    parser.add_argument("workloads", nargs="*", default=NAMES, help="dense ones, for the race")
    args = parser.parse_args()
    if args.suite == "selections":
        selections()
    elif available("r"):
        race(args.workloads)
