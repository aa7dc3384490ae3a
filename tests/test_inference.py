"""p-values and intervals, against selectiveInference, classical formulas and their definitions."""

import numpy as np
import pytest
import scipy.sparse as sp
from conftest import simulate
from inference_support import drawn_labels, houses, planted, shared
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, optimize, special, stats

import riata
from riata.api.request import read_request
from riata.inference.estimates import Pivots, adjusted
from riata.inference.nodewise import residuals
from riata.inference.polyhedral import Truncated, truncate
from riata.inference.splitting import join_splits
from riata.inference.wald import wald
from riata.selection.halves import draw_halves
from riata.selection.refit import refit
from riata.solvers.problem import set_up


def least_squares(X, y, weights=None):
    """The estimates, two-sided p-values and 95% intervals of a textbook, less the intercept."""
    roots = np.ones(len(y)) if weights is None else np.sqrt(weights)
    X, y = np.column_stack([np.ones(len(y)), X]) * roots[:, None], y * roots
    coefs, squares, *_ = np.linalg.lstsq(X, y)
    left = np.count_nonzero(roots) - X.shape[1]
    coefs, error = coefs[1:], np.sqrt(np.linalg.inv(X.T @ X).diagonal() * squares / left)[1:]
    interval = np.column_stack(stats.t.interval(0.95, left, coefs, error))
    return coefs, 2 * stats.t.sf(np.abs(coefs) / error, left), interval


def assert_same(found, expected, rtol=1e-6):
    if isinstance(expected, riata.Inference):
        expected = expected.estimate, expected.pvalue, expected.interval
    for ours, theirs in zip((found.estimate, found.pvalue, found.interval), expected, strict=True):
        assert_allclose(ours, theirs, rtol=rtol)


@pytest.mark.parametrize("name", ["diabetes", "prostate"])
def test_polyhedral_matches_selective_inference(name):
    case = shared(f"reference/selective_{name}.json")
    X, y, sign, error = (np.array(case[key]) for key in ("X", "y", "sign", "sd"))
    alpha, sigma = case["lambda"] / len(y), case["sigma"]
    found = riata.selective_inference(X, y, alpha, sigma, 0.9, standardize=False)
    assert (found.method, found.support.tolist()) == ("polyhedral", case["active"])
    assert_allclose(found.estimate, case["estimate"], rtol=1e-9)
    for source, tolerance in ((case, {"atol": 2e-8}), (case["recomputed"], {"rtol": 1e-7})):
        one_sided = np.array(source["pv"])
        assert_allclose(found.pvalue, 2 * np.minimum(one_sided, 1 - one_sided), **tolerance)
    assert (1e-6 * error > np.abs(found.interval - case["recomputed"]["ci"]).T).all()
    assert (np.abs(found.interval - case["ci"]) / error[:, None])[case["ci_reliable"]].max() < 0.021

    problem = set_up(read_request(X, y, {"standardize": False}).task, 1)
    cut = truncate(problem, riata.lars_path(X, y, standardize=False).at(alpha).solution, sigma)
    ends = np.sort(sign * (cut.estimate + cut.error * [-cut.below, cut.above]), axis=0)
    assert_allclose(ends, [case["vlo"], case["vup"]], rtol=0, atol=1e-8)


def test_the_truncation_ends_where_the_selection_changes():
    X, y = planted(30, 50)
    weights, factor = np.random.default_rng(0).uniform(0.5, 2, 30), np.linspace(0, 2, 50)
    options = {"sample_weight": weights, "penalty_factor": factor, "solver": "lars"}
    fit = riata.fit(X, y, 0.4, **options)
    cut = truncate(set_up(read_request(X, y, options).task, 1), fit.solution, 1.0)
    columns = X[:, fit.support] - np.average(X[:, fit.support], 0, weights)
    inverse = np.linalg.inv(columns.T * weights @ columns)
    lines = inverse @ columns.T / inverse.diagonal()[:, None]
    checked = 0
    for line, error, *reaches in zip(lines, cut.error, -cut.below, cut.above, strict=True):
        for reach in filter(np.isfinite, reaches):
            near, far = (
                riata.fit(X, y + t * reach * error * line, 0.4, **options) for t in (0.999, 1.001)
            )
            assert_array_equal(np.sign(near.coef[1:]), np.sign(fit.coef[1:]))
            assert (np.sign(far.coef[1:]) != np.sign(fit.coef[1:])).any()
            checked += 1
    assert checked > 6


