"""Inputs on which Lasso solvers are known to go wrong, with the right result for each."""

import itertools

import numpy as np
import pytest
import scipy.sparse as sp
from conftest import respond, simulate
from numpy.testing import assert_allclose, assert_array_equal
from optimality import Objective, assert_optimal

import riata

TALL_AND_WIDE = pytest.mark.parametrize("shape", [(60, 8), (40, 140)], ids=["tall", "wide"])


def coefs(X, y, alphas=(0.1, 0.03), **options):
    path = riata.fit_path(X, y, alphas, tol=1e-10, **options)
    return np.array([fit.coef for fit in path])


@TALL_AND_WIDE
@pytest.mark.parametrize("l1_ratio", [1, 0.5, 0])
@pytest.mark.parametrize("unit", [1e-10, 1e10])
def test_units_of_y(shape, l1_ratio, unit, storage):
    X, y = simulate(*shape)
    plain, scaled = (riata.fit_path(storage(X), y * u, 8, l1_ratio=l1_ratio) for u in (1, unit))
    assert_allclose(scaled.alphas / unit, plain.alphas)
    assert_allclose(scaled.coefs.toarray() / unit, plain.coefs.toarray(), atol=1e-5)
    assert_array_equal(scaled.sizes, plain.sizes)


@TALL_AND_WIDE
def test_shifted_y(shape, storage):
    X, y = simulate(*shape)
    far = y + 1e9
    assert_allclose(coefs(storage(X), far), coefs(X, far - 1e9), atol=1e-7)


@TALL_AND_WIDE
def test_shifted_columns(shape, family, storage):
    X, y = simulate(*shape, family)
    shift = 1e9 * (np.arange(shape[1]) % 2)
    far = X + shift
    expected = coefs(far - shift, y, family=family)
    assert_allclose(coefs(storage(far), y, family=family), expected, atol=1e-6)


@TALL_AND_WIDE
def test_units_of_columns(shape, family, storage):
    X, y = simulate(*shape, family)
    units = np.random.default_rng(0).permutation(np.logspace(-8, 8, shape[1]))
    found = coefs(storage(X * units), y, family=family)
    assert_allclose(found * units, coefs(X, y, family=family), atol=1e-6)


@TALL_AND_WIDE
def test_unequal_units_without_standardising(shape, family, storage):
    X, y = simulate(*shape, family)
    X *= np.random.default_rng(0).permutation(np.logspace(-4, 4, shape[1]))
    options = {"family": family, "standardize": False}
    assert_optimal(riata.fit_path(storage(X), y, 8, **options), X, y, **options)


@TALL_AND_WIDE
def test_float32_far_from_zero(shape, family, storage):
    X, y = simulate(*shape, family)
    X = (X + 1000).astype(np.float32)
    expected = coefs(X.astype(float), y, family=family)
    assert_allclose(coefs(storage(X), y, family=family), expected, atol=1e-7)


