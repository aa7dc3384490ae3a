"""A data frame gives the model of its dense one-hot matrix, which these tests build by hand."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from conftest import respond
from numpy.testing import assert_allclose
from optimality import assert_optimal

import riata
from riata.designs import table
from riata.tables.suspects import suspects

LIBRARIES = {
    "pandas": lambda frame: frame,
    "pandas, nullable": lambda frame: frame.convert_dtypes(),
    "pandas, Arrow": lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
    "pandas, objects": lambda frame: frame.astype(object),
    "pandas, categorical": lambda frame: frame.astype({"town": "category"}),
    "Polars": pl.from_pandas,
    "Polars, categorical": lambda frame: pl.from_pandas(frame).cast({"town": pl.Categorical}),
    "Polars, enum": lambda frame: pl.from_pandas(frame).cast(
        {"town": pl.Enum(["Zürich", "unused", "Colo", "Boone", "Ames"])}
    ),
    "Arrow": pa.Table.from_pandas,
    "Arrow, record batch": pa.RecordBatch.from_pandas,
    "Arrow, chunks of dictionaries": lambda frame: pa.concat_tables(
        pa.Table.from_pandas(part.astype({"town": "category"}), preserve_index=False)
        for part in (frame[:2], frame[2:])
    ),
}
IMPUTE = {"missing": "impute"}
EXACT = {"tol": 1e-12}


def houses(n=120, gaps=False, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "area": rng.normal(150, 40, n),
            "town": rng.choice(["Ames", "Boone", "Colo", "Zürich"], n, p=[0.4, 0.3, 0.2, 0.1]),
            "rooms": rng.integers(1, 7, n),
            "heating": rng.choice(["gas", "oil"], n),
            "garden": rng.random(n) < 0.4,
            "age": rng.exponential(20, n),
        }
    )
    for name in ("area", "town", "rooms") * gaps:
        frame[name] = frame[name].mask(rng.random(n) < 0.15)
    return frame


def one_hot(frame, weights=None):
    """The encoded table, with gaps filled by means under the weights, and each column's scale."""
    weights = np.ones(len(frame)) if weights is None else weights
    columns, gaps, scales = {}, {}, {}
    for name, column in frame.items():
        known = column.notna().to_numpy()
        if column.dtype.kind in "if":
            mean = np.average(column[known], weights=weights[known])
            columns[name] = column.fillna(mean)
            scales[name] = np.average((columns[name] - mean) ** 2, weights=weights) ** 0.5
            if not known.all():
                gaps[f"{name} (missing)"] = ~known
            continue
        made = {f"{name}={level}": column == level for level in sorted(set(column[known]))}
        if not known.all():
            made[f"{name} (missing)"] = ~known
        columns |= dict(list(made.items())[len(made) == 2 :])
    encoded = pd.DataFrame(columns | gaps).astype(float)
    return encoded, np.array([scales.get(name, 0.5) for name in encoded])


def outcome(frame, family="gaussian", outputs=1):
    return respond(np.random.default_rng(1), one_hot(frame)[0].to_numpy(), family, outputs)


def by_hand(frame, y, alphas, weights=None, **options):
    """The path of the dense matrix, whose coefficients are in units of the scales."""
    encoded, scales = one_hot(frame, weights)
    X = encoded.to_numpy() / scales
    options |= {"standardize": False, "sample_weight": weights}
    return riata.fit_path(X, y, alphas, **options, **EXACT), X


@pytest.fixture(params=["dense", "sparse"])
def working_set(request, monkeypatch):
    """Both forms in which a table hands its columns to the solvers."""
    monkeypatch.setattr(table, "is_mostly_zero", lambda *shape: request.param == "sparse")


@pytest.mark.usefixtures("working_set")
@pytest.mark.parametrize("weighted", [False, True])
def test_path_is_that_of_the_one_hot_matrix(family, weighted):
    frame = houses(gaps=True)
    y = outcome(frame, family)
    weights = np.random.default_rng(2).integers(4, size=len(y)) if weighted else None
    path = riata.fit_path(frame, y, 8, family=family, sample_weight=weights, **IMPUTE, **EXACT)
    expected, X = by_hand(frame, y, path.alphas, weights, family=family)
    assert path[0].names == tuple(one_hot(frame)[0])
    assert path.sizes[0] == 0 < path.sizes[1]
    assert_allclose(path.predict(frame), expected.predict(X), rtol=1e-4, atol=1e-5)


