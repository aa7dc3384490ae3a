"""Operators in place of matrices, and basis pursuit."""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from conftest import random_options, simulate
from numpy.testing import assert_allclose, assert_array_equal
from optimality import assert_optimal
from scipy import fft
from scipy.optimize import linprog
from scipy.sparse.linalg import LinearOperator, aslinearoperator

import riata


@pytest.fixture
def by_products(monkeypatch):
    """Small operators are treated as those are whose matrix would not fit."""
    monkeypatch.setattr("riata.designs.operator.LARGEST_FORMED", 0)
    monkeypatch.setattr("riata.api.pursuit._LARGEST_FORMED", 0)


@pytest.fixture(params=[np.asarray, sp.csr_array, aslinearoperator], ids=lambda f: f.__name__)
def form(request, by_products):
    return request.param


def sparse_signal(rng, length, count, is_complex=False):
    signal = np.zeros(length, complex if is_complex else float)
    values = rng.standard_normal((count, 2)) @ [1, 1j * is_complex]
    signal[rng.choice(length, count, replace=False)] = values if is_complex else values.real
    return signal


def sampled(transform, inverse, length, rows, dtype=float):
    """Some rows of an orthonormal transform."""

    def adjoint(values):
        full = np.zeros(length, dtype)
        full[rows] = values
        return inverse(full, norm="ortho")

    shape = len(rows), length
    return LinearOperator(shape, lambda x: transform(x, norm="ortho")[rows], adjoint, dtype=dtype)


@pytest.mark.parametrize("shape", [(70, 10), (40, 140)])
@pytest.mark.parametrize("seed", range(2))
def test_an_operator_gives_the_fit_of_its_matrix(family, shape, seed, by_products):
    X, y = simulate(*shape, family, seed)
    X[:, 5] = 3.7
    options = random_options(np.random.default_rng(seed + shape[0]), *shape, family)
    path = riata.fit_path(aslinearoperator(X), y, [0.3, 0.15], **options)
    assert_optimal(path, X, y, **options)
    assert_allclose(path.predict(aslinearoperator(X), 0), path.predict(X, 0), atol=1e-10)


@pytest.mark.parametrize("solver", ["cyclic", "greedy", "lars", "ista"])
def test_named_solvers_take_an_operator(solver, by_products):
    X, y = simulate(40, 140)
    assert_optimal([riata.fit(aslinearoperator(X), y, 0.2, solver=solver)], X, y)


@pytest.mark.parametrize("shape", [(60, 8), (40, 140)])
def test_cross_validation_and_budgets_take_an_operator(shape, by_products):
    X, y = simulate(*shape)
    both = X, aslinearoperator(X)
    assert_allclose(*(riata.cross_validate(A, y, 3, alphas=[0.4, 0.2]).mean for A in both), 1e-4)
    assert_allclose(*(riata.fit(A, y, budget=1).coef for A in both), atol=1e-4)


def test_a_column_serves_several_unpenalised_classes(by_products):
    X, y = simulate(150, 4, "multinomial")
    fit = riata.fit(aslinearoperator(X), y, 0, family="multinomial")
    assert_optimal([fit], X, y, family="multinomial")


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("alpha", [1e-3, 0])
def test_rounding_in_an_operator_is_not_taken_for_a_column(dtype, alpha):
    rows = np.random.default_rng(0).choice(150, 60, replace=False)
    rounded = (lambda x, norm, f=f: f(x.astype(dtype), norm=norm) for f in (fft.idct, fft.dct))
    A = sampled(*rounded, 150, rows)
    X = fft.idct(np.eye(150), axis=0, norm="ortho")[rows]
    X[:, 0] = X[0, 0]  # The first cosine is flat.
    y = X[:, 1:5].sum(axis=1)
    fit = riata.fit(A, y, alpha)
    assert fit.coef[0] == 0
    assert_allclose(fit.predict(X), riata.fit(X, y, alpha).predict(X), atol=1e-4)


def test_a_large_operator_is_never_formed(by_products):
    rng = np.random.default_rng(0)
    A = sampled(fft.dct, fft.idct, 16384, rng.choice(16384, 2048, replace=False))
    y = A @ sparse_signal(rng, 16384, 100) + 0.001 * rng.standard_normal(2048)
    riata.fit(aslinearoperator(np.eye(9, 200)), np.arange(9), 0.1)  # Compiling takes memory.
    tracemalloc.start()
    fit = riata.fit(A, y, 1e-6, standardize=False)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 16384 * 2048 / 20
    pull = A.rmatvec(y - fit.predict(A)) / 2048
    assert np.abs(pull).max() == pytest.approx(1e-6, rel=1e-4)
    assert_allclose(pull[fit.support], 1e-6 * np.sign(fit.coef[fit.support]), rtol=1e-4)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (LinearOperator((3, 3), lambda x: x), "without rmatvec"),
        (aslinearoperator(np.diag([1, np.nan, 1])), "products are NaN"),
        (LinearOperator((3, 3), fft.dct, fft.idct), "not the adjoint"),
        (LinearOperator((200, 200), np.cumsum, np.cumsum), "not the adjoint"),
        (aslinearoperator(1j * np.eye(3)), "real numbers"),
        (aslinearoperator(sp.eye_array(10**5)), "standardize=False"),
    ],
)
def test_bad_operators_are_refused(X, message):
    with pytest.raises(ValueError, match=message):
        riata.fit(X, np.arange(X.shape[0]), 0.1)