@pytest.mark.parametrize("p", [100, 300])
def test_spectra(p, family, storage):
    rng = np.random.default_rng(0)
    peaks = np.exp(-(((np.linspace(0, 1, p) - rng.random((10, 1))) / 0.2) ** 2))
    X = rng.random((70, 10)) @ peaks + 1e-4 * rng.standard_normal((70, p))
    y = respond(rng, X[:, :: p // 4], family)
    path = riata.fit_path(storage(X), y, 10, family=family)
    assert_optimal(path, X, y, family=family)
    exact = riata.fit_path(X, y, path.alphas, family=family, tol=1e-11)
    assert_optimal(exact, X, y, 1e-8, family=family)
    assert [fit.support.tolist() for fit in path] == [fit.support.tolist() for fit in exact]


@pytest.mark.parametrize("seed", range(4))
def test_long_paths_on_random_walks(seed, family):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((80, 60)).cumsum(axis=1).cumsum(axis=1)
    y = respond(rng, X[:, ::15], family)
    assert_optimal(list(riata.fit_path(X, y, family=family))[::33], X, y, family=family)


@pytest.mark.parametrize("p", [100, 600])
@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson", "cox"])
def test_no_more_selected_than_rows(p, family, storage):
    X, y = simulate(30, p, family)
    fit = riata.fit(storage(X), y, 1e-4, family=family)
    assert_optimal([fit], X, y, family=family)
    assert len(fit.support) <= 30


@TALL_AND_WIDE
def test_duplicate_negated_and_dependent_columns(shape, family, storage):
    X, y = simulate(*shape, family)
    X = np.column_stack([X, X[:, 0], -X[:, 1], 3 * X[:, 2], X[:, 0] + X[:, 3]])
    first, again = (riata.fit_path(storage(X), y, 10, family=family) for _ in range(2))
    assert_optimal(first, X, y, family=family)
    assert_array_equal(first.coefs.toarray(), again.coefs.toarray())


def test_factorial_design_with_exact_ties(storage):
    X = np.array(list(itertools.product([-1.0, 1.0], repeat=5)))
    effects = np.array([2, -2, 2, 1, -1])
    for fit in riata.fit_path(storage(X), X @ effects, [2, 1.5, 1, 0.5]):
        expected = np.sign(effects) * np.maximum(np.abs(effects) - fit.alpha, 0)
        assert_allclose(fit.coef, expected, atol=1e-12)
        assert_array_equal(fit.support, np.flatnonzero(expected))


@pytest.mark.parametrize("seed", range(3))
def test_zero_one_design(seed, family, storage):
    rng = np.random.default_rng(seed)
    X = 1.0 * (rng.random((24, 40)) < 0.15)
    y = np.round(respond(rng, X, family))
    assert_optimal(riata.fit_path(storage(X), y, 10, family=family), X, y, family=family)


@TALL_AND_WIDE
@pytest.mark.parametrize("standardize", [True, False])
def test_constant_columns(shape, standardize, family, storage):
    X, y = simulate(*shape, family)
    weights = np.random.default_rng(0).uniform(0.1, 1, len(X)) * (np.arange(len(X)) > 4)
    constant = np.tile([0, 0.1, 1e9 / 3, 0.7], (len(X), 1))
    constant[:5, 3] = 50  # It varies only in rows without weight.
    options = {"family": family, "standardize": standardize, "sample_weight": weights}
    for l1_ratio in (1, 0):
        found = coefs(storage(np.hstack([constant, X])), y, l1_ratio=l1_ratio, **options)
        assert not found[..., :4].any()
        assert_allclose(found[..., 4:], coefs(X, y, l1_ratio=l1_ratio, **options), atol=1e-5)


@TALL_AND_WIDE
@pytest.mark.parametrize("l1_ratio", [1, 0])
def test_column_constant_inside_one_fold(shape, l1_ratio, storage):
    X, y = simulate(*shape)
    folds = np.arange(len(X)) % 4
    extra = np.where(folds == 0, 1e3 * y, 0.1)
    with_it, without = (
        riata.cross_validate(storage(columns), y, folds, alphas=[0.05], l1_ratio=l1_ratio)
        for columns in (np.column_stack([X, extra]), X)
    )
    assert_allclose(with_it.predictions[folds == 0], without.predictions[folds == 0], atol=1e-6)


def test_constant_column_is_ordinary_without_intercept_or_scaling(storage):
    X, y = simulate(60, 8)
    options = {"fit_intercept": False, "standardize": False, "penalty_factor": [0] + [1] * 8}
    fit = riata.fit(storage(np.column_stack([np.ones(60), X])), y, 0.05, **options)
    usual = riata.fit(X, y, 0.05, standardize=False)
    assert_allclose(fit.coef, [usual.intercept, *usual.coef], atol=1e-9)


@TALL_AND_WIDE
@pytest.mark.parametrize("l1_ratio", [1, 0.5, 0])
def test_constant_y(shape, l1_ratio, storage):
    X, y = storage(simulate(*shape)[0]), np.full(shape[0], 0.1)
    fits = [
        *riata.fit_path(X, y, 3, l1_ratio=l1_ratio),
        riata.fit(X, y, 0, l1_ratio=l1_ratio),
        riata.cross_validate(X, y, 3, alphas=5, l1_ratio=l1_ratio).best,
    ]
    for fit in fits:
        assert (len(fit.support), fit.gap, fit.intercept) == (0, 0, pytest.approx(0.1))


def test_constant_counts(storage):
    X = storage(simulate(60, 8)[0])
    for fit in riata.fit_path(X, np.full(60, 3), 5, family="poisson"):
        assert (len(fit.support), fit.intercept) == (0, pytest.approx(np.log(3)))


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_one_row(family, storage):
    X = storage([[1.0, 2.0, 0.0]])
    for fit in riata.fit_path(X, [4.0], 3, family=family):
        assert not fit.coef.any()
        assert_allclose(fit.predict(X), [4.0])


def test_one_column(family, storage):
    X, y = simulate(60, 1, family)
    path = riata.fit_path(storage(X), y, 5, family=family)
    assert_optimal(path, X, y, family=family)
    assert path.sizes.tolist() == [0, 1, 1, 1, 1]


@pytest.mark.parametrize("shape", [(60, 8), (200, 170), (30, 60), (30, 300)])
@pytest.mark.parametrize("l1_ratio", [1, 0])
def test_alpha_zero_is_least_squares(shape, l1_ratio, storage):
    X, y = simulate(*shape)
    X[:, -1] = X[:, 0] - X[:, 1]
    with_ones = np.column_stack([np.ones(len(X)), X])
    fitted = with_ones @ np.linalg.lstsq(with_ones, y)[0]
    assert_allclose(riata.fit(storage(X), y, 0, l1_ratio=l1_ratio).predict(X), fitted, atol=1e-8)


def test_alpha_zero_on_polynomial_columns(storage):
    X = np.linspace(0, 1, 80)[:, None] ** np.arange(1, 8)
    assert_allclose(riata.fit(storage(X), 1 + X.sum(axis=1), 0).coef, 1, rtol=1e-5)


def test_without_a_penalty_high_powers_fit_as_well_as_an_orthogonal_basis(family):
    x = np.linspace(1, 5, 200)
    powers, basis = (
        x[:, None] ** np.arange(1, 12),
        np.polynomial.legendre.legvander(x / 2 - 1.5, 11),
    )
    y = respond(np.random.default_rng(0), np.sin(x)[:, None], family)
    best = riata.fit(basis[:, 1:], y, 0, family=family).deviance_ratio
    assert riata.fit(powers, y, 0, family=family).deviance_ratio == pytest.approx(best, abs=1e-7)
    if family == "gaussian":
        assert riata.fit(powers, y, budget=1e15).deviance_ratio == pytest.approx(best, abs=1e-7)


def test_alpha_zero_is_maximum_likelihood(family, storage):
    X, y = simulate(150, 6, family)
    assert_optimal(riata.fit_path(storage(X), y, [0.1, 0], family=family), X, y, family=family)


@pytest.mark.parametrize("shape", [(60, 8), (40, 200)])
def test_integer_weights_repeat_rows(shape, family, storage):
    X, y = simulate(*shape, family)
    weights = np.random.default_rng(0).integers(4, size=len(X))
    X[weights == 0] *= 1e6
    folds, rows = np.arange(len(X)) % 3, np.arange(len(X)).repeat(weights)
    options = {"family": family, "ties": "breslow", "tol": 1e-10, "alphas": 5, "l1_ratio": 0.9}
    weighted = riata.cross_validate(storage(X), y, folds, sample_weight=weights, **options)
    repeated = riata.cross_validate(X[rows], y[rows], folds[rows], **options)
    assert_allclose(weighted.alphas, repeated.alphas)
    assert_allclose(weighted.path.coefs.toarray(), repeated.path.coefs.toarray(), atol=1e-5)
    assert_allclose([weighted.mean, weighted.se], [repeated.mean, repeated.se], rtol=1e-4)
    assert weighted.path[-1].deviance_ratio == pytest.approx(repeated.path[-1].deviance_ratio)


def untidy(X, layout):
    """Each entry split in two, in no order, with stored zeros and 64-bit indices."""
    tidy = layout(X + 0.125 * (X == 0))
    tidy.data[tidy.data == 0.125] = 0
    pairs = itertools.pairwise(tidy.indptr)
    order = np.concatenate([np.tile(np.arange(start, stop)[::-1], 2) for start, stop in pairs])
    matrix = layout((tidy.data[order] / 2, tidy.indices[order], 2 * tidy.indptr), shape=X.shape)
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64)
    return matrix


@TALL_AND_WIDE
@pytest.mark.parametrize("layout", [sp.csr_array, sp.csc_array, sp.csc_matrix])
def test_untidy_sparse_input(shape, layout):
    X, y = simulate(*shape)
    matrix = untidy(X, layout)
    before = matrix.data.copy(), matrix.indices.copy(), matrix.indptr.copy()
    assert_allclose(coefs(matrix, y), coefs(X, y), atol=1e-8)
    for now, then in zip((matrix.data, matrix.indices, matrix.indptr), before, strict=True):
        assert_array_equal(now, then, strict=True)


@pytest.mark.parametrize("dtype", [float, np.int8, bool])
@pytest.mark.parametrize("layout", ["coo", "csr", "lil", "dok", "bsr", "dia"])
def test_sparse_formats(layout, dtype):
    X, y = simulate(40, 8)
    X = (10 * X).astype(dtype)
    assert_allclose(coefs(sp.coo_array(X).asformat(layout), y), coefs(1.0 * X, y), atol=1e-8)


def read_only(values):
    return np.broadcast_to(values, values.shape)


DENSE_FORMS = {
    "read-only": read_only,
    "fortran": np.asfortranarray,
    "strided": lambda values: values.repeat(2, axis=-1)[..., ::2],
    "reversed": lambda values: values[::-1].copy()[::-1],
    "big-endian": lambda values: values.astype(">f8"),
    "half": lambda values: values.astype(np.float16),
    "integer": lambda values: values.astype(np.uint8),
    "boolean": lambda values: values > 3,
    "object": lambda values: values.astype(object),
    "list": np.ndarray.tolist,
}


@TALL_AND_WIDE
@pytest.mark.parametrize("form", DENSE_FORMS.values(), ids=DENSE_FORMS)
def test_dense_forms(shape, form):
    X, y = simulate(*shape)
    rng = np.random.default_rng(0)
    arrays = X, y, rng.random(len(y)), rng.random(len(y))
    given = [form(np.round(np.abs(10 * values))) for values in arrays]
    plain = [np.array(values, float, order="C") for values in given]
    found, expected = (
        coefs(X, y, [0.1, 0.05], sample_weight=weights, offset=offset, l1_ratio=0.9)
        for X, y, weights, offset in (given, [values.copy() for values in plain])
    )
    assert expected.any()
    assert_allclose(found, expected, atol=1e-7)
    for now, then in zip(given, plain, strict=True):
        assert_array_equal(np.array(now, float), then)


@TALL_AND_WIDE
def test_memory_mapped(shape, family, tmp_path):
    X, y = simulate(*shape, family)
    np.save(tmp_path / "X.npy", X)
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    assert_allclose(coefs(mapped, read_only(y), family=family), coefs(X, y, family=family))


@TALL_AND_WIDE
@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("call", [riata.fit_path, riata.cross_validate])
def test_unusable_entry_of_X(shape, bad, call, family, storage):
    X, y = simulate(*shape, family)
    X[17, 5] = bad
    with pytest.raises(ValueError, match=r"X .*row 17, column 5"):
        call(storage(X), y, family=family)


@TALL_AND_WIDE
def test_unusable_entry_in_a_row_without_weight(shape, storage):
    """Refusing it and ignoring it are both safe, but it must not spread."""
    X, y = simulate(*shape)
    weights = np.arange(len(X)) != 17
    X[17, 0] = np.nan
    try:
        outcome = coefs(storage(X), y, sample_weight=weights)
    except ValueError as error:
        outcome = str(error)
    if isinstance(outcome, str):
        assert "row 17, column 0" in outcome
    else:
        assert_allclose(outcome, coefs(X[weights], y[weights]), atol=1e-8)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("name", ["y", "sample_weight", "offset"])
def test_unusable_entry_of_a_vector(name, bad, family):
    X, y = simulate(40, 5, family)
    given = {"y": 1.0 * y, "sample_weight": np.ones(40), "offset": np.zeros(40)}
    given[name][17] = bad
    with pytest.raises(ValueError, match=rf"^{name} .*row 17"):
        riata.fit(X, alpha=0.1, family=family, **given)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"sample_weight": 1 - 2 * np.eye(40)[7]}, "sample_weight is negative in row 7"),
        ({"sample_weight": np.zeros(40)}, "sample_weight is zero in every row"),
        ({"sample_weight": np.ones(39)}, "sample_weight has 39 rows, but X has 40"),
        ({"offset": np.ones(41)}, "offset has 41 rows"),
        ({"y": np.ones(39)}, "y has 39 rows"),
        ({"X": np.ones((0, 5))}, "X is empty"),
        ({"X": sp.csr_array((40, 0))}, "X is empty"),
        ({"X": np.ones(40)}, "X must have two dimensions"),
        ({"X": np.ones((40, 5), complex)}, "X must hold real numbers"),
        ({"alpha": -1}, "alpha must be"),
        ({"alpha": np.nan}, "alpha must be"),
        ({"l1_ratio": 1.5}, "l1_ratio must be"),
        ({"penalty_factor": [1, 1, -1, 1, 1]}, "penalty_factor .* column 2"),
        ({"penalty_factor": [1, 1]}, "penalty_factor must be"),
        ({"bounds": (1, 2)}, "bounds must contain 0"),
        ({"family": "gamma"}, "family must be one of"),
        ({"tol": 0}, "tol must be"),
        ({"random_state": -1}, "random_state must be"),
        ({"X": "table.csv"}, "not a str"),
        ({"X": 1e-170 * np.eye(40, 5), "standardize": False}, "X is too small to square"),
        ({"X": sp.eye_array(40, 5) * np.nan, "missing": "impute"}, "cannot fill a sparse matrix"),
        ({"y": "price"}, "not its name"),
        ({"y": ["a", "b"] * 20}, "give family='binomial'"),
        ({"y": 1e200 * np.arange(40), "family": "poisson"}, "y is too large to square"),
        ({"y": np.arange(40) % 30, "family": "multinomial"}, "looks continuous"),
    ],
)
def test_bad_argument_is_named(given, message):
    X, y = simulate(40, 5)
    with pytest.raises(ValueError, match=message):
        riata.fit(**{"X": X, "y": y, "alpha": 0.1} | given)


