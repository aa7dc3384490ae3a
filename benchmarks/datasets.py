"""Real data sets, read from the folder $RIATA_SHARED/data, and seeded made-up ones."""

import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.special import softmax

from . import ROOT

FOLDER = Path(os.environ.get("RIATA_SHARED", ROOT.parent / "shared")) / "data"
LAGS = 4


class Data(NamedTuple):
    X: Any
    y: np.ndarray
    offset: np.ndarray | None = None


def stored(name: str) -> Data:
    with np.load(FOLDER / f"{name}.npz") as file:
        if "X" in file:
            X = file["X"]
        else:
            X = sp.csc_matrix((file["data"], file["indices"], file["indptr"]), tuple(file["shape"]))
        return Data(X.astype(float), file["y"].astype(float))


def claims() -> Data:
    """Claim counts on the vehicle's value and five factors, with exposure as the offset."""
    table = pd.read_csv(FOLDER / "claims.csv.gz")
    factors = ["veh_body", "veh_age", "gender", "area", "agecat"]
    X = pd.get_dummies(table[["veh_value", *factors]], columns=factors).to_numpy(float)
    return Data(X, table["numclaims"].to_numpy(float), np.log(table["exposure"].to_numpy()))


def macro(*targets: str) -> Data:
    """Monthly changes in the targets, on the last few changes in each complete series."""
    levels = pd.read_csv(FOLDER / "macro.csv", index_col="date").dropna(axis="columns")
    changes = levels.apply(lambda series: np.log(series) if series.min() > 0 else series).diff()[1:]
    windows = np.lib.stride_tricks.sliding_window_view(changes.to_numpy()[:-1], LAGS, axis=0)
    y = changes[list(targets)].to_numpy()[LAGS:]
    return Data(windows.reshape(len(y), -1), y.squeeze())


def correlated(
    n: int, p: int, rho: float, k: int, seed: int, response: str = "gaussian", chain: bool = False
) -> Data:
    """Normal columns of which k matter. All pairs have correlation rho; in a chain, neighbours."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((p, n)).T
    if chain:
        for j in range(1, p):
            X[:, j] = rho * X[:, j - 1] + np.sqrt(1 - rho**2) * X[:, j]
    else:
        X = np.sqrt(1 - rho) * X + np.sqrt(rho) * rng.standard_normal((n, 1))
    effects = rng.standard_normal((k, 5) if response in ("classes", "several") else k)
    signal = X[:, rng.choice(p, k, replace=False)] @ effects
    return Data(X, respond(response, signal / signal.std(0), rng))


def heavy_tailed(n: int, p: int, seed: int, response: str = "gaussian") -> Data:
    """Columns that are log-normal, or follow Student's t with 2 degrees of freedom."""
    rng = np.random.default_rng(seed)
    X = np.hstack([rng.lognormal(0, 1.5, (n, p // 2)), rng.standard_t(2, (n, p - p // 2))])
    signal = np.arcsinh(X[:, ::7]) @ rng.standard_normal(len(X[0, ::7]))
    return Data(X, respond(response, (signal - signal.mean()) / signal.std(), rng))


def pure_noise(n: int, p: int, seed: int) -> Data:
    rng = np.random.default_rng(seed)
    return Data(rng.standard_normal((n, p)), rng.standard_normal(n))


def very_sparse(n: int, p: int, density: float, seed: int, response: str = "gaussian") -> Data:
    rng = np.random.default_rng(seed)
    X = sp.random(n, p, density, "csc", random_state=rng)
    signal = X @ (rng.standard_normal(p) * (rng.random(p) < 0.2))
    return Data(X, respond(response, signal / signal.std(), rng))


def respond(response: str, signal: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    match response:
        case "binary":
            return (rng.random(len(signal)) < 1 / (1 + np.exp(-3 * signal))).astype(float)
        case "classes":
            return rng.multinomial(1, softmax(2 * signal, axis=1)).argmax(1)
        case "counts":
            return rng.poisson(np.exp(signal / 2)).astype(float)
        case "survival":  # rounded, so that times tie
            death, exit = rng.exponential(np.exp(-signal)), rng.exponential(2, len(signal))
            return np.column_stack([np.minimum(death, exit).round(2), death <= exit])
        case _:
            return signal + rng.standard_normal(signal.shape) / 3


def crossed_factors(n: int, levels: tuple[int, ...], seed: int) -> Data:
    """Indicators for every level of several uneven factors, so X is rank deficient."""
    rng = np.random.default_rng(seed)
    y = 2 * rng.standard_normal(n)
    blocks = []
    for count in levels:
        level = rng.choice(count, n, p=rng.dirichlet(np.ones(count)))
        blocks.append(sp.identity(count, format="csr")[level])
        y += rng.standard_normal(count)[level] / 2
    return Data(sp.hstack(blocks, format="csc"), y)


def nested_factors(n: int, places: int, seed: int, response: str = "gaussian") -> Data:
    """Indicators of places within districts within regions, and of two crossed factors."""
    rng = np.random.default_rng(seed)
    place = rng.choice(places, n, p=rng.dirichlet(np.ones(places)))
    factors = place, place // 20, place // 200, rng.integers(12, size=n), rng.integers(300, size=n)
    X = sp.hstack([sp.identity(it.max() + 1, format="csr")[it] for it in factors], format="csc")
    signal = X @ (rng.standard_normal(X.shape[1]) * (rng.random(X.shape[1]) < 0.2))
    return Data(X, respond(response, signal / signal.std(), rng))


def short_texts(n: int, p: int, words: int, seed: int) -> Data:
    """Word counts, drawn by Zipf's law."""
    rng = np.random.default_rng(seed)
    zipf = 1 / (10 + np.arange(p))
    drawn = rng.choice(p, n * words, p=zipf / zipf.sum())
    X = sp.csc_matrix((np.ones(n * words), (np.arange(n * words) // words, drawn)), shape=(n, p))
    effects = rng.standard_normal(p) * (rng.random(p) < 0.05)
    return Data(X, X @ effects + rng.standard_normal(n))
