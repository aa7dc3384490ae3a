"""Optimality over seeded mixes of options and storages, at sizes that reach every solver."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from conftest import random_options, respond, simulate
from numpy.testing import assert_allclose, assert_array_equal
from optimality import Objective, assert_optimal

import riata

STORAGES = [np.ascontiguousarray, np.asfortranarray, sp.csc_array, sp.csr_array]


def some_of(path, count=6):
    return [path[index] for index in np.unique(np.linspace(0, len(path) - 1, count, dtype=int))]


@pytest.mark.parametrize("seed", range(20))
def test_random_options(seed, family):
    rng = np.random.default_rng([seed, *family.encode()])
    n, p = [(80, 6), (120, 25), (40, 60), (50, 150)][seed % 4]
    outputs = 2 if family == "gaussian" and seed % 3 == 0 else 1
    X, y = simulate(n, p, family, seed, outputs)
    options = random_options(rng, n, p, family, outputs)
    path = riata.fit_path(STORAGES[rng.integers(4)](X), y, rng.choice([3, 12, 40]), **options)
    assert_optimal(some_of(path), X, y, **options)


def seeded(seed, family):
    """A problem with a unique solution and a mix of options."""
    rng = np.random.default_rng([seed, *family.encode()])
    n, p = [(90, 8), (60, 140)][seed % 2]
    X, y = simulate(n, p, family, seed)
    options = random_options(rng, n, p, family) | {"ties": "breslow", "tol": 1e-10}
    options["l1_ratio"] = min(options["l1_ratio"], 0.9) if family == "multinomial" else 1.0
    options["bounds"] = [np.resize(it, p) for it in options.get("bounds", (-np.inf, np.inf))]
    options["alphas"] = riata.fit_path(X, y, 1, **options).alphas * [0.5, 0.2]
    return rng, X, y, options


def picked(options, names, chosen):
    """The options, with those that have a value for each row, or each column, picked alike."""
    return options | {name: options[name][chosen] for name in names if name in options}


def reorder_rows(rng, X, y, options):
    rows = rng.permutation(len(X))
    return X[rows], y[rows], picked(options, ["sample_weight", "offset"], rows), X


def reorder_columns(rng, X, y, options):
    columns = rng.permutation(X.shape[1])
    options = picked(options, ["penalty_factor", "feature_groups"], columns)
    bounds = tuple(bound[columns] for bound in options["bounds"])
    return X[:, columns], y, options | {"bounds": bounds}, X[:, columns]


def change_units(rng, X, y, options):
    """Without standardising, all columns must change alike, and alpha with them."""
    units = 10 ** rng.uniform(-6, 6, X.shape[1])
    if not options.get("standardize", True):
        units[:] = 2.0**20 if options["l1_ratio"] == 1 else 1
        options = options | {"alphas": options["alphas"] * units[0]}
    bounds = tuple(bound / units for bound in options["bounds"])
    return X * units, y, options | {"bounds": bounds}, X * units


def split_rows(rng, X, y, options):
    """Each row becomes up to three, which share its weight."""
    copies = rng.integers(1, 4, len(X))
    options = options | {"sample_weight": options.get("sample_weight", 1) / copies}
    rows = np.arange(len(X)).repeat(copies)
    return X[rows], y[rows], picked(options, ["sample_weight", "offset"], rows), X


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("change", [reorder_rows, reorder_columns, change_units, split_rows])
def test_the_same_problem_in_another_form_has_the_same_predictions(change, seed, family):
    rng, X, y, options = seeded(seed, family)
    other_X, other_y, other_options, new = change(rng, X, y, options)
    found = riata.fit_path(STORAGES[seed](other_X), other_y, **other_options)
    expected = riata.fit_path(X, y, **options)
    assert_allclose(found.predict(new, 0), expected.predict(X, 0), rtol=1e-4, atol=1e-5)
    assert_array_equal(found.sizes, expected.sizes)


@pytest.mark.parametrize("seed", range(4))
def test_saving_and_pickling_lose_nothing(seed, family, tmp_path):
    rng, X, y, options = seeded(seed, family)
    X, y, options, _ = change_units(rng, X, y, options)
    fit = riata.fit_path(STORAGES[seed](X), y, **options)[-1]
    fit.save(tmp_path / "model.json")
    for copy in (riata.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(fit))):
        assert_array_equal(copy.coef, fit.coef)
        assert_array_equal(copy.predict(X, 0), fit.predict(X, 0))
        assert (copy.alpha, copy.gap) == (fit.alpha, fit.gap)


ROUTES = {  # rows, columns and the share of them that is not zero
    "whole Gram": (400, 150, 1),
    "growing Gram": (70, 500, 1),
    "sparse Gram": (2400, 520, 0.003),
    "sparse descent": (260, 700, 0.05),
}


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("route", ROUTES)
def test_least_squares_routes(route, seed):
    n, p, density = ROUTES[route]
    X, y = simulate(n, p, seed=seed, density=density)
    options = random_options(np.random.default_rng([seed, p]), n, p, "gaussian") if seed else {}
    matrix = X if density == 1 else sp.csc_array(X)
    path = riata.fit_path(matrix, y, 100 if seed % 2 else 6, **options)
    assert_optimal(some_of(path, 4), X, y, **options)
    assert seed or path.sizes[-1] > min(160, n / 2, p / 2)


def test_large_working_sets(family, storage):
    X, y = simulate(100, 300, family, density=0.3)
    path = riata.fit_path(storage(X), y, 8, family=family, l1_ratio=0.05)
    assert path.sizes[-1] > 160
    assert_optimal(some_of(path, 3), X, y, family=family, l1_ratio=0.05)


def test_elastic_net_with_many_more_selected_than_rows(storage):
    X, y = simulate(30, 900)
    path = riata.fit_path(storage(X), y, 12, l1_ratio=0.01)
    assert path.sizes[-1] > 400
    assert_optimal(path, X, y, l1_ratio=0.01)


@pytest.mark.parametrize("shape", [(300, 60), (50, 600), (400, 350)])
def test_ridge(shape, storage):
    X, y = simulate(*shape)
    options = {"l1_ratio": 0, "penalty_factor": np.logspace(-1, 1, shape[1])}
    assert_optimal(riata.fit_path(storage(X), y, [1e3, 1, 1e-2, 1e-4], **options), X, y, **options)


@pytest.mark.parametrize("kind", ["correlated", "heavy tails", "one-hot"])
def test_awkward_columns(kind, family, storage):
    rng = np.random.default_rng(0)
    X = {
        "correlated": rng.standard_normal((120, 1)) + 0.05 * rng.standard_normal((120, 24)),
        "heavy tails": rng.standard_t(1.5, (120, 24)),
        "one-hot": np.hstack([np.eye(8)[rng.integers(8, size=120)] for _ in range(3)]),
    }[kind]
    y = respond(rng, X, family)
    assert_optimal(some_of(riata.fit_path(storage(X), y, 20, family=family)), X, y, family=family)


@pytest.mark.parametrize("shape", [(80, 10), (40, 160)])
def test_a_model_does_not_depend_on_the_grid(shape, family):
    X, y = simulate(*shape, family)
    fine = riata.fit_path(X, y, 100, family=family)
    coarse = riata.fit_path(X, y, fine.alphas[[60, 20]], family=family)
    alone = riata.fit(X, y, fine.alphas[60], family=family)
    assert_array_equal(coarse.alphas, fine.alphas[[20, 60]])
    for fit in (coarse[1], alone):
        assert_array_equal(fit.support, fine[60].support)
        assert_allclose(fit.predict(X, kind="link"), fine[60].predict(X, kind="link"), atol=1e-3)


@pytest.mark.parametrize("seed", range(6))
def test_automatic_grid(seed, family, storage):
    n, p = (70, 9) if seed % 2 else (40, 50)
    X, y = simulate(n, p, family, seed)
    options = random_options(np.random.default_rng([seed, n]), n, p, family)
    options.pop("bounds", None)
    options["l1_ratio"] = max(options["l1_ratio"], 0.5)
    path = riata.fit_path(storage(X), y, 3, **options)
    top, penalised = path.alphas[0], np.broadcast_to(options.get("penalty_factor", 1), p) > 0
    assert_allclose(path.alphas / top, [1, 1e-2, 1e-4] if n > p else [1, 1e-1, 1e-2])
    assert not penalised[path[0].support].any()
    assert penalised[riata.fit(storage(X), y, 0.999 * top, **options).support].any()


@pytest.mark.parametrize("shape", [(80, 20), (40, 160)])
def test_max_features_cuts_the_same_path(shape, family, storage):
    X, y = simulate(*shape, family)
    whole = riata.fit_path(X, y, 30, family=family)
    length = (whole.sizes > 7).argmax()
    for alphas in (30, whole.alphas):
        cut = riata.fit_path(storage(X), y, alphas, family=family, max_features=7)
        assert_allclose(cut.coefs.toarray(), whole.coefs[:length].toarray(), atol=1e-4)


@pytest.mark.parametrize("size", [0, 1, 6])
@pytest.mark.parametrize("shape", [(80, 20), (40, 160)])
def test_n_features(shape, size, family, storage):
    X, y = simulate(*shape, family)
    fit = riata.fit(storage(X), y, n_features=size, family=family)
    assert len(fit.support) == size
    assert_optimal([fit], X, y, family=family)


def test_n_features_says_why_there_is_no_such_model():
    X = np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]])
    with pytest.raises(ValueError, match="enter together"):
        riata.fit(X, X.sum(axis=1), n_features=1)
    with pytest.raises(ValueError, match="never holds more than 9"):
        riata.fit(*simulate(10, 30), n_features=20)
    with pytest.raises(ValueError, match="unpenalised"):
        riata.fit(*simulate(30, 4), n_features=1, penalty_factor=[0, 0, 1, 1])


@pytest.mark.parametrize(
    "other",
    [
        {"l1_ratio": 0.9},
        {"standardize": False},
        {"fit_intercept": True, "offset": np.linspace(0, 1, 60)},
        {"sample_weight": np.linspace(1, 2, 60)},
        {"bounds": (-0.01, 0.01)},
        {"feature_groups": [0, 0, 1, 1, 2, 2]},
    ],
    ids=lambda other: list(other)[-1],
)
def test_the_check_rejects_the_answer_to_another_problem(other, family):
    X, y = simulate(60, 6, family)
    fit = riata.fit(X, y, 0.02, family=family)
    if "offset" in other and family == "multinomial":  # One offset for all classes is no offset.
        other = {"offset": np.outer(other["offset"], [0, 1, 2])}
    assert Objective(X, y, family=family, **other).violation(fit) > 1e-2