@pytest.mark.parametrize(("name", "hint"), [("n_alphas", "take alphas"), ("tool", "mean 'tol'")])
def test_an_unknown_option_gets_a_hint(name, hint):
    with pytest.raises(TypeError, match=hint):
        riata.fit_path(*simulate(40, 5), **{name: 1})


@pytest.mark.parametrize("name", ["y", "cv", "groups"])
@pytest.mark.parametrize(
    "labels",
    [
        ["a", "b", None, "a"] * 5,
        ["a", "b", np.nan, "a"] * 5,
        np.ma.masked_equal([0, 1, 2, 0] * 5, 2),
        np.array([0, 1, "NaT", 0] * 5, "datetime64[D]"),
    ],
    ids=["None", "NaN among words", "masked", "NaT"],
)
def test_a_missing_label_is_no_label(labels, name):
    X, y = simulate(20, 3, "binomial")
    with pytest.raises(ValueError, match=rf"^{name} .*missing.* in row 2"):
        riata.cross_validate(X, **{"y": y, name: labels}, family="binomial")


def test_a_tiny_column_is_no_obstacle_where_it_cannot_matter():
    X, y = simulate(40, 5)
    fit = riata.fit(X * [1, 1, 1, 1, 1e-170], y, 0.1, standardize=False)
    assert_allclose(fit.coef, [*riata.fit(X[:, :4], y, 0.1, standardize=False).coef, 0])
    assert riata.fit(np.c_[X, np.full(40, 1e-170)], y, 0.1).coef[5] == 0


