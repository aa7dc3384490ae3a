"""Racing the solvers on one problem, spending no time on a peer that has clearly lost."""

import math
import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from . import WORK, adapters
from .environments import available, worker
from .objective import objective
from .problem import Answer, Problem, load_answer, save_problem
from .results import ACCURATE, Results, Run

CAP = 30.0  # seconds for any one run of a peer
CORES = os.cpu_count() or 1


class Peer(NamedTuple):
    environment: str
    decades: range  # of its tolerance, from the default on
    order: float = 2  # its excess falls no faster than this power of the tolerance
    threaded: tuple[str, ...] = ()  # the tasks for which it takes a thread count


PEERS = {
    "glmnet": Peer("r", range(7, 17), 1.1, ("cv",)),
    "adelie": Peer("adelie", range(7, 17), 1.1, ("path", "single")),
    "lars": Peer("python", range(1)),
    "sklearn": Peer("python", range(4, 13), threaded=("cv",)),
    "celer": Peer("python", range(4, 13)),
    "skglm": Peer("python", range(4, 13)),
}


def entrants(problem: Problem) -> list[str]:
    """The peers that solve this problem, the likely winner first: it sets the others' limit."""
    if problem.task == "cv":
        return ["glmnet", "sklearn"] if problem.family == "gaussian" else ["glmnet"]
    if problem.l1_ratio < 1 or (problem.outputs > 1 and not problem.joint):
        return ["glmnet"]
    if problem.group_size > 1:
        return ["adelie"]
    leaders = ["glmnet", "adelie"]
    if problem.family == "binomial":  # celer has no intercept for it
        return [*leaders, "skglm"]
    if problem.family != "gaussian" or problem.outputs > 1:
        return leaders
    others = ["sklearn", "celer", "skglm"]
    if problem.sparse:
        return leaders + others
    return ["lars", *leaders, *others] if problem.X.shape[1] < 5000 else [*leaders, "lars", *others]


def race(problem: Problem, file: Path, riata_only: bool) -> Results:
    results = Results.of_peers(file) if riata_only else Results()
    try:
        seconds, answer = adapters.warm_time(adapters.riata(problem))
        results.note(Run("riata", seconds, score(problem, answer)))
        if not riata_only and problem.task != "cv":  # a yardstick, should no peer get this far
            results.see(score(problem, adapters.riata(problem, tol=1e-9)()))
    except Exception as error:
        print(f"  riata failed: {error!r}", file=sys.stderr)
    if not riata_only:
        with TemporaryDirectory(dir=WORK) as folder:
            save_problem(problem, Path(folder))
            for name in entrants(problem):
                if available(PEERS[name].environment):
                    Entry(name, problem, Path(folder), results).compete()
    results.save(file)
    return results


def score(problem: Problem, answer: Answer) -> list[float]:
    values = answer.errors if problem.task == "cv" else objective(problem, answer)
    if not np.isfinite(values).all():
        raise ValueError("the answer is not finite")
    return list(map(float, values))


class Entry(NamedTuple):
    """One peer's part in a race."""

    name: str
    problem: Problem
    folder: Path
    results: Results

    def compete(self) -> None:
        try:
            run = self.at_defaults()
            self.results.note(run)
            if self.problem.task != "cv":
                self.tighten(run)
        except (RuntimeError, ValueError) as error:
            print(f"  {self.name} failed: {error}", file=sys.stderr)

    def at_defaults(self) -> Run:
        """With the thread count that suits the peer. Threads only ever slow the shorter runs."""
        limit = beaten_after([run.seconds for run in self.results.peers if run.tol is None])
        if self.problem.task != "cv":
            limit = max(limit, self.patience())
        if self.problem.task not in PEERS[self.name].threaded:
            return self.run(None, 1, limit)
        threaded = self.run(None, CORES, limit)
        if threaded.seconds > 5:
            return threaded
        serial = self.run(None, 1, min(limit, beaten_after([threaded.seconds])))
        return serial if serial.seconds < threaded.seconds else threaded

    def tighten(self, run: Run) -> None:
        """Go down the tolerances until the peer is accurate, or beaten."""
        results, peer = self.results, PEERS[self.name]
        decade = peer.decades[0]
        while run.values and run.seconds < min(self.accurate_times(), default=CAP):
            run.tightest = decade == peer.decades[-1]
            if run.tightest or run.seconds > self.patience():
                return
            missing = math.log10(max(results.excess(run) / ACCURATE, 10))
            decade = min(decade + math.ceil(missing / peer.order), peer.decades[-1])
            run = self.run(10.0**-decade, run.threads, self.patience())
            results.note(run)

    def accurate_times(self) -> list[float]:
        return [run.seconds for run in self.results.peers if self.results.accurate(run)]

    def patience(self) -> float:
        """How long a run may take in the race at equal accuracy. Past it, the ratio is a bound."""
        riata = self.results.riata
        return min(
            beaten_after(self.accurate_times()), max(20 * riata.seconds, 3) if riata else CAP
        )

    def run(self, tol: float | None, threads: int | None, limit: float) -> Run:
        job = {"solver": self.name, "tol": tol, "threads": threads}
        seconds = worker(PEERS[self.name].environment).time(self.folder, limit, **job)
        if seconds is None:
            run = Run(self.name, limit, None, tol, threads)
        else:
            values = score(self.problem, load_answer(self.problem, self.folder))
            run = Run(self.name, seconds, values, tol, threads)
        setting = f"tol {tol or 'default'}, threads {threads}"
        print(
            f"  {self.name}, {setting}: {'' if seconds else '>'}{run.seconds:.3g} s",
            file=sys.stderr,
        )
        return run


def beaten_after(times: list[float]) -> float:
    """The margin covers noise, and the cold caches of a first call."""
    return min(CAP, 1.15 * min(times, default=CAP) + 0.2)
