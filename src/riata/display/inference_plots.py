"""Selection frequencies, and confidence and credible intervals: one row a feature."""

import numpy as np
from matplotlib.axes import Axes

from riata.display.axes import BLUE, GREY, LITERAL, ORANGE, drawable, new_axes, plain_numbers
from riata.display.inference import (
    Sampled,
    Stable,
    Tested,
    credible_interval,
    largest_effects,
    most_frequent,
    most_significant,
    name_of,
)
from riata.display.text import number
from riata.runtime.arrays import Bools, Floats

_LONGEST_LABEL = 32


def plot_stability(ax: Axes | None, result: Stable, top: int | None) -> Axes:
    shown = most_frequent(result)[:top]
    ax, frequency = (
        _rows(ax, [name_of(result.context, it) for it in shown]),
        result.frequency[shown],
    )
    ends = np.column_stack([np.zeros(len(shown)), frequency])
    _draw(ax, frequency, ends, np.isin(shown, result.support))
    label = f"threshold: at most {number(result.bound, 3)} false expected"
    line = ax.axvline(result.threshold, color=ORANGE, linestyle="--", label=label)
    ax.legend(handles=[line], loc="lower right", bbox_to_anchor=(1, 1), fontsize="small")
    ax.set_xlim(0, 1.02)
    ax.set_xlabel(f"share of {2 * result.pairs:,} half-samples that select the feature")
    return ax


def plot_inference(ax: Axes | None, result: Tested, top: int | None) -> Axes:
    context, found = result.context, result.found
    outputs, positions = at = tuple(it[:top] for it in most_significant(result))
    columns = found.columns[positions]
    ax = _rows(ax, [name_of(context, *it) for it in zip(columns, outputs, strict=True)])
    spread = np.where(context.spread[columns] > 0, context.spread[columns], 1)
    is_significant = np.atleast_2d(result.adjusted_pvalue)[at] <= 1 - result.level
    _effects(ax, found.estimate[at] * spread, found.interval[at] * spread[:, None], is_significant)
    interval = f"{number(100 * result.level)}% confidence interval"
    ax.set_xlabel(f"standardised effect and {interval}; blue is significant after adjustment")
    return ax


def plot_posterior(ax: Axes | None, result: Sampled, top: int | None, level: float) -> Axes:
    shown = largest_effects(result)[:top]
    ax = _rows(ax, [name_of(result.context, it) for it in shown])
    draws = result.coef[..., shown] * result.context.spread[shown]
    ends = credible_interval(draws, level)
    _effects(ax, draws.mean(axis=(0, 1)), ends, (ends[:, 0] > 0) | (ends[:, 1] < 0))
    interval = f"{number(100 * level)}% credible interval"
    ax.set_xlabel(f"standardised effect: mean and {interval}; blue excludes 0")
    return ax


def _rows(ax: Axes | None, names: list[str]) -> Axes:
    ax = ax or new_axes()
    labels = [drawable(name, _LONGEST_LABEL) for name in names]
    ax.set_yticks(np.arange(len(names)), labels, fontsize="small", **LITERAL)
    ax.set_ylim(max(len(names), 1) - 0.4, -0.6)
    return ax


def _effects(ax: Axes, centres: Floats, ends: Floats, stands_out: Bools) -> None:
    """An interval that dwarfs the others, as selective ones can, runs off the edge."""
    sizes = np.abs(ends[np.isfinite(ends)])
    usual = np.median(sizes) if len(sizes) else 0
    reach = 4 * max(np.abs(centres).max(initial=0), usual) or 1.0
    ends = np.clip(ends, -reach, reach)
    ax.axvline(0, color="black", linewidth=0.6)
    _draw(ax, centres, ends, stands_out)
    for side, marker in enumerate("<>"):
        cut = np.flatnonzero(np.abs(ends[:, side]) == reach)
        ax.scatter(ends[cut, side], cut, s=16, marker=marker, color=GREY)
    plain_numbers(ax.xaxis)


def _draw(ax: Axes, centres: Floats, ends: Floats, stands_out: Bools) -> None:
    rows, colours = np.arange(len(centres)), [BLUE if it else GREY for it in stands_out]
    ax.hlines(rows, ends[:, 0], ends[:, 1], colors=colours, linewidth=1.4)
    ax.scatter(centres, rows, s=22, color=colours, zorder=3)
