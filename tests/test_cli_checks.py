"""`riata fit` with the relaxed and adaptive Lasso, and with the checks on a selection."""

import html
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from cli_support import houses, shell_fixture  # noqa: F401
from numpy.testing import assert_allclose

import riata

FIT = "houses.csv --target price --cv 3 --alphas 15"


@pytest.fixture
def data(shell):
    frame = houses()
    frame.write_csv("houses.csv")
    return frame.drop("price"), frame["price"]


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("--relax", {"relax": True}),
        ("--relax 0.5,1 --adaptive", {"relax": [0.5, 1], "adaptive": True}),
        ("--adaptive 2", {"adaptive": 2}),
    ],
)
def test_variants_are_the_librarys_and_predict(shell, data, flags, options):
    found, cv = (
        shell.fit(f"{FIT} {flags} --model m.json"),
        riata.cross_validate(*data, 3, alphas=15, **options),
    )
    assert found["coefficients"] == pytest.approx(cv.best.coefficients)
    assert (found["relax"], found["adaptive"]) == (cv.relax, options.get("adaptive", 0))
    assert [found[it] for it in ("stability", "intervals", "posterior", "diagnosis")] == [None] * 4
    assert_allclose(shell.predict("m.json houses.csv")["prediction"], cv.best.predict(data[0]))


def test_checks_are_the_librarys(shell, data):
    flags = "--stability 0.5 --intervals debiased --posterior spike_slab --level 90% --adjust bh"
    found = shell.fit(f"{FIT} {flags} --diagnose")
    stability = riata.stability_selection(*data, 0.5)
    assert set(found["stability"]["stable"]) == {stability.names[it] for it in stability.support}
    assert found["stability"]["bound"] == stability.bound
    tested = riata.debiased_lasso(*data, 0.9, adjust="bh")
    size = found["intervals"]["effects"]["size"]
    assert_allclose([size["low"], size["high"]], tested.interval[0])
    assert size["adjusted_pvalue"] == pytest.approx(tested.adjusted_pvalue[0])
    effects = found["posterior"]["effects"]
    assert effects["size"]["low"] < 2 < effects["size"]["high"]
    assert effects["noise"]["inclusion"] < 0.5 < effects["age"]["inclusion"]
    assert found["diagnosis"]["unique"] is True


@pytest.mark.parametrize("choice", ["--alphas 15", "--alpha 2", "--l1-ratio 0.5,1 --alphas 15"])
def test_intervals_always_choose_on_one_half_and_test_on_the_other(shell, data, choice):
    found = shell.fit(f"houses.csv --target price --cv 3 {choice} --intervals")["intervals"]
    expected = riata.selective_inference(*data)
    assert found["method"] == "split"
    assert_allclose([it["pvalue"] for it in found["effects"].values()], expected.pvalue)


def test_the_text_and_the_report_hold_every_check_and_names_stay_text(shell):
    name = "<script>$n_jobs$"
    houses().rename({"size": name}).with_columns(twin=pl.col("age") + 1).write_csv("houses.csv")
    flags = "--relax --adaptive --stability --intervals --posterior --diagnose --report r.html"
    out, page = shell.ok(f"fit {FIT} {flags}").out, Path("r.html").read_text(encoding="utf-8")
    for heading in ("Stability selection", "Sample splitting", "Posterior", "Diagnosis"):
        assert f"\n{heading}" in out
    assert out.count(f"\n{name} ") == 4
    assert "--intervals repeated" in " ".join(out.split())
    assert re.findall('href="#(check-.)"', page) == re.findall('id="(check-.)"', page) != []
    assert page.count(f"<td><bdi>{html.escape(name)}</bdi>") == 4
    assert "<script" not in page
    assert page.count("<img") == 6


def test_a_matrix_of_classes_gets_an_interval_for_each(shell):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((150, 3))
    np.savez("m.npz", X=X, y=(X * [2, 2, 0] + rng.gumbel(size=X.shape)).argmax(axis=1))
    found = shell.fit("m.npz --family multinomial --cv 2 --alpha 0.05 --intervals --diagnose")
    assert len(found["intervals"]["effects"]["x0"]["low"]) == 3
    assert found["diagnosis"]["irrepresentable"] is None


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--intervals --group town", "--intervals needs independent rows"),
        ("--stability --time age", "--stability needs independent rows"),
        ("--posterior --bounds 0:", "--posterior cannot take bounds"),
        ("--stability 0", "not a positive number"),
        ("--stability 1e-9", "--stability = 1e-09 cannot be promised"),
        ("--relax 2", "relax must be"),
        ("--relax --l1-ratio 0", "ridge selects every feature"),
    ],
)
def test_what_has_no_meaning_is_refused(shell, data, flags, message):
    assert message in shell.refusal(f"fit {FIT} {flags}")
