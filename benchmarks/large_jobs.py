"""The processes that large.py starts. Each prints its result as JSON.

Imports are local, since the peers' environments have no Riata.
"""

import json
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

SELECTED, CAUSAL, LINKED = 1000, 1000, 20
ROWS = {"gaussian": 2_000_000, "binomial": 1_000_000}
COLUMNS, CHUNK = 200, 50_000
PEER_LIMIT = 45  # seconds
THREADS = len(os.sched_getaffinity(0))


@contextmanager
def measured() -> Iterator[dict[str, Any]]:
    """Seconds, and the process's peak memory without the pages of mapped files."""
    cost, done = {"MiB": 0}, threading.Event()

    def watch() -> None:
        while not done.wait(0.01):
            status = Path("/proc/self/status").read_text()
            cost["MiB"] = max(cost["MiB"], int(status.split("RssAnon:")[1].split()[0]) >> 10)

    threading.Thread(target=watch, daemon=True).start()
    start = time.perf_counter()
    yield cost
    cost["seconds"] = time.perf_counter() - start
    done.set()


def write_genotypes(folder: str, people: str, variants: str) -> None:
    """Runs of 20 variants, each a copy of the last on 7 in 8 chromosomes.

    0.8% of calls are missing, and 1,000 variants explain half of the trait's variance.
    """
    import riata

    n, p, rng, low = int(people), int(variants), np.random.default_rng(0), np.uint8(0x55)

    def bits(halvings: int) -> np.ndarray:
        """Each is set with probability 2 ** -halvings."""
        words = rng.bit_generator.random_raw((halvings, -(-n // 32)))
        return np.bitwise_and.reduce(words).view(np.uint8)[: n // 4]

    with Path(folder, "study.bed").open("wb") as file:
        file.write(b"\x6c\x1b\x01")
        for j in range(p):
            if j % LINKED == 0:
                rarity = int(rng.integers(1, 5))
                alleles = bits(rarity)
            fresh = bits(3)
            alleles = alleles & ~fresh | bits(rarity) & fresh
            first, second, missing = ~alleles & low, ~alleles >> 1 & low, bits(7) & low
            calls = first & second | (first | second) << 1
            file.write((calls & ~(3 * missing) | missing).tobytes())
    Path(folder, "study.bim").write_text("".join(f"1 rs{j} 0 {j + 1} A G\n" for j in range(p)))
    Path(folder, "study.fam").write_text("".join(f"{i} {i} 0 0 0 -9\n" for i in range(n)))
    causal = riata.open_bed(f"{folder}/study")[:, rng.choice(p, CAUSAL, replace=False)].to_numpy()
    genetic = np.nan_to_num(causal - np.nanmean(causal, axis=0)) @ rng.standard_normal(CAUSAL)
    np.save(f"{folder}/y.npy", genetic / genetic.std() + rng.standard_normal(n))


def genotype_path(folder: str, family: str) -> dict[str, Any]:
    """The default grid, as far as the first model of 1,000 variants. Opening the files is timed."""
    import riata
    from riata.designs.genotypes import PackedCalls

    y = np.load(f"{folder}/y.npy")
    y = y if family == "gaussian" else y > 0
    pilot = riata.fit_path(riata.open_bed(f"{folder}/study"), y, family=family, max_features=1400)
    alphas, spread = pilot.alphas[: (pilot.sizes >= SELECTED).argmax() + 1], pilot.context.spread
    del pilot
    passes, sweep = [], PackedCalls.sweep
    PackedCalls.sweep = lambda *arguments: passes.append(1) or sweep(*arguments)
    with measured() as cost:
        path = riata.fit_path(riata.open_bed(f"{folder}/study"), y, alphas, family=family)
    objective = path.solution.losses + alphas * (abs(path.coefs) @ spread)
    np.savez(f"{folder}/{family}.npz", alphas=alphas, spread=spread, objective=objective)
    return cost | {"passes": len(passes), "selected": int(path.sizes[-1])}


def genotype_cv(folder: str) -> dict[str, Any]:
    import riata

    with measured() as cost:
        cv = riata.cross_validate(riata.open_bed(f"{folder}/study"), np.load(f"{folder}/y.npy"), 3)
    sizes = cv.path.sizes.tolist()
    return cost | {
        "selected": sizes[cv.positions["min"]],
        "largest": sizes[-1],
        "cpu": time.process_time(),
    }


def write_adelie(folder: str) -> None:
    from adelie import io

    n = len(np.load(f"{folder}/y.npy"))
    packed = np.memmap(f"{folder}/study.bed", np.uint8, "r", 3).reshape(-1, n // 4)
    of_byte = np.array([2, -9, 1, 0], np.int8)[np.arange(256)[:, None] >> 2 * np.arange(4) & 3]
    calls = np.empty((len(packed), n), np.int8)
    for row, variant in zip(calls, packed, strict=True):
        row[:] = of_byte.view(np.int32)[variant, 0].view(np.int8)
    io.snp_unphased(f"{folder}/study.snpdat").write(calls.T, n_threads=THREADS)


def adelie_path(folder: str) -> dict[str, Any]:
    """At its default tolerance. Converting and loading its file, and the spreads, are untimed."""
    import scipy.sparse as sp
    from adelie import glm, grpnet, io, matrix

    own, y = np.load(f"{folder}/gaussian.npz"), np.load(f"{folder}/y.npy")
    file = io.snp_unphased(f"{folder}/study.snpdat")
    file.read()
    X = matrix.snp_unphased(file, n_threads=THREADS)
    options = {"early_exit": False, "progress_bar": False, "n_threads": THREADS}
    with measured() as cost:
        state = grpnet(
            X, glm.gaussian(y), penalty=own["spread"], lmda_path=own["alphas"], **options
        )
    sp.save_npz(f"{folder}/adelie.npz", state.betas)
    return cost


def adelie_excess(folder: str) -> float:
    import scipy.sparse as sp

    import riata

    own, y = np.load(f"{folder}/gaussian.npz"), np.load(f"{folder}/y.npy")
    coefs = sp.csr_array(sp.load_npz(f"{folder}/adelie.npz"))
    used = np.unique(coefs.indices)
    calls = riata.open_bed(f"{folder}/study")[:, used].to_numpy()
    fitted = coefs[:, used] @ np.nan_to_num(calls - np.nanmean(calls, axis=0)).T
    objective = (y - fitted).var(axis=1) / 2 + own["alphas"] * (abs(coefs) @ own["spread"])
    return float((1 - own["objective"] / objective).max())


def tall_chunk(index: int) -> np.ndarray:
    rng = np.random.default_rng(index)
    return rng.standard_normal((CHUNK, COLUMNS)) + rng.standard_normal((CHUNK, 1)) / 2


def tall_response(X: Any, family: str) -> np.ndarray:
    signal = np.asarray(X[:, :20] @ np.linspace(-1, 1, 20))
    y = signal + 3 * np.random.default_rng(0).standard_normal(len(signal))
    return y if family == "gaussian" else 1.0 * (y > 0)


@contextmanager
def on_cluster(family: str) -> Iterator[tuple[Any, np.ndarray]]:
    """X held by two workers of one thread each."""
    import dask
    import dask.array as da
    from distributed import Client, LocalCluster

    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "memory_limit": 0}
    with LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as cluster, Client(cluster):
        chunks = map(dask.delayed(tall_chunk), range(ROWS[family] // CHUNK))
        X = da.concatenate(
            [da.from_delayed(it, (CHUNK, COLUMNS), float) for it in chunks]
        ).persist()
        yield X, tall_response(X, family)


def cluster_path(family: str, function: str = "fit_path") -> dict[str, Any]:
    import riata

    with on_cluster(family) as (X, y):
        getattr(riata, function)(X[::1000], y[::1000], family=family)  # The workers import Riata.
        with measured() as cost:
            getattr(riata, function)(X, y, family=family)
    return cost


def cluster_cv(family: str) -> dict[str, Any]:
    return cluster_path(family, "cross_validate")


def dask_glm(family: str) -> dict[str, Any]:
    """One fit by ADMM, its default method, at a hundredth of the top alpha."""
    import dask.array as da
    from dask_glm import algorithms, families

    loss = families.Normal if family == "gaussian" else families.Logistic
    with on_cluster(family) as (X, y):
        top = np.abs(np.asarray((y - y.mean()) @ X)).max() * (2 if family == "gaussian" else 1)
        y = da.from_array(y, CHUNK).persist()
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.alarm(PEER_LIMIT)
        with measured() as cost, suppress(KeyboardInterrupt):
            algorithms.admm(X, y, regularizer="l1", lamduh=top / 100, family=loss)
    return cost


def write_parquet(folder: str) -> None:
    import polars as pl

    for index in range(ROWS["gaussian"] // CHUNK):
        X = tall_chunk(index)
        table = pl.DataFrame(X).with_columns(y=tall_response(X, "gaussian"))
        table.write_parquet(f"{folder}/{index:02}.parquet")


def parquet_cv(folder: str) -> dict[str, Any]:
    import riata

    riata.cross_validate(tall_chunk(0)[:1000], tall_chunk(1)[:1000, 0])  # Loads the kernels.
    with measured() as cost:
        X = riata.open_parquet(folder, drop=["y"])
        riata.cross_validate(X, X.read("y"))
    return cost


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
