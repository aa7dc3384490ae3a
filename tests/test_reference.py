"""Against answers computed by glmnet 5.0 on made-up data; each file records its own call."""

import json
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

import riata

FILES = sorted(Path(__file__).with_name("reference").glob("glmnet_*.json"))


def translate(case):
    """glmnet's arguments as ours."""
    given, family = case["options"], case["family"]
    options = {
        "family": "gaussian" if family == "mgaussian" else family,
        "l1_ratio": given.get("alpha", 1),
        "standardize": given.get("standardize", True),
        "fit_intercept": given.get("intercept", True),
        "sample_weight": given.get("weights"),
        "offset": given.get("offset"),
        "ties": given.get("cox.ties", "breslow"),
        "alphas": len(case["lambda"]) if "grid" in case else case["lambda"],
    }
    if "penalty.factor" in given:
        factor = np.array(given["penalty.factor"])
        options["penalty_factor"] = factor / factor.mean()
    if "lower.limits" in given:
        limits = given["lower.limits"], given.get("upper.limits", "Inf")
        options["bounds"] = [np.array(limit, float) for limit in limits]
    if given.get("type.multinomial") == "grouped":
        options["joint"] = True
    if family == "mgaussian":
        assert options["l1_ratio"] == 1
    return options


def settings(case):
    """Options beyond the defaults, with the accuracy that they must give."""
    if case["family"] == "gaussian":
        return [({}, 1e-6)]
    return [({}, 1e-4), ({"tol": 1e-11}, 1e-6)]


@pytest.mark.parametrize("storage", [np.array, sp.csc_array])
@pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem)
def test_path(file, storage):
    case = json.loads(file.read_text())
    expected = np.array(case["coef"])
    if expected.ndim == 3:
        expected = expected.transpose(0, 2, 1).reshape(len(expected), -1)
    for extra, accuracy in settings(case):
        path = riata.fit_path(storage(case["X"]), case["y"], **translate(case), **extra)
        assert_allclose(path.alphas, case["lambda"], rtol=1e-6)
        assert_allclose(path.coefs.toarray(), expected, rtol=0, atol=accuracy)
        assert_allclose(path.intercepts, case["intercept"] or 0, rtol=0, atol=accuracy)


@pytest.mark.parametrize("storage", [np.array, sp.csr_array])
@pytest.mark.parametrize("file", [f for f in FILES if "_cv_" in f.name], ids=lambda file: file.stem)
def test_cross_validation(file, storage):
    case = json.loads(file.read_text())
    folds, expected = case["options"]["foldid"], case["cv"]
    for extra, accuracy in settings(case):
        cv = riata.cross_validate(storage(case["X"]), case["y"], folds, **translate(case), **extra)
        assert_allclose(cv.mean, expected["cvm"], rtol=0, atol=accuracy)
        assert_allclose(cv.se, expected["cvsd"], rtol=0, atol=accuracy)
        assert (cv.alpha_min, cv.alpha_1se) == (expected["lambda.min"], expected["lambda.1se"])
        link = expected["heldout_link"][case["lambda"].index(cv.best.alpha)]
        assert_allclose(cv.held_out_link[0], link, rtol=0, atol=10 * accuracy)


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem)
def test_single_fits_at_the_default_tolerance(file):
    case = json.loads(file.read_text())
    options = {name: value for name, value in translate(case).items() if name != "alphas"}
    for alpha, expected in list(zip(case["lambda"], case["coef"], strict=True))[1::4]:
        fit = riata.fit(case["X"], case["y"], alpha, **options)
        assert_allclose(fit.coef.T, expected, rtol=0, atol=settings(case)[0][1])
