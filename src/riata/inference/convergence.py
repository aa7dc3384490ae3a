"""R-hat and effective sample sizes, on ranks and split chains (Vehtari and others, 2021)."""

from typing import NamedTuple

import numpy as np
from scipy import fft
from scipy.special import ndtri

from riata.runtime.arrays import Floats, Ints
from riata.runtime.threads import parallel_map

LARGEST_RHAT = 1.01
LEAST_EFFECTIVE = 400
_BLOCK_ENTRIES = 1 << 17


class Convergence(NamedTuple):
    """One entry a quantity. One that never varies has an R-hat of 1, and all its draws count."""

    rhat: Floats
    bulk: Floats  # the effective sample size for the centre
    tail: Floats  # the lesser of those for the 5% and 95% quantiles

    @property
    def shortfall(self) -> Floats:
        """Roughly how many times as long the chains must be. At most 1 is good."""
        by_size = LEAST_EFFECTIVE / np.minimum(self.bulk, self.tail)
        return np.maximum((self.rhat - 1) / (LARGEST_RHAT - 1), by_size)

    @property
    def is_good(self) -> bool:
        return bool((self.shortfall <= 1).all())


def assess(draws: Floats, which: Ints) -> Convergence:
    """For some quantities of draws that have shape (chains, draws, quantities)."""
    chains, length = len(draws), draws.shape[1] // 2
    total = 2 * chains * length
    scores = ndtri((np.arange(2 * total - 1) / 2 + 5 / 8) / (total + 1 / 4))  # of ranks, with ties

    def of_block(block: Ints) -> Floats:
        values = draws[:, -2 * length :, block].transpose(2, 0, 1).reshape(len(block), total)
        shape = len(block), 2 * chains, length
        low, median, high = np.quantile(np.sort(values), [0.05, 0.5, 0.95], axis=1)[..., None]
        normal, folded = (
            scores[_doubled_ranks(it)].reshape(shape) for it in (values, np.abs(values - median))
        )
        tails = [_effective_size((values <= it).reshape(shape)) for it in (low, high)]
        rhat = np.maximum(_rhat(normal), _rhat(folded))
        return np.array([rhat, _effective_size(normal), np.minimum(*tails)])

    blocks = np.array_split(which, min(len(which), 1 + len(which) * total // _BLOCK_ENTRIES))
    return Convergence(*np.hstack(parallel_map(of_block, blocks)))


def _doubled_ranks(values: Floats) -> Ints:
    """Twice the rank from 0 within each row, where tied values share their mean rank."""
    order, position = values.argsort(), np.arange(values.shape[1])
    is_new = np.ones((len(values), len(position) + 1), bool)
    is_new[:, 1:-1] = np.diff(np.take_along_axis(values, order, 1)) != 0
    doubled = 2 * position
    if not is_new.all():
        first = np.maximum.accumulate(position * is_new[:, :-1], axis=1)
        from_end = np.maximum.accumulate(position * is_new[:, :0:-1], axis=1)[:, ::-1]
        doubled = first + position[-1] - from_end
    ranks = np.empty_like(order)
    np.put_along_axis(ranks, order, doubled, 1)
    return ranks


def _variances(chains: Floats) -> tuple[Floats, Floats]:
    """Within the chains, and in all. Both are 1 for a quantity that never varies."""
    within = chains.var(axis=2, ddof=1).mean(axis=1)
    overall = within * (1 - 1 / chains.shape[2]) + chains.mean(axis=2).var(axis=1, ddof=1)
    varies = overall > 1e-20
    return np.where(varies, within, 1), np.where(varies, overall, 1)


def _rhat(chains: Floats) -> Floats:
    within, overall = _variances(chains)
    return np.sqrt(overall / np.maximum(within, 1e-20))


def _effective_size(chains: np.ndarray) -> Floats:
    """Autocorrelations are summed in pairs, while those are positive and falling (Geyer, 1992)."""
    _, count, length = chains.shape
    within, overall = _variances(chains)
    centred = np.subtract(chains, chains.mean(axis=2, keepdims=True), dtype=np.float32)
    size = fft.next_fast_len(2 * length, real=True)
    power = np.square(np.abs(fft.rfft(centred, size))).mean(axis=1)
    covariance = fft.irfft(power, size)[:, : length // 2 * 2] / length
    correlation = 1 - (within[:, None] - covariance) / overall[:, None]
    correlation[:, 0] = 1
    pairs = np.minimum.accumulate(correlation[:, ::2] + correlation[:, 1::2], axis=1)
    time = 2 * np.maximum(pairs, 0).sum(axis=1) - 1
    return count * length / np.maximum(time, 1 / np.log10(count * length))
