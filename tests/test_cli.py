"""`riata fit` and `riata predict` give the library's answers, from files."""

import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import scipy.sparse as sp
from cli_support import houses, shell_fixture  # noqa: F401
from sklearn.datasets import dump_svmlight_file

import riata
from riata.cli.sample import Sample
from riata.cli.splits import set_aside

FEATURES = ["size", "age", "noise", "town"]
ROWS = np.arange(150)


def same_model(printed, model):
    assert printed["alpha"] == pytest.approx(model.alpha)
    assert printed["intercept"] == pytest.approx(model.intercept)
    assert list(printed["coefficients"]) == list(model.coefficients)
    np.testing.assert_allclose(
        *(list(it.values()) for it in (printed["coefficients"], model.coefficients)), 1e-6
    )


def test_a_table_with_gaps_goes_to_a_model_and_to_predictions(shell):
    table = houses().with_columns(id=pl.Series([f"0{i}" for i in ROWS]), sold=pl.date(2020, 1, 1))
    table[[3, 9], "price"], table[[5, 6, 7], "size"], table[8, "town"] = None, None, None
    table.write_csv("houses.csv")
    printed = shell.fit("houses.csv --target PRICE --model m.json")
    known = table.drop_nulls("price")
    cv = riata.cross_validate(known[FEATURES], known["price"], missing="impute")
    same_model(printed, cv.best)
    assert (printed["n_rows"], printed["rows_dropped"]) == (148, 2)
    assert printed["held_out"]["model"]["rmse"] == pytest.approx(cv.score**0.5)
    for said in (
        "identifier: 'id'",
        "dates: 'sold'",
        "Dropped 2 rows",
        "Imputed 3",
        "1 gap in text",
    ):
        assert said in " ".join(printed["notices"])

    assert "noise" not in printed["coefficients"]
    table.select("town", "id", "age", SIZE="size").write_csv("new.csv")
    shell.ok("predict m.json new.csv --copy id --out p.csv")
    written = pl.read_csv("p.csv", schema_overrides={"id": pl.String})
    assert written["id"].equals(table["id"])
    np.testing.assert_allclose(written["prediction"], cv.best.predict(table[FEATURES]))


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("--alpha 2 --no-intercept", {"alphas": [2], "fit_intercept": False}),
        ("--n-features 2 --cv 3", {"n_features": 2, "cv": 3}),
        (
            "--l1-ratio 0.5,0.9 --alphas 9 --rule min",
            {"l1_ratio": [0.5, 0.9], "alphas": 9, "rule": "min"},
        ),
        (
            "--no-standardize --measure mae --seed 4",
            {"standardize": False, "measure": "mae", "random_state": 4},
        ),
        ("--keep Noise --penalty-factor age=3", {"penalty_factor": {"noise": 0, "age": 3}}),
        ("--bounds 0: --bounds size=0:1", {"bounds": (0, {"size": 1})}),
        ("--whole-columns --max-features 2", {"feature_groups": "columns", "max_features": 2}),
        ("--feature-group size,noise", {"feature_groups": {"size": 0, "noise": 0}}),
        ("--weight extra", {"sample_weight": 1 + ROWS % 5}),
        ("--offset extra", {"offset": 1 + ROWS % 5}),
        ("--group extra", {"groups": ROWS % 5}),
        ("--fold-column extra", {"cv": ROWS % 5}),
    ],
)
def test_flags_are_the_librarys_options(shell, flags, options):
    table = houses().with_columns(extra=1 + ROWS % 5)
    table.write_csv("houses.csv")
    printed = shell.fit(f"houses.csv --target price --drop extra {flags}")
    cv = riata.cross_validate(table[FEATURES], table["price"], **options)
    same_model(printed, cv.best)
    assert printed["score"] == pytest.approx(cv.score)


