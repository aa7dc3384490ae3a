"""The runs on one problem, where they leave the peers, and their saved form."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

ACCURATE = 1e-6


@dataclass
class Run:
    solver: str
    seconds: float
    values: list[float] | None  # the objective, or cross-validated error, by alpha; None if cut off
    tol: float | None = None  # None at the solver's defaults
    threads: int | None = None
    tightest: bool = False  # the solver can be made no more accurate


class Standing(NamedTuple):
    run: Run
    bound: bool  # the peers need at least this run's time


@dataclass
class Results:
    riata: Run | None = None
    peers: list[Run] = field(default_factory=list)
    best: list[float] | None = None  # the least objective seen at each alpha

    def note(self, run: Run) -> None:
        if run.solver == "riata":
            self.riata = run
        else:
            self.peers.append(run)
        if run.values:
            self.see(run.values)

    def see(self, values: list[float]) -> None:
        self.best = np.fmin(self.best or values, values).tolist()

    def excess(self, run: Run) -> float:
        if run.values and self.best:
            return float(np.divide(run.values, self.best).max()) - 1
        return np.inf

    def accurate(self, run: Run) -> bool:
        """The best objective seen says nothing until a second run comes near it."""
        near = [
            each for each in (self.riata, *self.peers) if each and self.excess(each) <= ACCURATE
        ]
        return run in near and len(near) > 1

    def at_defaults(self) -> Standing | None:
        return fastest([Standing(run, not run.values) for run in self.peers if run.tol is None])

    def at_equal_accuracy(self) -> Standing | None:
        """A peer that is not yet accurate needs at least the time of its last run."""
        reached = [run for run in self.peers if self.accurate(run)]
        last = {run.solver: run for run in self.peers}
        for run in reached:
            last.pop(run.solver, None)
        bounds = [Standing(run, True) for run in last.values() if not run.tightest]
        return fastest([Standing(run, False) for run in reached] + bounds)

    def save(self, file: Path) -> None:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(asdict(self)))

    @classmethod
    def of_peers(cls, file: Path) -> Self:
        """What was saved, less Riata's time."""
        if not file.exists():
            return cls()
        saved = json.loads(file.read_text())
        return cls(None, [Run(**run) for run in saved["peers"]], saved["best"])


def fastest(standings: list[Standing]) -> Standing | None:
    return min(standings, key=lambda standing: standing.run.seconds, default=None)