@pytest.mark.usefixtures("working_set")
@pytest.mark.parametrize(
    "options",
    [{}, {"l1_ratio": 0.3}, {"l1_ratio": 0}, {"fit_intercept": False}, {"bounds": (0, np.inf)}],
    ids=str,
)
@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_optimality_conditions_hold(family, options):
    frame = houses(gaps=True)
    y, options = outcome(frame, family), options | {"family": family, "standardize": False}
    path = riata.fit_path(frame, y, [0.3, 0.03, 0.003], **options, **IMPUTE, **EXACT)
    assert_optimal(path, one_hot(frame)[0].to_numpy(), y, **options)


@pytest.mark.usefixtures("working_set")
def test_several_responses_and_their_names():
    frame = houses(gaps=True)
    y = pd.DataFrame(outcome(frame, outputs=2), columns=["price", "rent"])
    fit = riata.fit(frame, y, 0.05, **IMPUTE, **EXACT)
    expected, X = by_hand(frame, y.to_numpy(), [0.05])
    assert fit.context.targets == ("price", "rent")
    assert_allclose(fit.predict(frame), expected[0].predict(X), atol=1e-5)


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("n", [120, 5000])
def test_every_library_gives_the_same_model(library, n):
    frame, convert = houses(n, gaps=True), LIBRARIES[library]
    y = outcome(frame)
    expected, fit = (riata.fit(X, y, 0.02, **IMPUTE) for X in (frame, convert(frame)))
    assert fit.coefficients == pytest.approx(expected.coefficients)
    assert_allclose(expected.predict(convert(frame)), fit.predict(frame))
    assert frame.equals(houses(n, gaps=True))


@pytest.mark.usefixtures("working_set")
@pytest.mark.parametrize(
    ("family", "measure", "weighted"),
    [
        ("gaussian", "mse", False),
        ("gaussian", "mse", True),
        ("gaussian", "mae", False),
        ("binomial", "deviance", False),
        ("poisson", "deviance", True),
        ("multinomial", "deviance", False),
    ],
)
def test_each_fold_imputes_from_its_own_training_rows(family, measure, weighted):
    frame, folds, alphas = houses(gaps=True), np.arange(120) % 3, [0.1, 0.01]
    y = outcome(frame, family)
    frame["area"] += 60 * folds  # So the folds' means differ, and a leak would show.
    weights = 1.0 + np.arange(120) % 4 * weighted
    options = {"family": family, "sample_weight": weights if weighted else None} | IMPUTE | EXACT
    cv = riata.cross_validate(frame, y, folds, alphas=alphas, measure=measure, **options)

    expected = np.empty((2, *cv.predictions.shape))
    for fold in range(3):
        path, X = by_hand(frame, y, alphas, weights * (folds != fold), family=family)
        expected[:, folds == fold] = path.predict(X[folds == fold])
    assert_allclose(cv.predictions, expected[cv.positions[cv.rule]], rtol=1e-4, atol=1e-5)
    if family == "gaussian":
        errors = np.abs(expected - y) ** (2 if measure == "mse" else 1)
        assert_allclose(cv.mean, np.average(errors, 1, weights), rtol=1e-6)


@pytest.mark.usefixtures("working_set")
@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_columns_and_levels_that_one_fold_alone_knows(family):
    frame, folds = houses(), np.arange(120) % 3
    y = outcome(frame, family)
    frame["age"] = frame["age"].where(folds == 0)
    frame["town"] = frame["town"].mask(np.arange(120) == 0, "Story")
    frame["unknown"] = np.nan
    options = {"family": family} | IMPUTE | EXACT
    cv = riata.cross_validate(frame, y, folds, alphas=[0.01], **options)
    alone = riata.fit(frame[folds > 0], y[folds > 0], 0.01, **options)
    with pytest.warns(riata.DataWarning):
        assert_allclose(cv.predictions[folds == 0], alone.predict(frame[folds == 0]), atol=1e-5)


