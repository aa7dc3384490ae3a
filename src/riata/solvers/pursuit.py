"""Basis pursuit from products alone: minimise |x|_1 subject to |b - Ax| <= noise.

This is the method of multipliers. Each round is a Lasso with penalty `mu`, on the distance from the
residual to the ball of radius `noise`, with b shifted by mu times the multiplier. FISTA solves it
roughly. The shift undoes the Lasso's shrinkage, so mu need not go to zero, where FISTA would crawl.
Complex numbers are pairs of real ones, and each pair is a block of the penalty.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from riata.penalties.penalty import Terms
from riata.runtime.arrays import Floats
from riata.solvers.batch import Limits
from riata.solvers.proximal import Probe, ProximalGradient

# A round ends when its own error is some share of the constraint's. The share starts high, and is
# halved after each round that gains little.
_ROUGHEST, _FINEST = 0.3, 0.003
_FIRST_LONGEST = 1000  # Nor does a round take more steps than this and all before it.
_PROBES = 16
_SHRINK = 3.0
_PATIENCE = 12  # Steps in a round beyond which a smaller mu would cost more than it gains.
_UNREACHABLE = 1e-9
_ROUNDINGS = 4  # Steps that are within a few rounding errors would only spread those over x.


class System(NamedTuple):
    """b = Ax, over the real numbers."""

    forward: Callable[[Floats], Floats]
    adjoint: Callable[[Floats], Floats]
    b: Floats
    width: int  # real numbers to an unknown

    def sizes(self, values: Floats) -> Floats:
        return np.abs(values if self.width == 1 else values.view(complex))

    def step_metric(self) -> Floats:
        """Each unknown's squared column norm, in proportion, from products with random vectors."""
        rng, total = np.random.default_rng(0), np.zeros(1)
        for probes in range(1, _PROBES + 1):
            total = total + self.sizes(self.adjoint(rng.standard_normal(len(self.b)))) ** 2
            squares = total / np.mean(total)
            # With equal columns, the mean of two probes' squares has a variance of about 1.
            if probes == 2 and squares.var() < 1.5:
                return np.ones(len(squares))
        return np.maximum(squares, 1e-12)

    def lower_bound(self, noise: float, dual: Floats, pull: Floats) -> float:
        """On |x|_1 for every feasible x, from any vector and its product with the adjoint."""
        largest = self.sizes(pull).max()
        return float((self.b @ dual - noise * np.linalg.norm(dual)) / largest) if largest else 0.0


class Recovered(NamedTuple):
    x: Floats
    residual: Floats
    lower_bound: float
    is_at_rounding: bool = False  # The products' own errors kept it from `tol`.
    is_unfinished: bool = False  # It ran out of steps.


class InfeasibleError(ValueError):
    def __init__(self, least: float, noise: float) -> None:
        super().__init__(
            f"no x has a residual norm within noise = {noise:.6g}: the least possible is about "
            f"{least:.6g}. Raise noise above that."
        )


def allowed_residual(b: Floats, noise: float, tol: float) -> float:
    return max(noise, tol / 10 * float(np.linalg.norm(b)))


class _Residual(NamedTuple):
    vector: Floats
    pull: Floats


class _Distance(NamedTuple):
    """Half the squared distance from `target - Ax` to the ball of some radius."""

    system: System
    target: Floats
    radius: float

    def outside(self, residual: Floats) -> float:
        """The share of the residual that lies beyond the ball."""
        length = float(np.linalg.norm(residual)) if self.radius else 1.0
        return 1 - self.radius / length if length > self.radius else 0.0

    def excess(self, residual: Floats) -> Floats:
        return self.outside(residual) * residual

    def at(self, x: Floats) -> Probe[_Residual]:
        residual = self.target - self.system.forward(x)
        pull = self.system.adjoint(residual)
        scaled = self.outside(residual) * pull if self.radius else pull
        return Probe(x, scaled, _Residual(residual, pull))

    def pull_beyond(
        self, x: Floats, now: Probe[_Residual], before: Probe[_Residual], momentum: float
    ) -> Floats:
        pairs = zip(now.detail, before.detail, strict=True)
        residual, pull = (new + momentum * (new - old) for new, old in pairs)
        return self.outside(residual) * pull if self.radius else pull


def pursue(system: System, noise: float, limits: Limits, epsilon: float) -> Recovered:
    """For a b that is longer than `noise`. `epsilon` is the precision of the products."""
    b, top = system.b, system.adjoint(system.b)
    allowed, size = allowed_residual(b, noise, limits.tol), len(top)
    if not top.any():
        raise InfeasibleError(float(np.linalg.norm(b)), noise)
    blocks, unbounded = np.ones(size // system.width), np.full(size, np.inf)
    starts = np.arange(0, size + 1, system.width)
    terms = Terms(starts, blocks, 0 * blocks, -unbounded, unbounded, np.ones(size))
    gain, metric = np.linalg.norm(top) / np.linalg.norm(b), system.step_metric()
    stiffness = float(system.sizes(top) ** 2 @ (1 / metric) / (b @ b)) / 2
    fista = ProximalGradient(terms, metric, stiffness, accelerated=True)
    mu, radius = system.sizes(top).max() / _SHRINK, noise
    x: Floats = np.zeros(size)
    shift: Floats = np.zeros(len(b))
    bound, error, roughness, budget = 0.0, np.inf, _ROUGHEST, limits.max_iter
    rounding, is_stuck = _ROUNDINGS * epsilon * float(np.linalg.norm(b)), False
    while True:
        loss = _Distance(system, b + shift, radius)
        probe, steps, previous = loss.at(x), 0, error
        for steps, probe in enumerate(fista.iterates(loss, mu, probe), 1):  # noqa: B020
            error = float(np.linalg.norm(loss.excess(probe.detail.vector) - shift))
            own_error = fista.force / fista.stiffness**0.5
            is_stuck = max(own_error, error) <= rounding
            is_enough = is_stuck or own_error <= roughness * error
            if is_enough or steps == min(budget, _FIRST_LONGEST + limits.max_iter - budget):
                break
        budget -= max(steps, 1)
        limits.method.iterations += steps
        x, residual = probe.x, probe.detail.vector - shift
        shift = loss.excess(probe.detail.vector)
        bound = max(bound, system.lower_bound(noise, shift, probe.pull))
        spent, length = system.sizes(x).sum(), np.linalg.norm(residual)
        if length <= allowed and spent - bound <= limits.tol * spent:
            return Recovered(x, residual, bound)
        if is_stuck or budget <= 0:
            return Recovered(x, residual, bound, is_stuck, budget <= 0)
        pulled = np.linalg.norm(shift)
        if length > allowed and np.linalg.norm(probe.pull) < _UNREACHABLE * gain * pulled:
            raise InfeasibleError(float(length), noise)
        if pulled:  # Aim inside the ball by as little as the gap can spare, to end up feasible.
            radius = max(noise - limits.tol / 2 * spent * mu / pulled, 0.0)
        if error > 0.8 * previous:
            roughness = max(roughness / 2, _FINEST)
        if error > previous / 4 and steps <= _PATIENCE and pulled > noise:
            mu, shift = mu / _SHRINK, shift / _SHRINK
