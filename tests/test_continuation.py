"""Small GLMs are followed in one kernel, which agrees with the general solver or yields to it."""

import numpy as np
import pytest
from conftest import FAMILIES, simulate
from numpy.testing import assert_allclose
from optimality import Objective, assert_optimal

import riata
from riata.solvers import continuation
from riata.solvers.general import General

pytestmark = pytest.mark.parametrize("family", FAMILIES[1:])
SHAPES = [(80, 10), (60, 100)]  # All columns are kept, and they are screened.


@pytest.fixture
def handed_over(monkeypatch):
    """The alphas that the general solver is given."""
    given, solve = [], General.solve

    def recording(self, blocks, alphas, previous):
        given.extend(alphas)
        return solve(self, blocks, alphas, previous)

    monkeypatch.setattr(General, "solve", recording)
    return given


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("l1_ratio", [1, 0.5])
def test_it_agrees_with_the_general_solver(family, shape, l1_ratio, handed_over, monkeypatch):
    X, y = simulate(*shape, family)
    factor, weights = np.arange(shape[1]) > 0, 1 + np.arange(shape[0]) % 3
    options = {"family": family, "l1_ratio": l1_ratio, "bounds": (-0.5, np.inf)}
    options |= {"penalty_factor": factor * 1.0, "sample_weight": weights}
    alphas, objective = np.geomspace(1, 0.05, 40), Objective(X, y, **options)
    followed = riata.fit_path(X, y, alphas, **options)
    assert not handed_over
    monkeypatch.setattr(continuation, "_MOST_VARIABLES", 0)
    general = riata.fit_path(X, y, alphas, **options)
    assert handed_over
    assert_optimal(list(followed)[::6], X, y, **options)
    values = [[objective.value(fit) for fit in list(path)[::6]] for path in (followed, general)]
    assert_allclose(*values, rtol=1e-6)


def test_a_grid_may_start_far_above_the_top(family, handed_over):
    X, y = simulate(*SHAPES[1], family)
    top = riata.fit_path(X, y, 1, family=family).alphas[0]
    path = riata.fit_path(X, y, top * 2 ** (np.arange(40, -10, -1) / 8), family=family)
    assert not handed_over
    assert not path.sizes[:41].any()
    assert_optimal([path[41], path[-1]], X, y, family=family)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("limit", [("_MOST_STEPS", 1), ("_MOST_VARIABLES", 6)], ids=str)
def test_the_general_solver_finishes_what_it_leaves(family, shape, limit, handed_over, monkeypatch):
    monkeypatch.setattr(continuation, *limit)
    X, y = simulate(*shape, family)
    alphas = np.geomspace(2, 0.03, 12)
    path = riata.fit_path(X, y, alphas, family=family)
    assert alphas[-1] in handed_over
    assert_allclose(path.alphas, alphas)
    assert_optimal(path, X, y, family=family)
