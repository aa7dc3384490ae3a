"""Time series: nothing is learned from the future, and the forecast is of the future."""

from datetime import date, datetime
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from cli_support import shell_fixture  # noqa: F401

import riata
from riata.cli.sample import Sample
from riata.cli.spacing import later
from riata.cli.splits import folds_of, set_aside

FIT = "data.csv --target sales --time month --model m.json"


def economy(seed=0, n=120):
    """Sales follow orders two months later."""
    rng = np.random.default_rng(seed)
    orders, noise = rng.standard_normal((2, n))
    sales = 10 + 3 * np.roll(orders, 2) + rng.standard_normal(n)
    months = pl.date_range(date(2000, 1, 1), date(2050, 1, 1), "1mo", eager=True)[:n]
    return pl.DataFrame({"month": months, "orders": orders, "noise": noise, "sales": sales})


def test_a_forecast_is_the_fit_to_shifted_rows_with_gaps_carried_forward(shell):
    table = economy()
    table[[0, 50, 51, 119], "orders"], table[70, "sales"] = None, None
    shuffled = table.sample(fraction=1, shuffle=True, seed=0)
    shuffled.write_csv("data.csv")
    printed = shell.fit(f"{FIT} --horizon 2 --alpha 0.2")
    X = table.drop("month").fill_null(strategy="forward")
    rows = np.delete(np.arange(118), 68)
    options = {"missing": "impute", "penalty_factor": {"sales": 0}}
    model = riata.fit(X[rows], table["sales"][rows + 2], 0.2, **options)
    assert printed["coefficients"] == pytest.approx(model.coefficients)
    assert not printed["findings"]
    tested = rows[-printed["held_out"]["n_rows"] :]
    naive_misses = table["sales"][tested + 2] - X["sales"][tested]
    assert printed["held_out"]["naive"]["mae"] == pytest.approx(naive_misses.abs().mean())

    written = shell.predict("m.json data.csv")
    assert written["month"].equals(shuffled["month"].cast(pl.String))
    np.testing.assert_allclose(written.sort("month")["prediction"], model.predict(X))
    future = shell.predict("m.json data.csv --future").sort("month")
    assert future["forecast_for"].to_list() == ["2010-01-01", "2010-02-01"]
    np.testing.assert_allclose(future["prediction"], model.predict(X[-2:]))
    assert "forecast for 2010-02-01" in shell.ok("predict m.json data.csv").err


@pytest.mark.parametrize("flags", ["--horizon 2", "--horizon 2 --changes", ""])
def test_later_rows_change_neither_a_model_nor_a_prediction(shell, flags):
    table, results = economy(), []
    table[[0, 1, 40, 87, 88, 89], "orders"] = None
    for future in (table[90:], table[90:].with_columns(pl.exclude("month") * 100)):
        pl.concat([table[:90], future]).write_csv("data.csv")
        printed = shell.fit(f"{FIT} {flags} --test-share 0.25 --keep orders")
        predictions = shell.predict("m.json data.csv")["prediction"][:90].to_list()
        results.append((printed["coefficients"], printed["held_out"], predictions))
    assert results[0] == results[1]


@pytest.mark.parametrize("horizon", [0, 1, 6])
def test_held_out_rows_are_later_than_every_training_target(horizon):
    steps = np.arange(60).repeat(2)
    sample = Sample(steps, steps, steps, steps=steps, target_steps=steps + horizon)
    folds = folds_of(sample, 5)
    assert len(folds) == 5
    np.testing.assert_array_equal(np.concatenate([test for _, test in folds]), np.arange(40, 120))
    pairs = [(sample.take(training), sample.take(test)) for training, test in folds]
    for training, test in [*pairs, set_aside(sample, 0.2, "gaussian", 0)]:
        assert test.steps.min() - training.steps.max() == horizon + 1


def test_changes_are_added_to_the_last_known_value(shell):
    table = economy().with_columns(pl.col("orders", "sales").cum_sum())
    table.write_csv("data.csv")
    printed = shell.fit(f"{FIT} --horizon 2 --changes --alpha 0.5 --report r.html")
    X, sales = table.select(pl.exclude("month").diff().name.suffix(" (change)")), table["sales"]
    model = riata.fit(X[1:-2], sales[3:] - sales[1:-2], 0.5)
    assert printed["coefficients"] == pytest.approx(model.coefficients)
    predicted = shell.predict("m.json data.csv")["prediction"]
    assert predicted[0] is None
    np.testing.assert_allclose(predicted[1:], sales[1:] + model.predict(X[1:]))
    assert "A forecast of <bdi>sales</bdi>, 2 steps ahead" in Path("r.html").read_text("utf-8")


