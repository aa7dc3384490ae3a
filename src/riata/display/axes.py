"""What Riata's plots share. Importing this loads Matplotlib."""

import numpy as np
from matplotlib import font_manager, rcParams
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FuncFormatter

from riata.display.text import escape, number, printable
from riata.runtime.arrays import Floats

BLUE, ORANGE, GREEN, GREY = "#0f63a8", "#c2500a", "#0b7d5c", "#808890"
COLOURS = (  # One for each line that a path names.
    *(BLUE, ORANGE, GREEN, "#a8327d", "#6a4fb8", "#8a6d00"),
    *("#008a9e", "#c22f3a", "#4f7a12", "#1c2a5e", "#6b3a1e", "#30343a"),
)
# For any text that holds a user's words, or "$x$" would be typeset.
LITERAL: dict = {"parse_math": False, "usetex": False}


def new_axes() -> Axes:
    from matplotlib import pyplot

    return pyplot.subplots(figsize=(8, 4.8), layout="constrained")[1]


def drawable(text: str, most: int) -> str:
    """`printable`, with the characters that the chosen fonts lack spelt out as well."""
    families = (font_manager.FontProperties(family=[name]) for name in rcParams["font.family"])
    fonts = [font_manager.get_font(font_manager.findfont(family)) for family in families]
    return printable(
        "".join(
            c if any(font.get_char_index(ord(c)) for font in fonts) else escape(c)
            for c in printable(text, most)
        ),
        most,
    )


def plain_numbers(*axes: Axis) -> None:
    for axis in axes:
        axis.set_major_formatter(FuncFormatter(lambda value, _: _tick(value)))


def _tick(value: float) -> str:
    for name, size in (("trillion", 1e12), ("billion", 1e9), ("million", 1e6)):
        if size <= abs(value) < 1e15:
            return f"{number(value / size, 10)} {name}"
    return number(value, 10)


def alpha_axis(ax: Axes, alphas: Floats, sizes: np.ndarray, room: float = 0.02) -> None:
    """Alpha falling to the right on a log scale, under the model's size.

    `room` is the share of the width that is left free on the right.
    """
    positive = alphas[alphas > 0] if alphas[0] else np.ones(1)
    if alphas[-1]:
        ax.set_xscale("log")
    else:
        ax.set_xscale("symlog", linthresh=positive[-1], linscale=0.5)
    scale = ax.xaxis.get_transform()
    first, last = scale.transform(alphas[[0, -1]])
    span = (first - last) or positive[0] ** (not alphas[-1])
    left = first + (0.02 if first > last else 1) * span
    right = left - (left - last) / (1 - room) if first > last else last - span
    ax.set_xlim(*scale.inverted().transform(np.array([left, right])))

    ticks = _round_numbers(positive[-1], positive[0]) if alphas[0] else []
    ticks += [0.0] * (not alphas[-1])
    ax.set_xticks(ticks, [number(tick, 3) for tick in ticks])
    ax.set_xticks([], minor=True)
    ax.set_xlabel("alpha, the strength of the penalty", x=(1 - room) / 2)

    places = scale.transform(alphas)
    marked = np.unique(np.abs(places - np.linspace(first, last, 8)[:, None]).argmin(axis=1))
    top = ax.secondary_xaxis("top")
    top.set_xticks(alphas[marked], [f"{size:,}" for size in sizes[marked]])
    top.set_xticks([], minor=True)
    top.set_xlabel("features selected", x=(1 - room) / 2)


def log_scale_if_needed(ax: Axes, low: float, high: float) -> None:
    """Where the heights span decades, so that differences among the small ones stay visible."""
    if 0 < 30 * low < high:
        ax.set_yscale("log")
        ax.set_yticks(_round_numbers(low, high))
        ax.set_yticks([], minor=True)


def _round_numbers(low: float, high: float) -> list[float]:
    """About six, between two positive numbers."""
    powers = 10 ** np.arange(np.floor(np.log10(low)), np.log10(high) + 1)
    for steps in ([1], [1, 3], [1, 2, 5]):
        ticks = np.outer(powers, steps).ravel()
        ticks = ticks[(low <= ticks) & (ticks <= high)]
        if len(ticks) >= 3:
            return ticks[:: 1 + len(ticks) // 8].tolist()
    return sorted({low, high})
