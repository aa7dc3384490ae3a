"""`diagnose`, on designs whose answers are known."""

import numpy as np
import pytest
from conftest import simulate
from inference_support import houses, planted
from numpy.testing import assert_allclose
from scipy.linalg import hadamard

import riata


def test_margins_and_the_irrepresentable_value_follow_their_formulas(storage):
    X, y = planted(50, 80)
    fit = riata.fit(X, y, 0.2)
    found, scaled = riata.diagnose(storage(X), y, fit), (X - X.mean(0)) / X.std(0)
    assert_allclose(found.margin, 1 - np.abs((y - fit.predict(X)) @ scaled) / 50 / 0.2, atol=1e-8)
    inside, outside = scaled[:, fit.support], np.delete(scaled, fit.support, 1)
    signs = np.sign(fit.coef[fit.support])
    expected = np.abs(outside.T @ inside @ np.linalg.solve(inside.T @ inside, signs)).max()
    assert found.irrepresentable == pytest.approx(expected)
    lower, upper = found.restricted_eigenvalue
    assert lower == 0 < upper < np.linalg.eigvalsh(inside.T @ inside / 50)[0]
    assert (found.unique, found.twins, len(found.findings)) == (True, (), 5)
    relaxed = riata.diagnose(X, y, riata.fit(X, y, 0.2, relax=True))
    assert_allclose(relaxed.margin, found.margin, atol=1e-6)


def test_the_margin_vanishes_where_a_feature_enters(family):
    X, y = simulate(100, 6, family)
    weights = np.arange(100) % 3
    options = {"family": family, "sample_weight": weights, "l1_ratio": 0.8}
    top = riata.fit_path(X, y, 1, **options).alphas[0]
    found = riata.diagnose(X, y, riata.fit(X, y, 2 * top, **options), sample_weight=weights)
    assert found.margin.min() == pytest.approx(0.5)
    assert np.isnan(found.irrepresentable)


def test_zhao_and_yus_design_fails_the_condition():
    a, b, c = hadamard(16)[1:4]
    X = np.column_stack([a, b, (2 * a + 2 * b + c) / 3])
    for second, value in ((3, 4 / 3), (-3, 0)):
        y = 2 * a + second * b - 0.5 * c * (second > 0)
        found = riata.diagnose(X, y, riata.fit(X, y, 0.4))
        assert found.irrepresentable == pytest.approx(value)
        assert ("fails" in found.findings[3]) == (value > 1)
        # For v = (1, 1) / sqrt(2), the third column cancels all but a ninth.
        assert found.restricted_eigenvalue == pytest.approx((1 / 9, 1 / 9))


def test_the_restricted_eigenvalue_lies_between_its_bounds():
    a, b = hadamard(8)[1:3]
    X = np.column_stack([a, 0.1 * a + 0.01 * b])  # The cone allows only 3 of the second.
    found = riata.diagnose(X, a, riata.fit(X, a, 0.5, standardize=False))
    lower, upper = found.restricted_eigenvalue
    assert lower < 0.7**2 + 0.03**2 <= upper < 0.6


def test_uniqueness_needs_a_direction_that_keeps_the_signs():
    a, b = hadamard(8)[1:3]
    options = {"alpha": 0.5, "standardize": False, "solver": "lars"}

    def is_unique(columns, y, **more):
        X = np.column_stack(columns)
        return riata.diagnose(X, y, riata.fit(X, y, **options | more)).unique

    assert not is_unique([a, -a, b], 2 * a)
    assert is_unique([a, -a, b], 2 * a, l1_ratio=0.9, solver="auto")
    assert is_unique([a, -a, b], 2 * a, bounds=(0, np.inf))
    assert not is_unique([a, b, (a + b) / 2], 2 * a + 2 * b)
    # All three tie and are dependent, but the third could only grow if b's coefficient shrank.
    assert is_unique([a, b, (a + b) / 2], 2 * a + 0.5 * b)


def test_near_twins_are_named_whatever_the_order_of_the_columns():
    frame, y = houses()
    frame["youth"] = -frame["age"] + 0.05 * np.cos(np.arange(160))
    model = riata.Lasso(0.3).fit(frame, y)
    found = riata.diagnose(frame.iloc[:, ::-1], y, model)
    ((column, selected, correlation),) = found.twins
    assert {model.fit_.names[column], model.fit_.names[selected]} == {"age", "youth"}
    assert correlation == pytest.approx(frame["age"].corr(frame["youth"]))
    assert "'youth'" in found.findings[2]


def test_a_saved_model_can_be_diagnosed(tmp_path):
    X, y = planted(30, 5)
    fit = riata.fit(X, y, 0.2)
    fit.save(tmp_path / "model.json")
    assert (
        riata.diagnose(X, y, riata.load(tmp_path / "model.json")).findings
        == riata.diagnose(X, y, fit).findings
    )


def test_refusals():
    X, y = planted(30, 5)
    with pytest.raises(ValueError, match="not the data that were fitted"):
        riata.diagnose(X, y[::-1], riata.fit(X, y, 0.2))
    with pytest.raises(ValueError, match="needs it too"):
        riata.diagnose(X, y, riata.fit(X, y, 0.2, offset=X[:, 0]))
    with pytest.raises(ValueError, match="no selection"):
        riata.diagnose(X, y, riata.fit(X, y, 0.2, l1_ratio=0))
    with pytest.raises(TypeError, match="not Path"):
        riata.diagnose(X, y, riata.fit_path(X, y, 3))
