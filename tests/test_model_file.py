"""A saved model predicts as it did: in Riata, in the manual's own scorer, and in later releases."""

import datetime
import json
import os
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from conftest import FAMILIES, simulate
from numpy.testing import assert_allclose, assert_array_equal
from test_docs import ROOT, generate, text
from test_frames import houses, outcome

import riata

STORED = Path(__file__).with_name("models")
KINDS = [*FAMILIES, "responses"]


def example(kind, form="frame"):
    """A model of this kind, the rows that it was fitted on, and their offset."""
    frame, family = houses(gaps=True), "gaussian" if kind == "responses" else kind
    y = outcome(frame, family, 1 + (kind == "responses"))
    if family in ("binomial", "multinomial"):
        y = np.array(["low", "mid", "höch"])[y]
    numbers = frame[["area", "rooms", "age"]].to_numpy()
    whole = np.nan_to_num(numbers)
    X = {"frame": frame, "gaps": numbers, "array": whole, "sparse": sp.csr_array(whole)}[form]
    offset = np.linspace(0, 1, len(y)) if family == "poisson" else None
    missing = "impute" if form in ("frame", "gaps") else "error"
    return riata.fit(X, y, 0.01, family=family, offset=offset, missing=missing), X, offset


@pytest.fixture
def file(tmp_path):
    return tmp_path / "model.json"


@pytest.fixture
def score(tmp_path, monkeypatch):
    """The manual's scorer, which uses only `math`."""
    monkeypatch.chdir(tmp_path)
    page = {}
    exec(generate.script(text(ROOT / "docs" / "model-file.md")), page)
    return page["score"]


def reloaded(fit, file):
    fit.save(file)
    return riata.load(file)


@pytest.mark.parametrize("form", ["frame", "gaps", "array", "sparse"])
@pytest.mark.parametrize("kind", KINDS)
def test_loaded_model_is_the_same_model(kind, form, file):
    fit, X, offset = example(kind, form)
    loaded, written = reloaded(fit, file), file.read_bytes()
    for what in ["mean", "link", "class"][: 2 if fit.classes is None else 3]:
        assert_array_equal(loaded.predict(X, offset, what), fit.predict(X, offset, what))
    for name in ("coef", "intercept", "alpha", "gap", "support", "deviance_ratio"):
        assert_array_equal(getattr(loaded, name), getattr(fit, name), strict=True)
    assert list(loaded.coefficients.items()) == list(fit.coefficients.items())
    assert str(loaded.summary()) == str(fit.summary())
    if kind == "cox":
        assert_array_equal(loaded.survival(X), fit.survival(X))
    loaded.save(file)
    assert file.read_bytes() == written


@pytest.mark.parametrize("form", ["frame", "gaps", "array"])
@pytest.mark.parametrize("kind", KINDS)
def test_manual_is_enough_to_score(kind, form, file, score):
    fit, X, offset = example(kind, form)
    fit.save(file)
    model = json.loads(text(file), parse_constant=pytest.fail)
    rows = X.to_dict("records") if form == "frame" else X.tolist()
    scores = [score(model, row, 0 if offset is None else offset[i]) for i, row in enumerate(rows)]
    assert_allclose(np.squeeze(scores), fit.predict(X, offset), rtol=1e-10)
    if kind == "cox":
        times, hazards = model["baseline"]["times"], model["baseline"]["log_cumulative_hazard"]
        hazard = hazards[sum(time <= 4.5 for time in times) - 1]
        assert_allclose(np.exp(-np.exp(np.log(scores) + hazard)), fit.survival(X, 4.5))


def test_manual_names_every_field(file):
    example("cox")[0].save(file)
    model, manual = json.loads(text(file)), text(ROOT / "docs" / "model-file.md")
    fields = set(model).union(*model["terms"], *model["columns"], model["baseline"])
    assert {field for field in fields if f"`{field}`" not in manual} == set()


@pytest.mark.parametrize("kind", [*KINDS, "array"])
def test_version_1_keeps_opening(kind):
    """These files were written once. They must never be regenerated."""
    expected = json.loads(text(STORED / "version-1-predictions.json"))
    rows = pd.DataFrame(expected["rows"])
    X = rows[["area", "rooms", "age"]].fillna(0).to_numpy() if kind == "array" else rows
    fit = riata.load(STORED / f"version-1-{kind}.json")
    assert_allclose(fit.predict(X, 0.5 if kind == "poisson" else None), expected[kind], rtol=1e-12)
    assert next(iter(fit.coefficients)) in str(fit.summary())


