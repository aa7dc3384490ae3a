"""The named solvers agree with each other, the closed form and the optimality conditions."""

import array_api_strict
import numpy as np
import pytest
import scipy.sparse as sp
from conftest import random_options, respond, simulate
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from optimality import Objective, assert_optimal
from scipy.sparse.linalg import LinearOperator

import riata

ITERATIVE = ["cyclic", "random", "greedy", "ista", "fista"]


@pytest.fixture(params=ITERATIVE)
def iterative(request):
    return request.param


@pytest.fixture(params=[*ITERATIVE, "lars"])
def solver(request):
    return request.param


@pytest.fixture
def ax():
    return Figure().subplots()


def test_orthonormal_columns_give_the_closed_form(solver):
    rng = np.random.default_rng(0)
    X, y = np.linalg.qr(rng.standard_normal((40, 12)))[0] * 40**0.5, rng.standard_normal(40)
    alphas, z = np.array([9, 0.2, 0.2, 0.05, 0]), X.T @ y / 40
    path = riata.fit_path(
        X, y, alphas, solver=solver, standardize=False, fit_intercept=False, tol=1e-12
    )
    expected = np.sign(z) * np.maximum(np.abs(z) - alphas[:, None], 0)
    assert_allclose(path.coefs.toarray(), expected, atol=1e-10)


@pytest.mark.parametrize("shape", [(80, 15), (30, 300)])
def test_solvers_agree_on_a_path(solver, storage, shape):
    X, y = simulate(*shape)
    alphas, objective = np.geomspace(1, 0.1, 10), Objective(X, y)
    path = riata.fit_path(storage(X), y, alphas, solver=solver)
    assert_optimal(path, X, y)
    for fit, exact in zip(path, riata.fit_path(X, y, alphas), strict=True):
        assert objective.value(fit) == pytest.approx(objective.value(exact), rel=1e-6)
        assert_array_equal(fit.support, exact.support)


@pytest.mark.parametrize("seed", range(2))
def test_every_family_and_option(iterative, family, seed):
    seed += 2 * ITERATIVE.index(iterative)
    outputs = 2 if family == "gaussian" and seed % 3 == 0 else 1
    X, y = simulate(60, 10, family, seed, outputs)
    options = random_options(np.random.default_rng(seed), 60, 10, family, outputs)
    given = sp.csc_array(X) if seed % 2 else X
    assert_optimal(
        riata.fit_path(given, y, [0.2, 0.06], solver=iterative, **options), X, y, **options
    )


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_descent_on_columns_when_there_are_too_many_for_a_gram_matrix(family, storage):
    X, y = simulate(40, 600, family, density=0.3)
    options = {"family": family, "l1_ratio": 0.02}
    assert_optimal([riata.fit(storage(X), y, 1, solver="cyclic", **options)], X, y, **options)


def test_units_change_nothing(solver):
    X, y = simulate(50, 8)
    units, expected = np.geomspace(1e-8, 1e8, 8), riata.fit(X, y, 0.05)
    assert_allclose(
        riata.fit(X * units, 1e10 * y, 5e8, solver=solver).coef * units / 1e10,
        expected.coef,
        atol=1e-4,
    )
    raw = riata.fit(X * units, y, 0.05, solver=solver, standardize=False)
    assert_optimal([raw], X * units, y, standardize=False)


@pytest.mark.parametrize("solver", ["cyclic", "fista", "lars"])
def test_spectra_get_the_exact_support(solver):
    rng = np.random.default_rng(0)
    peaks = np.exp(-(((np.linspace(0, 1, 300) - rng.random((10, 1))) / 0.2) ** 2))
    X = rng.random((70, 10)) @ peaks + 1e-4 * rng.standard_normal((70, 300))
    y = respond(rng, X[:, ::75])
    exact = riata.fit_path(X, y, 4, tol=1e-11)
    assert_optimal(exact, X, y, 1e-8)
    path = riata.fit_path(X, y, exact.alphas, solver=solver)
    assert [fit.support.tolist() for fit in path] == [fit.support.tolist() for fit in exact]


def test_no_more_are_selected_than_rows_even_with_twins(solver):
    X, y = simulate(12, 30)
    X = np.hstack([X, -X, 2 * X])
    fit = riata.fit(X, y, 0.01, solver=solver)
    assert_optimal([fit], X, y)
    assert len(fit.support) < 12


@pytest.mark.parametrize("family", ["poisson", "cox"])
def test_a_cold_start_at_a_small_alpha_outgrows_its_first_working_set(family):
    X, y = simulate(30, 200, family)
    assert_optimal([riata.fit(X, y, 1e-3, family=family, solver="cyclic")], X, y, family=family)