@pytest.mark.parametrize(
    ("z", "below", "above"),
    [(0.3, 1, 2), (35, 2, np.inf), (-900, 1e-3, 0.05), (1e5, 1e-4, 1e-5), (2, 1e-12, 1e-11)],
)
def test_the_pivot_keeps_its_digits_far_into_the_tails(z, below, above):
    def mass(z, start, stop):
        reach = 60 / max(abs(z), 1)
        start, stop = max(start, -reach) if z < 0 else start, min(stop, reach) if z > 0 else stop
        return integrate.quad(lambda t: np.exp(-z * t - t * t / 2), start, stop, epsabs=0)[0]

    found = Truncated(np.zeros(1, int), *np.array([[z], [1], [below], [above]])).at(0.9)
    masses = mass(z, -below, 0), mass(z, 0, above)
    assert found.pvalue[0, 0] == pytest.approx(2 * min(masses) / sum(masses), rel=1e-7, abs=0)
    for end, odds in zip(found.interval[0, 0], (19, 1 / 19), strict=True):
        assert mass(z - end, -below, 0) / mass(z - end, 0, above) == pytest.approx(odds, rel=1e-6)


def test_polyhedral_inference_estimates_the_noise_and_copes_with_twins_and_nothing():
    X, y = planted(120, 200)
    X[:, 9] = X[:, 0]
    found = riata.selective_inference(X, y, 0.3)
    assert found.sigma == pytest.approx(1, abs=0.2)
    assert len(found.significant) == 2
    empty = riata.selective_inference(X, y, 50.0, 1.0)
    assert (empty.interval.shape, drawn_labels(empty)) == ((0, 2), [])
    assert "Nothing was selected" in empty.summary()


def test_a_split_is_least_squares_on_the_half_that_did_not_select():
    X, y = planted(80, 100)
    weights = np.random.default_rng(0).integers(6, size=80)
    found = riata.selective_inference(X, y, 0.5, splits=1, sample_weight=weights)
    stream = np.random.default_rng(np.random.default_rng(0).integers(2**63))
    first, second = draw_halves(read_request(X, y, {"sample_weight": weights}).task, None, stream)
    selected = riata.fit(X[first], y[first], 0.5, sample_weight=weights[first]).support
    assert (found.method, found.support.tolist()) == ("split", selected.tolist())
    assert_same(found, least_squares(X[np.ix_(second, selected)], y[second], weights[second]))


@pytest.mark.parametrize("family", ["binomial", "multinomial", "poisson", "cox"])
def test_standard_errors_invert_the_curvature_of_the_likelihood(family):
    X, y = simulate(150, 3, family)
    request, columns = read_request(X, y, {"family": family}), np.arange(3)
    task, outputs = request.task, request.task.family.outputs
    refitted = refit(task, columns, request.limits)
    found, lines = wald(task, columns, refitted, None), np.vstack([X.T, np.ones(150)])

    def gradient(coefs):
        residual = task.family.evaluate((coefs.reshape(outputs, 4) @ lines)[None]).residual[0]
        return -150 * (residual @ lines.T).ravel()

    best = np.column_stack([found.estimate, refitted.solution.intercepts[0]]).ravel()
    assert np.abs(gradient(best)).max() < 1e-6
    hessian = np.array([gradient(best + h) - gradient(best - h) for h in 1e-5 * np.eye(len(best))])
    variance = np.linalg.pinv(hessian / 2e-5, 1e-6).diagonal().reshape(outputs, 4)[:, :3]
    if family == "poisson":
        mean = np.exp(best @ lines)
        variance = variance * max(1, ((y - mean) ** 2 / mean).sum() / 146)
    assert_allclose(found.error**2, variance, rtol=1e-5)


