"""The peers' environments: each is installed on first use and keeps one warm worker process."""

import json
import os
import select
import shutil
import signal
import subprocess
import sys
from functools import cache
from pathlib import Path
from typing import Any

from . import ROOT, WORK

PACKAGES = {
    "r": ["r-glmnet=5.0", "r-domc", "r-jsonlite"],
    "adelie": ["adelie==1.1.52", "numpy<2"],
    "python": ["scikit-learn==1.9.1", "celer==0.7.4", "skglm==0.5"],
    "dask-glm": ["dask-glm==0.4.0", "dask[array,dataframe,distributed]==2026.11.0"],
    "stabs": ["r-glmnet=5.0", "r-stabs"],
    "inference": ["hidimstat==0.4.0", "numpyro==0.22.0", "packaging"],
    "sensing": ["spgl1==0.0.3", "pylops==2.9.0"],
}


@cache
def available(name: str) -> bool:
    """Install the environment if need be, or say why that cannot be done."""
    folder, packages = WORK / "envs" / name, PACKAGES[name]
    stamp = folder / "installed"
    if stamp.exists() and stamp.read_text().split() == packages:
        return True
    steps: list[list[str | Path]]
    if not packages[0].startswith("r-"):
        steps = [[sys.executable, "-m", "venv", "--clear", folder], [folder / "bin/pip", "install"]]
    elif shutil.which("micromamba"):
        steps = [["micromamba", "create", "--yes", "--prefix", folder, "--channel", "conda-forge"]]
    else:
        print("Skipping glmnet: micromamba installs it, and is not on PATH.", file=sys.stderr)
        return False
    print("Installing", *packages, file=sys.stderr)
    steps[-1] += ["--quiet", *packages]
    for step in steps:
        subprocess.run(step, check=True, stdout=sys.stderr)
    stamp.write_text(" ".join(packages))
    return True


class Worker:
    """The caller's side of worker.py and glmnet.R. They exit when this process does."""

    def __init__(self, name: str) -> None:
        programs = WORK / "envs" / name / "bin"
        command: list[str | Path]
        if name == "r":  # a roomy heap keeps its garbage collector out of the timings
            command = [programs / "Rscript", "--min-vsize=512M", "benchmarks/glmnet.R"]
        else:
            command = [programs / "python", "-m", "benchmarks.worker"]
        self.log = WORK / f"{name}.log"
        with self.log.open("w") as log:
            pipe = subprocess.PIPE
            self.process: Any = subprocess.Popen(
                command, bufsize=0, stdin=pipe, stdout=pipe, stderr=log, cwd=ROOT
            )

    def time(self, folder: Path, limit: float, **job: Any) -> float | None:
        """Seconds for the job, whose answer is then in the folder; None if it passed the limit."""
        self.process.stdin.write(json.dumps({"folder": str(folder), **job}).encode() + b"\n")
        fork = int(self.reply())
        in_time = select.select([self.process.stdout], [], [], limit)[0]
        if not in_time:
            end_with_children(fork)
        replies = list(iter(self.reply, "done"))
        if in_time and len(replies) < 2:
            raise RuntimeError(f"see {self.log}")
        return float(replies[1]) if in_time else None

    def reply(self) -> str:
        if line := self.process.stdout.readline():
            return line.decode().strip()
        raise SystemExit(f"A peer's worker died; see {self.log}")


def end_with_children(process: int) -> None:
    """cv.glmnet forks for its folds, and those must not run on beside the next timing."""
    os.kill(process, signal.SIGSTOP)
    children = subprocess.run(["pgrep", "-P", str(process)], capture_output=True).stdout.split()
    for each in (*map(int, children), process):
        os.kill(each, signal.SIGKILL)


worker = cache(Worker)