def test_shifts_float32_and_constants_change_nothing(solver, storage):
    X, y = simulate(30, 140)
    weights = np.arange(30) % 3
    X[:, 0] = np.where(weights, 0.7, 50)
    for given, shift in ((X + 1e9, 1e9), ((X + 1000).astype(np.float32), 1000)):
        near, far = (given.astype(float) - shift).repeat(weights, axis=0), y + 1e9
        fit = riata.fit(storage(given), far, 0.1, sample_weight=weights, solver=solver, tol=1e-9)
        assert_allclose(fit.coef, riata.fit(near, (far - 1e9).repeat(weights), 0.1).coef, atol=1e-6)
        assert fit.coef[0] == 0


@pytest.mark.parametrize("unit", [1e-10, 1, 1e10])
def test_the_top_of_another_fits_grid_selects_nothing(solver, unit):
    X, y = simulate(60, 8)
    top = riata.fit_path(X, unit * y, 2).alphas[0]
    assert not riata.fit(sp.csc_array(X), unit * y, top, solver=solver).coef.any()


def test_cross_validation_takes_a_solver(solver):
    X, y = simulate(60, 8)
    named, usual = (
        riata.cross_validate(X, y, 3, alphas=[0.3, 0.1], solver=s) for s in (solver, "auto")
    )
    assert_allclose(named.mean, usual.mean, rtol=1e-4)
    assert named.best.n_iter > usual.best.n_iter


def test_random_order_follows_its_seed():
    X, y = simulate(50, 20)
    first, again, other = (
        riata.fit(X, y, 0.02, solver="random", random_state=seed).coef for seed in (1, 1, 2)
    )
    assert_array_equal(first, again)
    assert (first != other).any()


def test_stopping_early_warns_and_the_gap_covers_the_shortfall(iterative, family):
    X, y = simulate(60, 25, family)
    objective = Objective(X, y, family)
    with pytest.warns(riata.ConvergenceWarning):
        fit = riata.fit(X, y, 0.02, family=family, solver=iterative, max_iter=2, trace=True)
    least = objective.value(riata.fit(X, y, 0.02, family=family))
    assert fit.n_iter == len(fit.trace) - 1 == 2
    assert 1e-6 < 1 - least / objective.value(fit) <= fit.gap
    assert (1 - least / fit.trace.objective <= fit.trace.gap).all()


def test_a_trace_ends_at_the_fit(iterative, ax):
    X, y = simulate(40, 150)
    fit = riata.fit(X, y, 0.2, solver=iterative, trace=True)
    trace = fit.trace
    assert trace.objective[0] == pytest.approx(y.var() / 2)
    assert trace.objective[-1] == pytest.approx(Objective(X, y).value(fit))
    assert trace.gap[-1] <= 1e-6 < trace.gap[0]
    assert_array_equal(trace.support[-1], fit.support)
    assert iterative == "fista" or (np.diff(trace.objective) <= 1e-14).all()
    assert_array_equal(trace.plot(ax, "support", "$x^$").lines[0].get_ydata(), trace.sizes)
    ax.figure.draw_without_rendering()


def test_one_cyclic_epoch_is_the_textbook_sweep():
    X, y = simulate(30, 6)
    Z, residual, coef = (X - X.mean(axis=0)) / X.std(axis=0), y - y.mean(), np.zeros(6)
    for j in range(6):
        coef[j] = riata.soft_threshold(Z[:, j] @ residual / 30, 0.05)
        residual -= Z[:, j] * coef[j]
    with pytest.warns(riata.ConvergenceWarning):
        fit = riata.fit(X, y, 0.05, solver="cyclic", max_iter=1, trace=True)
    assert_allclose(fit.coef * X.std(axis=0), coef)


@pytest.mark.parametrize(("solver", "l1_ratio"), [("cyclic", 1), ("cyclic", 0.5), ("ista", 1)])
def test_a_strong_common_factor_does_not_exhaust_the_epochs(solver, l1_ratio):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((400, 100)) + 5 * rng.standard_normal((400, 1))
    y = X[:, :10] @ rng.standard_normal(10) + rng.standard_normal(400)
    path = riata.fit_path(X, y, 8, solver=solver, l1_ratio=l1_ratio)
    assert_optimal(path, X, y, l1_ratio=l1_ratio)
    assert path.n_iter < 20_000


def test_momentum_pays():
    X, y = simulate(60, 40)
    ista, fista = (riata.fit(X, y, 0.01, solver=name).n_iter for name in ("ista", "fista"))
    assert 2 * fista < ista


@pytest.mark.parametrize("arguments", [{"alpha": 1}, {"budget": 1, "solver": "ista"}])
def test_a_trace_needs_an_iterative_solver_and_an_alpha(arguments):
    with pytest.raises(ValueError, match="trace"):
        riata.fit(*simulate(10, 2), trace=True, **arguments)


