"""Each row of a file gets its prediction, and a test that repeats the data is named as such."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from cli_support import houses, shell_fixture  # noqa: F401
from numpy.testing import assert_allclose

import riata
from riata.designs import blocks


def predicted(shell, table, y, text):
    model = riata.fit(pl.DataFrame(table), y, 0.01, missing="impute")
    model.save("m.json")
    Path("new.csv").write_text(text)
    return model, shell.predict("m.json new.csv")["prediction"]


@pytest.mark.parametrize(
    ("text", "colours"),
    [
        ('c\nred\n""\nblue\n', ["red", None, "blue"]),
        ('c\r\n""\r\n\r\nred\r\n""\r\n\r\n\r\n', [None, None, "red", None]),
        ("c,d\n,\nred,1\n\nblue,2\n,\n", [None, "red", "blue", None]),
        ("c,d\nred,1\n,\nblue,2\n,\nTotal,3\n", ["red", None, "blue"]),
        ("c,d\nred,1\nblue,2\nAverage,3\n", ["red", "blue", "Average"]),
        ("c,d,e\nred,1,1\nvery dark blue,,\n", ["red", "very dark blue"]),
    ],
)
def test_rows_that_could_be_data_are_predicted(shell, text, colours):
    levels = ["red", "blue", None, "Average", "very dark blue"]
    model, found = predicted(shell, {"c": levels * 8}, [1.0, 2, 4, 8, 16] * 8, text)
    assert_allclose(found, model.predict(pl.DataFrame({"c": colours})))


def test_a_last_row_that_equals_the_sums_is_predicted_and_one_of_units_is_refused(shell):
    table = {"a": [1, 2, 3, 5], "b": [4000, 1000, 2000, 500]}
    model, found = predicted(shell, table, [5, 3, 5, 5.5], "a,b\n" + "1,1000\n" * 3 + "3,3000\n")
    rows = pl.DataFrame({"a": [1, 1, 1, 3], "b": [1000, 1000, 1000, 3000]})
    assert_allclose(found, model.predict(rows))
    Path("new.csv").write_text("a,b,c\n,,kg\n1,1000,2\n2,2000,3\n")
    assert "Line 2 has 'kg' above numbers" in shell.refusal("predict m.json new.csv")


def test_a_test_that_repeats_the_data_is_reported(shell):
    houses().write_csv("d.csv")
    pl.concat([houses()[:20], houses(30, seed=1)]).write_csv("some.csv")
    houses(30, seed=1).write_csv("none.csv")
    said = {
        name: shell.ok(f"fit d.csv --target price --cv 2 --json --test {name}.csv").err
        for name in ("d", "some", "none")
    }
    assert "The test is the training data" in said["d"]
    assert "The test shares 20 rows with the data" in said["some"]
    assert "flatter" not in said["none"]


def test_parquet_that_is_too_large_to_load_gives_the_same_model(shell, monkeypatch):
    rng, n = np.random.default_rng(0), 400
    table = houses(n).hstack(pl.DataFrame(rng.standard_normal((n, 12))))
    table = table.with_columns(
        table["size"].scatter([3, 250], None),
        table["age"].scatter([7, 8], -999),
        table["price"].scatter(np.arange(90, 210), None),
        day=20240101 + np.arange(n) % 28,
        void=pl.lit(None, pl.Float64),
        w=rng.integers(0, 3, n),
    )
    table.write_parquet("d.parquet")
    words = "d.parquet --target price --weight w --drop noise --missing-values=-999 --cv 3"
    words += " --test-share 0.2 --tol 1e-10 --model m.json"
    loaded, expected = shell.fit(words), shell.predict("m.json d.parquet")
    monkeypatch.setenv("RIATA_MEMORY_GB", "0.00018")
    monkeypatch.setattr(blocks, "BLOCK_ENTRIES", 50 * 16)
    stored = shell.fit(words)
    (extra,) = set(stored["notices"]) ^ set(loaded["notices"])
    assert "too large to load" in extra
    assert stored["coefficients"] == pytest.approx(loaded["coefficients"])
    assert_allclose(shell.predict("m.json d.parquet"), expected)