def test_several_series_are_kept_apart(shell):
    north, south = economy(0), economy(1, 100)
    south[0, "orders"] = None
    shops = [north.with_columns(shop=pl.lit("north")), south.with_columns(shop=pl.lit("south"))]
    pl.concat(shops).sort("month").write_csv("data.csv")
    printed = shell.fit(f"{FIT} --horizon 2 --group shop --alpha 0.2")
    X = pl.concat([north[:-2], south[:-2]]).drop("month")
    y = pl.concat([north[2:], south[2:]])["sales"]
    model = riata.fit(X, y, 0.2, missing="impute", penalty_factor={"sales": 0})
    assert printed["coefficients"] == pytest.approx(model.coefficients)
    future = shell.predict("m.json data.csv --future")
    assert future["shop"].to_list() == ["south", "south", "north", "north"]


def test_says_when_the_naive_rule_wins_and_when_it_is_no_forecast(shell):
    table = economy().with_columns(pl.col("noise").cum_sum().alias("sales")).drop("noise")
    table.write_csv("data.csv")
    assert "The naive rule wins" in shell.ok(f"fit {FIT} --horizon 1").out
    assert "This is not a forecast" in shell.ok(f"fit {FIT}").out
    table.with_columns(booked=pl.col("sales").shift(-1)).write_csv("data.csv")
    assert "'booked' alone all but determines" in shell.ok(f"fit {FIT} --horizon 1").out
    assert "before the data end" in shell.ok(f"fit {FIT} --horizon 1 --test data.csv").out


@pytest.mark.parametrize("family", ["binomial", "multinomial", "poisson"])
def test_classes_and_counts_have_a_naive_rule_too(shell, family):
    sales = np.digitize(economy()["sales"], [10] if family == "binomial" else [8, 12])
    economy().with_columns(sales=sales).write_csv("data.csv")
    scores = shell.fit(f"{FIT} --horizon 2 --family {family} --alpha 0.05")["held_out"]
    misses = (sales[2:] - sales[:-2])[-scores["n_rows"] :]
    expected = {"accuracy": np.mean(misses == 0), "rmse": np.mean(misses**2) ** 0.5}
    key = "rmse" if family == "poisson" else "accuracy"
    assert scores["naive"][key] == pytest.approx(expected[key])


@pytest.mark.parametrize(
    ("times", "following"),
    [
        ([1990, 1995], 2000),
        ([0.1, 0.2, 0.3], pytest.approx(0.4)),
        ([date(2023, 7, 1), date(2023, 10, 1)], date(2024, 1, 1)),
        ([date(2023, 12, 31), date(2024, 1, 31), date(2024, 2, 29)], date(2024, 3, 31)),
        ([date(2024, 1, 29), date(2024, 2, 5)], date(2024, 2, 12)),
        ([datetime(2024, 1, 1, 22), datetime(2024, 1, 1, 23)], datetime(2024, 1, 2)),
        ([1, 2, 4], None),
    ],
)
def test_the_next_time_is_named_only_where_times_are_even(times, following):
    moved = later(pl.Series(times), 1)
    assert (None if moved is None else moved[-1]) == following


def test_rows_that_share_times_are_no_series(shell):
    table = economy().with_columns(
        pl.col("month").dt.truncate("1y"), sales=pl.col("orders") + pl.col("noise")
    )
    table[[5, 30], "orders"] = None
    table.write_csv("data.csv")
    printed = shell.fit(f"{FIT} --alpha 0.1")
    model = riata.fit(table["orders", "noise"], table["sales"], 0.1, missing="impute")
    assert printed["coefficients"] == pytest.approx(model.coefficients)
    table[[0, 30], ["orders", "noise"]].write_csv("new.csv")
    np.testing.assert_allclose(
        shell.predict("m.json new.csv")["prediction"], model.predict(table[[0, 30]])
    )
