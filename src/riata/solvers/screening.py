"""Choosing the next batch of alphas, and the working set that should be enough for it."""

import numpy as np

from riata.penalties.penalty import Penalty
from riata.runtime.arrays import Bools, Floats, Ints
from riata.runtime.lanes import LANES
from riata.solvers.batch import Batch

# A block joins when its score is expected to reach this share of the threshold.
_DENSE_MARGIN, _SPARSE_MARGIN = 0.96, 0.92
_FURTHER = 0.6  # Sparse columns join this much earlier, if that adds few.
_STRIDE = 0.4
_LEAST_ROOM = 64
_MOST = 0.6
_LONG = 2**15 - 1  # NumPy sorts 16-bit keys by radix.


def _ranks(scores: Floats) -> Floats:
    """In the scores' order, but ties within rounding go to the first, as among twins they must."""
    rounded = (scores / scores.max()).astype(np.float32)
    return rounded * (1 - np.arange(len(scores)) * (5e-8 / len(scores)))


class Screen:
    """Keeps, for each block, the alpha at which it is expected to enter the model."""

    def __init__(
        self,
        penalty: Penalty,
        null_pull: Floats,
        n: int,
        entries: Ints | None,
        fingerprint: Floats | None,
    ) -> None:
        self.penalty, self.entries, self.fingerprint = penalty, entries, fingerprint
        self.entry = penalty.scores(null_pull.reshape(1, -1).copy())[0] / self._threshold
        self.reached = float(self.entry.max(initial=0))
        self.kept = self.inside = penalty.free
        self.twins = np.zeros(len(self.entry), bool)
        self.urgent = np.empty(0, np.intp)
        # Correlated columns all look due to enter. If few do, the likeliest serve a long batch.
        self.is_calm = True
        # The Gram matrix of so many dense columns costs a fraction of a pass over X.
        cheap = min(n // 2, int(2.5 * len(self.entry) ** 0.5)) if entries is None else 0
        self.least_room = max(_LEAST_ROOM, cheap)
        # Sparse columns are cheap to carry, and their solver is dear to restart.
        self.generosity = 1 if entries is None else 4

    @property
    def _threshold(self) -> float:
        return (_DENSE_MARGIN if self.entries is None else _SPARSE_MARGIN) * (
            self.penalty.l1_ratio or 1.0
        )

    def plan(self, alphas: Floats, most: int, keeps_columns: bool) -> tuple[Floats, Ints]:
        """The first few of these alphas, and their working set.

        A solver that `keeps_columns` from batch to batch pays only for new ones. Any other gets all
        dense columns once it would get most, since it then need not gather or check them again.
        """
        count = min(most, int(np.count_nonzero(alphas >= alphas[0] / 5)))
        if most == count == LANES and not len(self.inside):  # Empty lanes cost least at the top.
            count = (len(alphas) - 1) % LANES + 1
        if self.penalty.l1_ratio == 0:
            return alphas[:count], self.penalty.usable
        outside = self.entry.copy()
        outside[self.inside] = 0
        room = self.generosity * max(self.least_room, len(self.kept))
        new = np.flatnonzero(outside > alphas[count - 1])
        crowd = np.inf if self.is_calm else max(self.least_room, len(self.kept) // 8)
        while count > LANES and len(new) > crowd:
            count = max(count - LANES, LANES)
            new = new[outside[new] > alphas[count - 1]]
        reach = alphas[count - 1]
        if self.entries is not None:
            near = np.flatnonzero(outside > _FURTHER * reach)
            if len(near) <= len(new) + len(self.kept) // 2:
                new, reach = near, _FURTHER * reach
        if len(new) > room:
            new = new[_ranks(outside[new]).argpartition(-room)[-room:]]
        wanted = np.zeros(len(outside), bool)
        wanted[self.inside[self.entry[self.inside] > reach]] = True
        wanted[new] = wanted[self.kept] = True
        is_most = np.count_nonzero(wanted) >= _MOST * len(self.penalty.usable)
        is_whole = is_most and self.entries is None and not keeps_columns
        blocks: Ints = self.penalty.usable if is_whole else np.flatnonzero(wanted)
        if self.fingerprint is not None:
            blocks = self._without_twins(blocks, self.fingerprint)
        if self.entries is not None:  # Loops of equal length, one after another, predict well.
            shortness = -np.minimum(self.entries[blocks], _LONG).astype(np.int16)
            blocks = blocks[shortness.argsort(kind="stable")]
        return alphas[:count], blocks

    def stepping_stone(self, alpha: float) -> Floats | None:
        """An alpha to visit first, if the leap to this one would let in too much at once."""
        if not 0 < alpha < _STRIDE**2 * self.reached or self.penalty.l1_ratio == 0:
            return None
        wanted = np.count_nonzero(self.entry > alpha) - len(self.kept)
        return np.array([_STRIDE * self.reached]) if wanted > 4 * self.least_room else None

    def _without_twins(self, blocks: Ints, fingerprint: Floats) -> Ints:
        """Keep one of each set of equal columns, or descent would spread weight over them all."""
        order = fingerprint[blocks].argsort()
        prints = fingerprint[blocks[order]]
        fresh = np.diff(prints, prepend=-1.0) > 1e-12 * prints
        if fresh.all():
            return blocks
        needed = np.zeros(len(self.twins), bool)
        needed[self.kept] = needed[self.urgent] = True
        rank = np.where(needed[blocks[order]], -1, blocks[order])
        first = np.minimum.reduceat(rank, np.flatnonzero(fresh))[fresh.cumsum() - 1]
        self.twins[blocks[order[rank > first]]] = True
        self.twins[needed] = False
        return blocks[~self.twins[blocks]]

    def learn(
        self, batch: Batch, scores: Floats, accepted: int, violators: Bools | None = None
    ) -> None:
        """Update the forecast from the scores of a batch, of which the first few were accepted."""
        alphas, last = batch.alphas, len(batch.alphas) - 1
        self.inside, self.reached = batch.blocks, float(alphas[last])
        in_use = batch.coefs[min(accepted, last) :].any(axis=0)
        before, self.kept = len(self.kept), self.penalty.blocks_of(batch.variables[in_use])
        self.is_calm = accepted > last and len(self.kept) - before <= accepted
        if len(self.penalty.free):
            self.kept = np.union1d(self.kept, self.penalty.free)
        earlier = max(0, last - 3)
        if alphas[earlier] > alphas[last]:
            # Where the line through two scores meets the threshold.
            slope = scores[earlier] - scores[last]
            slope *= 1 / (alphas[earlier] - alphas[last])
            np.minimum(slope, 0.8 * self._threshold, out=slope)
            self.entry = (scores[last] - slope * alphas[last]) / (self._threshold - slope)
        else:
            self.entry = scores[last] / self._threshold
        self.entry[self.twins] = 0
        self.urgent = np.empty(0, np.intp)
        if violators is not None:
            violating = np.flatnonzero(violators)
            urgency = scores[accepted:, violating] / (alphas[accepted:, None] + 1e-300)
            self.entry[violating] = self.entry.max() + alphas[0] * (1 + urgency.max(axis=0))
            self.entry[violating] += scores[accepted, violating]
            self.urgent = violating[[_ranks(self.entry[violating]).argmax()]]