@pytest.mark.parametrize(("cuts", "family"), [([170], "binomial"), ([140, 200], "multinomial")])
def test_a_text_target_means_classes(shell, cuts, family):
    table = houses()
    labels = np.array(["low", "mid", "top"])[np.digitize(table["price"], cuts)]
    table.with_columns(price=labels).write_csv("houses.csv")
    printed = shell.fit("houses.csv --target price --alpha 0.03 --model m.json")
    model = riata.fit(table[FEATURES], labels, 0.03, family=family)
    same_model(printed, model)
    written = shell.predict("m.json houses.csv")
    assert written["prediction"].to_list() == model.predict(table, kind="class").tolist()
    assert written.columns[-1] == f"probability_{model.classes[-1]}"
    np.testing.assert_allclose(written[:, 1:].to_numpy().squeeze(), model.predict(table))
    links = shell.predict("m.json houses.csv --link").to_numpy().squeeze()
    np.testing.assert_allclose(links, model.predict(table, kind="link"))


def test_a_budget_is_spent_or_found_to_be_ample(shell):
    (table := houses()).write_csv("houses.csv")
    for budget in (30, 1e6):
        printed = shell.fit(f"houses.csv --target price --budget {budget} --report r.html")
        same_model(printed, riata.fit(table[FEATURES], table["price"], budget=budget))
    assert "--adaptive" in shell.refusal("fit houses.csv --target price --budget 3 --adaptive")
    assert "model comes first" in shell.refusal("predict houses.csv m.json")


def test_a_numeric_target_is_classes_only_on_request(shell):
    houses().with_columns((pl.col("price") > 170).cast(int)).write_csv("houses.csv")
    printed = shell.fit("houses.csv --target price --alpha 0.05")
    assert printed["family"] == "gaussian"
    assert "--family binomial" in printed["notices"][0]
    for flag in ("--family binomial", "--categorical price"):
        assert shell.fit(f"houses.csv --target price --alpha 0.05 {flag}")["family"] == "binomial"


def test_survival_and_several_targets(shell):
    table = houses().with_columns(sold=np.where(ROWS % 4, "Yes", "no"))
    table.write_csv("houses.csv")
    printed = shell.fit("houses.csv --target price,sold --family cox --alpha 0.1 --model m.json")
    model = riata.fit(table[FEATURES], np.c_[table["price"], ROWS % 4 > 0], 0.1, family="cox")
    same_model(printed, model)
    written = shell.predict("m.json houses.csv --times 150,200")
    np.testing.assert_allclose(
        written["survival_150", "survival_200"], model.survival(table, [150, 200])
    )

    printed = shell.fit("houses.csv --target price --target age --drop sold --model m.json")
    model = riata.cross_validate(table["size", "noise", "town"], table["price", "age"]).best
    same_model(printed, model)
    np.testing.assert_allclose(
        shell.predict("m.json houses.csv")["prediction_age"], model.predict(table)[:, 1]
    )


def test_exposure_is_an_offset_in_predictions_too(shell):
    rng = np.random.default_rng(0)
    table, years = houses(), rng.uniform(0.1, 3, 150) * (ROWS > 0)
    counts = rng.poisson(years * np.exp(table["price"] / 100))
    table = table.drop("price").with_columns(years=years, claims=counts)
    table.write_csv("policies.csv")
    printed = shell.fit("policies.csv --target claims --exposure years --alpha 0.1 --model m.json")
    offset = np.log(years[1:])
    same_model(
        printed, riata.fit(table[1:, FEATURES], counts[1:], 0.1, family="poisson", offset=offset)
    )
    predicted = shell.predict("m.json policies.csv")["prediction"]
    assert (predicted[0], predicted.sum()) == (0, pytest.approx(counts.sum()))

    table = table.with_columns(next_year=2 * years).drop("years")
    table[4, "next_year"] = None
    table.write_csv("next.csv")
    assert "'years'" in shell.refusal("predict m.json next.csv")
    doubled = shell.predict("m.json next.csv --exposure next_year")["prediction"]
    assert doubled.is_null().arg_true().to_list() == [4]
    np.testing.assert_allclose(doubled[5:], 2 * predicted[5:])