@pytest.mark.parametrize("library", ["numpy", "array_api_strict", "torch"])
def test_soft_threshold_keeps_the_kind_of_array(library):
    xp = pytest.importorskip(library)
    x = xp.asarray([[-3, -0.5, 0], [0.5, np.inf, np.nan]], dtype=xp.float32)
    for t, first in ((1, -2), (xp.asarray([2.0, 1, 0], dtype=xp.float64), -1)):
        result = riata.soft_threshold(x, t)
        assert (type(result), result.dtype) == (type(x), x.dtype)
        assert_array_equal(np.from_dlpack(result), [[first, 0, 0], [0, np.inf, np.nan]])
    result = riata.soft_threshold(xp.asarray([3 + 4j, 0.1j, 0]), 2.5)
    assert_allclose(np.from_dlpack(result), [1.5 + 2j, 0, 0], rtol=1e-6)


def test_soft_threshold_of_integers_and_of_bad_thresholds():
    assert_array_equal(riata.soft_threshold(np.array([0, 200], np.uint8), 0.5), [0, 199.5])
    assert riata.soft_threshold(-3, 1) == -2
    with pytest.raises(ValueError, match="dense array of numbers"):
        riata.soft_threshold(sp.eye_array(2), 1)
    for t in (-1, np.nan, [1, -1]):
        with pytest.raises(ValueError, match="t must be"):
            riata.soft_threshold(array_api_strict.ones(2), t)


@pytest.mark.parametrize("budget", [None, 0.3, 0.9])
def test_the_picture_marks_the_best_point_of_each_shape(budget, ax):
    X, y = simulate(80, 5)
    riata.plot_geometry(X, y, (3, 1), budget, ax=ax)
    ridge, lasso, best = (line.get_xydata()[0] for line in ax.lines[2:])
    Z = ((X - X.mean(axis=0)) / X.std(axis=0))[:, [3, 1]]
    assert_allclose(best, np.linalg.lstsq(Z, y - y.mean())[0])
    angles, radius = np.linspace(0, 2 * np.pi, 4001), ax.patches[0].radius
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    for point, order in ((ridge, 2), (lasso, 1)):
        if np.linalg.norm(best, order) > radius:
            edge = radius * circle / np.linalg.norm(circle, order, axis=1, keepdims=True)
            assert_allclose(point, edge[((y - edge @ Z.T) ** 2).sum(axis=1).argmin()], atol=2e-3)
        else:
            assert_allclose(point, best)


def test_the_picture_takes_names_and_twins_and_refuses_a_constant(ax):
    pl = pytest.importorskip("polars")
    X, y = simulate(40, 2)
    frame = pl.DataFrame({"$a^$": X[:, 0], "twin": X[:, 0], "flat": np.ones(40)})
    assert "$a^$" in riata.plot_geometry(frame, y, ("twin", "$a^$"), ax=ax).get_ylabel()
    ax.figure.draw_without_rendering()
    for features, message in (((0, 2), "'flat' is constant"), ((0, "b"), "no feature 'b'")):
        with pytest.raises(ValueError, match=message):
            riata.plot_geometry(frame, y, features, ax=ax)


def test_a_criterion_is_plotted_with_its_choice(ax):
    choice = riata.lars_path(*simulate(50, 8)).choose()
    curve, mark = choice.plot(ax).lines
    assert_array_equal(curve.get_ydata(), choice.values)
    assert mark.get_xdata()[0] == choice.alpha


@pytest.mark.parametrize("solver", ["cyclic", "ista"])
def test_one_of_two_equal_columns_is_selected(solver):
    X, y = simulate(60, 8)
    X = np.column_stack([X, X[:, 0], -X[:, 1]])
    assert len(riata.fit(X, y, 0.05, solver=solver).support) == len(riata.fit(X, y, 0.05).support)


def test_the_engine_finishes_a_likelihood_on_which_a_method_crawls():
    model = riata.fit(*simulate(40, 140, "cox"), 1e-4, family="cox", solver="random")
    assert model.gap <= 1e-6
    assert model.n_iter < 5000


def test_a_method_gives_up_soon_on_products_too_coarse_for_tol():
    A = sp.random_array((600, 2000), density=0.01, format="csr", rng=0)
    A_T = A.T.tocsr()
    products = (lambda v, M=M: (M @ v).astype(np.float16).astype(float) for M in (A, A_T))
    operator = LinearOperator(A.shape, *products, dtype=float)
    options = {"standardize": False, "feature_groups": np.arange(2000) // 2}
    with pytest.warns(riata.ConvergenceWarning):
        model = riata.fit(operator, np.cos(np.arange(600)), 3e-3, **options)
    assert model.n_iter < 20_000
