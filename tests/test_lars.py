"""LARS, budgets and information criteria, against outside answers and the optimality conditions."""

import itertools
import json
import os
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from conftest import random_options, simulate
from numpy.testing import assert_allclose, assert_array_equal
from optimality import Objective, assert_optimal
from sklearn.linear_model import LassoLarsIC

import riata

SHARED = Path(os.environ.get("RIATA_SHARED", Path(__file__).parents[2] / "shared"))


def reference(name):
    file = SHARED / "reference" / f"{name}.json"
    if not file.exists():
        pytest.skip(f"{file.name} is not in RIATA_SHARED/reference")
    return json.loads(file.read_text())


def assert_exact(path, X, y):
    """The optimality conditions hold at each knot, and half way to the next."""
    Z = (X - X.mean(axis=0)) / np.where(np.ptp(X, axis=0), X.std(axis=0), np.inf)
    coefs, alphas = path.coefs.toarray() * X.std(axis=0), path.alphas[:, None]
    coefs, alphas = (np.vstack([it, (it[1:] + it[:-1]) / 2]) for it in (coefs, alphas))
    pull = (y - y.mean() - coefs @ Z.T) @ Z / len(y)
    breach = np.where(coefs == 0, np.abs(pull) - alphas, np.abs(pull - alphas * np.sign(coefs)))
    assert breach.max() <= 1e-10 * y.std()
    assert path.alphas[-1] == 0
    assert (np.diff(path.alphas) < -1e-10 * path.alphas[1:]).all()
    assert path.sizes.max() < len(y)
    assert {event.knot for event in path.events} == set(range(len(path) - 1))


def factorial(rng):
    levels = np.array(list(itertools.product([-1.0, 1.0], repeat=5)))
    pairs = [a * b for a, b in itertools.combinations(levels.T, 2)]
    X = np.column_stack([levels, *pairs])[rng.permutation(32)[: rng.choice([12, 16, 32])]]
    return X, X @ rng.integers(-2, 3, 15)


def binary(rng):
    n = rng.integers(5, 20)
    return 1.0 * (rng.random((n, rng.choice([8, 40, 300]))) < 0.4), 1.0 * rng.integers(0, 3, n)


def duplicates(rng):
    X = rng.standard_normal((rng.choice([8, 30]), 10))
    y = X[:, :3].sum(axis=1) + rng.standard_normal(len(X))
    X = np.column_stack([X, X[:, :3], -2 * X[:, 2:5], X[:, 0] + X[:, 1]])
    return X[:, rng.permutation(17)], y


@pytest.mark.parametrize("method", ["lasso", "lar"])
def test_diabetes_matches_the_lars_package(method):
    data = reference("lars_diabetes")
    path, expected = riata.lars_path(data["X"], data["y"], method), data[method]
    for ours, theirs in ((path.alphas * 442**0.5, "lambda"), (path.coefs.toarray(), "coef")):
        assert_allclose(ours, expected[theirs], rtol=0, atol=1e-8 * np.abs(expected[theirs]).max())
    actions = [(event.column + 1) * (1 if event.enters else -1) for event in path.events]
    assert actions == expected["actions"]


@pytest.mark.parametrize("design", [factorial, binary, duplicates])
def test_every_knot_is_optimal_under_ties(design):
    for seed in range(100):
        X, y = design(np.random.default_rng(seed))
        assert_exact(riata.lars_path(X, y), X, y)


@pytest.mark.parametrize("shape", [(40, 900), (150, 400), (300, 140), (5, 1), (2, 7)])
def test_every_knot_is_optimal_in_any_shape(shape, storage):
    X, y = simulate(*shape)
    assert_exact(riata.lars_path(storage(X), y), X, y)


def test_tied_features_enter_at_one_knot():
    X = np.array(list(itertools.product([-1.0, 1.0], repeat=3)))
    path = riata.lars_path(X, X @ [2, -2, 1])
    assert_allclose(path.alphas, [2, 1, 0])
    assert [(event.knot, event.name) for event in path.events] == [(0, "x0"), (0, "x1"), (1, "x2")]


def test_plain_lar_keeps_every_feature_equally_correlated():
    X, y = simulate(30, 300)
    path = riata.lars_path(X, y, "lar")
    assert_array_equal(path.sizes, np.arange(30))
    pull = np.abs((y - path.predict(X)) @ (X / X.std(axis=0))) / 30
    assert_allclose(pull.max(axis=1), path.alphas, atol=1e-10)
    for fit, row in zip(path, pull, strict=True):
        assert_allclose(row[fit.support], fit.alpha, atol=1e-10)


