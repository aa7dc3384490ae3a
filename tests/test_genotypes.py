"""PLINK genotypes: against bed-reader, PLINK itself, and the same counts in memory."""

import shutil
import subprocess

import numpy as np
import polars as pl
import pytest
from bed_reader import open_bed as reference_reader
from bed_reader import to_bed
from conftest import respond
from numpy.testing import assert_allclose, assert_array_equal
from storage_support import TIGHT, assert_same_validation, weights_for

import riata
from riata.designs.covariates import WithCovariates
from riata.designs.genotypes import PackedCalls
from riata.designs.in_place import Fetched

N, P = 203, 301


def make_calls(n=N, p=P, missing=0.03, seed=0):
    rng = np.random.default_rng(seed)
    calls = rng.binomial(2, rng.uniform(0.1, 0.9, p), (n, p)).astype(float)
    calls[:, 10], calls[:, 11] = 2, np.nan if missing else 0
    calls[rng.random((n, p)) < missing] = np.nan
    return calls


def write(path, calls, **properties):
    n, p = calls.shape
    usual = {
        "fid": [f"f{i // 2}" for i in range(n)],
        "iid": [f"{i:04}" for i in range(n)],
        "sid": [f"rs{j}" for j in range(p)],
        "chromosome": ["1"] * p,
        "bp_position": list(range(1, p + 1)),
        "allele_1": ["A"] * p,
        "allele_2": ["G"] * p,
    }
    to_bed(path, np.ascontiguousarray(calls), usual | properties)
    return path


def filled(calls, weights):
    known = weights @ ~np.isnan(calls)
    return np.where(np.isnan(calls), weights @ np.nan_to_num(calls) / (known + (known == 0)), calls)


@pytest.fixture
def calls():
    return make_calls()


@pytest.fixture
def bed(tmp_path, calls):
    return write(tmp_path / "study.bed", calls)


@pytest.fixture
def trait(calls):
    return respond(np.random.default_rng(1), filled(calls, np.ones(N)))


@pytest.mark.parametrize("n", [1, 4, 6, 4099])
def test_reader_and_passes_agree_with_bed_reader(tmp_path, n):
    path = write(tmp_path / "a.bed", make_calls(n, 13))
    X, expected = riata.open_bed(path), reference_reader(path)
    assert_array_equal(X.to_numpy(), expected.read(dtype="float64"))
    assert X.people["iid"].to_list() == expected.iid.tolist()
    assert X.variants["allele"].to_list() == expected.allele_1.tolist()
    rng, weights = np.random.default_rng(0), np.full(n, 1 / n)
    vectors, centre = rng.standard_normal((11, n)), rng.random(13)
    products = X.learn(weights, False)[0].correlate(vectors, centre)
    assert_allclose(products, vectors @ (filled(X.to_numpy(), weights) - centre), atol=1e-10)


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_each_fold_fills_missing_calls_with_its_own_means(bed, calls, family):
    weights, folds = weights_for(N), np.arange(N) % 3
    y = respond(np.random.default_rng(1), filled(calls, weights), family)
    options = TIGHT | {"family": family}
    path = riata.fit_path(filled(calls, weights), y, 20, sample_weight=weights, **options)[:8]
    X = riata.open_bed(bed)
    cv = riata.cross_validate(X, y, folds, alphas=path.alphas, sample_weight=weights, **options)
    assert_allclose(cv.path.predict(X), path.predict(filled(calls, weights)), atol=1e-6)
    assert not cv.path.coefs[:, [10, 11]].nnz
    training, held_out = weights * (folds != 1), (folds == 1) & (weights > 0)
    dense = filled(calls, training)
    fold = riata.fit(dense, y, cv.best.alpha, sample_weight=training, **options)
    assert len(fold.support)
    assert_allclose(cv.predictions[held_out], fold.predict(dense[held_out]), atol=1e-6)