@pytest.mark.parametrize("count", [4, 25], ids=["recovered", "too many"])
def test_exact_measurements_give_the_linear_programme(form, count):
    rng = np.random.default_rng(count)
    A = rng.standard_normal((30, 70))
    b = A @ sparse_signal(rng, 70, count)
    parts = linprog(np.ones(140), A_eq=np.hstack([A, -A]), b_eq=b).x
    fit = riata.basis_pursuit(form(A), b)
    assert_allclose(fit.coef, parts[:70] - parts[70:], atol=1e-4)
    assert_array_equal(fit.support, np.flatnonzero(np.abs(parts[:70] - parts[70:]) > 1e-9))
    assert np.linalg.norm(b - fit.predict(A)) <= 1e-7 * np.linalg.norm(b)
    assert np.abs(fit.coef).sum() * (1 - fit.gap) <= parts.sum() * (1 + 1e-9)


@pytest.mark.parametrize("share", [0.9, 0.1, 1e-3])
@pytest.mark.parametrize("is_complex", [False, True])
def test_noisy_measurements_meet_the_optimality_conditions(form, share, is_complex):
    rng = np.random.default_rng(0)
    A = rng.standard_normal((30, 70))
    A = A + 1j * rng.standard_normal(A.shape) if is_complex else A
    b = A @ sparse_signal(rng, 70, 5, is_complex) + 0.01 * rng.standard_normal(30)
    noise = share * np.linalg.norm(b)
    fit = riata.basis_pursuit(form(A), b, noise, tol=1e-9)
    residual, x = b - A @ fit.coef, fit.coef[fit.support]
    assert noise * (1 - 1e-5) <= np.linalg.norm(residual) <= noise * (1 + 1e-12)
    assert fit.residual == pytest.approx(np.linalg.norm(residual))
    pull = A.conj().T @ residual / 30
    assert np.abs(pull).max() == pytest.approx(fit.alpha)
    assert_allclose(pull[fit.support], fit.alpha * x / np.abs(x), rtol=1e-3)


@pytest.mark.parametrize("scale", [1e-10, 1, 1e10])
def test_a_signal_is_recovered_from_cosine_measurements(scale):
    rng = np.random.default_rng(0)
    A = sampled(fft.dct, fft.idct, 4096, rng.choice(4096, 512, replace=False))
    signal = scale * sparse_signal(rng, 4096, 60)
    fit = riata.basis_pursuit(A * scale, A @ signal * scale)
    assert np.linalg.norm(fit.coef - signal) <= 1e-6 * np.linalg.norm(signal)
    assert_array_equal(fit.support, np.flatnonzero(signal))


@pytest.mark.parametrize("real", [False, True])
def test_a_signal_is_recovered_from_fourier_measurements(real):
    rng = np.random.default_rng(0)
    A = sampled(fft.fft, fft.ifft, 1024, rng.choice(1024, 200, replace=False), complex)
    signal = sparse_signal(rng, 1024, 30, not real)
    fit = riata.basis_pursuit(A, A @ signal, real=real)
    assert_allclose(fit.coef, signal, atol=1e-6, strict=True)
    assert_allclose(fit.predict(A), A @ signal, atol=1e-6)
    assert "30 of 1,024 entries" in fit.summary()


def test_a_real_operator_takes_complex_measurements(form, tmp_path):
    rng = np.random.default_rng(0)
    A, signal = rng.standard_normal((30, 60)), sparse_signal(rng, 60, 4, True)
    fit = riata.basis_pursuit(form(A), A @ signal)
    assert_allclose(fit.coef, signal, atol=1e-5)
    with pytest.raises(ValueError, match="real numbers"):
        fit.save(tmp_path / "signal.json")


def test_a_real_recovery_is_saved(tmp_path):
    fit = riata.basis_pursuit([[1, 0, 1], [0, 1, 1]], [2, 3])
    fit.save(tmp_path / "signal.json")
    assert_array_equal(riata.load(tmp_path / "signal.json").coef, fit.coef)


