"""Answers known from elsewhere: a worked example, closed forms, and scikit-learn run to the end."""

import numpy as np
import pytest
from conftest import simulate
from numpy.testing import assert_allclose
from sklearn import linear_model

import riata

TIGHT = {"tol": 1e-13, "max_iter": 1_000_000}
SHAPES = [(80, 12), (40, 150)]


def assert_same_model(fit, peer, atol=1e-6):
    assert_allclose(fit.coef, np.squeeze(peer.coef_), rtol=0, atol=atol)
    assert_allclose(fit.intercept, np.squeeze(peer.intercept_), rtol=0, atol=atol)


def test_three_true_columns_of_ten(storage):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((120, 10))
    y = X[:, [0, 3, 6]] @ [3, -2, 1.5] + 0.5 * rng.standard_normal(120)
    top = riata.fit_path(storage(X), y).alphas[0]
    fits = list(riata.fit_path(storage(X), y, top * np.logspace(0, -3, 30)))[::6]
    assert [round(fit.alpha, 4) for fit in fits] == [3.0656, 0.7342, 0.1758, 0.0421, 0.0101]
    supports = [[], [0, 3, 6], [0, 3, 6], [0, 2, 3, 6, 9], [0, 2, 3, 4, 6, 7, 9]]
    assert [fit.support.tolist() for fit in fits] == supports


@pytest.mark.parametrize("l1_ratio", [1, 0.4, 0])
def test_orthogonal_columns_are_soft_thresholded(l1_ratio):
    rng = np.random.default_rng(0)
    X = np.linalg.qr(np.column_stack([np.ones(50), rng.standard_normal((50, 8))]))[0][:, 1:]
    X *= np.sqrt(50)
    y = X @ np.linspace(-2, 2, 8) + rng.standard_normal(50)
    least_squares = X.T @ y / 50
    shrunk = np.sign(least_squares) * np.maximum(np.abs(least_squares) - 0.9 * l1_ratio, 0)
    expected = shrunk / (1 + 0.9 * (1 - l1_ratio) / y.std())
    assert_allclose(riata.fit(X, y, 0.9, l1_ratio=l1_ratio).coef, expected, atol=1e-9)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("l1_ratio", [1, 0.3])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_lasso_and_elastic_net(shape, l1_ratio, fit_intercept, storage):
    X, y = simulate(*shape)
    options = {"l1_ratio": l1_ratio, "fit_intercept": fit_intercept}
    for fit in riata.fit_path(storage(X), y, [0.3, 0.05], standardize=False, **options):
        assert_same_model(fit, linear_model.ElasticNet(fit.alpha, **options, **TIGHT).fit(X, y))


def test_weighted_positive_lasso(storage):
    X, y = simulate(80, 12)
    weights = np.random.default_rng(0).uniform(0, 3, 80)
    fit = riata.fit(storage(X), y, 0.02, standardize=False, sample_weight=weights, bounds=(0, None))
    assert_same_model(fit, linear_model.Lasso(0.02, positive=True, **TIGHT).fit(X, y, weights))


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("outputs", [1, 2])
def test_ridge(shape, outputs, storage):
    X, y = simulate(*shape, outputs=outputs)
    for fit in riata.fit_path(storage(X), y, [10, 0.1, 1e-4], l1_ratio=0, standardize=False):
        assert_same_model(fit, linear_model.Ridge(len(y) * fit.alpha, solver="svd").fit(X, y))


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("l1_ratio", [1, 0.5])
def test_several_responses(shape, l1_ratio, storage):
    X, y = simulate(*shape, outputs=3)
    options = {"l1_ratio": l1_ratio, "standardize": False, "tol": 1e-11}
    joint = linear_model.MultiTaskElasticNet(0.2, l1_ratio=l1_ratio, **TIGHT).fit(X, y)
    assert_same_model(riata.fit(storage(X), y, 0.2, **options), joint)
    separate = linear_model.ElasticNet(0.2, l1_ratio=l1_ratio, **TIGHT).fit(X, y)
    assert_same_model(riata.fit(storage(X), y, 0.2, joint=False, **options), separate)


@pytest.mark.parametrize("family", ["binomial", "multinomial"])
@pytest.mark.parametrize("l1_ratio", [1, 0.5, 0])
def test_logistic_regression(family, l1_ratio, storage):
    X, y = simulate(100, 8, family)
    peer = linear_model.LogisticRegression(
        C=1 / (100 * 0.03), l1_ratio=l1_ratio, solver="saga", random_state=0, **TIGHT
    )
    if peer.get_params().get("penalty") == "l2":  # Before 1.8, l1_ratio alone has no effect.
        peer.set_params(penalty="elasticnet")
    peer.fit(X, y)
    options = {"family": family, "l1_ratio": l1_ratio, "standardize": False, "tol": 1e-11}
    fit = riata.fit(storage(X), y, 0.03, **options)
    assert_same_model(fit, peer)
    expected = peer.predict_proba(X)
    assert_allclose(fit.predict(X), expected if fit.coef.ndim > 1 else expected[:, 1], atol=1e-6)


@pytest.mark.parametrize("alpha", [0.1, 0])
def test_poisson_ridge(alpha, storage):
    X, y = simulate(100, 8, "poisson")
    peer = linear_model.PoissonRegressor(alpha=alpha, solver="newton-cholesky", tol=1e-12).fit(X, y)
    fit = riata.fit(
        storage(X), y, alpha, family="poisson", l1_ratio=0, standardize=False, tol=1e-11
    )
    assert_same_model(fit, peer)
    assert fit.deviance_ratio == pytest.approx(peer.score(X, y))
