"""Mapped arrays, Parquet, Dask and other array libraries give the in-memory answer."""

import pickle
import subprocess
import sys
import threading
import time

import array_api_strict as xp
import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from conftest import respond, simulate
from numpy.testing import assert_allclose
from storage_support import TIGHT, assert_same_as_in_memory, assert_same_validation, weights_for

import riata
from riata.designs.blocked import BlockedDesign
from riata.designs.device import DeviceDesign
from riata.designs.shared_passes import in_one_pass, map_sharing_passes

TALL, WIDE = (160, 12), (80, 200)
CASES = pytest.mark.parametrize(
    ("shape", "family"), [(TALL, "gaussian"), (WIDE, "gaussian"), (WIDE, "binomial")]
)


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr("riata.designs.blocks.BLOCK_ENTRIES", 1500)
    monkeypatch.setattr("riata.designs.device._BLOCK_ENTRIES", 6000)
    monkeypatch.setattr("riata.designs.device._BAND", 50)
    with dask.config.set(scheduler="synchronous"):
        yield


def awkward(shape):
    """With a constant column, and one whose mean dwarfs its spread."""
    X = simulate(*shape)[0]
    X[:, 5], X[:, 1] = 0.1, X[:, 1] + 1e6
    return X


def mapped(folder, array):
    np.save(folder / "X.npy", array)
    return np.load(folder / "X.npy", mmap_mode="r")


@CASES
@pytest.mark.parametrize(("dtype", "order"), [("float16", "C"), (">f8", "F")])
def test_mapped_arrays(tmp_path, shape, family, dtype, order):
    X = simulate(*shape)[0].astype(dtype, order=order)
    assert_same_as_in_memory(mapped(tmp_path, X), X.astype(float), family)


def test_mapped_array_with_gaps(tmp_path, monkeypatch):
    monkeypatch.setattr("riata.api.matrix._LARGEST_WHOLE_MAP", 0)
    X, y = simulate(*TALL)
    X[140:150, 2] = np.nan
    assert_same_validation(mapped(tmp_path, X), X, y, missing="impute")
    with pytest.raises(ValueError, match="row 140, column 2"):
        riata.fit(mapped(tmp_path, X), y, 0.1)


def mixed_table(n=240):
    """Gaps, text whose levels differ from block to block, and a number that one fold sees vary."""
    X, rng = simulate(n, 14)[0], np.random.default_rng(3)
    X[rng.random(n) < 0.2, 0] = X[:100, 2] = np.nan
    X[:, 6] = np.where(rng.random(n) < 0.3, np.nan, 0.1)
    X[-1, 6] = 5
    town = np.where(np.arange(n) < 200, rng.choice(["b", "10", "9"], n), "a")
    table = pl.DataFrame(X).fill_nan(None).with_columns(town=town, owns=rng.random(n) < 0.5)
    return table, np.column_stack([np.nan_to_num(X[:, :3]), town == "a"])


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_parquet_with_categories_and_gaps(tmp_path, monkeypatch, family):
    monkeypatch.setattr("riata.designs.blocks.BLOCK_ENTRIES", 600)
    table, drivers = mixed_table()
    y = respond(np.random.default_rng(0), drivers, family)
    whole = table.with_columns(y=y)
    whole[:170].write_parquet(tmp_path / "a.parquet")
    whole[170:].write_parquet(tmp_path / "b.parquet")
    X = riata.open_parquet(tmp_path, drop=["Y"])
    options = {"family": family, "missing": "impute", "sample_weight": weights_for(len(y))}
    found, expected = assert_same_validation(X, table, X.read("y"), **options)
    assert found.best.names == expected.best.names
    assert_allclose(found.best.context.encoding.rows, expected.best.context.encoding.rows)


def test_numbered_files_keep_their_order_and_short_ones_hold_no_identifiers(tmp_path):
    n = 440
    table = pl.DataFrame({"shop": [f"shop {at % 40}" for at in range(n)], "y": np.arange(n) % 40})
    for at, part in enumerate(table.with_row_index().iter_slices(40)):
        part.write_parquet(tmp_path / f"part.{at}.parquet")
    X = riata.open_parquet(tmp_path, ["shop"])
    assert X.read("index").to_list() == list(range(n))
    found, expected = (riata.fit(it, table["y"], 0.1, **TIGHT) for it in (X, table[["shop"]]))
    assert found.coefficients == pytest.approx(expected.coefficients)


