"""Held-out predictions against what happened: a picture suited to each family.

Each function fills a figure and returns its caption. None draws more with more rows.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from riata.display.accuracy import Scored
from riata.display.axes import BLUE, GREEN, GREY, LITERAL, ORANGE, plain_numbers
from riata.display.effects import output_name
from riata.display.story import Story
from riata.display.text import printable
from riata.runtime.arrays import Floats, Ints
from riata.tables.model import Context

_MOST_POINTS = 1500
_WORST = 10
_LATEST = 72
_MOST_PANELS = 3
_MOST_CLASSES = 12


class _Subject(NamedTuple):
    context: Context
    story: Story
    scored: Scored
    y: Floats
    weights: Floats
    link: Floats


def plot_held_out(figure: Figure, context: Context, story: Story, scored: Scored) -> str:
    family = scored.family
    subject = _Subject(context, story, scored, family.y, family.weights, scored.links["model"])
    return _PLOTS[context.family](figure, subject)


def _numbers(figure: Figure, subject: _Subject) -> str:
    _, story, _, y, _, link = subject
    n, panels = y.shape[1], min(len(y), _MOST_PANELS)
    if story.times is not None and panels == 1:
        return _in_time(figure, subject)
    drawn = np.random.default_rng(0).choice(n, min(n, _MOST_POINTS // panels), replace=False)
    axes = figure.subplots(1, panels, squeeze=False)[0]
    for ax, name, actual, predicted in zip(axes, story.target, y, link, strict=False):
        shown = np.union1d(drawn, np.abs(actual - predicted).argsort()[-_WORST:])
        _dots(ax, predicted[shown], actual[shown])
        _against_diagonal(ax, "predicted", f"actual {printable(name, 30)}")
    caption = "Each dot is a held-out row. Perfect predictions would lie on the diagonal."
    if len(drawn) < n:
        caption += f" A random {len(drawn):,} of the {n:,} rows are drawn, and the worst {_WORST}."
    if len(y) > panels:
        caption += f" These are the first {panels} of the {len(y):,} targets."
    return caption


def _in_time(figure: Figure, subject: _Subject) -> str:
    _, story, scored, (y,), _, (link,) = subject
    course, scatter = figure.subplots(1, 2, width_ratios=(3, 2))
    times, step = np.unique(story.times[scored.rows], return_inverse=True)
    for values, name, colour in ((y, "actual", GREY), (link, "predicted", BLUE)):
        means = np.bincount(step, values) / np.bincount(step)
        course.plot(times[-_LATEST:], means[-_LATEST:], color=colour, linewidth=1.2, label=name)
    course.set_ylabel(printable(story.target[0], 30), **LITERAL)
    course.legend(fontsize="small")
    plain_numbers(course.yaxis)
    if times.dtype.kind == "M":
        locator = AutoDateLocator(minticks=3, maxticks=7)
        course.xaxis.set(major_locator=locator, major_formatter=ConciseDateFormatter(locator))
    caption = "Left: the latest held-out rows" + ", averaged at each time" * (len(times) < len(y))

    last = scored.links["naive"][0] if "naive" in scored.links else np.zeros_like(y)
    _dots(scatter, (link - last)[-_MOST_POINTS:], (y - last)[-_MOST_POINTS:])
    if "naive" not in scored.links:
        _against_diagonal(scatter, "predicted", "actual")
        return f"{caption}. Right: perfect predictions would lie on the diagonal."
    _against_diagonal(scatter, "predicted change", "actual change")
    return (
        f"{caption}. A forecast that merely trails the actual line is repeating the last known "
        "value. Right: the change from that value. Dots along the diagonal are changes foreseen; "
        "an upright cloud means that they were not."
    )


def _dots(ax: Axes, across: Floats, up: Floats) -> None:
    ax.plot(across, up, ".", color=BLUE, alpha=0.45, markeredgewidth=0)


def _two_classes(figure: Figure, subject: _Subject) -> str:
    context, _, scored, (y,), weights, (link,) = subject
    calibration, ranking = figure.subplots(1, 2)
    group = _equal_groups(link, weights, 10)
    _calibration(calibration, group, weights, scored.family.mean(link), y, np.ones_like(y))
    _against_diagonal(calibration, "predicted chance", "actual share")
    rank = _equal_groups(-link, weights, 200)
    false, true = (np.append(0, np.bincount(rank, weights * of).cumsum()) for of in (1 - y, y))
    ranking.plot(false / (false[-1] or 1), true / (true[-1] or 1), color=BLUE)
    _against_diagonal(ranking, "share of the others flagged", "share of the class found")
    return (
        f"Left: held-out rows in up to ten groups, by their predicted chance of class "
        f"'{output_name(context, 1)}'. Chances that can be trusted lie on the diagonal. "
        "Right: flagging rows from the highest chance down. The further the curve bends towards "
        "the top left, the better; the diagonal is guessing."
    )


def _many_classes(figure: Figure, subject: _Subject) -> str:
    context, _, _, y, _, link = subject
    classes = len(y)
    pairs = np.bincount(y.argmax(axis=0) * classes + link.argmax(axis=0), minlength=classes**2)
    pairs = pairs.reshape(classes, classes)
    totals = pairs.sum(axis=1)
    shown = np.sort((-totals).argsort(kind="stable")[:_MOST_CLASSES])
    pairs = pairs[np.ix_(shown, shown)]
    shares = pairs / np.maximum(totals[shown, None], 1)
    ax = figure.subplots()
    ax.pcolormesh(shares, cmap="Blues", vmin=0, vmax=1)
    for actual, predicted in np.argwhere(pairs):
        place = predicted + 0.5, actual + 0.5
        colour = "white" if shares[actual, predicted] > 0.55 else "black"
        rows = f"{pairs[actual, predicted]:,}"
        ax.text(*place, rows, color=colour, fontsize="small", ha="center", va="center")
    names = [printable(output_name(context, output), 16) for output in shown]
    middles = np.arange(len(shown)) + 0.5
    ax.set_xticks(middles, names, rotation=25, ha="right", rotation_mode="anchor", **LITERAL)
    ax.set_yticks(middles, names, **LITERAL)
    ax.set(xlabel="predicted class", ylabel="actual class", ylim=(len(shown), 0))
    caption = "Held-out rows by actual and predicted class. Those on the diagonal are right."
    if len(shown) < classes:
        caption += f" These are the {len(shown)} commonest of {classes:,} classes."
    return caption


def _counts(figure: Figure, subject: _Subject) -> str:
    _, story, scored, (y,), weights, (link,) = subject
    offset = np.zeros_like(y) if story.offset is None else np.ravel(story.offset)[scored.rows]
    group, mean = _equal_groups(link - offset, weights, 10), scored.family.mean
    ax = figure.subplots()
    _calibration(ax, group, weights, mean(link), y, mean(offset))
    unit = "mean count" if story.offset is None else "count per unit of exposure"
    _against_diagonal(ax, f"predicted {unit}", f"actual {unit}")
    return (
        "Held-out rows in up to ten groups, from the lowest predicted rate to the highest. "
        "Accurate predictions lie on the diagonal, and useful ones spread far along it."
    )


def _survival(figure: Figure, subject: _Subject) -> str:
    (time, event), weights = subject.y, subject.weights
    ax, grid = figure.subplots(), np.linspace(0, time.max(), 300)
    third = _equal_groups(subject.link[0], weights, 3)
    styles = ("lowest", GREEN, "-"), ("middle", BLUE, "--"), ("highest", ORANGE, "-.")
    for group in np.unique(third):
        rows, (name, colour, style) = third == group, styles[group]
        times, tie = np.unique(time[rows], return_inverse=True)
        at_risk = np.bincount(tie, weights[rows])[::-1].cumsum()[::-1]
        surviving = np.cumprod(1 - np.bincount(tie, (weights * event)[rows]) / at_risk)
        followed = grid[grid <= times[-1]]
        curve = np.append(1, surviving)[times.searchsorted(followed, side="right")]
        ax.step(followed, curve, style, where="post", color=colour, label=f"{name} predicted risk")
    ax.set(ylim=(0, 1.03), ylabel="share with no event yet")
    ax.set_xlabel(printable(subject.story.target[0], 60), **LITERAL)
    ax.legend(fontsize="small")
    plain_numbers(ax.xaxis)
    return (
        "Held-out rows in thirds by predicted risk, and what then happened to each third "
        "(Kaplan-Meier curves). The further apart the curves, the better the model sorts the rows."
    )


def _equal_groups(values: Floats, weights: Floats, groups: int) -> Ints:
    """Each row's group, from the lowest values up: of about equal weight, with ties together."""
    tie = np.unique(values, return_inverse=True)[1]
    tied = np.bincount(tie, weights)
    return np.minimum((tied.cumsum() - tied / 2) * groups, groups - 1).astype(int)[tie]


def _calibration(
    ax: Axes, group: Ints, weights: Floats, predicted: Floats, actual: Floats, exposure: Floats
) -> None:
    across, up, size = (np.bincount(group, weights * of) for of in (predicted, actual, exposure))
    filled = size > 0
    ax.plot(across[filled] / size[filled], up[filled] / size[filled], "o", color=BLUE)


def _against_diagonal(ax: Axes, across: str, up: str) -> None:
    ends = np.array([ax.get_xlim(), ax.get_ylim()])
    limits = ends[:, 0].min(), ends[:, 1].max()
    ax.plot(limits, limits, color=GREY, linewidth=0.8, zorder=1)
    ax.set(xlim=limits, ylim=limits, xlabel=across)
    ax.set_ylabel(up, **LITERAL)
    ax.locator_params(nbins=5 if len(ax.figure.axes) < _MOST_PANELS else 3)
    plain_numbers(ax.xaxis, ax.yaxis)


_PLOTS: dict[str, Callable[[Figure, _Subject], str]] = {
    "gaussian": _numbers,
    "binomial": _two_classes,
    "multinomial": _many_classes,
    "poisson": _counts,
    "cox": _survival,
}
