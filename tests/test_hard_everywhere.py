"""The hard inputs through every solver, storage and estimator. Each meets the families in turn.

test_hard_inputs.py takes the default solver on arrays through more shapes, and in more detail.
"""

import array_api_strict as xp
import dask
import dask.array as da
import numpy as np
import polars as pl
import pytest
import scipy.sparse as sp
from bed_reader import to_bed
from conftest import FAMILIES, respond, simulate
from numpy.testing import assert_allclose
from optimality import assert_optimal
from scipy.sparse.linalg import aslinearoperator

import riata

N = 60
WEIGHTS = np.arange(N) % 3
SOLVERS = ["cyclic", "random", "greedy", "lars", "ista", "fista"]
STORAGES = {
    "sparse": sp.coo_array,
    "frame": lambda X: pl.from_numpy(X, orient="row"),
    "operator": aslinearoperator,
    "dask": lambda X: da.from_array(X, chunks=(N // 2, -1)),
    "device": xp.asarray,
}


def spectra(X):
    rng = np.random.default_rng(0)
    peaks = np.exp(-(((np.linspace(0, 1, X.shape[1]) - rng.random((5, 1))) / 0.2) ** 2))
    return rng.random((N, 5)) @ peaks + 1e-3 * rng.standard_normal(X.shape)


def units(X):
    return X * np.random.default_rng(0).permutation(np.logspace(-8, 8, X.shape[1]))


def constants(X):
    return np.column_stack([X, 0 * WEIGHTS, 0 * WEIGHTS + 1e9 / 3, np.where(WEIGHTS, 0.7, 50)])


HARD = {  # what becomes of X, and the options
    "shifted": (lambda X: X + 1e9 * (np.arange(X.shape[1]) % 2), {}),
    "units": (units, {}),
    "units, not standardised": (units, {"standardize": False}),
    "float32": (lambda X: (X + 1000).astype(np.float32), {}),
    "bytes": (lambda X: np.abs(10 * X).astype(np.uint8), {}),
    "spectra": (spectra, {}),
    "twins": (lambda X: np.c_[X, X[:, 0], -X[:, 1], 3 * X[:, 2], X[:, 0] + X[:, 3]], {}),
    "ties": (lambda X: 1.0 * (X > 1), {}),
    "constants": (constants, {"sample_weight": WEIGHTS}),
    "wild rows": (lambda X: X * np.where(WEIGHTS, 1, 1e12)[:, None], {"sample_weight": WEIGHTS}),
    "wild weights": (np.asarray, {"sample_weight": np.logspace(-8, 0, N)}),
    "one column": (lambda X: X[:, :1], {}),
}


@pytest.fixture(autouse=True)
def one_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


def hard_problem(name, turn, family=None):
    """With two alphas at which its model is not empty. The turn picks the family and the width."""
    turn += list(HARD).index(name)
    (change, options), family = HARD[name], family or FAMILIES[turn % 5]
    X = change(simulate(N, (8, 140)[turn % 2])[0])
    kept = np.asarray(options.get("sample_weight", np.ones(N))) > 0
    y = respond(np.random.default_rng(0), X * kept[:, None], family)
    options = options | {"family": family}
    top = riata.fit_path(X, y, 1, **options).alphas[0]
    return X, y, [top / 2, top / 5], options


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("name", HARD)
def test_every_solver(name, solver):
    family = "gaussian" if solver == "lars" else None
    X, y, alphas, options = hard_problem(name, SOLVERS.index(solver), family)
    assert_optimal(riata.fit_path(X, y, alphas, solver=solver, **options), X, y, **options)


@pytest.mark.parametrize("form", STORAGES)
@pytest.mark.parametrize("name", HARD)
def test_every_storage(name, form):
    X, y, alphas, options = hard_problem(name, list(STORAGES).index(form))
    found, expected = (
        riata.cross_validate(matrix, y, 2, alphas=alphas, **options)
        for matrix in (STORAGES[form](X), X)
    )
    assert_optimal(found.path, X, y, **options)
    assert_allclose(found.mean, expected.mean, rtol=1e-3)


@pytest.mark.parametrize("name", HARD)
def test_every_estimator(name, family):
    X, y, alphas, options = hard_problem(name, 0, family)
    is_class = family in ("binomial", "multinomial")
    model = riata.LogisticLasso() if is_class else riata.GLMLasso(family=family)
    model.set_params(alpha=alphas[1], standardize=options.get("standardize", True))
    assert_optimal([model.fit(X, y, options.get("sample_weight")).fit_], X, y, **options)
    assert np.isfinite(model.score(X, y, options.get("sample_weight")))


def test_genotypes_with_twins_constants_and_a_lone_carrier(family, tmp_path):
    rng = np.random.default_rng(0)
    X = rng.binomial(2, 0.3, (N, 140)).astype(float)
    X[:, 4:9] = np.c_[X[:, 0], 2 - X[:, 1], 0 * WEIGHTS, np.where(WEIGHTS, 1, 2), np.eye(N)[1]]
    to_bed(tmp_path / "study.bed", X)
    y, options = respond(rng, X, family), {"family": family, "sample_weight": WEIGHTS}
    path = riata.fit_path(riata.open_bed(tmp_path / "study.bed"), y, 4, **options)
    assert_optimal(path, X, y, **options)
    assert family == "multinomial" or path.sizes[-1] < np.count_nonzero(WEIGHTS)


@pytest.mark.parametrize("form", STORAGES)
@pytest.mark.parametrize(
    ("entries", "message"),
    [
        (lambda x: np.where(np.arange(N) == 17, np.nan, x), r"row 17|products are NaN"),
        (lambda x: x * 1e170, r"5'? of X is too large to square"),
        (lambda x: x * 1e-170, r"5'? of X is too small to square"),
        (lambda x: x * 1e-158, r"5'? of X is too small to square"),
    ],
    ids=["NaN", "huge", "tiny", "subnormal squares"],
)
def test_an_unusable_column_is_named(entries, message, form):
    for p, fit_intercept in ((8, True), (140, False)):
        X, y = simulate(N, p)
        X[:, 5] = entries(X[:, 5])
        with pytest.raises(ValueError, match=message):
            riata.fit(STORAGES[form](X), y, 0.1, fit_intercept=fit_intercept)
