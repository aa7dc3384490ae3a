"""Markdown tables, and verdicts on the targets."""

from collections.abc import Iterable, Sequence
from statistics import geometric_mean
from typing import NamedTuple

from .results import Results, Standing


class Ratio(NamedTuple):
    value: float
    bound: bool = False  # the true ratio is at least this

    def __str__(self) -> str:
        return f"{'≥ ' * self.bound}{figure(self.value)}x"

    def at_least(self, target: float) -> str:
        if self.value >= target:
            return "met"
        return "undecided" if self.bound else "MISSED"


def figure(value: float) -> str:
    return f"{float(f'{value:.3g}'):g}"


def at_most(value: float, target: float) -> str:
    return "met" if value <= target else "MISSED"


def speedup(results: Results, standing: Standing | None) -> Ratio | None:
    if results.riata and standing:
        return Ratio(standing.run.seconds / results.riata.seconds, standing.bound)
    return None


def describe(standing: Standing | None) -> str | None:
    if standing and standing.bound:
        return f"all > {figure(standing.run.seconds)}"
    return standing and f"{standing.run.solver} {figure(standing.run.seconds)}"


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n## {title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join("-" if cell is None else str(cell) for cell in row), "|", flush=True)


def print_mean(label: str, ratios: list[Ratio | None], target: float | None) -> None:
    if known := [ratio for ratio in ratios if ratio]:
        mean = Ratio(geometric_mean(each.value for each in known), any(e.bound for e in known))
        verdict = f"; target {target:g}x: {mean.at_least(target)}" if target else ""
        print(f"\nGeometric mean {label}, {len(known)} workloads: {mean}{verdict}.", flush=True)
