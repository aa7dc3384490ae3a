"""`gap` against the real shortfall of fits that were stopped early, and the warning they give."""

import warnings

import numpy as np
import pytest
from conftest import random_options, simulate
from optimality import Objective, assert_optimal

import riata

EARLY_STOPS = [{"max_iter": 1}, {"max_iter": 2}, {"max_iter": 6}, {"tol": 0.3}, {"tol": 1e-2}]
MIXES = {
    "lasso": lambda p: {},
    "elastic net": lambda p: {"l1_ratio": 0.3},
    "ridge": lambda p: {"l1_ratio": 0},
    "unpenalised": lambda p: {"penalty_factor": np.arange(p) > 1},
    "bounds": lambda p: {"bounds": (-0.05, 0.3)},
    "unpenalised and one-sided": lambda p: {"penalty_factor": np.arange(p) > 2, "bounds": (0, 9)},
    "groups": lambda p: {"feature_groups": np.arange(p) // 3},
}


def shortfalls(matrix, X, y, options):
    """Checks every early stop, and returns how far each fell short as a share of its objective."""
    objective = Objective(X, y, **options)
    alphas = riata.fit_path(matrix, y, 1, **options).alphas[0] * np.array([0.3, 0.04])
    if options.get("l1_ratio") == 0:
        alphas /= 1000
    best = riata.fit_path(matrix, y, alphas, tol=1e-10, **options)
    assert_optimal(best, X, y, **options)
    lowest, found = [objective.value(fit) for fit in best], []
    for stop in EARLY_STOPS:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", riata.ConvergenceWarning)
            path = riata.fit_path(matrix, y, alphas, **options, **stop)
        assert len(caught) == (path.gaps.max() > stop.get("tol", 1e-6))
        assert not (caught and "tol" in stop)
        for fit, least in zip(path, lowest, strict=True):
            found.append(1 - least / objective.value(fit))
            assert found[-1] <= fit.gap + 1e-12, stop
    return found


@pytest.mark.parametrize("mix", MIXES)
def test_gap_bounds_the_shortfall(mix, family):
    found = []
    for n, p in [(80, 12), (40, 180), (60, 40)]:
        X, y = simulate(n, p, family)
        found += shortfalls(X, X, y, {"family": family} | MIXES[mix](p))
    assert max(found) > 1e-5, "no fit was stopped early enough to test the bound"


@pytest.mark.parametrize("seed", range(3))
def test_gap_bounds_the_shortfall_under_random_options(seed, family, storage):
    X, y = simulate(60, 40, family, seed)
    options = random_options(np.random.default_rng([seed, *family.encode()]), 60, 40, family)
    shortfalls(storage(X), X, y, options)


@pytest.mark.parametrize("call", [riata.fit_path, riata.cross_validate])
def test_one_warning_gives_the_gap_and_the_remedy(call, family, storage):
    X, y = simulate(50, 30, family)
    with pytest.warns(riata.ConvergenceWarning, match=r"gap is up to \d.*max_iter") as caught:
        call(storage(X), y, alphas=[0.02, 0.01], family=family, max_iter=1)
    assert [warning.filename for warning in caught] == [__file__]


def test_the_warning_of_one_fit_states_its_gap():
    with pytest.warns(riata.ConvergenceWarning) as caught:
        fit = riata.fit(*simulate(50, 30), 0.01, max_iter=1)
    assert [warning.filename for warning in caught] == [__file__]
    assert f"{fit.gap:.2g}" in str(caught[0].message)


def test_a_tight_tol_is_reached(family, storage):
    X, y = simulate(60, 40, family)
    path = riata.fit_path(storage(X), y, 6, family=family, tol=1e-11)
    assert path.gaps.max() <= 1e-11
    assert_optimal(path, X, y, 1e-7, family=family)


@pytest.mark.parametrize("shape", [(60, 8), (30, 200)])
def test_a_perfect_fit_is_certified(shape, storage):
    X = simulate(*shape)[0]
    y = X[:, :2] @ [1, -2]
    assert_optimal(riata.fit_path(storage(X), y, [1e-3, 1e-7, 0]), X, y)
