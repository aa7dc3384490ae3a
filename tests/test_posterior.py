"""The samplers, against other software, enumeration and importance sampling."""

import sys
from itertools import product

import numpy as np
import pytest
import scipy.sparse as sp
from inference_support import drawn_labels, houses, planted, shared
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal, special, stats
from sklearn.utils.estimator_checks import check_estimator

import riata
from riata.inference.convergence import assess


def marginal(X, y, variances):
    """For each row of prior variances over sigma^2: the log evidence, and the mean of b."""
    X, y = (X - X.mean(0)) / X.std(0), y - y.mean()
    if len(y) > X.shape[1]:
        roots = np.sqrt(variances)
        matrix = np.eye(X.shape[1]) + roots[:, :, None] * (X.T @ X) * roots[:, None]
        mean = roots * np.linalg.solve(matrix, (roots * (y @ X))[..., None])[..., 0]
        squares = y @ y - mean @ (y @ X)
    else:
        matrix = np.eye(len(y)) + (X * variances[:, None]) @ X.T
        dual = np.linalg.solve(matrix, y[:, None])[..., 0]
        mean, squares = variances * (dual @ X), dual @ y
    return -np.linalg.slogdet(matrix)[1] / 2 - (len(y) - 1) / 2 * np.log(squares), mean


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("lasso_fixed", {"prior": "laplace", "scale": 1 / 0.237}),
        ("lasso_hyperprior", {"prior": "laplace", "precision_prior": (1, 1.78)}),
        ("horseshoe", {}),
    ],
)
def test_diabetes_matches_monomvn_and_horseshoe(name, arguments):
    case = shared("reference/bayes_diabetes.json")
    found = riata.sample_posterior(
        case["X"], case["y"], standardize=False, draws=10_000, **arguments
    )
    draws = {
        "beta": found.coef,
        "sigma2": found.sigma**2,
        "lambda": 1 / found.scale,
        "tau": found.scale,
    }
    for key in draws.keys() & case[name].keys():
        for label, share, tolerance in (
            ("q025", 0.025, 0.15),
            ("median", 0.5, 0.1),
            ("q975", 0.975, 0.15),
        ):
            error = np.quantile(draws[key], share, axis=(0, 1)) - case[name][key][label]
            slack = 3 if (key, label) == ("tau", "q975") else 1  # That tail is long.
            assert np.abs(error / case[name][key]["sd"]).max() < slack * tolerance


@pytest.mark.parametrize(("n", "inclusion"), [(40, None), (40, 0.3), (7, 0.6)])
def test_spike_and_slab_matches_enumeration_of_all_models(n, inclusion, monkeypatch):
    monkeypatch.setattr("riata.inference.regression._NEIGHBOURS", 4)  # So that some are one-sided.
    X, y = planted(n, 10)
    X[:, 2] = 0.3 * X[:, 2] - X[:, 1]
    models = np.array(list(product([0.0, 1.0], repeat=10)))
    size, scales = models.sum(axis=1), np.logspace(-2, 2, 30) if inclusion is None else [0.8]
    if inclusion is None:
        priors = (
            special.betaln(1 + size, 20 - size)
            - np.log(scales / (39 / 40) ** 0.5 + (39 / 40) ** 0.5 / scales)[:, None]
        )
    else:
        priors = size * special.logit(inclusion)
    evidence, means = zip(*(marginal(X, y, models * scale**2) for scale in scales), strict=True)
    weights = special.softmax(np.array(evidence) + priors)
    arguments = {} if inclusion is None else {"scale": 0.8, "inclusion": inclusion}
    found = riata.sample_posterior(X, y, "spike_slab", draws=10_000, **arguments)
    assert_allclose(found.inclusion, weights.sum(axis=0) @ models, atol=0.02)
    assert_allclose(found.mean * X.std(0), np.einsum("sm,smj->j", weights, means), atol=0.03)


@pytest.mark.parametrize("prior", ["horseshoe", "laplace"])
def test_wide_data_match_importance_sampling_from_the_prior(prior):
    X, y = planted(6, 9)
    rng, shape = np.random.default_rng(0), (60_000, 9)
    local = rng.standard_cauchy(shape) ** 2 if prior == "horseshoe" else rng.exponential(2, shape)
    scales = rng.gamma(2, 1 / 0.3, len(local)) ** -0.5
    evidence, means = marginal(X, y, np.minimum(local, 1e10) * scales[:, None] ** 2)
    weights = special.softmax(evidence)
    found = riata.sample_posterior(X, y, prior, precision_prior=(2, 0.3), draws=5000)
    assert np.abs((found.mean - weights @ means / X.std(0)) / found.coef.std((0, 1))).max() < 0.06
    assert np.log(found.scale).mean() == pytest.approx(weights @ np.log(scales), abs=0.02)


