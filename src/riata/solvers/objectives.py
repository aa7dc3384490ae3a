"""What the solvers ask of the loss, as a function of the standardised coefficients."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from riata.penalties.penalty import Penalty
from riata.runtime.arrays import EPSILON, Bools, Floats, Ints
from riata.solvers.hessians import FactoredHessian, Profile

_CANCELLATION = 1e4


class Point(NamedTuple):
    """The loss at a batch of coefficients. A pull is minus a gradient."""

    loss: Floats
    pearson: Floats
    pull: Floats  # (alphas, variables of the working set)
    intercept_pull: Floats
    eta: Floats | None  # (alphas, outputs, n), where there are rows
    evidence: Floats  # what the objective needs to extend the pull to all columns


class Objective(ABC):
    p: int
    outputs: int
    null_loss: float
    magnitude: float  # the size of the numbers whose difference is a residual
    is_quadratic: bool
    is_sparse: bool
    couples_rows = False  # Whether descent may have to take a diagonal for the family's Hessian.
    has_intercept = False  # Least squares has none: centring takes its place.

    @abstractmethod
    def restrict(self, variables: Ints) -> "Restriction": ...

    @abstractmethod
    def hessian_times(self, coefs: Floats) -> Floats:
        """For least squares, over all variables."""

    def floor(self, penalty: Penalty, alphas: Floats, variables: Ints) -> Floats | None:
        """Where a rough pass is cheaper: the pulls below which only that fact matters."""
        return None

    def cancels(self, coefs: Floats, norm: Floats) -> Bools:
        """Whether the predictor is a small difference of huge terms."""
        return np.abs(coefs) @ norm > _CANCELLATION * (self.magnitude if self.is_quadratic else 1)

    def noise(self, coefs: Floats, intercepts: Floats, norm: Floats) -> Floats:
        """The rounding error of the pull on a column of norm 1."""
        reach = np.abs(coefs) @ norm
        if not self.is_quadratic:
            reach = self.magnitude * (reach + np.abs(intercepts).sum(axis=1))
        return 16 * EPSILON * (self.magnitude + reach)


class Restriction(ABC):
    """An objective on a working set of variables."""

    output: Ints  # of each variable

    @abstractmethod
    def evaluate(self, coefs: Floats, intercepts: Floats) -> Point: ...

    @abstractmethod
    def pull_on_all(self, point: Point, floor: Floats | None = None) -> Floats: ...

    @abstractmethod
    def dense_hessian(self, eta: Floats | None, which: Ints) -> tuple[Floats, Profile]:
        """The exact Hessian of some of the variables."""

    @abstractmethod
    def factored_hessian(
        self, eta: Floats | None, dtype: DTypeLike
    ) -> tuple[FactoredHessian, Profile]:
        """The Hessian, or a stand-in for it, in whichever form makes descent cheapest."""


def quadratic_loss(null_loss: float, linear: Floats, coefs: Floats, pull: Floats) -> Floats:
    return np.maximum(null_loss - (coefs @ linear + np.vecdot(coefs, pull)) / 2, 0.0)
