"""What the solvers and cross-validation ask of a family.

Linear predictors have shape (alphas, outputs, n), so one call serves a whole batch of alphas.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numba.extending import overload

from riata.runtime.arrays import EPSILON, Floats, Ints
from riata.runtime.compile import OPTIONS, kernel
from riata.runtime.threads import parallel_ranges

_MOST_STEPS = 200


class Evaluation(NamedTuple):
    loss: Floats  # (alphas,) half the mean deviance
    residual: Floats  # (alphas, outputs, n) minus the gradient of the loss
    # (alphas,) Shrinking the residual by t costs the dual at most (1 - t)^2 times this.
    pearson: Floats


class Curvature(NamedTuple):
    """The Hessian of the loss at one linear predictor: a diagonal, less a low-rank part.

    For variables with columns Z, each acting on one output, `coupling(Z, outputs)` is the matrix A
    for which their Hessian is that of the diagonal less A A'.
    """

    diagonal: Floats  # (outputs, n)
    coupling: Callable[[Floats, Ints], Floats] | None = None
    surrogate: Floats | None = None  # The best diagonal where the coupling is too costly.


class Measure(NamedTuple):
    """A score of held-out predictions: `score(family, eta)` gives one number an alpha."""

    label: str
    score: Callable[..., Floats]
    higher_is_better: bool = False


class Family(ABC):
    """A loss together with its data: `y` of shape (width, n), and positive weights with sum 1."""

    name: ClassVar[str]
    measures: ClassVar[Mapping[str, Measure]]  # The first is the default.
    is_quadratic: ClassVar[bool] = False
    shift_invariant: ClassVar[bool] = False  # Adding a constant to eta changes nothing.

    def __init__(self, y: Floats, weights: Floats) -> None:
        self.y = y
        self.weights = weights

    @property
    def outputs(self) -> int:
        return len(self.y)

    @property
    def magnitude(self) -> float:
        """The size of the numbers whose difference is a residual, which sets its rounding error."""
        return 1.0

    def on_rows(self, rows: Ints, weights: Floats) -> Self:
        """The same loss on some sorted, distinct rows, under new weights."""
        y = self.y if len(rows) == self.y.shape[1] else self.y.take(rows, axis=1)
        return type(self)(y, weights / weights.sum())

    def strata(self) -> Ints | None:
        """Labels that folds should each hold their share of."""
        return None

    def degeneracy(self) -> str | None:
        """Why no finite model fits these rows, if that is so."""
        return None

    @abstractmethod
    def null_intercept(self, offset: Floats | None) -> Floats:
        """The intercepts of the empty model, or with an offset a good start for them."""

    def empty_model(self, offset: Floats | None) -> Floats:
        """The intercepts that fit best beside the offset."""
        start = self.null_intercept(offset)
        if offset is None or self.is_quadratic or self.shift_invariant:
            return start
        eta = (start[:, None] + offset)[None]
        noise = 16 * EPSILON * self.magnitude * (1 + np.abs(start).sum(keepdims=True))
        return start + self.best_shift(eta, self.evaluate(eta), noise)[0][0]

    def best_shift(
        self, eta: Floats, found: Evaluation, noise: Floats
    ) -> tuple[Floats, Floats, Evaluation]:
        """The change of intercepts after which residuals sum to `noise` at most, and its result."""
        shift, reach = np.zeros(eta.shape[:2]), np.full(len(eta), 4.0)
        for _ in range(_MOST_STEPS):
            if (np.abs(found.residual.sum(axis=2)) <= noise[:, None]).all():
                break
            step = self.intercept_steps(found.residual)
            length = np.abs(step).max(axis=1)
            step *= (reach / np.maximum(length, reach))[:, None]
            shifted = eta + step[:, :, None]
            trial = self.evaluate(shifted)
            worse = trial.loss > found.loss * (1 + 1e-12) + 16 * noise
            if worse.any():
                reach[worse] = np.minimum(reach, length)[worse] / 4
            else:
                eta, found, shift = shifted, trial, shift + step
        return shift, eta, found

    @property
    @abstractmethod
    def data(self) -> Any:
        """The rows as kernels take them: a named tuple of arrays, with one method to be compiled.

        That is `evaluate(eta, residual)`. For one predictor of shape (outputs, n), it fills in the
        residual, and returns the loss and Pearson's sum. Numba tells the classes apart by name.
        """

    def evaluate(self, eta: Floats) -> Evaluation:
        data, (loss, pearson), residual = self.data, np.empty((2, len(eta))), np.empty_like(eta)

        def fill(start: int, stop: int) -> None:
            part = slice(start, stop)
            _evaluate(data, eta[part], loss[part], residual[part], pearson[part])

        parallel_ranges(fill, len(eta), 40 * eta.size)
        return Evaluation(loss, residual, pearson)

    @abstractmethod
    def curvature(self, eta: Floats) -> Curvature:
        """At one linear predictor, of shape (outputs, n)."""

    def intercept_steps(self, residual: Floats) -> Floats:
        """Newton's step for the intercepts alone, as (alphas, outputs), if the family has any."""
        raise NotImplementedError

    @staticmethod
    @abstractmethod
    def mean(eta: Floats) -> Floats:
        """The inverse link. Outputs are the last axis but one."""


def evaluate_one(data: Any, eta: Floats, residual: Floats) -> tuple[float, float]:
    """Inside a kernel, the `evaluate` of a family's `data`."""
    raise NotImplementedError


@overload(evaluate_one, jit_options=OPTIONS | {"_nrt": True}, strict=False)
def _evaluate_one(data: Any, eta: Any, residual: Any) -> Any:
    return data.instance_class.evaluate


@kernel
def _evaluate(data: Any, eta: Floats, loss: Floats, residual: Floats, pearson: Floats) -> None:
    for a in range(len(eta)):
        loss[a], pearson[a] = evaluate_one(data, eta[a], residual[a])


def deviance(family: Family, eta: Floats) -> Floats:
    return 2 * family.evaluate(eta).loss


def squared_error(family: Family, eta: Floats) -> Floats:
    return np.square(family.mean(eta) - family.y).sum(axis=1) @ family.weights


def absolute_error(family: Family, eta: Floats) -> Floats:
    return np.abs(family.mean(eta) - family.y).sum(axis=1) @ family.weights


DEVIANCE = Measure("mean deviance", deviance)
SQUARED_ERROR = Measure("mean squared error", squared_error)
ABSOLUTE_ERROR = Measure("mean absolute error", absolute_error)