def test_splitting_finds_effects_in_every_family(family, storage):
    X, y = simulate(500, 8, family, density=1)
    found = riata.selective_inference(storage(X), y, 0.03, splits=1, family=family)
    assert set() < set(found.significant) <= {0, 1, 2, 3}
    assert found.interval.shape == (*found.pvalue.shape, 2)
    assert found.pvalue.ndim == 1 + (family == "multinomial")


def test_a_refit_survives_separation_with_the_stated_ridge():
    X = planted(40, 3)[0]
    y = X[:, 1] > np.median(X[:, 1])
    request = read_request(X, y, {"family": "binomial"})
    found = refit(request.task, np.array([1, 2]), request.limits)
    assert (found.ridge, found.solution.indices.tolist()) == (1 / (2.5**2 * 40), [1, 2])
    lines = np.vstack([X[:, 1:].T / X[:, 1:].std(0)[:, None], np.ones(40)])

    def posterior(b):
        return -special.log_expit((2 * y - 1) * (b @ lines)).sum() + b[:2] @ b[:2] / (2 * 2.5**2)

    mode = optimize.minimize(posterior, np.zeros(3), tol=1e-8).x
    assert_allclose(found.solution.values * X[:, 1:].std(0), mode[:2], atol=1e-4)
    result = riata.selective_inference(X, y, 0.1, family="binomial")
    assert (result.ridge, result.significant.tolist()) == (1 / (2.5**2 * 20), [1])
    assert "separate the outcomes" in result.summary()


def test_refits_of_leukemia_stay_finite():
    data = shared("data/leukemia.npz")
    request = read_request(data["X"], data["y"], {"family": "binomial"})
    support = riata.fit(data["X"], data["y"], n_features=12, family="binomial").support
    found = refit(request.task, support, request.limits)
    assert found.ridge > 0
    assert np.abs(found.solution.values * data["X"][:, support].std(0)).max() < 5


def test_joined_splits_follow_the_quantile_rule_and_their_intervals_invert_it():
    rng = np.random.default_rng(0)
    sets = [np.flatnonzero(rng.random(4) < [1, 0.5, 0.2, 0]) for _ in range(40)]
    splits = [
        Pivots(it, rng.normal(4, 0.5, (1, len(it))), np.ones((1, len(it))), 30) for it in sets
    ]

    def joined(column, value):
        pvalues = np.ones(40)
        for at, (columns, estimate, *_) in enumerate(splits):
            if column in columns:
                distance = abs(estimate[0, columns == column][0] - value)
                pvalues[at] = 2 * stats.t.sf(distance, 30) * len(columns)
        return (1 - np.log(0.05)) * (np.sort(pvalues) * 40 / np.arange(1, 41))[1:].min()

    found = join_splits(splits, 0.9)
    assert found.columns.tolist() == [0, 1, 2]
    assert_allclose(found.pvalue[0], [joined(column, 0) for column in range(3)])
    assert_allclose([joined(j, end) for j in range(3) for end in found.interval[0, j]], 0.1)


def test_repeated_splits_do_not_depend_on_threads():
    X, y = planted(100, 30)
    found = riata.selective_inference(X, y, splits=4)
    assert (found.method, found.significant.tolist()) == ("repeated splits", [0, 1])
    assert_same(riata.selective_inference(X, y, splits=4, n_jobs=1), found)


def test_adjustments():
    pvalues = np.array([0.04, 0.001, 0.5, 0.015, 0.016])
    assert_allclose(adjusted(pvalues, "holm"), [0.08, 0.005, 0.5, 0.06, 0.06])
    for method in ("bh", "by"):
        expected = stats.false_discovery_control(pvalues, method=method)
        assert_allclose(adjusted(pvalues, method), expected)


def test_nodewise_residuals_are_those_of_a_lasso():
    X = planted(40, 120)[0]
    lines = np.ascontiguousarray(((X - X.mean(0)) / X.std(0)).T / 40**0.5)
    for column, z in enumerate(residuals(lines, lines.astype(np.float32), np.arange(5), 0.2)):
        others, length = np.delete(lines, column, 0).T, np.linalg.norm(z)
        assert np.abs(z @ others).max() < 0.203 * length
        fit = riata.fit(others, lines[column], 0.2 * length / 40, standardize=False)
        assert np.linalg.norm(lines[column] - fit.predict(others) - z) < 0.02 * length