@pytest.mark.parametrize(
    "labels",
    [
        np.array([False, True]),
        np.array([-1, 1], np.int8),
        np.array([0.5, 1.5]),
        np.array(["2020-01-01", "2021-01-01"], "datetime64[D]"),
        np.array(["no", "\ud800"], object),
        np.array([b"a", b"\xff"], object),
        np.array([Decimal("1.10"), Decimal("2")]),
        np.array([datetime.date(2020, 1, 1), datetime.date(2021, 1, 1)]),
    ],
    ids=lambda labels: type(labels[0]).__name__,
)
def test_class_labels_keep_their_type(labels, file):
    X, y = simulate(40, 3, "binomial")
    fit = riata.fit(X, labels[y], 0.05, family="binomial")
    assert_array_equal(reloaded(fit, file).classes, labels, strict=True)


def test_empty_model_and_options_with_infinities(file):
    frame = houses()
    options = {
        "penalty_factor": {"age": np.inf},
        "bounds": (0, np.inf),
        "feature_groups": "columns",
    }
    fit = riata.fit(frame, outcome(frame), 100.0, **options)
    assert_array_equal(reloaded(fit, file).predict(frame), np.full(120, fit.intercept))
    assert json.loads(text(file))["options"]["bounds"] == [0, "inf"]


def test_size_follows_the_selected_features(file):
    shops = pd.DataFrame({"shop": [f"s{row % 3000}" for row in range(9000)]})
    X = sp.random_array((50, 100_000), density=0.001, rng=0)
    for rows, y in ((shops, shops["shop"] == "s7"), (X, np.arange(50) ** 3)):
        fit = riata.fit(rows, y, n_features=1, standardize=False)
        assert_array_equal(reloaded(fit, file).predict(rows), fit.predict(rows))
        assert file.stat().st_size < 2000


def test_loaded_model_notices_new_categories(file):
    fit, frame, _ = example("gaussian")
    with pytest.warns(riata.DataWarning, match="'Story'"):
        reloaded(fit, file).predict(frame.assign(town="Story"))


def test_failed_save_leaves_the_old_file(file, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    file.write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"No space.*model.json"):
        example("gaussian")[0].save(file)
    assert [text(each) for each in file.parent.iterdir()] == ["old"]


@pytest.mark.skipif(os.name != "posix", reason="needs links and permissions")
def test_save_follows_a_link_and_keeps_permissions(file):
    file.touch(0o600)
    link = file.with_name("latest.json")
    link.symlink_to(file)
    example("gaussian")[0].save(link)
    assert link.is_symlink()
    assert file.stat().st_mode & 0o777 == 0o600
    assert riata.load(file).alpha == 0.01


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda saved: "", "not JSON"),
        (lambda saved: saved[:-20], "not JSON"),
        (lambda saved: "[" * 100_000, "not JSON"),
        (lambda saved: "[1, 2]", "not a Riata model"),
        (lambda saved: saved.replace('"version": 1', '"version": 2'), "version 2.*Upgrade"),
        (lambda saved: saved.replace('"gaussian"', '"gamma"'), "'gamma' is not a family"),
        (lambda saved: saved.replace('"level": "Ames"', '"level": "Colo"'), "does not match"),
        (lambda saved: saved.replace('"alpha": 0.01', '"alpha": NaN'), '"alpha" is not finite'),
        (lambda saved: saved.replace('"n_columns": 6', '"n_columns": 2000000000'), "the limit"),
    ],
)
def test_damage_is_named(damage, message, file):
    file.write_text(damage(text(STORED / "version-1-gaussian.json")), encoding="utf-8")
    with pytest.raises(ValueError, match=rf"model.json.*{message}"):
        riata.load(file)


def places(value):
    """Every container in a JSON value, with each of its keys."""
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(min(len(value), 2)):
            yield value, key
            yield from places(value[key])


@pytest.mark.parametrize("kind", ["multinomial", "cox"])
def test_any_wrong_value_is_refused_or_harmless(kind, file):
    model, frame = json.loads(text(STORED / f"version-1-{kind}.json")), houses(8)
    refusals = []
    for container, key in places(model):
        right = container[key]
        for container[key] in (None, [[]], -1):
            file.write_text(json.dumps(model))
            try:
                fit = riata.load(file)
            except ValueError as error:
                refusals.append(str(error))
            else:
                assert np.isfinite(fit.predict(frame)).all()
                assert str(fit.summary())
        container[key] = right
    assert len(refusals) > 100
    assert all("model.json" in refusal for refusal in refusals)
