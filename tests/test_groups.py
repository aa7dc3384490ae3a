"""The group Lasso, and outputs that select their features jointly."""

import numpy as np
import pytest
from conftest import respond, simulate
from numpy.testing import assert_allclose, assert_array_equal
from optimality import assert_optimal

import riata


def scattered_groups(p):
    return np.random.default_rng(0).integers(p // 4, size=p)


def test_orthogonal_groups_shrink_by_the_root_of_their_size(storage):
    rng = np.random.default_rng(0)
    X = np.linalg.qr(np.column_stack([np.ones(50), rng.standard_normal((50, 6))]))[0][:, 1:]
    X *= np.sqrt(50)
    coef, groups = np.array([3, 4, 0.5, 0.5, 0.5, -2]), np.array([0, 0, 1, 1, 1, 2])
    fit = riata.fit(storage(X), X @ coef, 1.0, feature_groups=groups)
    assert_allclose(fit.coef, coef * np.array([1 - np.sqrt(2) / 5, 0, 1 / 2])[groups], atol=1e-7)


@pytest.mark.parametrize("shape", [(100, 24), (50, 200)])
def test_groups_enter_whole(shape, family, storage):
    X, y = simulate(*shape, family)
    groups = scattered_groups(shape[1])
    options = {"family": family, "feature_groups": groups}
    path = riata.fit_path(storage(X), y, 6, **options)
    assert_optimal(path, X, y, **options)
    assert path.sizes[0] == 0 < path.sizes[1]
    for fit in path:
        assert_array_equal(fit.support, np.flatnonzero(np.isin(groups, groups[fit.support])))


def test_groups_of_one_are_the_lasso(family):
    X, y = simulate(80, 10, family)
    grouped, plain = (
        riata.fit(X, y, 0.03, family=family, feature_groups=groups, tol=1e-10)
        for groups in (list("jihgfedcba"), None)
    )
    assert_allclose(grouped.coef, plain.coef, atol=1e-7)


@pytest.mark.parametrize("l1_ratio", [1, 0.5])
def test_groups_with_factors_and_bounds(l1_ratio, family, storage):
    X, y = simulate(100, 12, family)
    options = {
        "family": family,
        "l1_ratio": l1_ratio,
        "feature_groups": np.arange(12) % 4,
        "penalty_factor": np.array([1, 0.5, 2, 0] * 2 + [np.inf, 0.5, 2, 0]),
        "bounds": (np.tile([0, -0.1, -np.inf], 4), 0.3),
    }
    assert_optimal(riata.fit_path(storage(X), y, 6, **options), X, y, **options)


def test_a_group_of_dependent_indicators(family, storage):
    rng = np.random.default_rng(0)
    X = np.hstack([np.eye(4)[rng.integers(4, size=120)] for _ in range(3)])
    y = respond(rng, X, family)
    options = {"family": family, "feature_groups": np.repeat(["city", "job", "make"], 4)}
    assert_optimal(riata.fit_path(storage(X), y, 8, **options), X, y, **options)


@pytest.mark.parametrize("family", ["gaussian", "multinomial"])
@pytest.mark.parametrize("groups", [None, scattered_groups(20)], ids=["columns", "groups"])
def test_joint_outputs_share_their_features(family, groups, storage):
    X, y = simulate(100, 20, family, outputs=3)
    for joint in (True, False):
        options = {"family": family, "feature_groups": groups, "joint": joint}
        fit = riata.fit(storage(X), y, 0.05, **options)
        assert_optimal([fit], X, y, **options)
        assert fit.coef[:, fit.support].all() == joint


@pytest.mark.parametrize("groups", [None, np.arange(60) // 2], ids=["columns", "groups"])
@pytest.mark.parametrize("more", [{}, {"l1_ratio": 0.9}, {"bounds": (0, 0.5)}], ids=str)
def test_joint_responses_on_nearly_collinear_columns(groups, more):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((150, 4)) @ rng.random((4, 60)) + 1e-3 * rng.standard_normal((150, 60))
    y, options = respond(rng, X, outputs=3), {"feature_groups": groups} | more
    assert_optimal(riata.fit_path(X, y, 12, **options), X, y, **options)


def test_n_features_counts_the_columns_of_whole_groups():
    X, y = simulate(80, 12)
    groups = np.arange(12) // 3
    assert len(riata.fit(X, y, n_features=6, feature_groups=groups).support) == 6
    with pytest.raises(ValueError, match="enter together"):
        riata.fit(X, y, n_features=4, feature_groups=groups)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"feature_groups": [0, 0, 1]}, "one label a column"),
        ({"feature_groups": [0, 0, np.nan, 1]}, "missing in column 2"),
        ({"feature_groups": ["a", "a", None, "b"]}, "missing in column 2"),
        ({"feature_groups": [0, 0, 1, 1], "penalty_factor": [1, 2, 1, 1]}, "same throughout"),
    ],
)
def test_groups_without_meaning_are_refused(given, message):
    with pytest.raises(ValueError, match=message):
        riata.fit(*simulate(30, 4), 0.1, **given)
