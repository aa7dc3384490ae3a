"""What an iterative solver went through on its way to a fit."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from riata.api.options import SOLVERS, number, one_of
from riata.runtime.arrays import Floats, Ints
from riata.solvers.batch import Method

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Epochs = list[tuple[float, float, Ints]]


@dataclass(frozen=True, eq=False, repr=False)
class Trace:
    """What a solver went through: one entry for the start, and one for each sweep or gradient step.

    Attributes:
        objective, gap, support: after each such epoch.
    """

    objective: Floats
    gap: Floats
    support: tuple[Ints, ...]

    @classmethod
    def of(cls, epochs: Epochs) -> "Trace":
        objective, gap, support = zip(*epochs, strict=True)
        return cls(np.array(objective), np.array(gap), support)

    @property
    def sizes(self) -> Ints:
        """How many columns were selected after each epoch."""
        return np.array([len(support) for support in self.support])

    def __len__(self) -> int:
        return len(self.gap)

    def plot(self, ax: "Axes | None" = None, show: str = "gap", label: str | None = None) -> "Axes":
        """Draw the "gap", the "objective" or the size of the "support" against the epoch."""
        from riata.display.solver_plots import plot_trace

        series = {"gap": self.gap, "objective": self.objective, "support": self.sizes}
        return plot_trace(ax, series[one_of("show", show, series)], show, label)

    def __repr__(self) -> str:
        return f"<Trace: {len(self) - 1:,} epochs, gap {self.gap[0]:.1e} to {self.gap[-1]:.1e}>"


def start_trace(method: Method, alpha: Any) -> Epochs:
    """The list that the solver will fill."""
    if alpha is None or number("alpha", alpha) == 0:
        raise ValueError("a trace follows the solver at one positive alpha, so give that")
    iterative = [name for name in SOLVERS if name not in ("auto", "lars")]
    one_of("with trace=True, solver", method.name, iterative)
    method.epochs = []
    return method.epochs
