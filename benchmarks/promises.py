"""A seeded simulation of what each method of inference promises, beside a naive refit.

A selective interval aims at the coefficient in the model of the selected features; the others aim
at the true coefficient. A false feature is one whose true coefficient is 0.
"""

import argparse
import warnings
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import stats
from scipy.special import expit

import riata

from .report import print_table

LEVEL, MISS, MAX_FALSE = 0.95, 0.05, 1.0
HEADER = ["method", "measure", "promise", "found", "standard error", "verdict"]


class Setting(NamedTuple):
    name: str
    n: int
    p: int
    effects: tuple[float, ...]
    chain: bool = True  # neighbours correlate at 0.7; otherwise all pairs do, at 0.5
    family: str = "gaussian"


SIGNED = 1.0, -1.0, 0.7, -0.5, 0.3
SETTINGS = [
    Setting("tall", 200, 40, SIGNED),
    Setting("wide", 100, 300, SIGNED),
    Setting("wide, all correlated", 100, 300, SIGNED, chain=False),
    Setting("tall noise", 200, 40, ()),
    Setting("wide noise", 100, 300, ()),
    Setting("tall logistic", 400, 40, SIGNED, family="binomial"),
    Setting("wide logistic", 200, 300, SIGNED, family="binomial"),
]


class Sample(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    truth: np.ndarray
    options: dict[str, Any]

    def target(self, support: np.ndarray) -> np.ndarray:
        """The coefficients that the noiseless mean has on the selected columns."""
        columns, link = (
            np.column_stack([np.ones(len(self.X)), self.X[:, support]]),
            self.X @ self.truth,
        )
        coefs = np.linalg.lstsq(columns, link)[0]
        for _ in range(8 * (self.options["family"] == "binomial")):
            mean = expit(columns @ coefs)
            information = (columns.T * mean * (1 - mean)) @ columns
            coefs += np.linalg.solve(information, (expit(link) - mean) @ columns)
        return coefs[1:]


class Count(NamedTuple):
    """Of one replicate: so many events in so many chances. A promise bounds their ratio."""

    measure: str
    promise: float | None
    events: float
    chances: float


def draw(setting: Setting, seed: int) -> Sample:
    rng, (n, p) = np.random.default_rng(seed), (setting.n, setting.p)
    X = rng.standard_normal((n, p))
    if setting.chain:
        for j in range(1, p):
            X[:, j] = 0.7 * X[:, j - 1] + np.sqrt(0.51) * X[:, j]
    else:
        X = np.sqrt(0.5) * (X + rng.standard_normal((n, 1)))
    truth = np.zeros(p)
    truth[rng.choice(p, len(setting.effects), replace=False)] = setting.effects
    is_gaussian = setting.family == "gaussian"
    y = X @ truth + rng.standard_normal(n) if is_gaussian else rng.random(n) < expit(X @ truth)
    return Sample(X, y, truth, {"family": setting.family, "random_state": seed, "n_jobs": 1})


def misses(measure: str, interval: np.ndarray, target: np.ndarray) -> Count:
    missed = (target < interval[:, 0]) | (interval[:, 1] < target)
    return Count(measure, MISS, missed.sum(), len(target))


def findings(sample: Sample, found: np.ndarray, promise: float | None = MISS) -> Iterator[Count]:
    is_real = sample.truth[found] != 0
    yield Count("any false finding", promise, not is_real.all(), 1)
    yield Count("real features found", None, is_real.sum(), np.count_nonzero(sample.truth))


def naive(sample: Sample) -> Iterator[Count]:
    """Least squares on what the cross-validated Lasso selects, as if nothing had been selected."""
    support = riata.cross_validate(
        *sample[:2], rule="min", max_features=len(sample.y) - 2, **sample.options
    ).best.support
    columns = sample.X[:, support] - sample.X[:, support].mean(0)
    inverse, left = np.linalg.inv(columns.T @ columns), len(columns) - len(support) - 1
    estimate = inverse @ columns.T @ sample.y
    variance = np.var(sample.y - columns @ estimate) * len(columns) / left
    error = np.sqrt(inverse.diagonal() * variance)
    interval = np.column_stack(stats.t.interval(LEVEL, left, estimate, error))
    yield misses("intervals that miss", interval, sample.target(support))
    yield from findings(
        sample, support[2 * stats.t.sf(abs(estimate) / error, left) <= MISS / max(len(support), 1)]
    )


def polyhedral(sample: Sample, sigma: float | None = None) -> Iterator[Count]:
    n, p = sample.X.shape
    found = riata.selective_inference(*sample[:2], np.sqrt(np.log(p) / n), sigma, **sample.options)
    yield misses("intervals that miss", found.interval, sample.target(found.support))
    yield from findings(sample, found.significant, None if sample.truth.any() else MISS)


def split(sample: Sample) -> Iterator[Count]:
    found = riata.selective_inference(*sample[:2], **sample.options)
    yield misses("intervals that miss", found.interval, sample.target(found.support))
    yield from findings(sample, found.significant, None if sample.truth.any() else MISS)


def repeated_splits(sample: Sample) -> Iterator[Count]:
    found = riata.selective_inference(*sample[:2], splits=20, **sample.options)
    missed = misses("", found.interval, sample.truth[found.support]).events
    yield Count("any interval misses", MISS, missed > 0, 1)
    yield from findings(sample, found.significant)


def debiased(sample: Sample) -> Iterator[Count]:
    found, is_real = riata.debiased_lasso(*sample[:2], **sample.options), sample.truth != 0
    yield misses("intervals that miss", found.interval, sample.truth)
    yield misses("those of real features", found.interval[is_real], sample.truth[is_real])
    yield from findings(sample, found.significant)


def stability(sample: Sample) -> Iterator[Count]:
    support = riata.stability_selection(*sample[:2], MAX_FALSE, **sample.options).support
    yield Count("false selections", MAX_FALSE, np.count_nonzero(sample.truth[support] == 0), 1)
    yield list(findings(sample, support))[1]


def horseshoe(sample: Sample) -> Iterator[Count]:
    """Credible intervals promise their coverage over the prior, not for one fixed truth."""
    with warnings.catch_warnings(action="ignore", category=riata.ConvergenceWarning):
        found = riata.sample_posterior(*sample[:2], chains=1, max_thinning=1, **sample.options)
    interval, is_real = found.interval(LEVEL), sample.truth != 0
    yield misses("intervals that miss", interval, sample.truth)._replace(promise=None)
    yield misses("those of real features", interval[is_real], sample.truth[is_real])._replace(
        promise=None
    )


Method = Callable[[Sample], Iterator[Count]]
FOR_LEAST_SQUARES: dict[str, Method] = {
    "naive refit": naive,
    "polyhedral, sigma known": lambda sample: polyhedral(sample, 1.0),
    "polyhedral": polyhedral,
    "horseshoe": horseshoe,
}
METHODS: dict[str, Method] = FOR_LEAST_SQUARES | {
    "split": split,
    "20 splits": repeated_splits,
    "debiased": debiased,
    "stability": stability,
}


class Rate(NamedTuple):
    promise: float | None
    found: float
    error: float

    @property
    def is_kept(self) -> bool:
        return self.promise is None or self.found <= self.promise + 2.5 * self.error


def simulate(setting: Setting, method: str, replicates: int) -> dict[str, Rate]:
    """Each measure's rate, with an error that allows for dependence within a replicate."""
    with warnings.catch_warnings(action="ignore", category=riata.SelectionWarning):
        counts = [list(METHODS[method](draw(setting, seed))) for seed in range(replicates)]
    rates = {}
    for alike in zip(*counts, strict=True):
        events, chances = np.array([it[2:] for it in alike], float).T
        if total := chances.sum():
            rate = events.sum() / total
            error = np.linalg.norm(events - rate * chances) / total
            rates[alike[0].measure] = Rate(alike[0].promise, rate, error)
    return rates


def rows(setting: Setting, methods: list[str], replicates: int) -> Iterator[list[Any]]:
    for method in methods:
        if setting.family == "gaussian" or method not in FOR_LEAST_SQUARES:
            is_slow = method in ("20 splits", "stability", "horseshoe")
            count = replicates // 4 if is_slow else replicates
            for measure, rate in simulate(setting, method, count).items():
                verdict = rate.promise and ("kept" if rate.is_kept else "MISSED")
                figures = f"{rate.found:.3f}", f"{rate.error:.3f}"
                yield [method, measure, rate.promise, *figures, verdict]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.promises", description=__doc__)
    parser.add_argument("--replicates", type=int, default=400, help="a quarter for slow methods")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    arguments = parser.parse_args()
    for setting in SETTINGS:
        found = rows(setting, arguments.methods, arguments.replicates)
        print_table(f"{setting.name}: {setting.n} by {setting.p}", HEADER, found)


if __name__ == "__main__":
    main()
