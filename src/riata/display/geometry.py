"""Why the L1 penalty is sparse: a contour of the loss tends to meet a diamond at a corner."""

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Circle, Polygon

from riata.display.axes import BLUE, GREY, LITERAL, ORANGE, drawable, new_axes, plain_numbers
from riata.display.text import number
from riata.runtime.arrays import Floats


class Geometry(NamedTuple):
    """Least squares on two features, in the units in which they are penalised."""

    hessian: Floats
    least_squares: Floats
    lasso: Floats
    ridge: Floats
    budget: float
    names: tuple[str, str]
    is_standardised: bool

    def distance(self, points: Floats) -> Floats:
        """The root of twice the loss above its least, so that even levels are evenly spaced."""
        away = points - self.least_squares
        return np.sqrt(np.maximum(np.vecdot(away @ self.hessian, away), 0))


def draw_geometry(ax: Axes | None, geometry: Geometry) -> Axes:
    ax, budget, centre = ax or new_axes(), geometry.budget, geometry.least_squares
    low, high = np.minimum(centre, -budget), np.maximum(centre, budget)
    middle, reach = (low + high) / 2, 0.7 * (high - low).max()
    ticks = middle + reach * np.linspace(-1, 1, 401)[:, None]
    heights = geometry.distance(np.stack(np.meshgrid(*ticks.T), axis=-1))
    levels = np.linspace(0, heights.max(), 14)[1:]
    ax.contour(*ticks.T, heights, levels, colors=GREY, linewidths=0.5, alpha=0.6)
    ax.axhline(0, color="black", linewidth=0.6)
    ax.axvline(0, color="black", linewidth=0.6)

    corners = budget * np.array([[1, 0], [0, 1], [-1, 0], [0, -1]])
    for name, shape, point, colour, marker in (
        ("ridge", Circle((0, 0), budget), geometry.ridge, ORANGE, "o"),
        ("Lasso", Polygon(corners), geometry.lasso, BLUE, "D"),
    ):
        shape.set(facecolor=(colour, 0.15), edgecolor=colour)
        ax.add_patch(shape)
        if (touching := geometry.distance(point)) > 1e-6 * heights.max():
            ax.contour(*ticks.T, heights, [touching], colors=colour, linewidths=1.3)
        _mark(ax, name, point, colour, marker)
    _mark(ax, "least squares", centre, "black", "+")

    what = "standardised effect" if geometry.is_standardised else "coefficient"
    across, up = (f"{what} of {drawable(name, 40)}" for name in geometry.names)
    ax.set_xlabel(across, **LITERAL)
    ax.set_ylabel(up, **LITERAL)
    ax.set_aspect("equal")
    plain_numbers(ax.xaxis, ax.yaxis)
    ax.legend(title=f"budget {number(budget, 3)}", fontsize="small", framealpha=0.95)
    return ax


def _mark(ax: Axes, name: str, point: Floats, colour: str, marker: str) -> None:
    label = f"{name} ({number(point[0], 3)}; {number(point[1], 3)})"
    ax.plot(*point, color=colour, marker=marker, linestyle="", label=label, zorder=4)
