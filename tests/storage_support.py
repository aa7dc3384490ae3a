"""Checks that any storage must pass against the same numbers in memory."""

import numpy as np
from conftest import respond
from numpy.testing import assert_allclose

import riata

TIGHT = {"tol": 1e-10}


def weights_for(n, seed=0):
    """Uneven, and 0 on a run of rows long enough to cover a whole block."""
    weights = np.random.default_rng(seed).uniform(0.2, 3, n)
    weights[n // 4 : n // 2 + 5] = 0
    return weights


def assert_same_validation(stored, loaded, y, new=None, **options):
    """The grid, every model's predictor, the folds' scores and the held-out predictions."""
    options = TIGHT | {"alphas": riata.fit_path(loaded, y, 24, **options).alphas[:10]} | options
    found, expected = (riata.cross_validate(X, y, 3, **options) for X in (stored, loaded))
    assert found.path.sizes.max() > 0
    assert found.path.gaps.max() <= 1e-10
    assert_allclose(found.curve.scores, expected.curve.scores, rtol=1e-6)
    assert_allclose(found.held_out_link, expected.held_out_link, atol=1e-6)
    link = found.path.predict(stored if new is None else new, kind="link")
    assert_allclose(link, expected.path.predict(loaded, kind="link"), atol=1e-6)
    return found, expected


def assert_same_as_in_memory(stored, X, family, **options):
    y = respond(np.random.default_rng(1), X, family)
    weights = weights_for(len(y))
    return assert_same_validation(stored, X, y, family=family, sample_weight=weights, **options)
