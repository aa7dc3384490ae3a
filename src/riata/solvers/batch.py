"""What passes between the path driver and the solvers of a working set."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from riata.penalties.penalty import Terms
from riata.runtime.arrays import Floats, Ints


@dataclass
class Method:
    """The solver that a call asked for, and the record of its work."""

    name: str = "auto"
    seed: Any = 0
    iterations: int = 0  # working sets solved, or a named solver's epochs or knots
    epochs: list[tuple[float, float, Ints]] | None = None  # objective, gap and support, if traced


class Limits(NamedTuple):
    tol: float
    max_iter: int
    max_features: int | None = None
    # A fold may be separable although the data are not. It then goes on to rounding error.
    allow_separation: bool = False
    method: Method = Method()


class Batch(NamedTuple):
    """Solutions on one working set, one row an alpha, before they are checked on all columns."""

    alphas: Floats
    blocks: Ints
    variables: Ints
    terms: Terms
    coefs: Floats
    intercepts: Floats
    loss: Floats
    pearson: Floats
    pull: Floats  # over all variables
    gave_up: bool = False

    def on(self, variables: Ints) -> Floats:
        """The coefficients of another working set."""
        slot = np.full(self.pull.shape[1], -1)
        slot[self.variables] = np.arange(len(self.variables))
        padded = np.hstack([self.coefs, np.zeros((len(self.coefs), 1))])
        return padded.take(slot[variables], axis=1)


class BatchSolver(Protocol):
    most_alphas: int
    # Whether the solver wants a working set, or takes all blocks at no extra cost.
    screens: bool

    def can_solve(self, blocks: Ints, alphas: Floats) -> bool:
        """False hands the rest of the path to the general solver."""

    def solve(self, blocks: Ints, alphas: Floats, previous: Batch | None) -> Batch: ...