def separated(family):
    """Column 0 orders the outcomes perfectly, or marks rows that are sure to count nothing."""
    X, y = simulate(60, 4, family, density=1)
    rank = X[:, 0].argsort().argsort()
    if family == "poisson":
        X[:, 0] = (y == 0) & (rank < 40)
        return X, y
    if family == "cox":
        return X, np.column_stack([rank, y[:, 1]])
    return X, rank // (30 if family == "binomial" else 20)


@pytest.mark.parametrize("family", ["binomial", "multinomial", "poisson", "cox"])
def test_separation(family, storage):
    X, y = separated(family)
    with pytest.raises(ValueError, match="separation"):
        riata.fit(storage(X), y, 0, family=family)
    for call in (riata.fit_path, riata.cross_validate):
        with pytest.raises(ValueError, match="separation"):
            call(storage(X), y, alphas=[0.1], family=family, penalty_factor=[0, 1, 1, 1])
    assert_optimal(riata.fit_path(storage(X), y, 10, family=family), X, y, family=family)
    bounded = {"family": family, "bounds": (-2, 2)}
    assert_optimal([riata.fit(storage(X), y, 0, **bounded)], X, y, **bounded)


def test_separation_of_only_some_rows(storage):
    X, y = simulate(200, 4, "binomial")
    X[:, 0] = (y == 1) & (np.arange(200) < 10)
    with pytest.raises(ValueError, match="separation"):
        riata.fit(storage(X), y, 0, family="binomial")


