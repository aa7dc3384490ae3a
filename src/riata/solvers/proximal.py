"""ISTA and FISTA, for any smooth loss. They need only its gradient, and find their own step."""

from collections.abc import Iterator
from typing import Generic, NamedTuple, Protocol, TypeVar

import numpy as np

from riata.penalties.penalty import Terms
from riata.runtime.arrays import Floats
from riata.runtime.threads import checkpoint
from riata.solvers.sweeps import proximal_step

Detail = TypeVar("Detail")

_EASING = 0.95  # Each step is tried a little longer than the last.


class Probe(NamedTuple, Generic[Detail]):
    x: Floats
    pull: Floats  # minus the gradient
    detail: Detail


class Smooth(Protocol[Detail]):
    def at(self, x: Floats) -> Probe[Detail]: ...

    def pull_beyond(
        self, x: Floats, now: Probe[Detail], before: Probe[Detail], momentum: float
    ) -> Floats:
        """The pull at x = now + momentum (now - before), which may follow from theirs."""


class ProximalGradient:
    """The step is 1 / (stiffness * metric), with a metric for each block.

    A step is taken again, shorter, if the loss curves more along it than that allows. Curvature is
    read from gradients, which keep their precision long after differences of the loss have none.
    """

    def __init__(self, terms: Terms, metric: Floats, stiffness: float, accelerated: bool) -> None:
        self.terms, self.metric, self.stiffness = terms, metric, stiffness
        self.accelerated = accelerated
        self.force = np.inf  # The norm of the unbalanced pull that the last step answered.
        self.weights = None if (metric == 1).all() else terms.per_variable(metric)

    def iterates(
        self, smooth: Smooth[Detail], alpha: float, now: Probe[Detail]
    ) -> Iterator[Probe[Detail]]:
        """One probe a step, until rounding leaves nothing to change."""
        base, pull, age = now.x, now.pull, 0
        while 0 < self.stiffness < np.inf:
            checkpoint()
            x = proximal_step(self.terms, alpha, self.stiffness * self.metric, base, pull)
            move = x - base
            weighted = move if self.weights is None else move * self.weights
            length = float(weighted @ move)
            if not length > 0 and base is now.x:
                return
            new = smooth.at(x)
            curvature = float((pull - new.pull) @ move) / length if length > 0 else 0.0
            if not curvature <= self.stiffness:
                self.stiffness = max(1.25 * self.stiffness, min(10 * self.stiffness, curvature))
                continue
            self.force = self.stiffness * length**0.5
            self.stiffness *= _EASING
            before, now = now, new
            yield now

            # O'Donoghue and Candes's restart: momentum is dropped when the step turns against it.
            stride = now.x - before.x
            age = age + 1 if self.accelerated and weighted @ stride > 0 else 0
            base, pull = now.x, now.pull
            if age > 1:
                momentum = (age - 1) / (age + 2)
                base = now.x + momentum * stride
                pull = smooth.pull_beyond(base, now, before, momentum)
