"""Anderson acceleration of the Newton steps, one sequence for each alpha."""

import numpy as np

from riata.penalties.penalty import Terms
from riata.runtime.arrays import Floats
from riata.runtime.compile import kernel

_DEPTH = 6


class Anderson:
    """Mixes recent results with the weights under which their steps most nearly cancel.

    A point is the coefficients and then the intercepts.
    """

    def __init__(self, terms: Terms, count: int, outputs: int) -> None:
        self.terms, self.steps_taken = terms, 0
        self.scale = np.concatenate([terms.norm, np.ones(outputs)])
        self.history = np.empty((2, count, _DEPTH, len(self.scale)))
        self.overlaps = np.empty((count, _DEPTH, _DEPTH))

    def mix(self, point: Floats, result: Floats) -> Floats:
        """Mixing never brings back what the model has put at zero or on a bound."""
        mixed, terms = result.copy(), self.terms
        memory = self.history[0], self.history[1], self.overlaps, self.steps_taken
        _mix(point, self.scale, terms.lower, terms.upper, terms.is_elementwise, *memory, mixed)
        self.steps_taken += 1
        return mixed


@kernel
def _mix(
    point: Floats,
    scale: Floats,
    lower: Floats,
    upper: Floats,
    keeps_signs: bool,
    results: Floats,
    steps: Floats,
    overlaps: Floats,
    steps_taken: int,
    mixed: Floats,
) -> None:
    newest, depth, size = steps_taken % _DEPTH, min(steps_taken + 1, _DEPTH), len(scale)
    system, weights = np.empty((depth, depth)), np.empty(depth)
    for a in range(len(point)):
        result = results[a, newest]
        for v in range(size):
            result[v], steps[a, newest, v] = mixed[a, v], (mixed[a, v] - point[a, v]) * scale[v]
        for i in range(depth):
            overlap = 0.0
            for v in range(size):
                overlap += steps[a, i, v] * steps[a, newest, v]
            overlaps[a, i, newest] = overlaps[a, newest, i] = overlap

        for i in range(depth):  # Solve overlaps @ weights = 1, by elimination.
            weights[i] = 1.0
            for j in range(depth):
                system[i, j] = overlaps[a, i, j] * (1 + 1e-9 * (i == j)) + 1e-200 * (i == j)
        for pivot in range(depth):
            for i in range(depth):
                ratio = system[i, pivot] / system[pivot, pivot] if i != pivot else 0.0
                weights[i] -= ratio * weights[pivot]
                for j in range(depth):
                    system[i, j] -= ratio * system[pivot, j]
        total = 0.0
        for i in range(depth):
            weights[i] /= system[i, i]
            total += weights[i]

        for i in range(depth if 0 < total < np.inf else 0):
            weight = weights[i] / total
            for v in range(size):
                mixed[a, v] += weight * (results[a, i, v] - result[v])
        for v in range(len(lower)):
            moves = (result[v] != 0) & (lower[v] < result[v]) & (result[v] < upper[v])
            moves &= (mixed[a, v] * result[v] >= 0) | (not keeps_signs)
            mixed[a, v] = min(max(mixed[a, v] if moves else result[v], lower[v]), upper[v])