def test_near_separation_is_fitted(storage):
    X = np.linspace(-1, 1, 200)[:, None]
    y = X[:, 0] > 0
    y[[99, 100]] = True, False
    assert_optimal([riata.fit(storage(X), y, 0, family="binomial")], X, y, family="binomial")


@pytest.mark.parametrize("family", ["binomial", "multinomial"])
def test_separable_classes_at_a_tiny_alpha(family, storage):
    X, y = separated(family)
    assert_optimal([riata.fit(storage(X), y, 1e-7, family=family)], X, y, family=family)


@pytest.mark.parametrize("unit", [1e-9, 1e12])
def test_very_large_and_very_small_counts(unit, storage):
    X, y = simulate(80, 8, "poisson")
    plain, scaled = (riata.fit_path(storage(X), y * u, 10, family="poisson") for u in (1, unit))
    assert_allclose(scaled.coefs.toarray(), plain.coefs.toarray(), atol=1e-4)
    y[0] = 10**9
    assert_optimal(riata.fit_path(storage(X), y, 10, family="poisson"), X, y, family="poisson")


@pytest.mark.parametrize("family", ["binomial", "multinomial"])
def test_one_class_is_named(family):
    X = simulate(20, 3)[0]
    with pytest.raises(ValueError, match="one class, 'well'"):
        riata.fit(X, ["well"] * 20, 0.1, family=family)
    with pytest.raises(ValueError, match="one class, 'well'"):
        riata.fit(X, ["well", "ill"] * 10, 0.1, family=family, sample_weight=[1, 0] * 10)