@pytest.mark.parametrize("share", [1e-5, 1e-6, 3e-7])
@pytest.mark.parametrize("seed", range(3))
def test_a_small_noise_is_met(form, share, seed):
    rng = np.random.default_rng(seed)
    A, signal = np.sign(rng.standard_normal((30, 70))), sparse_signal(rng, 70, 4)
    noise = share * np.linalg.norm(A @ signal)
    fit = riata.basis_pursuit(form(A), A @ signal, noise)
    assert np.linalg.norm(A @ (fit.coef - signal)) <= noise * (1 + 1e-8)
    assert np.abs(fit.coef).sum() * (1 - 1e-6) <= np.abs(signal).sum()


def test_columns_in_very_different_units_leave_the_gap_proven():
    rng = np.random.default_rng(0)
    A = rng.standard_normal((30, 70)) * np.logspace(-6, 6, 70)
    b = A @ sparse_signal(rng, 70, 5)
    assert riata.basis_pursuit(A, b).gap <= 1e-6


def test_noise_that_covers_b_gives_nothing(form):
    for b, noise in (([3, 4], 5), ([0, 0], 0)):
        fit = riata.basis_pursuit(form(np.eye(2, 3)), b, noise)
        assert (fit.coef.tolist(), fit.gap) == ([0, 0, 0], 0)


@pytest.mark.parametrize("share", [0, 0.9])
def test_unreachable_measurements_are_refused(form, share):
    A, b = simulate(30, 5)
    least = np.linalg.lstsq(A, b)[1][0] ** 0.5
    with pytest.raises(ValueError, match=f"least possible is about {least:.4f}"[:-1]):
        riata.basis_pursuit(form(A), b, share * least)


def test_a_single_precision_operator_stops_at_its_own_rounding():
    def single(transform):
        return lambda x, norm: transform(x.astype(np.float32), norm=norm)

    rng = np.random.default_rng(0)
    A = sampled(single(fft.dct), single(fft.idct), 4096, rng.choice(4096, 512, replace=False))
    signal = sparse_signal(rng, 4096, 50)
    with pytest.warns(riata.ConvergenceWarning, match="too coarse"):
        fit = riata.basis_pursuit(A, A @ signal, tol=1e-8, max_iter=1000)
    assert_allclose(fit.coef, signal, atol=1e-5)
    assert len(fit.support) < 100


def test_a_few_large_columns_do_not_slow_recovery(by_products):
    rng = np.random.default_rng(0)
    sizes = sp.diags_array(np.where(rng.random(4096) < 0.01, 100.0, 1.0))
    A = sampled(fft.dct, fft.idct, 4096, rng.choice(4096, 512, replace=False))
    A, signal = A @ aslinearoperator(sizes), sparse_signal(rng, 4096, 50)
    assert_allclose(riata.basis_pursuit(A, A @ signal, max_iter=500).coef, signal, atol=1e-4)


@pytest.mark.parametrize(("mean", "decades"), [(100, 0), (0, 6)])
def test_an_operator_on_which_steps_crawl_is_solved_exactly(mean, decades):
    rng = np.random.default_rng(0)
    A = (mean + rng.standard_normal((30, 70))) * np.logspace(0, decades, 70)
    b = A @ sparse_signal(rng, 70, 4)
    least = linprog(np.ones(140), A_eq=np.hstack([A, -A]), b_eq=b).fun
    assert np.abs(riata.basis_pursuit(aslinearoperator(A), b).coef).sum() == pytest.approx(least)


def test_stopping_early_warns():
    A, b = simulate(20, 50)
    with pytest.warns(riata.ConvergenceWarning, match="above noise"):
        assert riata.basis_pursuit(aslinearoperator(A), b, max_iter=5).gap > 1e-6


@pytest.mark.parametrize(
    ("A", "b", "noise", "message"),
    [
        (np.eye(2), [1, 2, 3], 0, "A's 2 rows"),
        (np.eye(2), [1, np.nan], 0, "b is NaN or infinite in row 1"),
        ([[1, 2], [np.inf, 1j]], [1, 2], 0, "A is NaN or infinite in row 1, column 0"),
        (np.eye(2), [1e-200, 0], 0, "change its units"),
        (np.eye(2), [1e200, 0], 0, "change its units"),
        (1e-170 * np.eye(2), [1, 2], 0, "A is too small"),
        (1e100 * np.eye(2), [1e100, 0], 0, "A times b is too large"),
        (np.eye(2), [1, 2], -1, "noise must be"),
        (np.ones((2, 0)), [1, 2], 0, "rows and columns"),
        (np.zeros((2, 2)), [1, 2], 0, "no x has"),
        (LinearOperator((2, 2), fft.fft, fft.ifft, dtype=float), [1, 2], 0, "set its dtype"),
        (LinearOperator((2, 2), fft.fft, fft.ifft), [1, 2], 0, "not the adjoint"),
    ],
)
def test_bad_input_is_named(A, b, noise, message):
    with pytest.raises(ValueError, match=message):
        riata.basis_pursuit(A, b, noise)
