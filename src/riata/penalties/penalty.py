"""alpha * sum over blocks of (l1 * |c| + l2 * |c|^2 / 2), with |c| the block's Euclidean norm.

A variable is one column acting on one output, and has the index output * p + column. For the
Lasso and the elastic net each variable is a block; groups and joint outputs make larger ones.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from riata.runtime.arrays import Floats, Ints


class Terms(NamedTuple):
    """The penalty on a working set, as kernels take it. A block's variables are adjacent."""

    starts: Ints  # (blocks + 1,)
    l1: Floats  # (blocks,)
    l2: Floats  # (blocks,)
    lower: Floats  # (variables,)
    upper: Floats  # (variables,)
    norm: Floats  # (variables,) the size of each variable's column, which sets its rounding error

    @property
    def is_elementwise(self) -> bool:
        return len(self.l1) == len(self.lower)

    @property
    def is_bounded(self) -> bool:
        return bool(np.isfinite(self.lower).any() or np.isfinite(self.upper).any())

    def per_variable(self, values: np.ndarray) -> np.ndarray:
        return values if self.is_elementwise else values.repeat(np.diff(self.starts), axis=-1)

    def of_one_output(self, variables: Ints) -> "Terms":
        """For blocks that hold the same columns for each output, given one output's variables."""
        starts = self.starts * len(variables) // len(self.norm)
        return Terms(starts, self.l1, self.l2, *(it[variables] for it in self[3:]))

    def value(self, coefs: Floats) -> Floats:
        """The penalty at alpha = 1, for each row of `coefs`."""
        if self.is_elementwise:
            sizes = np.abs(coefs)
        else:
            sizes = np.sqrt(np.add.reduceat(coefs * coefs, self.starts[:-1], axis=1))
        return sizes @ self.l1 + (sizes * sizes) @ self.l2 / 2


@dataclass(frozen=True)
class Penalty:
    """Each variable is a block of its own."""

    strength: Floats  # (blocks,) multiplies |c|; 0 leaves a block unpenalised
    ridge: Floats  # (blocks,) multiplies |c|^2 / 2
    l1_ratio: float
    lower: Floats  # (variables,) Both bounds are 0 for a variable that is left out.
    upper: Floats
    norm: Floats
    is_bounded: bool

    @cached_property
    def usable(self) -> Ints:
        """The blocks that can be non-zero."""
        return self.blocks_of(np.flatnonzero(self.lower < self.upper))

    @cached_property
    def free(self) -> Ints:
        """The unpenalised blocks, each of which is one variable."""
        return self.usable[self.strength[self.usable] == 0]

    @cached_property
    def reciprocal(self) -> Floats:
        """1 / strength, or 0 for blocks that are never screened."""
        return np.divide(1, self.strength, np.zeros(len(self.strength)), where=self.strength > 0)

    @cached_property
    def rounding(self) -> Floats:
        """The score of each block if every column pulls with its own norm."""
        return self.scores(self.norm[None].copy(), respect_bounds=False)[0]

    def sizes(self, pull: Floats) -> Floats:
        """Each block's norm, for every row of `pull`, which may be overwritten."""
        return np.abs(pull, out=pull)

    def scores(self, pull: Floats, respect_bounds: bool = True) -> Floats:
        """The value of alpha * l1_ratio below which the pull would move a block away from zero."""
        if self.is_bounded and respect_bounds:
            pull = np.where(np.where(pull > 0, self.upper, self.lower) != 0, pull, 0.0)
        scores = self.sizes(pull)
        scores *= self.reciprocal
        return scores

    def blocks_of(self, variables: Ints) -> Ints:
        return variables

    def members(self, blocks: Ints) -> tuple[Ints, Ints]:
        """The variables of some blocks, and where each block starts among them."""
        return blocks, np.arange(len(blocks) + 1)

    def restrict(self, blocks: Ints) -> tuple[Ints, Terms]:
        variables, starts = self.members(blocks)
        l1, l2 = self.strength[blocks] * self.l1_ratio, self.ridge[blocks] * (1 - self.l1_ratio)
        bounds = self.lower[variables], self.upper[variables]
        return variables, Terms(starts, l1, l2, *bounds, self.norm[variables])
