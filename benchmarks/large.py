"""Data outside memory: genotypes, a Dask cluster and Parquet. Each run is a fresh process.

`python -m benchmarks.large [genotypes] [adelie] [cluster] [parquet]` needs Linux, 8 GB of memory
and 6 GB of disk. The data is made up.
"""

import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from . import ROOT, WORK
from .environments import available
from .large_jobs import PEER_LIMIT, ROWS
from .report import Ratio, figure, print_table

PEOPLE, VARIANTS = 20_000, 200_000


def run(job: str, *arguments: object, peer: str | None = None) -> Any:
    python = WORK / "envs" / peer / "bin/python" if peer and available(peer) else sys.executable
    command = [python, "-m", "benchmarks.large_jobs", job, *map(str, arguments)]
    output = subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE).stdout
    return json.loads(output.splitlines()[-1])


def genotypes(folder: Path) -> None:
    rows = []
    for n, p in (PEOPLE // 10, VARIANTS), (PEOPLE, VARIANTS // 10), (PEOPLE, VARIANTS):
        run("write_genotypes", folder, n, p)
        for family in "gaussian", "binomial":
            own = run("genotype_path", folder, family)
            costs = own["passes"], figure(own["seconds"]), own["MiB"]
            rows.append([f"{n:,} x {p:,}", family, own["selected"], *costs])
    header = ["people x variants", "family", "selected", "passes", "seconds", "MiB beside the file"]
    print_table("A path to 1,000 selected variants", header, rows)
    own = run("genotype_cv", folder)
    rows = [[own["selected"], own["largest"], figure(own["cpu"]), own["MiB"]]]
    header = ["best size", "last size", "CPU seconds", "MiB"]
    print_table("Three folds of the largest", header, rows)


def adelie(folder: Path) -> None:
    run("write_genotypes", folder, PEOPLE, VARIANTS)
    own = run("genotype_path", folder, "gaussian")
    run("write_adelie", folder, peer="adelie")
    peer = run("adelie_path", folder, peer="adelie")
    ratio = Ratio(peer["seconds"] / own["seconds"])
    rows = [[figure(own["seconds"]), figure(peer["seconds"]), ratio, f"2x: {ratio.at_least(2)}"]]
    print_table("The same path, in seconds", ["Riata", "adelie", "ratio", "target"], rows)
    print(f"\nadelie's objective is higher by up to {run('adelie_excess', folder):.1g} of itself.")


def cluster(folder: Path) -> None:
    rows = []
    for family in "gaussian", "binomial":
        for job, peer in ("cluster_path", None), ("cluster_cv", None), ("dask_glm", "dask-glm"):
            if (job, family) != ("cluster_cv", "binomial"):
                cost = run(job, family, peer=peer)
                is_stopped = peer and cost["seconds"] >= PEER_LIMIT
                seconds = f"> {PEER_LIMIT}" if is_stopped else figure(cost["seconds"])
                rows.append([f"{family}, {ROWS[family]:,}", job, seconds, cost["MiB"]])
    header = ["family, rows", "job", "seconds", "client's MiB"]
    print_table("200 columns on two workers", header, rows)


def parquet(folder: Path) -> None:
    run("write_parquet", folder)
    cost = run("parquet_cv", folder)
    rows = [[figure(cost["seconds"]), cost["MiB"]]]
    print_table("Cross-validation of 2,000,000 x 200 in Parquet", ["seconds", "MiB"], rows)


if __name__ == "__main__":
    suites = {suite.__name__: suite for suite in (genotypes, adelie, cluster, parquet)}
    WORK.mkdir(exist_ok=True)
    for name in sys.argv[1:] or suites:
        with TemporaryDirectory(dir=WORK) as scratch:
            suites[name](Path(scratch))