def test_elastic_net_on_prices(storage):
    X, y = simulate(100, 12)
    units, dollars = (
        riata.cross_validate(storage(X), y * unit, 5, l1_ratio=0.5).best for unit in (1, 1e5)
    )
    assert_allclose(dollars.coef / 1e5, units.coef, atol=1e-6)
    assert dollars.deviance_ratio > 0.3
    assert Objective(X, 1e5 * y, l1_ratio=0.5).violation(dollars) < 1e-3


def test_descent_on_dependent_columns_selects_fewer_than_there_are_rows():
    rng = np.random.default_rng(0)
    X = 1.0 * (rng.random((200, 2000)) < 0.01)
    y = X[:, :20].sum(axis=1) + rng.standard_normal(200)
    fit = riata.fit(sp.csr_array(X), y, 1e-4)
    assert_optimal([fit], X, y)
    assert len(fit.support) < 200


def test_a_large_logistic_model_keeps_one_of_each_pair_of_twins(storage):
    X, y = simulate(200, 500, "binomial")
    twice, once = (riata.fit(storage(it), y, 1e-3, family="binomial") for it in (np.c_[X, X], X))
    assert_array_equal(np.sort(twice.support % 500), once.support)


@pytest.mark.parametrize(
    ("apart", "alpha"), [(1e-7, 1e-8), (1e-8, 1e-10), (1e-9, 1e-16), (1e-8, 0)]
)
def test_columns_that_agree_to_many_digits(apart, alpha, storage):
    """The check takes the twins' difference for a column, which leaves nothing ill-conditioned."""
    Z, (small, noise) = simulate(100, 3)[0], np.random.default_rng(0).standard_normal((2, 100))
    X, y = np.column_stack([Z, Z[:, 0] + apart * small]), Z.sum(axis=1) + small + 0.1 * noise
    fit = riata.fit(storage(X), y, alpha)
    change = np.eye(4)
    change[[0, 3], 3] = -1 / apart, 1 / apart
    A = np.column_stack([Z, (X[:, 3] - X[:, 0]) / apart])
    A -= A.mean(axis=0)
    restoring = alpha * X.std(axis=0) * np.sign(fit.coef) @ change
    exact = np.linalg.solve(A.T @ A, A.T @ y - 100 * restoring)
    assert_allclose(fit.coef, change @ exact, rtol=1e-5)
    assert_allclose(fit.predict(X), A @ exact + y.mean(), atol=1e-5)


@pytest.mark.parametrize("options", [{}, {"l1_ratio": 0.5}, {"bounds": (-1e3, 1e3)}])
def test_a_polynomial_of_high_degree_at_tiny_alphas(options):
    x, noise = np.linspace(1, 5, 100), np.random.default_rng(0).standard_normal(100)
    X, y = x[:, None] ** np.arange(1, 16), np.sin(x) + 0.15 * noise
    path = riata.fit_path(X, y, [1e-8, 1e-10, 1e-15], **options)
    assert_optimal(path, X, y, **options)
    errors = ((path.predict(X) - y) ** 2).sum(axis=1)
    assert (np.diff(errors) < -1e-3).all()


def test_n_features_with_columns_in_very_different_units():
    X, y = simulate(100, 8)
    X[:, 0] *= 1e8
    assert len(riata.fit(X, y, n_features=3, standardize=False).support) == 3
