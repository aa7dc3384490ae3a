"""The one-pass prediction of ordinary matrices is that of the general route, and as strict."""

import numpy as np
import pytest
import scipy.sparse as sp
from conftest import simulate
from numpy.testing import assert_allclose

import riata

STORAGES = [np.ascontiguousarray, np.asfortranarray, sp.csr_array, sp.csc_matrix]


@pytest.mark.parametrize("outputs", [1, 2])
@pytest.mark.parametrize("store", STORAGES)
def test_it_matches_the_coefficients_and_sees_a_gap_in_an_unused_column(store, outputs):
    X, y = simulate(60, 9, outputs=outputs)
    model = riata.fit(X, y, n_features=2, offset=0.0)
    expected = X @ model.coef.T + model.intercept + 3
    assert_allclose(model.predict(store(X), offset=3.0), expected, atol=1e-12)
    unused = np.setdiff1d(np.arange(9), model.support)[0]
    for gap in (np.nan, np.inf):
        X[7, unused] = gap
        with pytest.raises(ValueError, match="row 7"):
            model.predict(store(X), offset=0.0)


def test_a_path_says_how_it_is_indexed():
    path = riata.fit_path(*simulate(30, 4), 5)
    with pytest.raises(IndexError, match="5 models"):
        path[5]
    with pytest.raises(TypeError, match="by position"):
        path[path.alphas[1]]