@pytest.mark.usefixtures("working_set")
@pytest.mark.parametrize(("scale", "shift"), [(1e-8, 0), (1e8, 0), (1, 1e9)])
def test_units_do_not_matter(scale, shift):
    frame = houses(gaps=True)
    y, moved = outcome(frame), frame.assign(area=frame["area"] * scale + shift)
    plain, other = (riata.cross_validate(X, y, 3, alphas=10, **IMPUTE) for X in (frame, moved))
    assert_allclose(other.mean, plain.mean, rtol=1e-5)
    assert_allclose(other.best.predict(moved), plain.best.predict(frame), atol=1e-5)


def test_weight_of_zero_is_no_row():
    frame = houses(gaps=True)
    y, kept = outcome(frame), (frame["town"] != "Colo") & frame["area"].notna()
    weighted = riata.fit(frame, y, 0.02, sample_weight=kept, **IMPUTE)
    dropped = riata.fit(frame[kept], y[kept], 0.02, **IMPUTE)
    assert weighted.names == dropped.names
    assert_allclose(weighted.coef, dropped.coef, atol=1e-8)


def test_level_seen_once_is_not_selected_for_its_outlier():
    frame = houses()
    y = outcome(frame)
    frame.loc[0, "town"], y[0] = "Story", y[0] + 6
    assert "town=Story" not in riata.fit(frame, y, 0.15).coefficients
    assert "town=Story" in riata.fit(one_hot(frame)[0], y, 0.15).coefficients


def test_many_levels_need_no_dense_matrix():
    codes = np.arange(150_000) % 70_000  # One-hot, that would be 84 GB.
    frame = pl.DataFrame({"shop": codes}).select(pl.format("s{}", "shop"))
    fit = riata.fit(frame, 1.0 * (codes == 69_999), 1e-5)
    assert list(fit.coefficients) == ["shop=s69999"]


def test_arrays_can_be_imputed_too():
    frame = houses(gaps=True)[["area", "rooms", "age"]]
    y = outcome(frame)
    named, unnamed = (riata.fit(X, y, 0.01, **IMPUTE) for X in (frame, frame.to_numpy()))
    assert unnamed.names == ("x0", "x1", "x2", "x0 (missing)", "x1 (missing)")
    assert_allclose(unnamed.predict(frame.to_numpy()), named.predict(frame))


def test_first_gap_at_prediction_gets_the_training_mean():
    frame = houses()
    for X in (frame, frame[["area", "age"]]):
        fit = riata.fit(X, outcome(frame), 0.01, **IMPUTE)
        filled = X.assign(area=X["area"].mean())
        assert_allclose(fit.predict(X.assign(area=None)), fit.predict(filled))


def test_options_by_name():
    frame = houses()
    y = outcome(frame)
    fit = riata.fit(frame, y, 10.0, penalty_factor={" AGE": 0, "town=Colo": 0})
    assert set(fit.coefficients) == {"age", "town=Colo"}
    fit = riata.fit(frame, y, 0.001, penalty_factor=pd.Series({"town": np.inf, "town=Ames": 1}))
    assert [name for name in fit.coefficients if "town" in name] == ["town=Ames"]
    for bounds in ({"area": (-1e-3, 1e-3)}, ({"area": -1e-3}, {"area": 1e-3})):
        assert abs(riata.fit(frame, y, 0.001, bounds=bounds).coefficients["area"]) == 1e-3
    by_position = riata.fit(frame, y, 0.001, penalty_factor=[1, np.inf, 1, 1, 1, 1])
    assert not any("town" in name for name in by_position.coefficients)


