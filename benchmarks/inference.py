"""Stability selection, the debiased Lasso and the horseshoe, against stabs, hidimstat and NumPyro.

Each side gets one core, and is charged its CPU seconds.
"""

import argparse
import os
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import riata
from riata.inference.convergence import assess

from . import ROOT, WORK
from .datasets import FOLDER, Data, stored
from .environments import available
from .report import Ratio, figure, print_table

SCRATCH = WORK / "inference"


def cpu_seconds(call: Callable[[], Any], runs: int) -> tuple[float, Any]:
    times = []
    for _ in range(runs):
        start = time.process_time()
        answer = call()
        times.append(time.process_time() - start)
    return min(times), answer


def peer(label: str, data: Data, command: Callable[[Path], list[Any]], again: bool) -> float:
    """The seconds that a peer reports, which are kept for later runs."""
    saved, table = SCRATCH / f"{label}.seconds", SCRATCH / "data.txt"
    if again or not saved.exists():
        np.savetxt(table, np.column_stack([data.y, data.X]))
        ran = subprocess.run(command(table), cwd=ROOT, check=True, stdout=subprocess.PIPE)
        saved.write_bytes(ran.stdout.split()[-1])
    return float(saved.read_text())


def python_peer(name: str, dataset: str, again: bool) -> tuple[float, np.ndarray]:
    answer = SCRATCH / f"{name}-{dataset}.npy"
    start = [WORK / "envs/inference/bin/python", "-m", "benchmarks.inference_peers", name]
    seconds = peer(answer.stem, stored(dataset), lambda table: [*start, table, answer], again)
    return seconds, np.load(answer)


def stability(again: bool) -> None:
    data, rows = stored("riboflavin"), []
    script = [WORK / "envs/stabs/bin/Rscript", "benchmarks/stabs.R"]
    for size in (17, 30):
        theirs = peer(f"stabs-{size}", data, lambda table, q=size: [*script, table, str(q)], again)
        ours = cpu_seconds(lambda q=size: riata.stability_selection(*data[:2], n_features=q), 6)[0]
        ratio = Ratio(theirs / ours)
        rows.append([size, figure(ours), figure(theirs), ratio, ratio.at_least(10)])
    header = ["selected in a half", "Riata", "stabs", "ratio", "10x"]
    print_table("100 half-samples of riboflavin (CPU seconds)", header, rows)


def debiased(again: bool) -> None:
    data, rows = stored("riboflavin"), []
    ours = cpu_seconds(lambda: riata.debiased_lasso(*data[:2]), 3)[0]
    for name in ("hidimstat", "hidimstat_without_gram"):
        theirs, pvalues = python_peer(name, "riboflavin", again)
        ratio = Ratio(theirs / ours, bound=not len(pvalues))
        rows.append([name, figure(ours), figure(theirs), ratio, ratio.at_least(10)])
    title = "The debiased Lasso for all genes of riboflavin (CPU seconds)"
    print_table(title, ["peer", "Riata", "peer's", "ratio", "10x"], rows)


def horseshoe(again: bool) -> None:
    rows = []
    riata.sample_posterior(*(it[:100] for it in stored("diabetes64")[:2]))  # loads the kernel
    for name in ("diabetes64", "riboflavin"):
        data = stored(name)
        seconds, posterior = cpu_seconds(lambda data=data: riata.sample_posterior(*data[:2]), 1)
        runs = (seconds, posterior.coef), python_peer("numpyro", name, again)
        found = [assess(draws, np.arange(draws.shape[2])) for _, draws in runs]
        cells = [
            f"{figure(it.bulk.min())} in {figure(seconds)} s, R-hat {it.rhat.max():.3f}"
            for it, (seconds, _) in zip(found, runs, strict=True)
        ]
        least, median = (
            Ratio(pick(found[0].bulk) / runs[0][0] * runs[1][0] / pick(found[1].bulk))
            for pick in (np.min, np.median)
        )
        rows.append([name, *cells, least, median, least.at_least(5)])
    header = ["data", "Riata", "NumPyro", "ratio", "for the median coefficient", "5x"]
    print_table("The horseshoe's least effective sample size over the coefficients", header, rows)


RACES = {stability: "stabs", debiased: "inference", horseshoe: "inference"}


def main() -> None:
    names = [race.__name__ for race in RACES]
    parser = argparse.ArgumentParser(prog="python -m benchmarks.inference", description=__doc__)
    parser.add_argument("races", nargs="*", help=f"of {', '.join(names)}; all by default")
    parser.add_argument("--riata-only", action="store_true", help="use the peers' saved results")
    arguments = parser.parse_args()
    if unknown := set(arguments.races) - set(names):
        parser.error(f"no race is called {unknown.pop()}")
    if not FOLDER.exists():
        raise SystemExit(f"The data sets are absent: {FOLDER} does not exist. Set RIATA_SHARED.")
    SCRATCH.mkdir(parents=True, exist_ok=True)
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    for race, environment in RACES.items():
        if race.__name__ in (arguments.races or names) and available(environment):
            race(not arguments.riata_only)


if __name__ == "__main__":
    main()
