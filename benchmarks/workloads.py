"""The named workloads: data, scaled so that all solvers share one objective, and a grid."""

import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp

from .datasets import (
    LAGS,
    Data,
    claims,
    correlated,
    crossed_factors,
    heavy_tailed,
    macro,
    nested_factors,
    pure_noise,
    short_texts,
    stored,
    very_sparse,
)
from .objective import block_norms
from .problem import Problem


def workload(source: Callable[..., Data], *arguments: Any, **model: Any) -> Callable[..., Problem]:
    return lambda **settings: pose(source(*arguments), **model, **settings)


chained = partial(correlated, chain=True)
logistic = partial(workload, family="binomial")
multinomial = partial(workload, family="multinomial")

GAUSSIAN = {
    "diabetes64": workload(stored, "diabetes64"),
    "spectra": workload(stored, "spectra"),
    "riboflavin": workload(stored, "riboflavin"),
    "mice": workload(stored, "mice"),
    "wide": workload(correlated, 200, 50_000, 0.5, 20, 0),
    "square": workload(chained, 2000, 5000, 0.8, 100, 1),
    "tall": workload(correlated, 50_000, 500, 0.5, 50, 2),
    "reviews": workload(stored, "reviews"),
    "narrow": workload(correlated, 100_000, 20, 0.7, 10, 5),
    "one-hot": workload(crossed_factors, 60_000, (2500, 800, 30, 5), 6),
    "short-texts": workload(short_texts, 10_000, 30_000, 20, 7),
}
LOGISTIC = {
    "leukemia-logit": logistic(stored, "leukemia"),
    "wide-logit": logistic(correlated, 1000, 10_000, 0.3, 30, 3, "binary"),
    "tall-logit": logistic(correlated, 20_000, 200, 0.5, 30, 4, "binary"),
    "reviews-logit": logistic(stored, "reviews"),
}
FAMILIES = {
    "khan": multinomial(stored, "khan"),
    "khan-joint": multinomial(stored, "khan", joint=True),
    "classes": multinomial(correlated, 500, 5000, 0.3, 20, 8, "classes"),
    "claims": workload(claims, family="poisson"),
    "counts": workload(correlated, 1000, 5000, 0.3, 30, 9, "counts", family="poisson"),
    "survival": workload(stored, "survival", family="cox"),
    "lifetimes": workload(correlated, 10_000, 300, 0.3, 30, 10, "survival", family="cox"),
    "macro-responses": workload(macro, "INDPRO", "CPIAUCSL", "UNRATE", "FEDFUNDS", joint=True),
    "responses": workload(correlated, 500, 10_000, 0.3, 30, 11, "several", joint=True),
    "macro-groups": workload(macro, "INDPRO", group_size=LAGS),
    "groups": workload(chained, 1000, 10_000, 0.5, 30, 12, group_size=5),
}
SHAPES = {
    "tiny": workload(correlated, 100, 10, 0.3, 4, 20),
    "collinear": workload(correlated, 600, 2000, 0.98, 30, 21),
    "chain": workload(chained, 12_000, 150, 0.95, 30, 22),
    "heavy-tails": workload(heavy_tailed, 1500, 2500, 23),
    "noise": workload(pure_noise, 800, 3000, 24),
    "half-active": workload(correlated, 3000, 1000, 0.2, 500, 25),
    "very-sparse": workload(very_sparse, 30_000, 50_000, 1e-4, 26),
    "sparse-tall": workload(very_sparse, 20_000, 1500, 0.01, 38),
    "nested": workload(nested_factors, 80_000, 2000, 27),
    "texts": workload(short_texts, 4000, 12_000, 45, 28),
    "tiny-logit": logistic(correlated, 100, 10, 0.3, 4, 29, "binary"),
    "small-logit": logistic(correlated, 400, 30, 0.5, 8, 30, "binary"),
    "chain-logit": logistic(chained, 500, 3000, 0.9, 20, 31, "binary"),
    "heavy-logit": logistic(heavy_tailed, 4000, 60, 32, "binary"),
    "sparse-logit": logistic(very_sparse, 10_000, 20_000, 5e-4, 33, "binary"),
    "nested-logit": logistic(nested_factors, 20_000, 600, 34, "binary"),
    "narrow-logit": logistic(heavy_tailed, 50_000, 14, 39, "binary"),
    "nested-counts": workload(nested_factors, 30_000, 400, 40, "counts", family="poisson"),
    "small-counts": workload(correlated, 500, 40, 0.3, 8, 35, "counts", family="poisson"),
    "small-lifetimes": workload(correlated, 300, 30, 0.3, 8, 36, "survival", family="cox"),
    "small-classes": multinomial(correlated, 300, 20, 0.3, 8, 37, "classes"),
}
WORKLOADS = GAUSSIAN | LOGISTIC | FAMILIES | SHAPES


def problems(names: list[str], **settings: Any) -> Iterator[tuple[str, Problem]]:
    for name in names:
        print(name, *settings.values(), file=sys.stderr)
        try:
            yield name, WORKLOADS[name](**settings)
        except FileNotFoundError as error:
            print(f"  skipped: {error.filename} is missing; set RIATA_SHARED", file=sys.stderr)


def pose(data: Data, **settings: Any) -> Problem:
    """The grid is glmnet's; a single alpha is a tenth of its top."""
    problem = Problem(scaled(data.X), data.y, np.empty(0), data.offset, **settings)
    problem = replace(problem, y=encoded(problem.family, data.y))
    n, p = problem.X.shape
    gradient = (problem.X.T @ null_residual(problem)).reshape(p, -1).T / n
    top = block_norms(problem, gradient**2).max() / np.sqrt(problem.group_size)
    fractions = [0.1] if problem.task == "single" else np.geomspace(1, 1e-2 if n < p else 1e-4, 100)
    return replace(problem, alphas=top / max(problem.l1_ratio, 1e-3) * np.array(fractions))


def scaled(X: Any) -> Any:
    """Columns of unit variance, centred if dense. Constant ones go."""
    if sp.issparse(X):
        spread = np.sqrt(X.power(2).mean(0).A1 - X.mean(0).A1 ** 2)
        return (X[:, spread > 0] @ sp.diags(1 / spread[spread > 0])).tocsc().sorted_indices()
    spread = X.std(0)
    X = np.asfortranarray(X[:, spread > 0])
    X -= X.mean(0)
    X /= spread[spread > 0]
    return X


def encoded(family: str, y: np.ndarray) -> np.ndarray:
    match family:
        case "gaussian":  # at unit variance, glmnet's elastic net is the textbook one
            return np.ascontiguousarray((y - y.mean(0)) / y.std(0))
        case "multinomial":
            return (y[:, None] == np.unique(y)).astype(float)
        case "cox":  # glmnet refuses times of zero, and only their order matters
            return y + np.array([1, 0])
        case _:
            return y


def null_residual(problem: Problem) -> np.ndarray:
    y = problem.y
    if problem.family == "cox":  # by Breslow's rule, which is near enough to place a grid
        moment = np.unique(y[:, 0], return_inverse=True)[1]
        at_risk = np.bincount(moment)[::-1].cumsum()[::-1]
        return y[:, 1] - np.cumsum(np.bincount(moment, y[:, 1]) / at_risk)[moment]
    if problem.offset is not None:
        exposure = np.exp(problem.offset)
        return y - exposure * y.sum() / exposure.sum()
    return y - y.mean(0)
