"""Anderson acceleration of a fixed-point iteration, one sequence to each row."""

import numpy as np

from riata.runtime.arrays import Floats

_DEPTH = 6


class Anderson:
    """Mixes recent results with the weights under which their steps most nearly cancel."""

    def __init__(self, scale: Floats) -> None:
        self.scale = scale
        self.results: list[Floats] = []
        self.steps: list[Floats] = []

    def mix(self, point: Floats, result: Floats) -> Floats:
        self.results = [*self.results[1 - _DEPTH :], result]
        self.steps = [*self.steps[1 - _DEPTH :], (result - point) * self.scale]
        if len(self.steps) == 1:
            return result
        steps = np.stack(self.steps, axis=1)
        overlap = steps @ steps.transpose(0, 2, 1)
        diagonal = np.einsum("aii->ai", overlap)
        diagonal += 1e-9 * diagonal + 1e-200
        weights = np.linalg.solve(overlap, np.ones((*diagonal.shape, 1)))
        weights /= weights.sum(axis=1, keepdims=True)
        return result + (weights * (np.stack(self.results, axis=1) - result[:, None])).sum(axis=1)
