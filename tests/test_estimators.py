"""The estimators keep scikit-learn's protocol, and give the answers of the functions they wrap."""

import os
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
import sklearn
from conftest import simulate
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model, metrics
from sklearn.base import clone
from sklearn.feature_selection import SelectFromModel
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Binarizer, StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import riata
from riata.api.options import DEFAULTS

SHARED = Path(os.environ.get("RIATA_SHARED", Path(__file__).parents[2] / "shared"))
QUICK = {"cv": 3, "alphas": 10}
ESTIMATORS = [
    (riata.Lasso(0.1), "gaussian"),
    (riata.ElasticNet(0.1), "gaussian"),
    (riata.LogisticLasso(0.04), "binomial"),
    (riata.LogisticLasso(0.04), "multinomial"),
    (riata.GLMLasso(0.1), "poisson"),
    (riata.GLMLasso(0.1, family="cox"), "cox"),
    (riata.LassoCV(**QUICK), "gaussian"),
    (riata.ElasticNetCV(**QUICK), "gaussian"),
    (riata.LogisticLassoCV(**QUICK), "binomial"),
    (riata.GLMLassoCV(**QUICK), "poisson"),
    (riata.GLMLassoCV(family="cox", **QUICK), "cox"),
]


@pytest.fixture(params=ESTIMATORS, ids=lambda case: f"{type(case[0]).__name__}-{case[1]}")
def case(request):
    estimator, family = request.param
    return clone(estimator), family, *simulate(120, 12, family)


@pytest.mark.filterwarnings("ignore::riata.SelectionWarning")  # Some checks have no noise.
@pytest.mark.parametrize(
    "estimator",
    [
        riata.Lasso(),
        riata.ElasticNet(),
        riata.LogisticLasso(),
        riata.GLMLasso(),
        riata.LassoCV(**QUICK),
        riata.ElasticNetCV(**QUICK),
        riata.LogisticLassoCV(cv=2, alphas=[0.1, 0.01]),
        riata.GLMLassoCV(cv=2, alphas=[0.1, 0.01]),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_scikit_learn_checks_pass(estimator):
    results = check_estimator(estimator, on_skip=None)
    not_passed = {result["check_name"] for result in results if result["status"] != "passed"}
    assert not_passed <= {"check_array_api_input"}  # It skips itself unless SciPy is set up for it.


def test_none_is_the_default_of_cv_and_alphas():
    X, y = simulate(40, 3, "gaussian")
    unset = riata.LassoCV(cv=None, alphas=None).fit(X, y)
    assert_array_equal(unset.cv_.mean, riata.LassoCV().fit(X, y).cv_.mean)


def test_every_option_is_a_parameter_with_its_default():
    expected = {
        name: DEFAULTS[name] for name in DEFAULTS if name not in ("sample_weight", "offset")
    }
    assert riata.GLMLasso(family="gaussian").get_params().items() >= expected.items()
    del expected["family"], expected["ties"]
    for kind in (riata.Lasso, riata.LassoCV, riata.LogisticLasso, riata.LogisticLassoCV):
        assert kind().get_params().items() >= expected.items()
    assert riata.ElasticNet().l1_ratio == riata.ElasticNetCV().l1_ratio == 0.5


def test_cross_validation_defaults_are_those_of_the_function():
    X, y = simulate(60, 8)
    assert_array_equal(riata.LassoCV().fit(X, y).coef_, riata.cross_validate(X, y).best.coef)


def test_answers_are_those_of_the_functions(case, storage):
    estimator, family, X, y = case
    rng = np.random.default_rng(1)
    rows = {"sample_weight": rng.uniform(0.5, 2, 120), "offset": rng.normal(0, 0.2, 120)}
    options = {"l1_ratio": 0.7, "bounds": (-0.3, 1), "penalty_factor": np.linspace(0.5, 2, 12)}
    estimator.set_params(**options)
    if hasattr(estimator, "cv"):
        rows["groups"] = np.arange(120) // 4
        expected = riata.cross_validate(X, y, family=family, **QUICK, **options, **rows).best
    else:
        expected = riata.fit(X, y, estimator.alpha, family=family, **options, **rows)
    estimator.fit(storage(X), y, **rows)
    assert expected.coef.any()
    assert_allclose(np.squeeze(estimator.coef_), expected.coef, atol=1e-3)
    assert_allclose(estimator.intercept_, expected.intercept, atol=1e-3)
    assert estimator.alpha_ == pytest.approx(expected.alpha)
    assert estimator.gap_ <= estimator.tol
    with pytest.raises(ValueError, match="offset"):
        estimator.predict(X)


@pytest.mark.parametrize("outputs", [(), (1,), (2,)])
@pytest.mark.parametrize("name", ["Lasso", "ElasticNet"])
def test_least_squares_matches_scikit_learn(name, outputs):
    X, y = simulate(80, 10, outputs=2)
    y = y[:, : outputs[0]] if outputs else y[:, 0]
    ours = getattr(riata, name)(0.1, standardize=False, joint=False, tol=1e-12).fit(X, y)
    theirs = getattr(linear_model, name)(0.1, tol=1e-13).fit(X, y)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-7, strict=True)
    assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-7, strict=True)
    assert ours.score(X, y) == pytest.approx(theirs.score(X, y))


