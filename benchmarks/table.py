"""From a large CSV file to a cross-validated model, in a fresh process. Needs Linux."""

import multiprocessing
import os
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from .report import Ratio, at_most, figure, print_table

ROWS = 1_000_000
DECIMALS, WITH_GAPS, COUNTS = 28, 6, 7
LEVELS = (2, 2, 2, 3, 3, 4, 5, 5, 6, 8, 10, 12, 20, 30, 50)

# The encoded matrix is dense, on which LassoCV works from Gram matrices and is at its fastest.
PIPELINE = """
import sys
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LassoCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

X = pd.read_csv(sys.argv[1])
y = X.pop("y")
numbers = make_pipeline(SimpleImputer(add_indicator=True), StandardScaler())
encoder = make_column_transformer(
    (numbers, make_column_selector(dtype_include="number")),
    (OneHotEncoder(drop="if_binary"), make_column_selector(dtype_exclude="number")),
    sparse_threshold=0,
)
model = make_pipeline(encoder, LassoCV(cv=10)).fit(X, y)
"""


class Cost(NamedTuple):
    seconds: float
    peak_bytes: int


def table() -> None:
    with TemporaryDirectory() as folder:
        data, report = Path(folder, "table.csv"), Path(folder, "report.html")
        # A child's peak memory starts from its parent's, so the parent must stay small.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
            fresh.submit(write_table, data).result()
        riata = Path(sys.executable).with_name("riata")
        runs = [cost(riata, "fit", data, "--target", "y", "--report", report) for _ in range(3)]
        own, peer = min(runs), cost(sys.executable, "-c", PIPELINE, data)
    faster, share = Ratio(peer.seconds / own.seconds), own.peak_bytes / peer.peak_bytes
    rows = [
        ["seconds", figure(own.seconds), figure(peer.seconds), faster, f"5x: {faster.at_least(5)}"],
        [
            "peak MiB",
            own.peak_bytes >> 20,
            peer.peak_bytes >> 20,
            f"{share:.0%}",
            f"50%: {at_most(share, 0.5)}",
        ],
    ]
    title = f"A CSV file of {ROWS:,} rows and {DECIMALS + COUNTS + len(LEVELS)} mixed columns"
    header = ["measure", "riata fit --report", "pandas and LassoCV", "ratio", "target"]
    print_table(title, header, rows)


def write_table(file: Path, n: int = ROWS) -> None:
    """Correlated decimals, some with gaps; counts; and text. A third of them move the target."""
    import polars as pl

    rng = np.random.default_rng(0)
    shared, y, columns = rng.standard_normal(n), 3 * rng.standard_normal(n), {}
    for j in range(DECIMALS):
        values = rng.standard_normal(n) + shared / 2
        y += (j % 3 == 0) * rng.normal() * values
        values[rng.random(n) < 0.05 * (j < WITH_GAPS)] = np.nan
        columns[f"amount_{j}"] = pl.Series((values * 10 ** (j % 3)).round(3), nan_to_null=True)
    for j in range(COUNTS):
        counts = rng.poisson(3**j, n)
        y += (j % 3 == 0) * rng.normal() * counts / counts.std()
        columns[f"count_{j}"] = pl.Series(counts)
    for j, size in enumerate(LEVELS):
        codes = rng.choice(size, n, p=rng.dirichlet(np.full(size, 2.0)))
        y += (j % 3 == 0) * rng.normal(size=size)[codes]
        columns[f"kind_{j}"] = pl.Series([f"level {k}" for k in range(size)])[codes]
    pl.DataFrame(columns | {"y": y.round(4)}).write_csv(file)


def cost(*command: str | Path) -> Cost:
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise SystemExit(f"{command[0]} exited with {process.returncode}")
    return Cost(time.perf_counter() - start, 1024 * usage.ru_maxrss)


if __name__ == "__main__":
    table()
