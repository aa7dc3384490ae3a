"""Blocks of several variables: groups of columns, all outputs of a column, or both."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from riata.penalties.penalty import Penalty
from riata.runtime.arrays import Floats, Ints


@dataclass(frozen=True)
class GroupPenalty(Penalty):
    block: Ints  # (variables,) each variable's block

    @classmethod
    def over(
        cls, single: Penalty, groups: Ints | None, outputs: int, joint: bool
    ) -> "GroupPenalty":
        """Join the variables of `single`. `groups` numbers the columns, -1 for one left out."""
        p = len(single.strength) // outputs
        groups = np.arange(p) if groups is None else np.where(groups < 0, p + np.arange(p), groups)
        label = np.tile(groups, outputs)
        size = np.bincount(groups)[label]
        if not joint:
            label += 2 * p * np.arange(outputs).repeat(p)
        # Unpenalised variables stay apart: there is no norm to tie them together.
        label = np.where(single.strength > 0, label, -1 - np.arange(len(label)))
        _, first, block = np.unique(label, return_index=True, return_inverse=True)
        return cls(
            (single.strength * np.sqrt(size))[first],
            single.ridge[first],
            single.l1_ratio,
            single.lower,
            single.upper,
            single.norm,
            single.is_bounded,
            block,
        )

    @cached_property
    def _membership(self) -> sp.csr_array:
        """Blocks by variables, without the variables that are left out."""
        variables = np.flatnonzero(self.lower < self.upper)
        entries = np.ones(len(variables)), (self.block[variables], variables)
        return sp.csr_array(entries, shape=(len(self.strength), len(self.block)))

    def sizes(self, pull: Floats) -> Floats:
        return np.sqrt(np.array([self._membership @ (row * row) for row in pull]))

    def blocks_of(self, variables: Ints) -> Ints:
        return np.unique(self.block[variables])

    def members(self, blocks: Ints) -> tuple[Ints, Ints]:
        chosen = self._membership[blocks]
        return chosen.indices.astype(np.intp), chosen.indptr.astype(np.intp)