def test_cross_validation_matches_scikit_learn():
    X, y = simulate(80, 10)
    common = {"cv": KFold(5), "alphas": np.geomspace(1, 0.01, 15), "l1_ratio": [0.2, 0.9]}
    ours = riata.ElasticNetCV(standardize=False, rule="min", **common).fit(X, y)
    theirs = linear_model.ElasticNetCV(tol=1e-12, **common).fit(X, y)
    assert (ours.alpha_, ours.l1_ratio_) == (theirs.alpha_, theirs.l1_ratio_)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-6)


@pytest.mark.parametrize("class_weight", [None, "balanced", {"a": 3}])
@pytest.mark.parametrize("family", ["binomial", "multinomial"])
def test_logistic_matches_scikit_learn(family, class_weight):
    X, y = simulate(90, 6, family)
    y = np.array(["a", "b", "c"])[y]
    total = 90 + 2 * (y == "a").sum() * isinstance(class_weight, dict)
    ours = riata.LogisticLasso(
        0.05, l1_ratio=0, standardize=False, class_weight=class_weight, tol=1e-12
    ).fit(X, y)
    theirs = linear_model.LogisticRegression(
        C=1 / (0.05 * total), class_weight=class_weight, tol=1e-10
    ).fit(X, y)
    for name in ("coef_", "intercept_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-5, strict=True)
    for name in ("decision_function", "predict_proba", "predict_log_proba"):
        assert_allclose(getattr(ours, name)(X), getattr(theirs, name)(X), atol=1e-4, strict=True)
    assert_array_equal(ours.predict(X), theirs.predict(X))
    assert np.isfinite(ours.predict_log_proba(1e6 * X)).all()


def test_balancing_counts_weights_as_repeated_rows():
    X, y = simulate(60, 5, "multinomial")
    repeats = 1 + 2 * (y == 0)
    model = riata.LogisticLasso(class_weight="balanced", tol=1e-12)
    repeated = clone(model).fit(X.repeat(repeats, axis=0), y.repeat(repeats))
    assert_allclose(model.fit(X, y, repeats).coef_, repeated.coef_, atol=1e-5)


def test_a_class_without_weight_is_dropped():
    X, y = simulate(60, 5, "multinomial")
    expected = riata.LogisticLasso().fit(X[y > 0], y[y > 0])
    for model in (
        riata.LogisticLasso().fit(X, y, y > 0),
        riata.LogisticLasso(class_weight={0: 0}).fit(X, y),
    ):
        assert model.classes_.tolist() == [1, 2]
        assert_allclose(model.coef_, expected.coef_, atol=1e-3)


@pytest.mark.parametrize(
    ("estimator", "y", "message"),
    [
        (riata.LogisticLasso(class_weight="even"), [0, 1, 0, 1], "class_weight must be a dict"),
        (riata.LogisticLasso(class_weight={"1": 2}), [0, 1, 0, 1], "class_weight names '1'"),
        (riata.LogisticLasso(class_weight={1: -2}), [0, 1, 0, 1], "class_weight must be a finite"),
        (riata.LogisticLasso(), ["a", "b", np.nan, "a"], "missing label in row 2"),
        (riata.LogisticLasso(), [0, 1, 0], "y has 3 rows, but X has 4"),
        (riata.GLMLasso(family="binomial"), [0, 1, 0, 1], "use LogisticLasso"),
        (riata.Lasso(-1), [0, 1, 0, 1], "alpha must be"),
    ],
)
def test_bad_input_is_named(estimator, y, message):
    with pytest.raises(ValueError, match=message):
        estimator.fit(np.eye(4), y)


def test_a_gap_in_x_is_located(case):
    estimator, _, X, y = case
    holed = X.copy()
    holed[7, 3] = np.nan
    with pytest.raises(ValueError, match="row 7, column 3"):
        estimator.fit(holed, y)
    with pytest.raises(ValueError, match="row 7, column 3"):
        estimator.fit(X, y).predict(holed)


def test_poisson_score_is_the_deviance_explained():
    X, y = simulate(80, 6, "poisson")
    weights, offset = np.arange(80) % 3, np.linspace(-1, 1, 80)
    model = riata.GLMLasso().fit(X[:50], y[:50])
    expected = metrics.d2_tweedie_score(y, model.predict(X), sample_weight=weights, power=1)
    assert model.score(X, y, weights) == pytest.approx(expected)

    model.fit(X, y, offset=offset)
    empty = np.exp(offset) * y.sum() / np.exp(offset).sum()
    ours, theirs = (metrics.mean_poisson_deviance(y, m) for m in (model.predict(X, offset), empty))
    assert model.score(X, y, offset=offset) == pytest.approx(1 - ours / theirs)


def test_cox_score_is_the_share_of_concordant_pairs():
    X, y = simulate(80, 6, "cox")
    model = riata.GLMLasso(family="cox").fit(X, y)
    (time, event), risk = y.T, model.predict(X)
    outlives = (time > time[:, None]) | ((time == time[:, None]) & (event == 0))
    agreement = (1 + np.sign(risk[:, None] - risk)) / 2
    assert model.score(X, y) == pytest.approx(agreement[outlives & (event[:, None] == 1)].mean())

    curves = model.predict_survival(X, [2, 5])
    assert_allclose(np.log(curves) / np.log(curves[0]), np.outer(risk / risk[0], [1, 1]))
    assert not hasattr(riata.GLMLasso(), "predict_survival")


def test_a_pickle_predicts_alike_and_holds_no_training_data(case):
    estimator, _, X, y = case
    saved = pickle.dumps(estimator.fit(X, y))
    assert_array_equal(pickle.loads(saved).predict(X), estimator.predict(X))
    assert not any(value.tobytes() in saved for value in X[X != 0][:100])
    assert np.reshape(y, (120, -1))[:, 0].astype(float).tobytes() not in saved


def test_edited_coefficients_are_used(case):
    estimator, _, X, y = case
    link = getattr(estimator.fit(X, y), "decision_function", estimator.predict)
    expected = link(X * (np.arange(12) >= 2))
    estimator.coef_[..., :2] = 0
    assert_allclose(link(X), expected)
    estimator.coef_, estimator.intercept_ = np.zeros_like(estimator.coef_), 0
    assert_allclose(link(X), isinstance(estimator, riata.GLMLasso | riata.GLMLassoCV))


def test_select_from_model_keeps_the_non_zero_columns(case):
    estimator, _, X, y = case
    if hasattr(estimator, "rule"):  # On three small folds, a standard error can cover no model.
        estimator.set_params(rule="paired")
    selector = SelectFromModel(estimator).fit(X, y)
    kept = np.atleast_2d(selector.estimator_.coef_).any(axis=0)
    assert 0 < kept.sum() < 12
    assert_array_equal(selector.get_support(), kept)
    selector.set_params(importance_getter="selected_")
    assert_array_equal(selector.fit(1e9 * X, y).get_support(), kept)


def test_grid_search_over_a_pipeline(case):
    estimator, _, X, y = case
    grid = {f"{type(estimator).__name__.lower()}__n_features": [0, 4]}
    search = GridSearchCV(make_pipeline(StandardScaler(), estimator), grid, cv=2).fit(X, y)
    assert search.best_estimator_[-1].selected_.sum() == 4


def test_metadata_is_routed():
    X, y = simulate(90, 6)
    rows = {"offset": X[:, 5] ** 2, "sample_weight": 1 + np.arange(90) % 2}
    groups, model = np.arange(90) // 9, riata.LassoCV(cv=GroupKFold(3), alphas=10)
    expected = clone(model).fit(X, y, groups=groups, **rows)
    with sklearn.config_context(enable_metadata_routing=True):
        model.set_fit_request(groups=True, offset=True, sample_weight=True)
        model.set_predict_request(offset=True).set_score_request(offset=True, sample_weight=True)
        pipeline = make_pipeline("passthrough", model).fit(X, y, groups=groups, **rows)
        assert_array_equal(pipeline.predict(X, offset=1), expected.predict(X, offset=1))
        assert pipeline.score(X, y, **rows) == expected.score(X, y, **rows)


@pytest.mark.parametrize("library", [pd, pl], ids=["pandas", "polars"])
def test_frames_are_matched_by_name(case, library):
    estimator, _, X, y = case
    town = np.array(["east", "north", "west"])[np.digitize(X[:, 0], [-0.3, 0.3])]
    columns = {"town": town, "size": X[:, 1], "flat": np.ones(120)}
    frame = library.DataFrame(columns)
    estimator.fit(frame, y)
    assert estimator.feature_names_in_.tolist() == list(columns)
    assert estimator.n_features_in_ == 3
    assert estimator.coef_names_.tolist() == [
        "town=east",
        "town=north",
        "town=west",
        "size",
        "flat",
    ]
    used = np.atleast_2d(estimator.coef_).any(axis=0)
    assert estimator.selected_.tolist() == [used[:3].any(), used[3], False]
    reordered = frame[["flat", "size", "town"]]
    assert_array_equal(estimator.predict(reordered), estimator.predict(frame))
    with pytest.raises(ValueError, match="size"):
        estimator.predict(frame[["town", "flat"]])
    assert not hasattr(estimator.fit(X, y), "feature_names_in_")


def test_frames_with_gaps_and_named_options_go_through_selection():
    X, y = simulate(90, 3)
    frame = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "sign": np.where(X[:, 2] > 0, "up", "down")})
    frame.loc[:5, "a"] = np.nan
    lasso = riata.Lasso(0.01, missing="impute", penalty_factor={"b": np.inf})
    selector = SelectFromModel(lasso, importance_getter="selected_").set_output(transform="pandas")
    assert selector.fit_transform(frame, y).columns.tolist() == ["a", "sign"]


def shared_data(name):
    file = SHARED / "data" / name
    if not file.exists():
        pytest.skip(f"{name} is not in RIATA_SHARED/data")
    return np.load(file)


def test_ten_genes_tell_leukemias_apart():
    data = shared_data("leukemia.npz")
    model = riata.LogisticLassoCV(n_features=10, measure="misclassification")
    assert model.fit(data["X"], data["y"]).selected_.sum() == 10
    assert model.cv_.score < 0.15


def test_word_presence_gives_a_sensible_classifier_of_real_reviews():
    data = shared_data("reviews.npz")
    counts = sp.csc_array((data["data"], data["indices"], data["indptr"]), data["shape"]).tocsr()
    X, y = Binarizer().transform(counts), data["y"]
    model = riata.LogisticLassoCV(standardize=False, cv=3, alphas=12).fit(X[::2], y[::2])
    assert model.score(X[1::2], y[1::2]) > 0.8
    assert (X.sum(axis=0)[model.selected_] <= 10).mean() < 0.02
    ranked = data["names"][model.coef_[0].argsort()]
    assert "worst" in ranked[:10]
    assert "excellent" in ranked[-10:]
