"""A solver's progress by epoch, and an information criterion along a path."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from riata.display.axes import BLUE, COLOURS, ORANGE, alpha_axis, drawable, new_axes, plain_numbers
from riata.display.text import count
from riata.runtime.arrays import EPSILON, Floats
from riata.solvers.solution import Solution

_AXIS_LABELS = {"gap": "duality gap", "objective": "objective", "support": "features selected"}


def plot_trace(ax: Axes | None, values: np.ndarray, show: str, label: str | None) -> Axes:
    ax = ax or new_axes()
    if show == "gap":
        values = np.maximum(values, EPSILON)
        ax.set_yscale("log")
    colour = COLOURS[len(ax.lines) % len(COLOURS)]
    ax.plot(values, color=colour, label=label and drawable(label, 40))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="epoch", ylabel=_AXIS_LABELS[show])
    if label:
        for text in ax.legend(fontsize="small").get_texts():
            text.set(parse_math=False, usetex=False)
    return ax


def plot_criterion(ax: Axes | None, solution: Solution, values: Floats, name: str) -> Axes:
    ax, best = ax or new_axes(), values.argmin()
    ax.plot(solution.alphas, values, color=BLUE, linewidth=1.8, marker=".")
    label = f"least {name}: {count(solution.sizes[best], 'feature')}"
    ax.axvline(solution.alphas[best], color=ORANGE, linestyle=":", label=label)
    alpha_axis(ax, solution.alphas, solution.sizes)
    plain_numbers(ax.yaxis)
    ax.set_ylabel(name)
    ax.legend(fontsize="small", framealpha=0.95)
    return ax
