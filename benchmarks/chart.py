"""Draw the README's chart from the table of paths in docs/benchmarks.md."""

import re
from pathlib import Path

from matplotlib.figure import Figure

from riata.display.axes import BLUE, GREY, ORANGE

DOCS = Path(__file__).parents[1] / "docs"
# A workload, and its ratios at the peers' defaults and at equal accuracy, which may be a bound.
ROW = re.compile(r"^\| ([\w-]+) \|.*?\| (?:≥ )?([\d.]+)x \|.*?\| (≥ )?([\d.]+)x \|", re.MULTILINE)


def main() -> None:
    page = (DOCS / "benchmarks.md").read_text("utf-8")
    table = page.split("# Paths of 100 alphas")[1].split("\n#")[0]
    rows = sorted(ROW.findall(table), key=lambda row: float(row[1]))
    names, at_defaults, is_bound, at_equal = zip(*rows, strict=True)
    at_defaults, at_equal = list(map(float, at_defaults)), list(map(float, at_equal))

    figure = Figure(figsize=(8, 1.3 + 0.22 * len(rows)), layout="constrained")
    ax = figure.subplots()
    ax.barh(names, [it - 1 for it in at_defaults], 0.6, 1, color=BLUE, label="at its defaults")
    ax.plot(at_equal, names, "o", color=ORANGE, label="tightened to within 1e-6 of the optimum")
    for name, ratio, bound in zip(names, at_equal, is_bound, strict=True):
        if bound:
            ax.annotate("or more", (ratio, name), (6, -3), textcoords="offset points", size=8)
    ticks = [1, 2, 5, 10, 20, 50, 100]
    ax.set_xscale("log")
    ax.set_xticks(ticks, [f"{tick}x" for tick in ticks])
    ax.set_xlim(0.95 * min(1, *at_defaults, *at_equal), 1.4 * max(*at_defaults, *at_equal))
    ax.set_xlabel("the fastest peer's time over Riata's, for a path of 100 alphas")
    ax.axvline(1, color=GREY)
    ax.grid(axis="x", color="0.9")
    ax.set(axisbelow=True, frame_on=False, ymargin=0.02)
    ax.tick_params(length=0)
    ax.minorticks_off()
    figure.legend(title="The peer is", loc="outside upper center", ncols=2, reverse=True)
    figure.savefig(DOCS / "images" / "race.png")


if __name__ == "__main__":
    main()