def test_a_test_file_is_scored_beside_the_empty_model(shell):
    training, test = houses(), houses(40, seed=1)
    training.write_csv("houses.csv")
    test.rename(str.upper).write_csv("test.csv")
    scores = shell.fit("houses.csv --target price --test test.csv --model m.json")["test"]
    for rival, predicted in (
        ("model", riata.load("m.json").predict(test)),
        ("empty", training["price"].mean()),
    ):
        assert scores[rival]["mae"] == pytest.approx((test["price"] - predicted).abs().mean())
    printed = shell.fit("houses.csv --target price --test-share 20%")
    assert (printed["n_rows"], printed["test"]["n_rows"]) == (120, 30)


def test_a_test_share_keeps_groups_whole_and_classes_in_proportion():
    sample = Sample(ROWS, ROWS < 10, ROWS)
    assert [part.y.sum() for part in set_aside(sample, 0.2, "binomial", 0)] == [8, 2]
    training, test = set_aside(sample._replace(groups=ROWS // 10), 0.2, "binomial", 0)
    assert len(test.y) == 30
    assert not set(training.groups) & set(test.groups)


@pytest.mark.parametrize("file", ["named.npz", "sparse.npz", "array.npy", "rows.svm"])
def test_matrices(shell, file):
    X, y = houses()[FEATURES[:3]].to_numpy(), houses()["price"].to_numpy()
    rows, names, flags = sp.csr_array(X), ["x0", "x1", "x2"], ""
    if file == "array.npy":
        np.save(file, np.c_[y, X])
        names, flags = ["x1", "x2", "x3"], "--target x0"
    elif file == "rows.svm":
        dump_svmlight_file(X, y, file)
    else:
        parts = {part: getattr(rows, part) for part in ("data", "indices", "indptr", "shape")}
        names = FEATURES[:3]
        np.savez(file, y=y, names=names, **{"X": X} if file == "named.npz" else parts)
    printed = shell.fit(f"{file} {flags} --alpha 3 --keep {names[2]} --model m.json --test {file}")
    model = riata.fit(X, y, 3, penalty_factor=[1, 1, 0])
    assert printed["coefficients"] == pytest.approx(dict(zip(names, model.coef, strict=True)))
    np.testing.assert_allclose(shell.predict(f"m.json {file}")["prediction"], model.predict(X))


def test_models_saved_from_python(shell):
    table = houses()
    table.write_csv("houses.csv")
    table[FEATURES[:3]].write_csv("bare.csv")
    X = table[FEATURES[:3]].to_numpy()
    for y in (table["price"], table["price"].to_numpy()):
        (model := riata.fit(X, y, 3)).save("m.json")
        np.testing.assert_allclose(shell.predict("m.json bare.csv")["prediction"], model.predict(X))
        assert "3 columns without names" in shell.refusal("predict m.json houses.csv")
    (model := riata.fit(table[FEATURES], table["price"], 3, offset=table["noise"])).save("m.json")
    assert "--offset" in shell.refusal("predict m.json houses.csv")
    written = shell.predict("m.json houses.csv --offset noise")
    np.testing.assert_allclose(written["prediction"], model.predict(table, table["noise"]))


def test_every_row_gets_a_prediction(shell):
    table = houses()
    table.write_csv("houses.csv")
    shell.ok("fit houses.csv --target price --n-features 1 --model one.json")
    shell.ok("fit houses.csv --target price --alpha 1e6 --model none.json")
    table[1, "size"], table[2, "size"] = None, None
    table[:3].write_csv("new.csv")
    mean = pytest.approx(houses()["price"].mean())
    assert shell.predict("one.json new.csv")["prediction"].to_list()[1:] == [mean] * 2
    assert shell.predict("none.json new.csv")["prediction"].to_list() == [mean] * 3


def test_how_the_file_was_read_carries_over_to_predictions(shell):
    table = houses()
    table[0, "size"] = -999
    table.rename({"price": "Price, EUR"}).write_csv("houses.csv", separator=";", decimal_comma=True)
    flags = "--drop noise,town --missing-values -999 --decimal , --alpha 1 --model m.json"
    shell.ok(f"fit houses.csv {flags} --target", "Price, EUR")
    Path("new.csv").write_text("size;age\n-999;1,125\n")
    expected = riata.load("m.json").predict(pl.DataFrame({"size": [np.nan], "age": [1.125]}))
    np.testing.assert_allclose(shell.predict("m.json new.csv")["prediction"], expected)


def test_findings_name_a_leak_and_an_effect_that_rests_on_one_row(shell):
    table = houses(300)
    table.write_csv("houses.csv")
    assert not shell.fit("houses.csv --target price")["findings"]
    tax = table["price"] - 30 * table["noise"]
    table.with_columns(tax=tax).write_csv("leak.csv")
    assert (
        "'noise' and 'tax' together all but determine"
        in shell.fit("leak.csv --target price")["findings"][0]
    )
    table[7, "noise"], table[7, "price"] = 40, 900
    table.write_csv("typo.csv")
    assert "'noise' on line 9" in shell.fit("typo.csv --target price --alpha 5")["findings"][0]


def test_text_stays_text(shell):
    labels = np.where(houses()["price"] > 170, "=1+1", "-2")
    ids = ["@SUM(A1)", "\x1b[2J", "-3.5"] * 50
    table = houses().with_columns(price=labels, **{"+id": pl.Series(ids)})
    table.rename({"size": "[red]\x1b[2J", "age": "<script>"}).write_csv("houses.csv")
    flags = "--target price --categorical price --drop +id --alpha 0.03 --model m.json"
    ran = shell.ok(f"fit houses.csv {flags} --report r.html")
    assert r"[red]\x1b[2J" in ran.out
    assert "<script>" not in Path("r.html").read_text("utf-8")
    written = shell.predict("m.json houses.csv --copy +id")
    assert written["'+id"][:3].to_list() == ["'@SUM(A1)", r"\x1b[2J", "-3.5"]
    assert set(written["prediction"]) == {"'=1+1", "-2"}


def test_the_reports_command_reproduces_it(shell):
    houses().write_csv("my houses.csv")
    shell.ok("fit --target price --n-features 2 --report r.html", "my houses.csv")
    page = Path("r.html").read_text("utf-8")
    assert page.count("<img") == 2
    Path("r.html").unlink()
    command = page.split("<pre>")[1].split("</pre>")[0].replace("&#39;", "'")
    shell.ok("", *shlex.split(command)[1:])
    assert Path("r.html").read_text("utf-8") == page


def test_help_has_examples_and_loads_nothing_slow():
    command = [sys.executable, "-X", "importtime", "-m", "riata", "fit", "--help"]
    ran = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "riata fit houses.csv --target" in ran.stdout
    assert "riata.cli.arguments" in ran.stderr
    assert "numpy" not in ran.stderr


def test_doubtful_columns_get_a_notice(shell):
    owners = pl.Series([f"owner {row // 4 if row < 60 else row}" for row in ROWS])
    houses().with_columns(day=20240101 + ROWS % 28, owner=owners).write_csv("houses.csv")
    printed = shell.fit("houses.csv --target price --alpha 5 --drop noise")
    assert printed["n_features"] == 2 + 3 + owners.n_unique()
    for said in ("--drop asks: 'noise'", "like dates: 'day'", "rows share: 'owner'"):
        assert said in " ".join(printed["notices"])
    printed = shell.fit("houses.csv --target price --alpha 5 --drop noise,owner --numeric day")
    assert printed["n_features"] == 2 + 3 + 1


def test_a_model_that_fails_its_test_is_called_out(shell):
    houses().write_csv("houses.csv")
    houses(seed=1).write_csv("alike.csv")
    houses(seed=1).with_columns(pl.col("price").reverse()).write_csv("unlike.csv")
    command = "houses.csv --target price --alpha 5 --test"
    assert not shell.fit(command, "alike.csv")["findings"]
    assert "no better than one with no features" in shell.fit(command, "unlike.csv")["findings"][0]
