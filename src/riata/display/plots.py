"""The coefficient path and the cross-validation curve."""

from collections.abc import Callable, Collection

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D

from riata.display.axes import (
    BLUE,
    COLOURS,
    GREEN,
    GREY,
    LITERAL,
    ORANGE,
    alpha_axis,
    drawable,
    log_scale_if_needed,
    new_axes,
    plain_numbers,
)
from riata.display.effects import output_name
from riata.display.subjects import Validated
from riata.display.text import count
from riata.runtime.arrays import Floats
from riata.solvers.solution import Solution
from riata.tables.model import Context

_LABELLED = len(COLOURS)
_LONGEST_LABEL = 28
_RULE_STYLES = {
    "min": ("best score", ORANGE, ":"),
    "1se": ("simplest within one standard error", GREEN, "--"),
    "paired": ("simplest within one paired standard error", "black", "-."),
}


def plot_path(
    ax: Axes | None,
    context: Context,
    solution: Solution,
    chosen: int | None = None,
    most_lines: int | None = None,
    spell: Callable[[str, int], str] = drawable,
    hidden: Collection[int] = (),
) -> Axes:
    """Standardised coefficients against alpha. The largest, at `chosen` or the end, are named.

    The columns in `hidden` get no line.
    """
    ax, alphas = ax or new_axes(), solution.alphas
    variables, line = np.unique(solution.indices, return_inverse=True)
    outputs, columns = np.divmod(variables, context.n_columns)
    heights = np.zeros((len(variables), len(alphas)))
    heights[line, np.arange(len(alphas)).repeat(solution.counts)] = solution.values
    heights *= context.spread[columns, None]

    size = np.abs(heights)
    deciding = size[:, -1 if chosen is None else chosen]
    is_drawn = ~np.isin(columns, list(hidden))
    deciding = deciding * is_drawn
    ranked = np.lexsort((-size.max(axis=1), -deciding))
    ranked = ranked[is_drawn[ranked]][:most_lines]
    labelled = min(np.count_nonzero(deciding) or _LABELLED, _LABELLED)
    named, others = np.split(ranked, [labelled if len(ranked) > _LABELLED else _LABELLED])
    points = np.stack(np.broadcast_arrays(alphas, heights[others]), axis=-1)
    opacity = np.clip(5 / np.sqrt(len(others) + 1), 0.15, 0.6)
    ax.add_collection(LineCollection(list(points), colors=GREY, linewidths=0.6, alpha=opacity))
    ax.plot(alphas[[0, -1]], [0, 0], color="black", linewidth=0.6, zorder=3)
    reach = heights[ranked].min(initial=0), heights[ranked].max(initial=0)
    margin = 0.05 * (reach[1] - reach[0]) or 1
    bottom, top = reach[0] - margin, reach[1] + margin
    ax.set_ylim(bottom, top)

    named = named[heights[named, -1].argsort()]
    levels = _kept_apart((heights[named, -1] - bottom) / (top - bottom), 0.06)
    marker = "o" if len(alphas) == 1 else None
    labels = [spell(_label(context, columns[it], outputs[it]), _LONGEST_LABEL) for it in named]
    room = 0.06 + 0.011 * max(map(len, labels), default=0)
    for rank, (line, label, level) in enumerate(zip(named, labels, levels, strict=True)):
        is_faint = deciding.any() and not deciding[line]
        colour, width = (GREY, 0.7) if is_faint else (COLOURS[rank], 1.5)
        ax.plot(alphas, heights[line], color=colour, linewidth=width, marker=marker)
        leader = {"arrowstyle": "-", "color": colour, "linewidth": 0.5, "relpos": (0, 0.5)}
        ax.annotate(
            label,
            (alphas[-1], heights[line, -1]),
            (1.035 - room, level),
            textcoords="axes fraction",
            arrowprops=leader | {"patchA": None},
            color=colour,
            fontsize="small",
            verticalalignment="center",
            **LITERAL,
        )
    if chosen is not None:
        ax.axvline(alphas[chosen], color="black", linestyle="--", linewidth=1)
    alpha_axis(ax, alphas, solution.sizes, room)
    plain_numbers(ax.yaxis)
    ax.set_ylabel("standardised effect")
    return ax


def _label(context: Context, column: int, output: int) -> str:
    name = context.name(column)
    return f"{name} ({output_name(context, output)})" if context.has_outputs else name


def _kept_apart(levels: Floats, step: float) -> Floats:
    """Ascending heights in (0, 1), moved just enough to lie `step` apart."""
    ladder = step * np.arange(len(levels))
    slack = levels - ladder
    pushed_up, pushed_down = np.maximum.accumulate(slack), np.minimum.accumulate(slack[::-1])[::-1]
    return np.clip((pushed_up + pushed_down) / 2, step / 2, 1 - step * (len(levels) - 0.5)) + ladder


def plot_curve(ax: Axes | None, cv: Validated) -> Axes:
    """The held-out score against alpha, with one standard error and the rules' choices."""
    solution, mean, se = cv.path.solution, cv.curve.mean, cv.curve.se
    ax, alphas = ax or new_axes(), solution.alphas
    if len(alphas) == 1:
        ax.errorbar(alphas, mean, se, color=BLUE, marker="o", capsize=4)
    else:
        ax.fill_between(alphas, mean - se, mean + se, color=BLUE, alpha=0.15, linewidth=0)
        ax.plot(alphas, mean, color=BLUE, linewidth=1.8)
        marks = _other_blends(ax, cv)
        for rule in dict.fromkeys(["min", "1se", cv.rule]):
            at, (meaning, colour, style) = cv.positions[rule], _RULE_STYLES[rule]
            label = f"{meaning} ({rule}): {count(solution.sizes[at], 'feature')}"
            label += ", chosen" * (rule == cv.rule)
            marks.append(ax.axvline(alphas[at], color=colour, linestyle=style, label=label))
        ax.legend(handles=marks, fontsize="small", framealpha=0.95)
        if not cv.curve.higher_is_better:
            _scale_to_the_descent(ax, mean, se, cv.positions["min"])
    alpha_axis(ax, alphas, solution.sizes)
    plain_numbers(ax.yaxis)
    ax.set_ylabel(f"held-out {cv.scoring.label}")
    return ax


def _other_blends(ax: Axes, cv: Validated) -> list[Line2D]:
    """Thin curves for the shares of the refit that were not chosen. Returns those to explain."""
    alphas, chosen, lines = cv.path.solution.alphas, cv.path.context.relax, {}
    if len(cv.by_relax) == 1:
        return []
    ax.lines[-1].set_label(f"refit's share {chosen:g}, chosen" if chosen else "no refit, chosen")
    lines[""] = ax.lines[-1]
    for share, curve in cv.by_relax.items():
        if share != chosen:
            label, colour = ("other shares of the refit", GREY) if share else ("no refit", "black")
            lines[label] = ax.plot(alphas, curve.mean, color=colour, linewidth=0.7, label=label)[0]
    return list(lines.values())


def _scale_to_the_descent(ax: Axes, mean: Floats, se: Floats, best: int) -> None:
    """Overfitted models can be so much worse that the fall to the best would look flat."""
    low, high = np.min((mean - se)[: best + 1]), np.max((mean + se)[: best + 1])
    log_scale_if_needed(ax, low, high)
    if ax.get_yscale() == "linear" and ax.get_ylim()[1] > (top := high + 2 * (high - low)) > low:
        ax.set_ylim(low - 0.05 * (top - low), top)
