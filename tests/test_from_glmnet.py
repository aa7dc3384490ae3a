"""The rows of docs/from-glmnet.md that test_reference.py and test_relaxed.py do not cover."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import riata

FILE = Path(__file__).parent / "reference" / "conversions.json"
GLMNET = {name: np.array(value) for name, value in json.loads(FILE.read_text()).items()}
X, LAMBDAS = GLMNET["X"], GLMNET["lambda"]


def assert_same_coefs(path, expected):
    assert_allclose(path.coefs.toarray(), GLMNET[expected], rtol=0, atol=1e-6)


def test_elastic_net_without_standardising():
    y, a = GLMNET["y"], 0.3
    c = a + (1 - a) / y.std()
    path = riata.fit_path(X, y, LAMBDAS * c, l1_ratio=a / c, standardize=False)
    assert_same_coefs(path, "unstandardised_net")


def test_elastic_net_of_several_responses():
    Y, a = GLMNET["Y"], 0.3
    c = a + (1 - a) * Y.var(axis=0).mean() ** 0.5
    path = riata.fit_path(X, Y, LAMBDAS * c, l1_ratio=a / c, tol=1e-12)
    assert_same_coefs(path, "mgaussian_net")


def test_excluded_column():
    path = riata.fit_path(X, GLMNET["y"], LAMBDAS, penalty_factor=[1, np.inf, 1, 1])
    assert_same_coefs(path, "excluded")


def test_sizes_deviance_and_predictions():
    path = riata.fit_path(X, GLMNET["label"], LAMBDAS, family="binomial", tol=1e-12)
    assert_array_equal(path.sizes, GLMNET["df"])
    assert_allclose([fit.deviance_ratio for fit in path], GLMNET["dev.ratio"], atol=1e-6)
    for kind, glmnet_type in {"link": "link", "mean": "response", "class": "class"}.items():
        assert_allclose(path.predict(X[:5], kind=kind).T, GLMNET[glmnet_type], atol=1e-5)


@pytest.mark.parametrize(
    ("y", "family", "measure", "glmnet_measure"),
    [
        ("y", "gaussian", "mae", "mae"),
        ("label", "binomial", "misclassification", "class"),
        ("label", "binomial", "auc", "auc"),
        ("lifetime", "cox", "concordance", "C"),
    ],
)
def test_measures(y, family, measure, glmnet_measure):
    options = {"alphas": LAMBDAS, "family": family, "ties": "breslow", "measure": measure}
    cv = riata.cross_validate(X, GLMNET[y], GLMNET["foldid"], **options)
    assert_allclose(cv.mean, GLMNET[f"cv_{glmnet_measure}"], atol=1e-6)
