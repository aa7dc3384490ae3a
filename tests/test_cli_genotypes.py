"""`riata fit` and `riata predict` on a PLINK fileset with a table of phenotypes."""

import gzip
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from cli_support import shell_fixture  # noqa: F401
from numpy.testing import assert_allclose
from test_genotypes import make_calls, write

import riata

FIT = "study.bed --phenotypes people.txt --target height --cv 3"


@pytest.fixture
def people(shell):
    """In the order of the genotypes. The file has them shuffled, five fewer, and a stranger."""
    calls, rng = make_calls(120, 40), np.random.default_rng(1)
    ids = riata.open_bed(write(Path("study.bed"), calls)).people
    age, sex = rng.normal(50, 9, 120).round(1), rng.choice(["f", "m"], 120)
    height = np.nan_to_num(calls[:, :2], nan=1) @ [3, -2] + age / 9 + rng.standard_normal(120)
    height[7] = -9
    columns = {"age": age, "sex": sex, "height": height, "inches": height / 2.54}
    table = pl.DataFrame({"#FID": ids["fid"], "IID": ids["iid"], **columns})
    stranger = table[0].with_columns(IID=pl.lit("nobody"))
    listed = pl.concat([table[5:], stranger]).sample(fraction=1, shuffle=True, seed=0)
    listed.write_csv("people.txt", separator=" ")
    return table


def test_people_are_matched_by_id_and_the_model_scores_a_new_file(shell, people):
    found = shell.fit(f"{FIT} --covariates age,sex --scores s.tsv --model m.json --report r.html")
    rows = np.setdiff1d(np.arange(5, 120), 7)
    X = riata.open_bed("study.bed", people["age", "sex"])
    expected = riata.fit(X[rows], people["height"][rows], found["alpha"])
    assert found["n_rows"] == 114
    assert found["coefficients"] == pytest.approx(expected.coefficients, abs=1e-4)
    assert {"rs0_A", "rs1_A", "age", "sex=m"} <= set(found["coefficients"])
    assert "Left out 5 of the people in study.bed: people.txt lacks them." in found["notices"]
    scores = pl.read_csv("s.tsv", separator="\t").rows()
    assert scores[0] == ("rs0", "A", found["coefficients"]["rs0_A"])
    assert len(scores) == len(found["coefficients"]) - 2

    predicted = shell.predict("m.json study.bed --phenotypes people.txt --copy height")
    assert predicted.columns == ["FID", "IID", "height", "prediction"]
    assert predicted["IID"].to_list() == list(range(5, 120))
    assert_allclose(predicted["prediction"], expected.predict(X[5:]), atol=1e-3)
    assert "Covariates and other columns come from" in shell.refusal("predict m.json study.bed")


def test_a_test_file_and_another_column_of_ids(shell, people):
    calls = riata.open_bed("study.bed").to_numpy()
    write(Path("first.bed"), calls[:80])
    write(Path("last.bed"), calls[80:], iid=people["IID"][80:].to_list())
    people.select(eid="IID", tall=pl.col("height") > 6).write_csv("tall.csv")
    words = (
        "first.bed --phenotypes tall.csv --id eid --target tall --cv 3 --drop rs1 --model m.json"
    )
    found = shell.fit(f"{words} --test last.bed")
    assert (found["family"], found["test"]["n_rows"], found["n_features"]) == ("binomial", 40, 39)
    assert len(shell.predict("m.json last.bed")) == 40
    assert "shares 80 of its people" in shell.refusal(f"fit {words} --test study.bed")


def test_mismatches_are_refused(shell, people):
    assert "needs --phenotypes" in shell.refusal("fit study.bed --target height")
    assert "is an input" in shell.refusal(f"fit {FIT} --scores study.bim")
    assert "is for genotypes" in shell.refusal("fit people.txt --target height --scores s.tsv")
    assert "another role" in shell.refusal(f"fit {FIT} --covariates height")
    for table, message in (
        (pl.concat([people, people[3]]), "On line 122 of people.txt, column 'IID' has '0003'"),
        (people.with_columns(IID="x" + pl.col("IID")), "x0000' and like"),
        (people.rename({"IID": "person"}), "--id"),
    ):
        table.write_csv("people.txt")
        assert message in shell.refusal(f"fit {FIT}")


def test_family_ids_count_in_every_format_unless_they_are_absent(shell, people):
    text = people.write_csv(separator="\t").replace("\t", " ", 5)
    Path("people.txt").write_bytes(gzip.compress(text.encode()))
    assert shell.fit(f"{FIT} --covariates age --model m.json")["n_rows"] == 119
    write(Path("few.bed"), np.ones((120, 1)), allele_1=["C"], allele_2=["T"])
    assert "nor a variant of few.bed" in shell.refusal(
        "predict m.json few.bed --phenotypes people.txt"
    )
    people.with_columns(pl.lit("other").alias("#FID")).write_parquet("people.txt")
    assert "look like 'other 0000'" in shell.refusal(f"fit {FIT}")
    people.with_columns(pl.lit(0).alias("#FID")).write_parquet("people.txt")
    assert shell.fit(FIT)["n_rows"] == 119


def test_cases_and_controls_are_read_as_plink_codes_them(shell, people):
    status = 1 + (people["height"] > people["height"].median()).cast(pl.Int64)
    people.with_columns(height=status).write_csv("people.txt")
    found = shell.fit(FIT)
    assert (found["family"], found["n_rows"]) == ("binomial", 120)
    people.with_columns(height=status.scatter([0, 1], 0)).write_csv("people.txt")
    assert "holds 0, 1 and 2" in shell.refusal(f"fit {FIT}")
    assert shell.fit(f"{FIT} --family binomial")["n_rows"] == 118
    assert shell.fit(f"{FIT} --family gaussian")["n_rows"] == 120
