"""The tiled products against NumPy, at sizes on both sides of each tile, strip and panel."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from riata.designs import products
from riata.designs.dense import DenseDesign
from riata.runtime import threads

SHAPES = [(2, 2), (3, 5), (7, 13), (5, 47), (6, 48), (129, 49), (1025, 14), (9, 1027), (2051, 97)]


@pytest.fixture(params=SHAPES, ids=str)
def shape(request):
    return request.param


@pytest.fixture(params="CF")
def X(request, shape):
    return np.random.default_rng(0).standard_normal(shape).copy(request.param)


@pytest.fixture(params=["whole", "in pieces"], autouse=True)
def _pieces(request, monkeypatch):
    if request.param == "in pieces":
        monkeypatch.setattr(products, "_WORK_PER_CALL", 1000)
        monkeypatch.setattr(threads, "WORK_PER_THREAD", 1)
    with threads.thread_budget(2):
        yield


def test_column_products(X):
    rng = np.random.default_rng(1)
    for count in 1, 2, 4, 5, 8, 9, 16, 17, 25:
        vectors, centre = rng.standard_normal((count, len(X))), rng.standard_normal(X.shape[1])
        expected, squares = vectors @ (X - centre), np.ones(len(centre))
        assert_allclose(products.column_products(X, vectors), vectors @ X, atol=1e-10)
        assert_allclose(products.column_products(X, vectors, centre), expected, atol=1e-10)
        assert_allclose(products.column_products(X, vectors, centre, squares), expected, atol=1e-10)
        assert_allclose(squares, 1 + vectors[0] @ (X - centre) ** 2, atol=1e-10)


def test_weighted_gram(shape):
    rng = np.random.default_rng(2)
    vectors, weights = rng.standard_normal(shape[::-1]), rng.random(shape[0])
    gram = products.weighted_gram(vectors, weights)
    assert np.abs(gram - vectors * weights @ vectors.T).max() < 1e-10
    assert (gram == gram.T).all()


@pytest.mark.parametrize("is_weighted", [False, True])
def test_scatter_of_some_rows(X, is_weighted):
    rng, n = np.random.default_rng(3), len(X)
    y, rows = rng.standard_normal((2, n)), np.flatnonzero(np.arange(n) % 7 != 3)
    weights = rng.uniform(0.5, 2, n) if is_weighted else np.ones(n)
    scatter = DenseDesign(X).scatter([rows], weights if is_weighted else None, y)
    both, weights = np.hstack([X, y.T])[rows], weights[rows]
    mean = weights @ both / weights.sum()
    assert_allclose(scatter.mean[0], mean, atol=1e-12)
    assert np.abs(scatter.products[0] - (both - mean).T * weights @ (both - mean)).max() < 1e-9