def test_the_mode_under_a_laplace_prior_is_the_lasso():
    """The draws follow the posterior's density, and that peaks at the Lasso."""
    X, y = planted(12, 2)
    n, sigma, b = 12, 1.5, 0.3
    found = riata.sample_posterior(
        X, y, "laplace", sigma=sigma, scale=b / sigma, standardize=False, draws=10_000
    )
    axis = np.linspace(-4, 5, 451)
    grid = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
    errors = y - y.mean() - grid @ (X - X.mean(0)).T
    density = special.softmax(-(errors**2).sum(1) / (2 * sigma**2) - np.abs(grid).sum(1) / b)
    draws = found.coef.reshape(-1, 2)
    assert_allclose(draws.mean(0), density @ grid, atol=0.02)
    assert_allclose(np.cov(draws.T), np.cov(grid.T, aweights=density), atol=0.015)
    lasso = riata.fit(X, y, sigma**2 / (n * b), standardize=False)
    assert lasso.coef.any()
    assert_allclose(grid[density.argmax()], lasso.coef, atol=0.02)


def test_a_flat_prior_gives_the_classical_intervals_for_coefficients_and_predictions():
    X, y = planted(30, 3)
    weights = np.random.default_rng(0).uniform(0.5, 2, 30)
    options = {"sample_weight": weights, "offset": X[:, 0], "penalty_factor": [0, 0, 1e9]}
    found = riata.sample_posterior(X, y + X[:, 0], "laplace", scale=1, draws=5000, **options)
    lines, weights = np.column_stack([np.ones(30), X[:, :2]]), weights / weights.mean()
    inverse = np.linalg.inv(lines.T * weights @ lines)
    coefs = inverse @ lines.T @ (weights * y)
    variance = weights @ (y - lines @ coefs) ** 2 / 27

    def assert_student(interval, centre, spread):
        standard = (interval - centre[:, None]) / np.sqrt(variance * spread)[:, None]
        assert np.abs(standard - stats.t.interval(0.9, 27)).max() < 0.06

    assert_student(found.interval(0.9)[:2], coefs[1:], inverse.diagonal()[1:])
    for noise in (False, True):
        interval = found.predict_interval(X, 0.9, 5.0, noise=noise)
        assert_student(interval, lines @ coefs + 5, np.vecdot(lines @ inverse, lines) + noise)
    assert_allclose(found.predict(X, 5.0), lines @ coefs + 5, atol=0.02)


def test_draws_depend_on_the_seed_and_not_on_threads_or_storage():
    X, y = planted(10, 14)
    first, second, other = (
        riata.sample_posterior(data, y, "laplace", scale=0.3, **options).coef
        for data, options in ((X, {}), (sp.csc_array(X), {"n_jobs": 1}), (X, {"random_state": 1}))
    )
    assert first.shape == (4, 1000, 14)
    assert_allclose(first[:, :5], second[:, :5], atol=1e-6)
    assert not np.isin(first, other).any()


@pytest.mark.filterwarnings("ignore::riata.ConvergenceWarning")
@pytest.mark.parametrize("prior", ["laplace", "horseshoe", "spike_slab"])
@pytest.mark.parametrize("p", [6, 40])
def test_a_perfect_fit_with_constant_and_repeated_columns(prior, p):
    X = planted(20, p)[0]
    X[:, 3], X[:, 4] = 7.0, X[:, 0]
    y = 1e9 * (X[:, 0] - X[:, 1])
    found = riata.sample_posterior(X, y, prior, draws=50, chains=2, max_thinning=1)
    assert not found.coef[..., 3].any()
    assert np.abs(found.predict(X) - y).max() < y.std() * (
        0.5 if (prior, p) == ("laplace", 40) else 1e-3
    )


