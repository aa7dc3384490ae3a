"""What is particular to each family: its response, its shapes and its predictions."""

import numpy as np
import pytest
import scipy.sparse as sp
from conftest import simulate
from numpy.testing import assert_allclose, assert_array_equal
from optimality import Objective, assert_optimal
from scipy.special import expit, softmax

import riata


def test_cox_with_one_predictor_far_above_the_rest():
    X, y = simulate(80, 3, "cox")
    y[:, 0] += 1
    y[0] = 0, 1  # It fails first, and with such a risk that it tells nothing.
    X[0] = 1e5 * riata.fit(X[1:], y[1:], 0, family="cox").coef
    fit, without = (riata.fit(X[at:], y[at:], 0, family="cox") for at in (0, 1))
    assert_allclose(fit.coef, without.coef, atol=1e-6)


INVERSE_LINKS = {
    "gaussian": lambda link: link,
    "binomial": expit,
    "multinomial": lambda link: softmax(link, axis=1),
    "poisson": np.exp,
    "cox": np.exp,
}


def test_predictions(family, storage):
    X, y = simulate(80, 6, family)
    new, offset = simulate(7, 6, seed=1)[0], np.linspace(-1, 1, 87)
    path = riata.fit_path(X, y, 4, family=family, offset=offset[:80])
    together = path.predict(storage(new), offset[80:])
    for fit, from_path in zip(path, together, strict=True):
        link = ((new @ fit.coef.T + fit.intercept).T + offset[80:]).T
        assert_allclose(fit.predict(storage(new), offset[80:], "link"), link)
        assert_allclose(fit.predict(storage(new), offset[80:]), INVERSE_LINKS[family](link))
        assert_allclose(from_path, INVERSE_LINKS[family](link))


def test_predictions_far_away_stay_finite(family):
    X, y = simulate(80, 6, family)
    assert np.isfinite(riata.fit(X, y, 0.01, family=family).predict(1e6 * X)).all()


def test_predict_refuses_what_it_cannot_answer(storage):
    X, y = simulate(40, 4)
    fit = riata.fit(X, y, 0.1, offset=np.ones(40))
    with pytest.raises(ValueError, match="offset"):
        fit.predict(storage(X))
    with pytest.raises(ValueError, match="3 columns, but the model was fitted on 4"):
        fit.predict(storage(X[:, :3]), 0)
    with pytest.raises(ValueError, match="kind must be"):
        fit.predict(storage(X), 0, "class")
    X[9, 2] = np.nan
    with pytest.raises(ValueError, match="row 9, column 2"):
        fit.predict(storage(X), 0)


@pytest.mark.parametrize(("family", "outputs"), [("gaussian", 2), ("multinomial", 3)])
def test_shapes_with_several_outputs(family, outputs):
    X, y = simulate(80, 6, family, outputs=outputs)
    path = riata.fit_path(X, y, 5, family=family)
    assert path.coefs.shape == (5, outputs * 6)
    assert (path[1].coef.shape, path[1].intercept.shape) == ((outputs, 6), (outputs,))
    assert_array_equal(path.coefs.toarray()[1], path[1].coef.ravel())
    assert_array_equal(path[1].support, np.flatnonzero(path[1].coef.any(axis=0)))
    assert path.sizes.tolist() == [len(fit.support) for fit in path]


def test_deviance_ratio(family):
    X, y = simulate(80, 6, family)
    objective = Objective(X, y, family=family)
    empty, full = riata.fit_path(X, y, [100, 0], family=family)
    assert empty.deviance_ratio == pytest.approx(0, abs=1e-12)
    assert full.deviance_ratio == pytest.approx(1 - objective.value(full) / objective.value(empty))