def test_covariates_join_unpenalised_and_people_can_be_chosen(tmp_path):
    calls, rng = make_calls(missing=0), np.random.default_rng(2)
    age = np.where(rng.random(N) < 0.1, np.nan, rng.normal(50, 9, N))
    covariates = pl.DataFrame({"age": age, "site": rng.choice(["a", "b", "c"], N)})
    people, variants = rng.permutation(N)[:150], slice(0, 200)
    X = riata.open_bed(write(tmp_path / "a.bed", calls), covariates)[people, variants]
    table = pl.DataFrame(calls[people, variants], X.variants["name"].to_list())
    options = {"missing": "impute", "penalty_factor": {"age": 0, "site": 0}}
    y = respond(rng, calls[people]) + np.nan_to_num(age[people]) / 20
    cv, _ = assert_same_validation(X, table.hstack(covariates[people]), y, **options)
    plain = riata.fit(X, y, cv.alphas[-1], missing="impute", **TIGHT)
    assert_allclose(plain.predict(X), cv.path[-1].predict(X), atol=1e-6)
    with pytest.raises(ValueError, match="lacks the covariates 'age'"):
        plain.predict(riata.open_bed(tmp_path / "a.bed"))
    with pytest.raises(ValueError, match="covariates has 203 rows, but X has 150"):
        X.with_covariates(covariates)


def test_a_large_working_set_stays_packed(tmp_path, family, monkeypatch):
    monkeypatch.setattr(Fetched, "most_fetched", 50_000)
    monkeypatch.setattr("riata.designs.in_place._BAND", 60)
    calls, rng, sizes, fetch = (
        make_calls(missing=0),
        np.random.default_rng(2),
        [],
        WithCovariates.fetch,
    )
    monkeypatch.setattr(
        WithCovariates, "fetch", lambda *it: sizes.append((len(it[1]), len(it[2]))) or fetch(*it)
    )
    age, y = rng.normal(50, 9, N), respond(rng, calls, family)
    X = riata.open_bed(write(tmp_path / "a.bed", calls), pl.DataFrame({"age": age}))
    options = TIGHT | {"family": family, "penalty_factor": np.append(np.ones(P), 0)}
    dense = np.column_stack([calls, age])
    expected = riata.fit_path(dense, y, 12, max_features=60, **options)
    path = riata.fit_path(X, y, expected.alphas, **options)
    assert_allclose(path.predict(dense), expected.predict(dense), atol=1e-6)
    if family not in ("multinomial", "cox"):  # Their Hessians need the columns themselves.
        assert max(k * (rows == N) for k, rows in sizes) <= 10 < path.sizes.max()


def test_new_files_are_matched_by_id_and_allele(tmp_path, bed, calls, trait):
    riata.fit(riata.open_bed(bed), trait, n_features=8).save(tmp_path / "model.json")
    model = riata.load(tmp_path / "model.json")
    kept = np.append(model.support[::-1], 11)
    swapped = np.arange(len(kept)) % 2 == 0
    other = write(
        tmp_path / "other.bed",
        np.where(swapped, 2 - calls[:50, kept], calls[:50, kept]),
        sid=[f"rs{j}" for j in kept],
        allele_1=np.where(swapped, "G", "A"),
        allele_2=np.where(swapped, "A", "G"),
    )
    expected = filled(calls, np.ones(N))[:50] @ model.coef + model.intercept
    assert_allclose(model.predict(riata.open_bed(other)), expected)
    with pytest.raises(ValueError, match=f"lacks 'rs{kept[0]}_A'"):
        model.predict(riata.open_bed(other)[:, 1:])


def test_a_new_file_need_not_name_an_allele_that_nobody_in_it_has(tmp_path, bed, trait):
    model, calls = riata.fit(riata.open_bed(bed), trait, n_features=8), np.zeros((5, P))
    other = write(tmp_path / "other.bed", calls, allele_1=np.resize(["0", "."], P))
    assert_allclose(model.predict(riata.open_bed(other)), model.intercept)


def test_more_phenotypes_in_the_fam_file_are_passed_over(bed):
    people, fam = riata.open_bed(bed).people, bed.with_suffix(".fam")
    fam.write_text(fam.read_text().replace("\n", " 1.5 NA\n"))
    assert riata.open_bed(bed).people.equals(people)
    fam.write_text("x " + fam.read_text())
    with pytest.raises(ValueError, match="Line 1 has 9 fields, not 8"):
        riata.open_bed(bed)


@pytest.mark.skipif(not shutil.which("plink1.9"), reason="needs Debian's plink1.9")
def test_plink_gives_the_same_scores(tmp_path, bed, trait):
    X = riata.open_bed(bed)
    model = riata.fit(X, trait, n_features=25)
    riata.write_scores(model, X, tmp_path / "scores.tsv")
    command = "plink1.9 --bfile study --score scores.tsv header sum --memory 256 --threads 1"
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    scores = np.loadtxt(tmp_path / "plink.profile", skiprows=1, usecols=5)
    assert_allclose(scores, model.predict(X) - model.intercept, atol=2e-5)