def test_sampling_goes_on_until_the_draws_are_good_or_says_that_they_are_not():
    X, y = planted(20, 30)
    with pytest.warns(riata.ConvergenceWarning, match="did not converge, even at 1 sweep"):
        short = riata.sample_posterior(X, y, draws=500, max_thinning=1)
    assert "NOT converged" in repr(short)
    found = riata.sample_posterior(X, y, draws=500)
    assert found.converged
    assert found.rhat.max() <= 1.01
    assert found.ess.min() >= 400
    kept = short.coef[:, found.thinning - 1 :: found.thinning]
    assert found.thinning > 1
    assert_array_equal(found.coef[:, : kept.shape[1]], kept)


def test_the_horseshoes_scale_keeps_up_with_its_coefficients():
    assert riata.sample_posterior(*planted(100, 20), max_thinning=1).convergence.bulk[-1] > 800


def test_convergence_measures_on_chains_whose_behaviour_is_known():
    noise = np.random.default_rng(0).standard_normal((4, 4000, 6))
    noise[..., 1] = signal.lfilter([1], [1, -0.8], noise[..., 1])
    noise[0, :, 2] += 1
    noise[0, :, 3] *= 3
    noise[..., 4], noise[..., 5] = 1.0, noise[..., 5] > 1.5
    found = assess(noise, np.arange(6))
    assert_allclose(found.bulk[[0, 1, 5]], [16_000, 16_000 * 0.2 / 1.8, 16_000], rtol=0.12)
    assert (found.shortfall > 1).tolist() == [False, False, True, True, False, False]
    assert (found.rhat[2:4] > 1.05).all()


def test_a_frame_keeps_its_names():
    frame, y = houses()
    model = riata.BayesianLasso("spike_slab").fit(frame, y)
    assert model.coef_names_[model.fit_.inclusion > 0.99].tolist() == ["$a^$", "age", "town=Colo"]
    assert "inclusion" in model.fit_.summary()
    assert drawn_labels(model.fit_)[0] == "$a^$"
    low, high = model.predict_interval(frame.iloc[:, ::-1]).T
    assert 0.9 < ((low < y) & (y < high)).mean() < 0.99


def test_missing_arviz_names_its_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "arviz", None)
    X = np.random.default_rng(0).standard_normal((40, 3))
    with pytest.raises(ModuleNotFoundError, match="pip install arviz"):
        riata.sample_posterior(X[:, :2], X[:, 2]).to_arviz()


def test_arviz_agrees():
    arviz = pytest.importorskip("arviz")
    found = riata.sample_posterior(*houses())
    exported = found.to_arviz()
    assert exported.posterior["feature"].values.tolist() == list(found.names)
    assert_allclose(arviz.rhat(exported)["coef"], found.rhat, atol=1e-4)
    assert_allclose(arviz.ess(exported)["coef"], found.ess, rtol=0.03)


@pytest.mark.filterwarnings("ignore::riata.ConvergenceWarning")
def test_the_estimator_passes_scikit_learn_checks():
    check_estimator(riata.BayesianLasso(chains=1, draws=20, max_thinning=1), on_skip=None)


@pytest.mark.filterwarnings("ignore::riata.ConvergenceWarning")
def test_only_whole_weights_count_rows_and_only_when_asked():
    X, y = planted(60, 3)

    def width(weight, repeats):
        found = riata.sample_posterior(X, y, sample_weight=weight, repeats=repeats, chains=1)
        return np.array([found.coef[..., 0].std(), found.intercept.std()])

    assert_allclose(width(9, False), width(9.5, True))
    assert_allclose(width(9, False) / width(9, True), 3, rtol=0.15)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"prior": "normal"}, "prior must be one of"),
        ({"inclusion": 0.5}, "is for prior='spike_slab'"),
        ({"scale": -1}, "scale must be a positive"),
        ({"precision_prior": 1}, "a shape and a rate"),
        ({"draws": 10**8}, "keep fewer draws"),
        ({"family": "poisson"}, "is for family 'gaussian'"),
        ({"l1_ratio": 0.5}, "cannot take l1_ratio"),
        ({"y": np.ones(20)}, "y is constant"),
        ({"X": np.ones((20, 2))}, "none would have the prior"),
        ({"X": np.eye(20)[:, [0, 0, 1]], "penalty_factor": [0, 0, 1]}, "linearly independent"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(ValueError, match=message):
        riata.sample_posterior(**{"X": planted(20, 10)[0], "y": np.arange(20)} | arguments)
