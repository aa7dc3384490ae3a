"""Ridge regression by the Lanczos method: one Krylov space holds the solutions at all alphas."""

import numpy as np

from riata.penalties.penalty import Penalty
from riata.runtime.arrays import Floats, Ints
from riata.runtime.threads import checkpoint
from riata.solvers.batch import Batch, Limits
from riata.solvers.objectives import Objective, quadratic_loss

_MOST_STEPS = 300
_MOST_ENTRIES = 1 << 25


class Ridge:
    """Works on sqrt(l2) * c, in which the penalty is a multiple of the identity."""

    screens = False
    most_alphas = 16

    def __init__(
        self, objective: Objective, linear: Floats, penalty: Penalty, limits: Limits
    ) -> None:
        self.objective, self.limits, self.blocks = objective, limits, penalty.usable
        self.variables, self.terms = penalty.restrict(self.blocks)
        self.linear = linear.ravel()
        self.scale = np.zeros(linear.size)
        self.scale[self.variables] = self.terms.per_variable(self.terms.l2) ** -0.5
        steps = min(_MOST_STEPS, limits.max_iter, linear.size, _MOST_ENTRIES // linear.size + 20)
        self.basis, self.images = np.empty((2, steps, linear.size))
        self.projected = np.zeros((steps, steps))
        self.size = 0
        self.remainder = self.linear * self.scale
        self.length = float(np.linalg.norm(self.remainder))

    def can_solve(self, blocks: Ints, alphas: Floats) -> bool:
        return self.length > 0

    def solve(self, blocks: Ints, alphas: Floats, previous: Batch | None) -> Batch:
        while self.size < len(self.basis) and not self._suffices(alphas[-1]):
            checkpoint()
            self._extend()
        values, vectors = np.linalg.eigh(self.projected[: self.size, : self.size])
        mix = self.length * vectors[0] / (np.maximum(values, 0) + alphas[:, None]) @ vectors.T
        coefs = mix @ self.basis[: self.size]
        coefs *= self.scale
        pull = self.linear - mix @ self.images[: self.size]
        loss = quadratic_loss(self.objective.null_loss, self.linear, coefs, pull)
        chosen = self.blocks, self.variables, self.terms, coefs.take(self.variables, axis=1)
        return Batch(
            alphas, *chosen, np.zeros((len(alphas), self.objective.outputs)), loss, loss, pull
        )

    def _suffices(self, alpha: float) -> bool:
        """The residual is the remainder times the last coordinate of the solution."""
        size = self.size
        if not size:
            return False
        shifted = self.projected[:size, :size] + alpha * np.eye(size)
        last = np.linalg.solve(shifted, np.eye(size)[0])[-1]
        allowed = 1e-6 * min(self.limits.tol, 1e-6) ** 0.5
        return bool(abs(last) * np.linalg.norm(self.remainder) <= allowed)

    def _extend(self) -> None:
        at = self.size
        self.size += 1
        basis = self.basis[: self.size]
        basis[at] = self.remainder / np.linalg.norm(self.remainder)
        self.images[at] = self.objective.hessian_times(basis[at:] * self.scale)[0]
        self.remainder = self.images[at] * self.scale
        for _ in range(2):  # Twice is enough to stay orthogonal.
            overlap = basis @ self.remainder
            self.remainder -= overlap @ basis
            self.projected[at, : self.size] += overlap
        self.projected[:at, at] = self.projected[at, :at]