def test_dask_passes_in_a_process_that_has_not_imported_distributed():
    script = """
import dask.array as da, numpy as np
from riata.designs.blocks import Total
from riata.designs.cluster import ArrayChunks
chunks = ArrayChunks(da.ones((2, 2)))
for _ in range(2):
    assert chunks.totals([Total(np.asarray, {(0, 0): np.sum})]) == [4]
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_wide_parquet_and_its_errors(tmp_path):
    X, y = simulate(50, 110)
    table, file = pl.DataFrame(X), tmp_path / "a.parquet"
    table.write_parquet(file)
    model = riata.fit(riata.open_parquet(file), y, 0.3, **TIGHT)
    assert_allclose(model.predict(riata.open_parquet(file)), model.predict(table))
    assert_allclose(model.coef, riata.fit(X, y, 0.3, **TIGHT).coef, atol=1e-6)
    table[44, 7] = None
    table.write_parquet(file)
    with pytest.raises(ValueError, match="row 44, column 'column_7'"):
        riata.fit(riata.open_parquet(file), y, 0.3)
    table[:, :5].write_parquet(tmp_path / "b.parquet")
    with pytest.raises(ValueError, match="differ in their columns"):
        riata.open_parquet(tmp_path)
    file.write_bytes(file.read_bytes()[:-50])
    with pytest.raises(ValueError, match=r"a\.parquet: It is not valid Parquet"):
        riata.open_parquet(file)


@CASES
@pytest.mark.parametrize("is_sparse", [False, True])
def test_dask_arrays_split_both_ways(shape, family, is_sparse):
    X = awkward(shape)
    chunks = da.from_array(X, ((shape[0] // 4, 0, shape[0] // 4, shape[0] // 2), shape[1] // 2))
    assert_same_as_in_memory(chunks.map_blocks(sp.csr_array) if is_sparse else chunks, X, family)


@pytest.mark.parametrize("family", ["binomial", "multinomial"])
def test_a_tall_working_set_that_does_not_fit_stays_where_it_is(tmp_path, monkeypatch, family):
    monkeypatch.setattr("riata.api.matrix._LARGEST_WHOLE_MAP", 0)
    monkeypatch.setenv("RIATA_MEMORY_GB", "0.00001")
    X = np.asfortranarray(awkward(TALL))
    if family == "binomial":
        assert_same_as_in_memory(mapped(tmp_path, X), X, family)
    else:  # Its Hessian needs the columns themselves.
        y = respond(np.random.default_rng(0), X, family)
        with pytest.raises(MemoryError, match="working set"):
            riata.fit(mapped(tmp_path, X), y, 0.01, family=family)


@pytest.mark.parametrize("family", ["binomial", "poisson"])
@pytest.mark.parametrize(
    "options",
    [{"feature_groups": np.arange(12) // 2}, {"standardize": False, "fit_intercept": False}],
)
def test_a_tall_loss_is_summed_on_the_workers(monkeypatch, family, options):
    monkeypatch.setattr("riata.designs.cluster.ArrayChunks.most_fetched", 0)
    sent, correlate = [], BlockedDesign.correlate
    monkeypatch.setattr(
        BlockedDesign, "correlate", lambda *it: sent.append(len(it[1])) or correlate(*it)
    )
    X, y = simulate(*TALL, family)
    X[:, 1] = 0
    options = TIGHT | options | {"family": family, "offset": X[:, 3] / 5}
    options["sample_weight"] = weights_for(len(y))
    found, expected = (riata.fit_path(it, y, 8, **options) for it in (da.from_array(X, (40, 7)), X))
    assert found.gaps.max() <= 1e-10
    assert_allclose(found.coefs.toarray(), expected.coefs.toarray(), atol=1e-6)
    assert_allclose(found.solution.intercepts, expected.solution.intercepts, atol=1e-6)
    assert max(sent, default=1) == 1  # the curvature, and never the alphas' residuals


def test_dask_frames_and_new_categories():
    table, drivers = mixed_table()
    y = respond(np.random.default_rng(0), drivers)
    frame = dd.from_pandas(table.with_columns(y=y).to_pandas(), npartitions=3)
    X = frame.drop(columns="y")
    cv, _ = assert_same_validation(X, table, frame["y"], missing="impute")
    with pytest.warns(riata.DataWarning, match="'town' has 'z' in 240 of 240 rows"):
        cv.best.predict(X.assign(town="z"))


@pytest.mark.parametrize("method", ["disk", "tasks", "p2p"])
@pytest.mark.parametrize("join", [None, {"broadcast": False}, {"broadcast": True}])
def test_shuffled_rows_are_refused_until_their_order_is_fixed(method, join):
    X, y = simulate(40, 2)
    rows = pd.DataFrame({"x": X[:, 0], "y": y, "key": np.arange(40) % 7})
    table, keys = dd.from_pandas(rows, 4), dd.from_pandas(rows[["key"]][:7], 2)
    with dask.config.set({"dataframe.shuffle.method": method}):
        table = table.shuffle("key") if join is None else table.merge(keys, on="key", **join)
        for given in (table[["x"]], y), (table[["x"]].to_dask_array(), y), (X, table["y"]):
            with pytest.raises(ValueError, match=r"table\.persist\(\)"):
                riata.fit(*given, 0.1)
        if method != "p2p":  # That one needs a cluster.
            table = table.persist()
            found = riata.fit(table[["x"]], table["y"], 0.1)
            assert_allclose(found.coef, riata.fit(X[:, :1], y, 0.1).coef)


def counted(X, reads):
    """A Dask array that notes each time one of its two chunks is made."""
    return da.from_array(X, (len(X) // 2, -1)).map_blocks(lambda it: reads.append(1) or it, meta=X)


def test_tall_least_squares_takes_one_pass_with_its_folds():
    (X, y), reads = simulate(*TALL), []
    cv = riata.cross_validate(counted(X, reads), y, l1_ratio=[0.5, 1])
    cv.summary()
    assert len(reads) == 2
    expected = riata.cross_validate(X, y, l1_ratio=[0.5, 1])
    assert_allclose(pickle.loads(pickle.dumps(cv)).predictions, expected.predictions, atol=1e-6)
    assert len(reads) == 4


def test_folds_share_their_passes():
    (X, y), alone, folds = simulate(*TALL, "binomial"), [], []
    riata.fit(counted(X, alone), y, 0.05, family="binomial")
    riata.cross_validate(counted(X, folds), y, 10, alphas=[0.05], family="binomial")
    assert len(folds) <= 3 * len(alone) + 4


def test_a_failing_fit_ends_those_that_share_its_passes():
    def fit(item):
        return 1 / in_one_pass(list, item) + in_one_pass(list, item)

    assert map_sharing_passes(fit, [1, 2]) == [2, 2.5]
    before = set(threading.enumerate())
    with pytest.raises(ZeroDivisionError):
        map_sharing_passes(fit, [1, 0, 2])
    deadline = time.monotonic() + 30
    while set(threading.enumerate()) - before:
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_dask_errors_name_the_place():
    X, y = simulate(*TALL)
    X[150, 7] = np.inf
    with pytest.raises(ValueError, match="row 150, column 7"):
        riata.fit_path(da.from_array(X, (50, 5)), y)
    with pytest.raises(ValueError, match="two dimensions"):
        riata.fit_path(da.from_array(y), y)
    with pytest.raises(ValueError, match="real numbers"):
        riata.fit_path(da.from_array(X.astype(complex)), y)


@CASES
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_arrays_stay_on_their_device(shape, family, dtype):
    X = awkward(shape).astype(dtype)
    there = xp.asarray(X, device=xp.Device("device1"))  # NumPy cannot read this one by accident.
    assert_same_as_in_memory(there, X, family)


def test_rough_pass_is_exact_wherever_it_matters():
    rng = np.random.default_rng(0)
    X, vectors = awkward((400, 300)).astype("f"), 1e-60 * rng.standard_normal((3, 400))
    centre = X.mean(axis=0, dtype=float)
    exact = vectors @ (X - centre)
    floor = np.full(exact.shape, 2.5 * np.abs(exact).mean())
    floor[0, :50] = np.abs(exact[0, :50]) * (1 - 1e-12)  # too close for float32 to call
    rough = DeviceDesign(xp.asarray(X)).correlate_above(vectors, centre, floor)
    is_exact, matters = np.isclose(rough, exact, 1e-10, 0), np.abs(exact) >= floor
    assert is_exact[matters].all()
    assert (np.abs(rough) < floor)[~matters].all()
    assert is_exact.mean() < 0.5


def test_y_and_weights_may_be_on_the_device_too():
    X, y = simulate(*TALL, "binomial")
    weights, options = weights_for(len(y)), {"family": "binomial", "alpha": 0.02}
    found = riata.fit(xp.asarray(X), xp.asarray(y), sample_weight=xp.asarray(weights), **options)
    assert_allclose(found.coef, riata.fit(X, y, sample_weight=weights, **options).coef, atol=1e-6)
    there, here = (xp.asarray(X), xp.asarray(y)), (X, y)
    model = riata.LogisticLasso(class_weight="balanced")
    assert model.fit(*there).score(*there) == model.fit(*here).score(*here)
    X[9, 4] = np.nan
    with pytest.raises(ValueError, match="row 9, column 4"):
        riata.fit(xp.asarray(X), y, **options)