def test_deviance_ratio_of_the_empty_model_with_an_offset(family):
    X, y = simulate(80, 6, family)
    offset = np.random.default_rng(0).standard_normal((80, 3 if family == "multinomial" else 1))
    empty = riata.fit(X, y, 100, family=family, offset=2 * offset)
    assert empty.deviance_ratio == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize(
    "classes", [["no", "yes"], [False, True], [-1, 1], [1.0, 2.0], ["ash", "elm", "oak"], [2, 5, 9]]
)
def test_labels_of_any_type(classes):
    family = "binomial" if len(classes) == 2 else "multinomial"
    X, codes = simulate(80, 6, family)
    fit = riata.fit(X, [classes[code] for code in codes], 0.02, family=family)
    assert fit.classes.tolist() == classes
    assert_array_equal(fit.coef, riata.fit(X, codes, 0.02, family=family).coef)
    chances = fit.predict(X)
    likeliest = chances.argmax(axis=1) if family == "multinomial" else 1 * (chances > 0.5)
    assert fit.predict(X, kind="class").tolist() == [classes[code] for code in likeliest]


def test_two_classes_as_multinomial_are_binomial(storage):
    X, y = simulate(80, 6, "binomial")
    both = riata.fit(storage(X), y, 0.03, family="multinomial", tol=1e-10)
    one = riata.fit(X, y, 0.03, family="binomial", tol=1e-10)
    assert_allclose(both.predict(X)[:, 1], one.predict(X), atol=1e-7)
    assert both.intercept.sum() == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize("alpha", [0.05, 0])
@pytest.mark.parametrize(
    "options", [{}, {"joint": True}, {"bounds": (-np.inf, [np.inf] * 4 + [1])}]
)
def test_unpenalised_effects_sum_to_zero_across_classes(alpha, options):
    X, y = simulate(120, 5, "multinomial")
    options = options | {"family": "multinomial", "penalty_factor": [0, 1, 0, 1, 1]}
    fit = riata.fit(X, y, alpha, **options)
    assert_optimal([fit], X, y, **options)
    assert_allclose(fit.coef[:, [0, 2] if alpha else [0, 1, 2, 3]].sum(axis=0), 0, atol=1e-12)


def test_relaxing_classes_with_an_unpenalised_column_that_is_not_needed():
    X, y = simulate(120, 4, "multinomial")
    options = {"family": "multinomial", "relax": True}
    plain = riata.fit(X, y, 0.05, penalty_factor=[0, 1, 1, 1], **options)
    doubled = np.hstack([X, X[:, :1]])
    fit = riata.fit(doubled, y, 0.05, penalty_factor=[0, 1, 1, 1, 0], **options)
    assert_allclose(fit.predict(doubled), plain.predict(X), atol=1e-6)


def test_many_classes(storage):
    X, y = simulate(200, 12)
    y = y.argsort().argsort() // 20
    path = riata.fit_path(storage(X), y, [0.05, 0.01, 0.002], family="multinomial")
    assert_optimal(path, X, y, family="multinomial")


def test_poisson_exposure_as_offset_or_as_weight(storage):
    X, y = simulate(80, 6, "poisson")
    exposure = np.random.default_rng(0).uniform(0.1, 5, 80)
    exposure /= exposure.mean()
    options = {"family": "poisson", "standardize": False, "tol": 1e-10}
    counts = riata.fit(storage(X), y, 0.05, offset=np.log(exposure), **options)
    rates = riata.fit(X, y / exposure, 0.05, sample_weight=exposure, **options)
    assert_allclose([counts.intercept, *counts.coef], [rates.intercept, *rates.coef], atol=1e-7)


def test_cox_ties_matter_only_where_there_are_some():
    X, y = simulate(80, 6, "cox")
    assert (y[:, 0] == 0).any()
    efron, breslow = (riata.fit(X, y, 0.02, family="cox", ties=t) for t in ("efron", "breslow"))
    assert_optimal([efron], X, y, family="cox", ties="efron")
    assert_optimal([breslow], X, y, family="cox", ties="breslow")
    assert np.abs(efron.coef - breslow.coef).max() > 0.01
    y[:, 0] += np.linspace(0, 0.5, 80)
    efron, breslow = (riata.fit(X, y, 0.02, family="cox", ties=t) for t in ("efron", "breslow"))
    assert_allclose(efron.coef, breslow.coef)


