"""Race Riata against its peers. Tables go to standard output, and progress to standard error."""

import argparse
import os

from . import WORK, footprint, suites
from .classic import classic
from .layouts import layouts
from .workloads import FAMILIES, GAUSSIAN, LOGISTIC, SHAPES, WORKLOADS

PATHS = [*GAUSSIAN, *LOGISTIC]

# For each suite, the workloads that it can run, and those that it runs unless told otherwise.
WORKLOADS_OF = {
    "path": (PATHS, PATHS),
    "single": ([*GAUSSIAN, *SHAPES], GAUSSIAN),
    "cv": ([*PATHS, *SHAPES], PATHS),
    "net": (GAUSSIAN, ["diabetes64", "riboflavin", "wide", "tall", "short-texts"]),
    "layouts": (WORKLOADS, ["riboflavin", "wide", "square", "tall", "short-texts", "wide-logit"]),
    "families": (FAMILIES, FAMILIES),
    "shapes": (SHAPES, SHAPES),
}
SUITES = [*WORKLOADS_OF, "startup", "memory", "classic"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"of {', '.join(SUITES)}; all by default")
    parser.add_argument(
        "--workloads", nargs="+", choices=WORKLOADS, metavar="NAME", help="of %(choices)s"
    )
    parser.add_argument(
        "--riata-only", action="store_true", help="time Riata against the peers' saved results"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - set(SUITES):
        parser.error(f"no suite is called {unknown.pop()}; choose from {', '.join(SUITES)}")
    if (load := os.getloadavg()[0]) > 0.5:
        print(f"The machine was not idle at the start: its load average was {load:.1f}.")
    WORK.mkdir(exist_ok=True)
    for suite in arguments.suites or (WORKLOADS_OF if arguments.workloads else SUITES):
        run(suite, arguments.workloads, arguments.riata_only)


def run(suite: str, chosen: list[str] | None, riata_only: bool) -> None:
    if suite not in WORKLOADS_OF:
        classic() if suite == "classic" else getattr(footprint, suite)()
        return
    possible, usual = WORKLOADS_OF[suite]
    names = [name for name in chosen or usual if name in possible]
    if names and suite == "layouts":
        layouts(names)
    elif names:
        getattr(suites, suite)(suites.Races(suite, names, riata_only))


if __name__ == "__main__":
    main()
