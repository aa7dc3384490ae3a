"""A real cluster of two worker processes on loopback. It is dear to start, so it has one test."""

import os
from functools import partial

import dask.array as da
import distributed
import joblib
import pytest
from conftest import simulate
from numpy.testing import assert_allclose
from storage_support import TIGHT

import riata
from riata.designs.cluster import ArrayChunks


@pytest.fixture
def client():
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


def die_once(trigger, chunk):
    """Ends the worker that runs it, if the trigger file is there."""
    try:
        os.remove(trigger)
    except FileNotFoundError:
        return chunk
    os._exit(1)


def test_folds_through_joblib_and_a_fit_that_loses_a_worker(client, tmp_path, monkeypatch):
    X, y = simulate(90, 8, "cox")
    expected = riata.cross_validate(X, y, 4, alphas=[0.1, 0.05], family="cox")
    with joblib.parallel_config(backend="dask"), distributed.get_task_stream(client) as stream:
        found = riata.cross_validate(X, y, 4, alphas=[0.1, 0.05], family="cox")
    assert stream.data
    assert_allclose(found.curve.scores, expected.curve.scores)

    X, y = simulate(80, 200, "binomial")
    trigger, passes, sweep = tmp_path / "trigger", [], ArrayChunks._sweep

    def sweep_that_kills_midway(*arguments):
        passes.append(1)
        if len(passes) == 3:
            trigger.touch()
        return sweep(*arguments)

    monkeypatch.setattr(ArrayChunks, "_sweep", sweep_that_kills_midway)
    before = set(client.run(os.getpid).values())
    chunks = da.from_array(X, (40, 100)).persist().map_blocks(partial(die_once, trigger), meta=X)
    options = TIGHT | {"alphas": [0.2, 0.1, 0.05], "family": "binomial"}
    path = riata.fit_path(chunks, y, **options)
    assert before - set(client.run(os.getpid).values())
    assert_allclose(path.predict(X), riata.fit_path(X, y, **options).predict(X), atol=1e-6)
