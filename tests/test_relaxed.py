"""The relaxed and the adaptive Lasso, against glmnet, NumPy and their definitions."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from conftest import random_options, simulate
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import TimeSeriesSplit
from sklearn.utils.estimator_checks import check_estimator

import riata
from riata.api.request import read_request
from riata.selection.refit import refit

FOLDS = np.arange(90) % 3


def test_blends_match_glmnet():
    file = Path(__file__).with_name("reference") / "glmnet_relax_gaussian.json"
    case = json.loads(file.read_text())
    for expected in [*case["relaxed"], case["refit"]]:
        share = 1 - max(expected["gamma"], 1e-5) if "gamma" in expected else True
        path = riata.fit_path(case["X"], case["y"], case["lambda"], relax=share)
        assert_allclose(path.coefs.toarray(), expected["coef"], atol=1e-8)
        assert_allclose(path.intercepts, expected["intercept"], atol=1e-8)


@pytest.mark.parametrize("seed", range(4))
def test_a_refit_is_the_unpenalised_fit_of_the_support(family, storage, seed):
    X, y = simulate(150, 9, family, seed)
    options = random_options(np.random.default_rng(seed), 150, 9, family)
    options |= {"l1_ratio": max(options["l1_ratio"], 0.5), "joint": True, "tol": 1e-9}
    path = riata.fit_path(storage(X), y, 9, relax=True, **options)
    lasso = riata.fit_path(storage(X), y, 9, **options)
    for at in (1, 3):
        factor = np.full(9, np.inf)
        factor[lasso[at].support] = 1
        alone = options | {"penalty_factor": factor, "feature_groups": None}
        expected = riata.fit(X, y, 0.0, **alone)
        if "bounds" not in options or family != "multinomial":  # A zero at a bound stays out.
            offset = options.get("offset")
            assert_allclose(path[at].predict(X, offset), expected.predict(X, offset), atol=1e-5)
            assert path[at].deviance_ratio == pytest.approx(expected.deviance_ratio, abs=1e-9)
        assert path[at].deviance_ratio >= lasso[at].deviance_ratio - 1e-12


@pytest.mark.parametrize("joint", [True, False])
def test_each_response_is_refitted_on_its_own_support(joint):
    X, y = simulate(40, 200, outputs=2)
    lasso, model = (riata.fit(X, y, 0.3, joint=joint, relax=it) for it in (False, True))
    for output, kept in enumerate(lasso.coef != 0):
        expected = np.linalg.lstsq(np.c_[np.ones(40), X[:, kept]], y[:, output])[0]
        assert_allclose(np.r_[model.intercept[output], model.coef[output, kept]], expected)
        assert not model.coef[output, ~kept].any()


def test_twins_share_their_refit_and_a_saturated_one_interpolates():
    X, y = simulate(30, 80)
    X[:, -1] = X[:, 0]
    path = riata.fit_path(X, y, 10, l1_ratio=0.2, relax=True)
    assert path.sizes[-1] > 30
    assert_allclose(path.coefs[:, 0].toarray(), path.coefs[:, 79].toarray(), atol=1e-4)
    assert_allclose(path[-1].predict(X), y, atol=1e-7)


def test_separable_classes_get_the_stated_ridge():
    X, y = simulate(40, 100, "binomial")
    path = riata.fit_path(X, y, 12, family="binomial", relax=True)
    request = read_request(X, y, {"family": "binomial"})
    for model in path[1:]:
        alone = refit(request.task, model.support, request.limits)
        assert model.refit_ridge == alone.ridge
        assert_allclose(model.solution.values, alone.solution.values, atol=1e-3)
    assert path[1].refit_ridge == 0
    columns = X[:, model.support]
    expected = LogisticRegression(C=2.5**2, solver="newton-cholesky", tol=1e-12)
    expected.fit(columns / columns.std(axis=0), y)
    assert_allclose(model.coef[model.support] * columns.std(axis=0), expected.coef_[0], atol=1e-6)
    assert "A small ridge" in model.summary()


def test_a_level_without_counts_has_a_finite_refit():
    X, y = simulate(200, 3, "poisson")
    X[:, 2] = np.arange(200) < 20
    y[:20] = 0
    model = riata.fit(X, y, 0.01, family="poisson", relax=True)
    assert model.refit_ridge
    assert -10 < model.coef[2] < -3


@pytest.mark.parametrize("variant", [{"relax": 0.5}, {"relax": 1, "l1_ratio": 0.8}])
@pytest.mark.parametrize(("family", "p"), [("gaussian", 8), ("gaussian", 200), ("poisson", 8)])
def test_each_fold_is_fitted_as_if_alone(family, p, variant):
    X, y = simulate(90, p, family)
    options = {"family": family, "tol": 1e-10, **variant}
    cv = riata.cross_validate(X, y, FOLDS, alphas=[0.3, 0.1, 0.03], rule="min", **options)
    assert_allclose(cv.best.coef, riata.fit(X, y, cv.best.alpha, **options).coef, atol=1e-6)
    for fold in range(3):
        train = fold != FOLDS
        alone = riata.fit(X[train], y[train], cv.best.alpha, **options)
        assert_allclose(cv.predictions[~train], alone.predict(X[~train]), rtol=1e-5)


@pytest.mark.parametrize("cv", [FOLDS % 2, FOLDS, np.arange(90) % 7, TimeSeriesSplit(3)])
@pytest.mark.parametrize("p", [8, 200])
def test_no_pilot_sees_the_rows_that_its_fold_holds_out(cv, p):
    X, y = simulate(90, p)
    held_out = np.arange(90) >= 68 if isinstance(cv, TimeSeriesSplit) else cv == 0
    changed = y + 50 * held_out * X[:, 7]
    found = [riata.cross_validate(X, it, cv, alphas=[0.05], adaptive=True) for it in (y, changed)]
    assert_allclose(*(it.predictions[held_out] for it in found))
    assert not np.allclose(*(it.best.coef for it in found))


def test_a_fit_at_the_chosen_alpha_is_the_chosen_model():
    X, y = simulate(90, 150)
    best = riata.cross_validate(X, y, adaptive=2, relax=0.5).best
    assert len(best.support)
    assert_allclose(riata.fit(X, y, best.alpha, adaptive=2, relax=0.5).coef, best.coef)


@pytest.mark.filterwarnings("ignore::riata.SelectionWarning")
@pytest.mark.parametrize("kind", [riata.RelaxedLassoCV, riata.AdaptiveLassoCV])
def test_scikit_learn_checks_pass(kind):
    results = check_estimator(kind(cv=3, alphas=10), on_skip=None)
    not_passed = {result["check_name"] for result in results if result["status"] != "passed"}
    assert not_passed <= {"check_array_api_input"}


def test_the_share_is_tuned_with_alpha(family):
    X, y = simulate(90, 12, family)
    options = {"cv": FOLDS, "alphas": np.geomspace(0.5, 0.01, 8), "family": family, "tol": 1e-9}
    cv = riata.cross_validate(X, y, relax=True, **options)
    assert list(cv.by_relax) == [0, 0.25, 0.5, 0.75, 1]
    assert_allclose(cv.by_relax[0].mean, riata.cross_validate(X, y, **options).mean)
    assert cv.mean.min() == min(curve.mean.min() for curve in cv.by_relax.values())
    assert cv.best.relax == cv.relax
    plain_refit = riata.cross_validate(X, y, relax=1, **options)
    assert_allclose(plain_refit.mean, cv.by_relax[1].mean)
    assert plain_refit.relax == 1


@pytest.mark.parametrize("variant", [{"relax": 1}, {"adaptive": True}])
def test_a_small_effect_is_found_beside_a_huge_one(variant):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((100, 300))
    y = 40 * X[:, 0] - X[:, 1] + 0.3 * rng.standard_normal(100)
    assert_array_equal(riata.cross_validate(X, y, 5, **variant).best.support, [0, 1])


def test_adaptive_factors_are_reciprocal_powers_of_one_pilot():
    X, y = simulate(90, 30)
    given = np.r_[np.ones(28), 0, np.inf]
    once, twice = (riata.fit(X, y, 0.05, adaptive=it, penalty_factor=given) for it in (True, 2))
    factor = once.context.options["penalty_factor"]
    assert_allclose(twice.context.options["penalty_factor"], factor**2)
    assert (factor[:28].min(), *factor[28:]) == (1, 0, np.inf)
    assert_allclose(once.coef, riata.fit(X, y, 0.05, penalty_factor=factor).coef)
    # The pilot is a model on the Lasso's path.
    sizes = np.abs(riata.fit_path(X, y, 40, penalty_factor=given).coefs.toarray() * X.std(axis=0))
    shares = sizes[1:, :28] / sizes[1:, :28].max(axis=1, keepdims=True)
    assert np.abs(shares - 1 / factor[:28]).max(axis=1).min() < 1e-9


def test_the_adaptive_lasso_does_not_depend_on_units():
    X, y = simulate(90, 20)
    units, options = np.geomspace(1e-4, 1e4, 20), {"cv": 3, "adaptive": True, "l1_ratio": 0.7}
    cv, scaled = (
        riata.cross_validate(X, y, **options),
        riata.cross_validate(X * units, 1e6 * y, **options),
    )
    assert_allclose(scaled.best.coef * units / 1e6, cv.best.coef, atol=1e-6)


def test_adaptive_groups_and_sizes(family):
    X, y = simulate(90, 12, family)
    options = {"family": family, "adaptive": True, "relax": 0.5, "joint": True, "tol": 1e-4}
    model = riata.fit(X, y, n_features=6, feature_groups=np.arange(12) // 3, **options)
    assert_array_equal(np.unique(model.support // 3, return_counts=True)[1], [3, 3])


@pytest.mark.parametrize("variant", [{"relax": True}, {"adaptive": True}])
def test_noise_a_constant_and_two_rows_give_an_empty_model(variant):
    X = simulate(60, 20)[0]
    for y in (np.random.default_rng(3).standard_normal(60), np.ones(60)):
        assert not riata.cross_validate(X, y, 5, alphas=20, **variant).best.coef.any()
    assert not riata.cross_validate(X[:2], [0, 1], **variant).best.coef.any()


def test_a_saved_model_remembers_how_it_was_made(tmp_path):
    X, y = simulate(40, 60, "cox")
    model = riata.fit(X, y, 0.02, family="cox", relax=0.75, adaptive=0.5)
    model.save(tmp_path / "model.json")
    loaded = riata.load(tmp_path / "model.json")
    assert_array_equal(loaded.survival(X), model.survival(X))
    assert (loaded.relax, loaded.refit_ridge) == (0.75, model.refit_ridge)
    assert loaded.summary() == model.summary()
    assert loaded.summary().startswith("Relaxed adaptive Lasso")


def test_the_summary_and_the_plot_show_every_share():
    cv = riata.cross_validate(*simulate(90, 12), 3, alphas=20, relax=[0.5, 1])
    assert f"\n{cv.relax:g} (chosen)" in cv.summary()
    drawn = [line.get_ydata() for line in cv.plot(Figure().subplots()).lines]
    for curve in cv.by_relax.values():
        assert any(np.array_equal(curve.mean, heights) for heights in drawn)


@pytest.mark.parametrize(
    ("estimator", "options"),
    [
        (riata.RelaxedLassoCV(), {"relax": True}),
        (riata.AdaptiveLassoCV(), {"adaptive": True}),
        (riata.LogisticLassoCV(relax=1), {"relax": 1, "family": "binomial"}),
    ],
)
def test_estimators_are_the_function(estimator, options):
    X, y = simulate(90, 12, options.get("family", "gaussian"))
    model = clone(estimator).set_params(cv=3, alphas=12).fit(X, y)
    cv = riata.cross_validate(X, y, 3, alphas=12, **options)
    assert_array_equal(model.coef_.ravel(), cv.best.coef)
    assert model.relax_ == cv.relax


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"relax": 1.5}, "relax must be a finite number from 0 to 1"),
        ({"relax": "yes"}, "relax must be"),
        ({"relax": []}, "relax"),
        ({"relax": True, "l1_ratio": 0}, "ridge selects every feature"),
        ({"adaptive": -1}, "adaptive must be"),
    ],
)
@pytest.mark.parametrize("function", [riata.fit_path, riata.cross_validate])
def test_bad_variants_are_refused(function, options, message):
    with pytest.raises(ValueError, match=message):
        function(*simulate(20, 3), **options)


def test_what_cannot_be_squared_is_named():
    X, y = simulate(40, 2)
    with pytest.raises(ValueError, match="column 'huge' of X"):
        riata.fit(pl.DataFrame({"fine": X[:, 0], "huge": 1e200 * X[:, 1]}), y, 0.1)
    for unit, size in ((1e200, "large"), (1e-200, "small")):
        with pytest.raises(ValueError, match=f"y is too {size} to square"):
            riata.cross_validate(X, unit * y)
    for unit in (1e130, 1e-130):
        assert_allclose(
            riata.cross_validate(X, unit * y).se / unit**2, riata.cross_validate(X, y).se
        )