@pytest.mark.parametrize("seed", range(25))
def test_options_give_optimal_knots_and_points_between(seed):
    rng = np.random.default_rng(seed)
    n, p = [(60, 12), (25, 200)][seed % 2]
    X, y = simulate(n, p, seed=seed)
    options = random_options(rng, n, p, "gaussian") | {"l1_ratio": 1}
    options.pop("feature_groups", None)
    path = riata.lars_path(sp.csc_array(X) if seed % 3 == 0 else X, y, **options)
    inside = [path.at(alpha) for alpha in rng.random(5) ** 3 * path.alphas[0]]
    assert_optimal([*path, *inside], X, y, within=1e-6, **options)
    for fit in inside:
        same = riata.fit(X, y, fit.alpha, tol=1e-10, **options)
        assert fit.deviance_ratio == pytest.approx(same.deviance_ratio, abs=1e-7)


@pytest.mark.parametrize("scale", [1e-10, 1e10])
def test_units_change_nothing(scale):
    X, y = simulate(30, 150)
    units = np.geomspace(1e-8, 1e8, 150)
    plain, scaled = riata.lars_path(X, y), riata.lars_path(X * units, y * scale)
    assert [event[::2] for event in scaled.events] == [event[::2] for event in plain.events]
    assert_allclose(scaled.alphas, plain.alphas * scale, rtol=1e-7)


def test_unstandardised_columns_of_any_scale():
    X, y = simulate(40, 9)
    X *= np.geomspace(1e-8, 1e8, 9)
    path = riata.lars_path(X, y, standardize=False)
    assert_optimal(path, X, y, standardize=False)
    assert path.sizes[-1] == 9


@pytest.mark.parametrize(
    ("X", "y"), [(np.eye(3), [2, 2, 2]), (np.ones((3, 2)), [1, 2, 3]), ([[1, 2]], [2])]
)
def test_nothing_to_fit_gives_one_empty_knot(X, y):
    path = riata.lars_path(X, y)
    assert (len(path), path.events, path.at(3).intercept) == (1, [], 2)


def test_the_path_can_end_early():
    X, y = simulate(40, 200)
    whole = riata.lars_path(X, y)
    by_size = riata.lars_path(X, y, max_features=7)
    assert_allclose(by_size.alphas, whole.alphas[: (whole.sizes > 7).argmax()])
    by_alpha = riata.lars_path(X, y, min_alpha=0.1)
    assert_allclose(by_alpha.alphas, [*whole.alphas[whole.alphas > 0.1], 0.1])
    assert not whole.at(1e9).coef.any()
    assert not hasattr(whole[::2], "at")
    with pytest.raises(ValueError, match=r"ends at alpha = 0\.1"):
        by_alpha.at(0.05)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"l1_ratio": 0.5}, "l1_ratio below 1"),
        ({"family": "poisson"}, "family='poisson'"),
        ({"feature_groups": [0, 0, 1]}, "feature_groups"),
        ({"method": "lar", "bounds": (0, 1)}, "cannot take bounds"),
        ({"method": "stagewise"}, "method must be one of"),
        ({"solver": "fista"}, "solver must be one of"),
    ],
)
def test_what_lars_cannot_do_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        riata.lars_path(*simulate(20, 3, "poisson"), **options)


@pytest.mark.parametrize("solver", ["auto", "cyclic"])
def test_budget_reproduces_the_published_prostate_table(solver):
    data = reference("esl_prostate")
    X, y, train = (np.array(data[name]) for name in ("X", "y", "train"))
    for name, budget in (("lasso", data["budget"]["t"]), ("ls", 100)):
        fit = riata.fit(X[train], y[train], budget=budget, solver=solver, tol=1e-11)
        error = np.mean((y - fit.predict(X))[~train] ** 2)
        assert fit.alpha == pytest.approx(data["budget"]["lambda"] * (name == "lasso"), abs=1e-8)
        for source, within in (("published", 5e-4), ("computed", 1e-8)):
            row = data[source][name]
            expected = [row["intercept"], *row["coef"], row["test_error"]]
            assert_allclose([fit.intercept, *fit.coef, error], expected, rtol=0, atol=within)


@pytest.mark.parametrize("seed", range(3))
def test_a_budget_finds_the_alpha_that_spends_it(family, storage, seed):
    X, y = simulate(70, 12, family, seed)
    options = random_options(np.random.default_rng(seed), 70, 12, family)
    options["l1_ratio"] = max(options["l1_ratio"], 0.5)
    objective = Objective(X, y, **options)

    def spent(fit):
        scaled = np.atleast_2d(fit.coef).T * objective.scale[:, None]
        norms = objective._block_norms(scaled)
        return np.sum(objective.factor * objective.root_size * scaled**2 / (norms + 1e-300))

    expected = riata.fit(X, y, 0.03, tol=1e-10, **options)
    fit = riata.fit(storage(X), y, budget=spent(expected), **options)
    assert spent(fit) == pytest.approx(spent(expected), rel=1e-10)
    assert fit.alpha == pytest.approx(0.03, rel=1e-3)
    assert_array_equal(fit.support, expected.support)
    assert_optimal([fit], X, y, **options)


