"""Which rows are held out: in the folds, and as a test."""

from typing import Any

import numpy as np

from riata.cli.sample import Sample
from riata.cli.target import CLASSIFIERS
from riata.runtime.arrays import Bools, Ints

_WARM_UP = 1 / 3  # A model of the first few rows would say little about one of them all.


def folds_of(sample: Sample, count: int) -> Any:
    """What `cross_validate` takes as `cv`."""
    if sample.folds is not None:
        if not np.ptp(sample.folds):
            raise ValueError("--fold-column must have at least two different values.")
        return sample.folds
    if sample.steps is None or sample.target_steps is None:
        return count
    steps = np.unique(sample.steps)
    steps = steps[int(_WARM_UP * len(steps)) :]
    steps = steps[steps > sample.target_steps[:2].max()]  # Each fold needs two rows to fit.
    if len(steps) < 2:
        raise ValueError("There are too few different times to test on later rows than are fitted.")
    return [
        (_known_before(sample, block[0]), np.flatnonzero(np.isin(sample.steps, block)))
        for block in np.array_split(steps, min(count, len(steps)))
    ]


def set_aside(sample: Sample, share: float, family: str, seed: int) -> tuple[Sample, Sample]:
    """Training and test rows. The test is the latest rows, whole groups, or some of each class."""
    if sample.steps is None:
        is_test = _drawn(sample, share, family, np.random.default_rng(seed))
        training: Ints = np.flatnonzero(~is_test)
    else:
        start = int(np.quantile(sample.steps, 1 - share, method="higher"))
        is_test, training = sample.steps >= start, _known_before(sample, start)
    if len(training) < 2 or not is_test.any():
        raise ValueError(f"--test-share {share:g} leaves too few rows to fit on or to test on.")
    return sample.take(training), sample.take(np.flatnonzero(is_test))


def _known_before(sample: Sample, step: int) -> Ints:
    """The rows whose target is older than a step. Under a horizon, that leaves a gap before it."""
    assert sample.target_steps is not None
    return np.flatnonzero(sample.target_steps < step)


def _drawn(sample: Sample, share: float, family: str, rng: np.random.Generator) -> Bools:
    if sample.groups is not None:
        sizes = np.bincount(sample.groups)
        order = rng.permutation(len(sizes))
        middles = sizes[order].cumsum() - sizes[order] / 2
        return np.isin(sample.groups, order[: max(1, middles.searchsorted(share * sizes.sum()))])
    n = len(sample.y)
    strata = np.unique(sample.y, return_inverse=True)[1] if family in CLASSIFIERS else np.zeros(n)
    is_test = np.zeros(n, bool)
    for stratum in np.unique(strata):
        rows = rng.permutation(np.flatnonzero(strata == stratum))
        is_test[rows[: min(round(share * len(rows)), len(rows) - 1)]] = True
    return is_test