def test_the_debiased_lasso_of_tall_data_is_least_squares(storage):
    X, y = planted(60, 8)
    weights = np.random.default_rng(0).integers(4, size=60)
    found = riata.debiased_lasso(storage(X), y + X[:, 2], sample_weight=weights, offset=X[:, 2])
    assert_same(found, least_squares(X, y, weights))


def test_nearly_collinear_columns_are_not_taken_for_dependent():
    X, y = planted(60, 6)
    X[:, 3] = X[:, 2] + 1e-7 * X[:, 3]
    Q, R = np.linalg.qr(X - X.mean(axis=0))
    found = riata.debiased_lasso(X, y, sigma=1)
    statistic = np.linalg.solve(R, Q.T @ y) / np.linalg.norm(np.linalg.inv(R), axis=1)
    assert_allclose(found.pvalue, 2 * stats.norm.sf(np.abs(statistic)), atol=1e-5)


def test_strong_logistic_effects_are_not_left_shrunk():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((80, 45))
    y = rng.random(80) < special.expit(4 * X[:, 0])
    low, high = riata.debiased_lasso(X, y, alpha=0.1, family="binomial").interval[0]
    assert 0 < low < 4 < high


def test_the_debiased_lasso_of_wide_data_follows_the_units():
    X, y = planted(70, 150)
    found, units = riata.debiased_lasso(X, y), np.logspace(-6, 6, 150)
    assert (found.significant.tolist(), found.interval.shape) == ([0, 1], (150, 2))
    moved = riata.debiased_lasso(sp.csc_array((X + 1e4) * units), 1e9 * y, n_jobs=1)
    assert_allclose(moved.interval * units[:, None] / 1e9, found.interval, atol=1e-4)


@pytest.mark.parametrize("p", [10, 150])
def test_constant_and_repeated_columns_are_undetermined(p):
    X, y = planted(70, p)
    X[:, 4], X[:, 5] = 3.0, -2 * X[:, 0]
    found = riata.debiased_lasso(X, y)
    assert np.flatnonzero(np.isinf(found.interval).all(axis=1)).tolist() == [0, 4, 5]
    assert (found.pvalue[[0, 4, 5]] == 1).all()
    assert found.significant.tolist() == [1]


def test_levels_are_compared_with_the_most_common():
    frame, y = houses()
    found = riata.debiased_lasso(frame, y)
    assert [found.names[j] for j in found.significant] == ["$a^$", "age", "town=Colo"]
    dummies = np.column_stack(
        [frame.iloc[:, :12], *(frame["town"] == it for it in ("Boone", "Colo"))]
    )
    assert_allclose(np.delete(found.interval, 12, 0), least_squares(dummies, y.to_numpy())[2])
    assert drawn_labels(found)[0] == "$a^$"
    assert "town=Colo" in riata.selective_inference(frame, y).summary()


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (riata.selective_inference, {"alpha": 0}, "alpha must be a positive"),
        (riata.selective_inference, {"level": 95}, "between 0 and 1"),
        (riata.selective_inference, {"splits": 0}, "splits must be a whole number"),
        (riata.selective_inference, {"adjust": "none"}, "adjust must be one of"),
        (riata.selective_inference, {"l1_ratio": 0}, "ridge selects every feature"),
        (riata.selective_inference, {"sigma": 1, "family": "poisson"}, "for least squares"),
        (riata.selective_inference, {"penalty_factor": np.zeros(10)}, "10 columns are unpenalised"),
        (riata.selective_inference, {"X": np.eye(3), "y": [1, 2, 3]}, "at least 4"),
        (riata.debiased_lasso, {"family": "poisson"}, "selective_inference takes any family"),
        (riata.debiased_lasso, {"y": np.eye(20, 2)}, "one response"),
        (riata.debiased_lasso, {"bounds": (0, 1)}, "cannot take bounds"),
        (riata.debiased_lasso, {"X": sp.eye_array(20_000), "y": np.ones(20_000)}, "too large"),
    ],
)
def test_refusals(function, arguments, message):
    with pytest.raises(ValueError, match=message):
        function(**{"X": planted(20, 10)[0], "y": np.arange(20)} | arguments)
