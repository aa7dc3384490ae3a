"""The exact solver on a quadratic of its own."""

import numpy as np
import pytest

from riata.solvers.active_set import least_within


@pytest.mark.parametrize("seed", range(3))
def test_a_hessian_that_rounding_has_left_indefinite(seed):
    rng, ones = np.random.default_rng(seed), np.ones(30)
    root, error = rng.standard_normal((30, 10)), rng.standard_normal((30, 30))
    hessian = root @ root.T / 10 + 1e-13 * (error + error.T)
    linear = hessian @ rng.standard_normal(30) + 1e-9 * rng.standard_normal(30)
    x = least_within(hessian, linear, -np.inf * ones, np.inf * ones, ones, 1e-15)
    assert np.abs(hessian @ x - linear).max() < 1e-7
