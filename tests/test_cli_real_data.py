"""Real tables go from file to report to predictions with no other preparation."""

import os
from pathlib import Path

import polars as pl
import pytest
from cli_support import shell_fixture  # noqa: F401

import riata

ROOT = Path(__file__).parents[1]
DATA = (ROOT / os.environ.get("RIATA_SHARED", "../shared") / "data").resolve()


def workflow(shell, file, flags):
    if not file.exists():
        pytest.skip(f"{file.name} is absent: set RIATA_SHARED to the folder of shared data")
    printed = shell.fit(f"{flags} --model m.json --report r.html", file)
    assert Path("r.html").read_text("utf-8").count("<img") == 3
    predictions = shell.predict("m.json", file)
    assert len(predictions) == printed["rows_read"]
    return printed, predictions


def test_diabetes(shell):
    printed, _ = workflow(shell, ROOT / "examples" / "diabetes.csv", "--target progression")
    assert list(printed["coefficients"])[:3] == ["bmi", "log_triglycerides", "blood_pressure"]


def test_ames(shell):
    printed, _ = workflow(shell, DATA / "ames.csv", "--target SalePrice")
    assert set(list(printed["coefficients"])[:2]) == {"Gr Liv Area", "Overall Qual"}
    assert printed["held_out"]["model"]["r2"] > 0.83
    model = riata.load("m.json")
    assert min(model.context.column(at).rows for at in model.support) > 10
    assert not {"Order", "PID"} & {model.context.column(at).source for at in model.support}


def test_hitters(shell):
    printed, predictions = workflow(shell, DATA / "hitters.csv", "--target Salary")
    assert (printed["n_rows"], printed["rows_dropped"]) == (263, 59)
    assert predictions["prediction"].null_count() == 0


def test_macro(shell):
    flags = "--target INDPRO --time date --horizon 1"
    _, predictions = workflow(shell, DATA / "macro.csv", flags)
    assert predictions.row(-1) == ("2023-09-01", "2023-10-01", pytest.approx(103.6, abs=0.5))
    scores = shell.fit(f"{flags} --changes --rule paired", DATA / "macro.csv")["held_out"]
    assert scores["model"]["rmse"] < scores["naive"]["rmse"]


def test_claims(shell):
    flags = "--target numclaims --exposure exposure --drop clm,claimcst0"
    printed, predictions = workflow(shell, DATA / "claims.csv.gz", flags)
    assert "agecat" in printed["coefficients"]
    actual = pl.read_csv(DATA / "claims.csv.gz")["numclaims"].sum()
    assert predictions["prediction"].sum() == pytest.approx(actual, rel=0.01)