def test_variants_without_ids_are_named_by_place_and_get_no_score_file(tmp_path, calls, trait):
    positions = [1, 1, *range(3, P + 1)]
    X = riata.open_bed(write(tmp_path / "a.bed", calls, sid=["."] * P, bp_position=positions))
    model = riata.fit(X, trait, n_features=3)
    assert model.names[:3] == ("1:1:A:G_A", "1:1:A:G#2_A", "1:3:A:G_A")
    with pytest.raises(ValueError, match="set-all-var-ids"):
        riata.write_scores(model, X, tmp_path / "scores.tsv")
    with pytest.raises(ValueError, match="not fitted on these variants"):
        riata.write_scores(model, X[:, 1:], tmp_path / "scores.tsv")


def test_path_ends_once_held_out_error_has_stopped_improving(bed, trait):
    X = riata.open_bed(bed)
    cv = riata.cross_validate(X, trait, 4)
    whole = riata.cross_validate(X, trait, 4, alphas=riata.fit_path(X, trait).alphas)
    assert len(cv.alphas) < 70 < len(whole.alphas)
    assert "stopped improving" in cv.notes[0]
    assert cv.positions == whole.positions
    assert_allclose(cv.mean, whole.mean[: len(cv.mean)], rtol=1e-4)


def test_path_goes_on_where_the_first_fold_misleads(bed, trait):
    folds = np.where(np.arange(N) < 12, 0, 1 + np.arange(N) % 3)
    y = np.where(folds == 0, 2 * trait.mean() - trait, trait)
    cv = riata.cross_validate(riata.open_bed(bed), y, folds)
    assert cv.curve.scores[0].argmin() == 0
    assert 15 < cv.positions["min"] < len(cv.alphas) - 3 < 70


def test_path_keeps_what_was_solved_when_memory_runs_out(bed, trait, monkeypatch):
    whole = riata.fit_path(riata.open_bed(bed), trait)
    monkeypatch.setenv("RIATA_MEMORY_GB", "0.0005")
    with pytest.warns(riata.MemoryWarning, match="working set of .* 0.0005 GB is free"):
        path = riata.fit_path(riata.open_bed(bed), trait)
    assert 10 < len(path) < 90
    assert_allclose(path.coefs.toarray(), whole.coefs[: len(path)].toarray(), atol=1e-5)
    with pytest.warns(riata.MemoryWarning):
        cv = riata.cross_validate(riata.open_bed(bed), trait, 3, alphas=whole.alphas)
    assert 10 < len(cv.mean) == len(cv.path) < 90
    with pytest.raises(MemoryError, match="working set"):
        riata.fit(riata.open_bed(bed), trait, whole.alphas[-1])


def test_folds_share_the_passes_over_a_file_larger_than_memory(bed, trait, monkeypatch):
    sweeps, sweep = [], PackedCalls.sweep
    monkeypatch.setattr(PackedCalls, "sweep", lambda *given: sweeps.append(1) or sweep(*given))
    alone = riata.cross_validate(riata.open_bed(bed), trait, 8, alphas=[0.3, 0.2])
    separately = len(sweeps)
    monkeypatch.setattr("riata.designs.genotypes.memory_budget", lambda: 1e4)
    monkeypatch.setattr("riata.designs.memory.COPIES", 0.001)
    shared = riata.cross_validate(riata.open_bed(bed), trait, 8, alphas=[0.3, 0.2])
    assert_allclose(shared.curve.scores, alone.curve.scores)
    assert len(sweeps) - separately < separately / 3


@pytest.mark.parametrize(
    ("suffix", "damage", "message"),
    [
        (".bed", lambda data: data[:-1], "cut off"),
        (".bed", lambda data: b"chr1\t5\t9\n", "not a PLINK .bed"),
        (".bed", lambda data: data[:2] + b"\0" + data[3:], "not stored by variant"),
        (".bim", lambda data: data + b"1 rs 0 9 A C\n", "302 variants .* do not belong together"),
        (".bim", lambda data: data[:-5], "Line 301 has 4 fields"),
        (".fam", lambda data: data.split(b"\n", 1)[1], "more than the 202 people"),
        (".fam", lambda data: b"", "empty"),
    ],
)
def test_damaged_filesets_are_refused(bed, suffix, damage, message):
    file = bed.with_suffix(suffix)
    file.write_bytes(damage(file.read_bytes()))
    with pytest.raises(ValueError, match=message):
        riata.open_bed(bed)