@pytest.mark.usefixtures("working_set")
@pytest.mark.parametrize(
    ("given", "labels"),
    [
        ("columns", "a tttt t r h g e ar"),
        ({"town": "place", "age": "place"}, "a tttt t r h g t 12"),
        (list("atahge"), "a tttt t a h g e aa"),
    ],
    ids=["columns", "by name", "by position"],
)
def test_groups(given, labels):
    frame = houses(gaps=True)
    y, alphas = outcome(frame), [0.3, 0.1, 0.02]
    path = riata.fit_path(frame, y, alphas, feature_groups=given, **IMPUTE, **EXACT)
    expected, X = by_hand(frame, y, alphas, feature_groups=list(labels.replace(" ", "")))
    assert_allclose(path.predict(frame), expected.predict(X), atol=1e-5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"penalty_factor": {"aera": 0}}, "penalty_factor: .*'aera'. Did you mean 'area'"),
        ({"penalty_factor": {"age": -1}}, "negative or NaN in column 'age'"),
        ({"penalty_factor": [1, 2]}, "one number, or 6"),
        ({"bounds": {"age": (1, 2)}}, "contain 0.*'age'"),
        ({"feature_groups": "rows"}, "labels or 'columns'"),
    ],
)
def test_bad_options_name_the_column(options, message):
    with pytest.raises(ValueError, match=message):
        riata.fit(houses(), np.arange(120), 0.1, **options)


@pytest.mark.parametrize("columns", [slice(None), ["area", "rooms", "age"]], ids=["mixed", "plain"])
def test_prediction_matches_columns_by_name(columns):
    frame = houses().loc[:, columns]
    fit = riata.fit(frame, outcome(frame), 0.01)
    expected = fit.predict(frame)
    shuffled = frame.iloc[:, ::-1].assign(note=datetime.date(2020, 1, 1))
    assert_allclose(fit.predict(shuffled), expected)
    assert_allclose(fit.predict(frame.rename(columns={"area": " AREA"})), expected)
    assert_allclose(fit.predict(frame.astype(str)), expected)
    assert_allclose(fit.predict(frame[:1]), expected[:1])
    with pytest.raises(ValueError, match="lacks 'rooms'"):
        fit.predict(frame.drop(columns="rooms"))
    with pytest.raises(ValueError, match=r"'age' must hold numbers, but has 'old' in row 0"):
        fit.predict(frame.assign(age="old"))
    with pytest.raises(ValueError, match=r"missing .* row 0, column 'age'"):
        fit.predict(frame.assign(age=np.nan))


def test_new_category_has_no_effect_and_gets_a_notice():
    frame = houses()
    fit = riata.fit(frame, outcome(frame), 0.01)
    encoded = one_hot(frame)[0]
    encoded.loc[:, encoded.columns.str.startswith("town")] = 0
    with pytest.warns(riata.DataWarning, match="'town' has 'Story' in 120 of 120 rows"):
        predicted = fit.predict(frame.assign(town="Story"))
    assert_allclose(predicted, encoded @ fit.coef + fit.intercept)
    with pytest.raises(ValueError, match="must be one too"):
        fit.predict(encoded.to_numpy())


def test_levels_match_whatever_their_type():
    codes = np.arange(60) % 3 + 7
    fit = riata.fit(pd.DataFrame({"code": pd.Categorical(codes)}), codes**2, 0.01)
    expected = fit.predict(pd.DataFrame({"code": ["7", "8", "9"]}))
    assert_allclose(expected, [49, 64, 81], atol=0.1)
    for values in ([7, 8, 9], [7.0, 8.0, 9.0], ["007", " 8", "9.0"]):
        assert_allclose(fit.predict(pl.DataFrame({"code": values})), expected)


def test_made_names_never_collide():
    frame = pd.DataFrame({"a": list("xyz") * 4, "a=x": np.arange(12.0)})
    assert riata.fit(frame, np.arange(12), 0.1).names == ("a=x'", "a=y", "a=z", "a=x")


@pytest.mark.parametrize("library", ["pandas", "Polars", "Arrow"])
@pytest.mark.parametrize("columns", [slice(None), ["area", "rooms"]], ids=["mixed", "plain"])
def test_gaps_are_an_error_that_names_the_columns_and_the_option(library, columns):
    frame = LIBRARIES[library](houses(gaps=True).loc[:, columns])
    with pytest.raises(ValueError, match=r"row \d+, column 'area'.*'rooms'.*missing=\"impute\""):
        riata.cross_validate(frame, np.arange(120))