def test_cox_takes_records_of_event_and_time():
    X, y = simulate(40, 4, "cox")
    records = np.rec.fromarrays([y[:, 1] == 1, y[:, 0]], names="died,days")
    assert_array_equal(*(riata.fit(X, given, 0.05, family="cox").coef for given in (records, y)))


@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_survival_curves(ties, storage):
    X, y = simulate(60, 5, "cox")
    rng = np.random.default_rng(0)
    weights, offset = rng.uniform(0.5, 2, 60), 0.3 * rng.standard_normal(60)
    options = {"family": "cox", "ties": ties, "sample_weight": weights, "offset": offset}
    fit = riata.fit(storage(X), y, 0.02, **options)
    time, event, risk = y[:, 0], y[:, 1] == 1, np.exp(X @ fit.coef + offset)
    moments = np.unique(time[event])
    hazard = np.zeros(len(moments))
    for index, moment in enumerate(moments):
        failing = event & (time == moment)
        for gone in np.arange(failing.sum()) / failing.sum() * (ties == "efron"):
            at_risk = (time >= moment) - gone * failing
            hazard[index] += weights[failing].mean() / (weights * risk * at_risk).sum()
    expected = np.exp(-np.outer(risk, hazard.cumsum()))
    assert_array_equal(fit.baseline.times, moments)
    assert_allclose(fit.survival(storage(X), offset=offset), expected)
    between = fit.survival(X, [-1, moments[1] + 0.5, 1e9], offset)
    assert_allclose(between, np.column_stack([np.ones(60), expected[:, [1, -1]]]))


def test_survival_curves_of_columns_far_from_zero():
    X, y = simulate(60, 5, "cox")
    near, far = (riata.fit(X + s, y, 0.02, family="cox").survival(X + s) for s in (0, 1e5))
    assert_allclose(far, near, atol=1e-5)


@pytest.mark.parametrize(
    ("family", "y", "message"),
    [
        ("binomial", [0, 1, 2, 1], "use family='multinomial'"),
        ("binomial", ["a", None, "b", "a"], "missing label in row 1"),
        ("binomial", ["a", "b", np.nan, "a"], "missing label in row 2"),
        ("multinomial", [0.1, 0.7, 1.3, 2.2], "looks continuous"),
        ("poisson", [1, 0, -2, 3], "negative count in row 2"),
        ("poisson", [0, 0, 0, 0], "every count is zero"),
        ("cox", [1, 2, 3, 4], "two columns"),
        ("cox", [[1, 1], [2, 2], [3, 1], [4, 0]], "neither 0 nor 1 in row 1"),
        ("cox", [[1, 1], [2, 0], [-3, 1], [4, 0]], "negative time in row 2"),
        ("cox", [[1, 0], [2, 0], [3, 0], [4, 0]], "no event"),
        ("gaussian", ["a", "b", "a", "b"], "y must hold only numbers"),
    ],
)
def test_a_response_that_does_not_suit_the_family(family, y, message):
    with pytest.raises(ValueError, match=message):
        riata.fit(np.eye(4), y, 0.1, family=family)


@pytest.mark.parametrize(("family", "store"), [("binomial", np.array), ("poisson", sp.csc_array)])
def test_tall_data_go_band_by_band(family, store):
    rng = np.random.default_rng(0)
    X, weights, offset = rng.random((20_001, 9)), rng.random(20_001), rng.random(20_001)
    X *= X > 0.6
    y = rng.poisson(np.exp(X[:, :3].sum(axis=1) / 2 - offset))
    y = y if family == "poisson" else (y > 0) * 1.0
    options = {"family": family, "sample_weight": weights, "offset": offset}
    assert_optimal(riata.fit_path(store(X), y, 21, **options), X, y, **options)