def test_budgets_at_either_end(storage):
    X, y = simulate(20, 60)
    path = riata.lars_path(X, y)
    empty, ample = (riata.fit(storage(X), y, budget=budget) for budget in (0, 1e6))
    assert not empty.coef.any()
    assert empty.alpha == pytest.approx(path.alphas[0])
    assert_allclose(ample.coef, path[-1].coef, atol=1e-4)


def test_a_budget_that_a_point_of_the_grid_spends():
    X, y = simulate(30, 140)
    X = sp.csc_array((X + 1000).astype(np.float32))
    for expected in riata.fit_path(X, y, 5, tol=1e-11):
        budget = np.abs(expected.coef) @ X.toarray().std(axis=0, dtype=float)
        assert riata.fit(X, y, budget=budget).alpha == pytest.approx(expected.alpha)


def test_a_budget_just_short_of_least_squares_is_spent(storage):
    X = np.linspace(0, 1, 80)[:, None] ** np.arange(1, 8)
    y = np.sin(9 * X[:, 0])
    budget = 0.999 * np.abs(riata.fit(X, y, 0).coef) @ X.std(axis=0)
    fit = riata.fit(storage(X), y, budget=budget)
    assert np.abs(fit.coef) @ X.std(axis=0) == pytest.approx(budget, rel=1e-10)
    assert fit.alpha > 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"budget": -1}, "budget must be"),
        ({"budget": 1, "alpha": 1}, "either alpha"),
        ({"budget": 1, "l1_ratio": 0}, "needs an l1_ratio"),
        ({"budget": 9, "max_features": 1}, "max_features is 1"),
    ],
)
def test_bad_budgets_are_refused(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        riata.fit(*simulate(20, 4), **arguments)


@pytest.mark.parametrize("criterion", ["aic", "bic"])
def test_criteria_match_scikit_learn(criterion):
    X, y = simulate(120, 15)
    theirs = LassoLarsIC(criterion).fit(X, y)
    ours = riata.lars_path(X, y, standardize=False).choose(criterion)
    assert ours.sigma**2 == pytest.approx(theirs.noise_variance_)
    assert_allclose(np.diff(ours.values), np.diff(theirs.criterion_), atol=1e-8)
    assert_allclose(ours.best.coef, theirs.coef_, atol=1e-10)


@pytest.mark.parametrize("make_path", [riata.lars_path, riata.fit_path])
def test_noise_is_estimated_with_more_columns_than_rows(make_path):
    sigmas, false = [], []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        X = rng.standard_normal((100, 400))
        path = make_path(X, 3 * X[:, :5].sum(axis=1) + 2 * rng.standard_normal(100))
        choices = [path.choose(criterion) for criterion in ("aic", "bic", "ebic")]
        assert all(set(range(5)) <= set(choice.best.support) for choice in choices)
        sigmas.append(choices[0].sigma)
        false.append([len(choice.best.support) - 5 for choice in choices])
    assert np.median(sigmas) == pytest.approx(2, rel=0.15)
    aic, bic, ebic = np.median(false, axis=0)
    assert ebic <= bic <= aic
    assert ebic <= 5 < aic


def test_criteria_for_a_likelihood_and_for_bounds():
    X, y = simulate(80, 6, "binomial")
    path = riata.fit_path(X, y, 8, family="binomial", bounds=(-0.2, 0.2))
    fitted = path.predict(X)
    deviance = -2 * np.log(np.where(y, fitted, 1 - fitted)).sum(axis=1)
    size = np.abs(path.coefs.toarray())
    assert (size == 0.2).any()
    assert_allclose(path.choose("aic").values, deviance + 2 * ((size > 0) & (size < 0.2)).sum(1))
    with pytest.raises(ValueError, match="sigma is for least squares"):
        path.choose(sigma=1)


def test_criteria_without_noise_choose_the_true_model():
    X = np.random.default_rng(0).standard_normal((50, 10))
    assert riata.lars_path(X, X[:, 2] - X[:, 7]).choose().best.support.tolist() == [2, 7]


def test_the_path_of_a_polynomial_ends_in_least_squares():
    t = np.linspace(1, 5, 200)
    X = t[:, None] ** np.arange(1, 10)
    y = np.sin(t) + 0.15 * np.random.default_rng(0).standard_normal(200)
    least = np.square(y - np.polynomial.Chebyshev.fit(t, y, 9)(t)).sum()
    for end in (riata.lars_path(X, y)[-1], riata.fit(X, y, 0, solver="lars")):
        assert np.square(y - end.predict(X)).sum() == pytest.approx(least, rel=1e-6)