AMOUNTS = [str(amount % 40 + 1) for amount in range(119)]
DAYS = pd.date_range("2020-01-01", periods=120)


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ([*AMOUNTS, "ask"], "holds numbers, but has 'ask' in row 119"),
        ([*AMOUNTS, ""], "holds numbers, but has '' in row 119"),
        ([*map(float, AMOUNTS), "?"], r"holds numbers, but has '\?' in row 119"),
        ([f"${amount}.50" for amount in [*AMOUNTS, 1]], "stored as text"),
        ([f"house {row}" for row in range(120)], "120 different values in 120 rows"),
        (DAYS, "dates"),
        (DAYS.strftime("%d/%m/%Y"), "dates"),
        ([np.inf] + [1.0] * 119, "infinite in row 0"),
        ([[1, 2]] * 120, "neither numbers nor text"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_senseless_columns_are_refused(column, message):
    with pytest.raises(ValueError, match=message) as error:
        riata.fit(houses().assign(odd=column), np.arange(120), 0.1, **IMPUTE)
    assert "'odd'" in str(error.value)


@pytest.mark.parametrize("text", [{}, {"none": None, "word": "a"}], ids=["plain", "mixed"])
@pytest.mark.parametrize(
    "types",
    [
        (pl.UInt64, pl.Int64),
        (pl.Int128, pl.Int8),
        (pl.Float32, pl.Int32),
        (pl.Float16, pl.Int16),
        (pl.Decimal(20, 2), pl.Float64),
        (pl.Decimal(20, 2), pl.Int64),
    ],
    ids=str,
)
def test_any_mix_of_number_types(types, text):
    X = np.random.default_rng(0).integers(100, size=(5000, 2))
    frame = pl.DataFrame(X, ["a", "b"]).cast(dict(zip("ab", types, strict=True)))
    frame = frame.with_columns(**{name: pl.lit(value) for name, value in text.items()})
    y = X @ [1, 2]
    assert_allclose(riata.fit(frame, y, 0.1, **IMPUTE).coef[:2], riata.fit(X, y, 0.1).coef)


@pytest.mark.parametrize("library", ["pandas", "Polars", "Arrow"])
def test_declared_categories_and_decimals_are_taken_as_they_are(library):
    prices = [None, *map(Decimal, AMOUNTS)]
    frame = pd.DataFrame({"code": pd.Categorical([*AMOUNTS, "ask"]), "price": prices})
    names = riata.fit(LIBRARIES[library](frame), np.arange(120), 0.1, **IMPUTE).names
    levels = (f"code={code}" for code in [*range(1, 41), "ask"])
    assert names == (*levels, "price", "price (missing)")


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (pl.LazyFrame({"a": [1, 2]}), "lazy"),
        (pd.DataFrame([[1, 2], [3, 4]], columns=["a", "a"]), "'a'"),
        (pd.DataFrame([[1, 2], [3, 4]], columns=[1, "1"]), "read the same"),
        (pd.DataFrame({"a": []}), "empty"),
    ],
)
def test_unusable_frames(frame, message):
    with pytest.raises(ValueError, match=message):
        riata.fit(frame, [1, 2], 0.1)


def test_stray_word_in_the_target_is_found():
    with pytest.raises(ValueError, match=r"y must hold only numbers.*'ask' in row 119"):
        riata.fit(houses(), pd.Series([*AMOUNTS, "ask"]), 0.1)


@pytest.mark.parametrize(
    "library", ["pandas", "pandas, nullable", "pandas, Arrow", "Polars", "Arrow"]
)
def test_suspects(library):
    frame = houses(gaps=True).assign(
        order=np.arange(120),
        parcel_id=np.arange(120) ** 3,
        price=np.arange(120) ** 3,
        zip=["01234", "90210"] * 60,
        owner=[f"owner {row}" for row in range(120)],
        sold=DAYS,
        day=20240101 + np.arange(120) % 28,
        revenue=20240101 + np.arange(120) % 60,
        agent_id=np.arange(120) // 4,
        rent=45000 + np.arange(120) // 4,
        **{"Sale Date": 45000 + np.arange(120) // 4},
    )
    assert {name: it.kind for name, it in suspects(LIBRARIES[library](frame)).items()} == {
        "order": "integer identifier",
        "parcel_id": "integer identifier",
        "day": "integer date",
        "Sale Date": "integer date",
        "agent_id": "shared identifier",
        "owner": "identifier",
        "sold": "date",
    }
