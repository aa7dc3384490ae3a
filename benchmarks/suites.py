"""The races against the peers, each with its table and its targets."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from . import WORK, adapters
from .race import race
from .report import Ratio, at_most, describe, figure, print_mean, print_table, speedup
from .results import ACCURATE, Results
from .workloads import WORKLOADS, problems


class Races(NamedTuple):
    suite: str
    names: list[str]
    riata_only: bool

    def run(self, suffix: str = "", **settings: Any) -> Iterator[tuple[str, Results]]:
        for name, problem in problems(self.names, **settings):
            file = WORK / "results" / self.suite / f"{name}{suffix}.json"
            yield name + suffix, race(problem, file, self.riata_only)

    def title(self, subject: str) -> str:
        return f"{subject} (seconds{'; peers from an earlier run' * self.riata_only})"


def path(races: Races) -> None:
    compare(races.title("Paths of 100 alphas"), dict(races.run()), "defaults", means=(5, 10))


def single(races: Races) -> None:
    compare(races.title("One alpha, through Lasso.fit"), dict(races.run(task="single")), "defaults")


def net(races: Races) -> None:
    ratios = (0.5, 0.05, 0)
    outcomes = dict(each for ratio in ratios for each in races.run(f"@{ratio}", l1_ratio=ratio))
    compare(races.title("Elastic net and ridge paths, as workload@l1_ratio"), outcomes, "1e-6")


def families(races: Races) -> None:
    compare(races.title("Other families, several responses and groups"), dict(races.run()), "1e-6")


def shapes(races: Races) -> None:
    compare(races.title("Paths on other shapes and kinds of data"), dict(races.run()), "defaults")


def compare(
    title: str,
    outcomes: dict[str, Results],
    judged_at: str,
    means: tuple[float | None, float | None] = (None, None),
) -> None:
    """Every workload must be 2x the peers, at their "defaults" or at "1e-6", and accurate."""
    rows = []
    ratios: dict[str, list[Ratio | None]] = {"defaults": [], "1e-6": []}
    for name, results in outcomes.items():
        riata, default, accurate = results.riata, results.at_defaults(), results.at_equal_accuracy()
        ratios["defaults"].append(speedup(results, default))
        ratios["1e-6"].append(speedup(results, accurate))
        judged = ratios[judged_at][-1]
        verdict = judged and judged.at_least(2)
        if not riata or results.excess(riata) > ACCURATE:
            verdict = "MISSED: inexact" if riata else "MISSED: failed"
        own = riata and f"{figure(riata.seconds)} ({results.excess(riata):.0e})"
        excess = f" ({results.excess(default.run):.0e})" if default and not default.bound else ""
        at_defaults = [default and f"{describe(default)}{excess}", ratios["defaults"][-1]]
        rows.append([name, own, *at_defaults, describe(accurate), ratios["1e-6"][-1], verdict])
    peers = ["fastest peer at defaults (excess)", "ratio", "fastest peer at 1e-6", "ratio"]
    print_table(title, ["workload", "Riata (excess)", *peers, f"2x at {judged_at}"], rows)
    print_mean("against defaults", ratios["defaults"], means[0])
    print_mean("at equal accuracy", ratios["1e-6"], means[1])


def cv(races: Races) -> None:
    rows, ratios, outcomes = [], [], dict(races.run(task="cv"))
    for name, results in outcomes.items():
        riata, peer = results.riata, results.at_defaults()
        ratio = speedup(results, peer)
        errors = [
            run and run.values and f"{min(run.values):.4g}" for run in (riata, peer and peer.run)
        ]
        verdict = ratio and ratio.at_least(5) if riata else "MISSED: failed"
        rows.append(
            [name, riata and figure(riata.seconds), describe(peer), ratio, *errors, verdict]
        )
        ratios.append(ratio)
    header = ["workload", "Riata", "fastest peer", "ratio", "Riata's least error", "peer's", "5x"]
    print_table(races.title("10-fold cross-validation, at defaults"), header, rows)
    print_mean("against defaults", ratios, None)
    if "tall" in outcomes and (tall := outcomes["tall"].riata):
        paths = tall.seconds / adapters.warm_time(adapters.riata(WORKLOADS["tall"]()))[0]
        print(f"\nOn tall it takes {figure(paths)} paths' time; at most 2: {at_most(paths, 2)}.")
