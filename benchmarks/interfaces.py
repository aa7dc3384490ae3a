"""Each estimator, function, method and command, beside a peer or the least that its job can take.

The peer is scikit-learn, at its default tolerance. Calls are warm, on all cores. A ratio above 1
means that Riata is faster. The jobs that have other peers are in `classic` and `inference`.
"""

import argparse
import io
import json
import subprocess
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp
from matplotlib.figure import Figure
from sklearn import linear_model as peers
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import riata

from . import WORK
from .report import Ratio, figure, print_table
from .table import PIPELINE

Call = Callable[[], Any]

SCRATCH = WORK / "interfaces"
FIT = PIPELINE + "import pickle; open(sys.argv[2], 'wb').write(pickle.dumps(model))"
PREDICT = """
import pickle, sys, pandas as pd
model = pickle.load(open(sys.argv[2], "rb"))
pd.Series(model.predict(pd.read_csv(sys.argv[1]))).to_csv(sys.stdout)
"""


class Job(NamedTuple):
    name: str
    ours: Call
    rival: str  # a peer, or a floor
    theirs: Call


class Data(NamedTuple):
    X: Any
    y: np.ndarray
    alpha: float  # a tenth of the one that empties the model


def with_response(X: Any, numbers: Any) -> Data:
    """A tenth of the columns of `numbers` matter, up to 20, and the noise has heavy tails."""
    rng, (n, p) = np.random.default_rng(1), numbers.shape
    truth = np.zeros(p)
    truth[rng.choice(p, min(2 + p // 10, 20), replace=False)] = 1
    y = numbers @ (truth * rng.standard_normal(p))
    y = y / y.std() + rng.standard_t(4, n) / 2
    return Data(X, y, np.abs((y - y.mean()) @ numbers).max() / n / 10)


def dense(n: int, p: int) -> Data:
    """Heavy-tailed columns that share five factors."""
    rng = np.random.default_rng(0)
    X = rng.standard_t(5, (n, p)) + rng.standard_normal((n, 5)) @ rng.standard_normal((5, p)) / 2
    X = (X - X.mean(0)) / X.std(0)
    return with_response(X, X)


def sparse(n: int, p: int) -> Data:
    X = sp.random_array((n, p), density=0.005, format="csr", rng=0) * 25
    return with_response(X, X)


def frame(n: int, p: int) -> Data:
    """A quarter of the columns are text, with up to 30 levels."""
    numbers, rng = dense(n, p - p // 4).X, np.random.default_rng(2)
    words = {
        f"kind{j}": rng.choice([f"level {k}" for k in range(rng.integers(2, 31))], n)
        for j in range(p // 4)
    }
    return with_response(pd.DataFrame(numbers).add_prefix("x").assign(**words), numbers)


def encoded(estimator: Any, X: Any) -> Any:
    if not isinstance(X, pd.DataFrame):
        return estimator
    encoder = make_column_transformer(
        (StandardScaler(), make_column_selector(dtype_include="number")),
        (OneHotEncoder(drop="if_binary"), make_column_selector(dtype_exclude="number")),
    )
    return make_pipeline(encoder, estimator)


def estimators(X: Any, y: np.ndarray, alpha: float) -> Iterator[Job]:
    plain: dict[str, Any] = {"standardize": isinstance(X, pd.DataFrame)}
    classes, odds = y > np.median(y), {"l1_ratio": 1, "solver": "liblinear"}
    pairs = [
        (riata.Lasso(alpha, **plain), peers.Lasso(alpha), y, "predict"),
        (riata.ElasticNet(alpha, **plain), peers.ElasticNet(alpha), y, None),
        (riata.LassoCV(cv=3, **plain), peers.LassoCV(cv=3), y, None),
        (
            riata.LogisticLasso(alpha / 3, **plain),
            peers.LogisticRegression(C=3 / alpha / len(y), **odds),
            classes,
            "predict_proba",
        ),
    ]
    if len(y) <= 100:  # The peer takes many seconds on more.
        peer = peers.LogisticRegressionCV(cv=3, l1_ratios=[1], solver="liblinear")
        pairs.append((riata.LogisticLassoCV(cv=3, alphas=10, **plain), peer, classes, None))
    for ours, peer, target, method in pairs:
        name, rival, peer = type(ours).__name__, type(peer).__name__, encoded(peer, X)
        yield Job(f"{name}.fit", partial(ours.fit, X, target), rival, partial(peer.fit, X, target))
        for rows, label in ((X, ""), (X[:1], ", one row")) if method else ():
            calls = [partial(getattr(it, method), rows) for it in (ours, peer)]
            yield Job(f"{name}.{method}{label}", calls[0], rival, calls[1])


def solvers(X: Any, y: np.ndarray, alpha: float) -> Iterator[Job]:
    """scikit-learn stops on a gap relative to y's variance, so it is given the same one."""
    exact = riata.fit(X, y, alpha, standardize=False)
    objective = np.mean((y - exact.predict(X)) ** 2) / 2 + alpha * np.abs(exact.coef).sum()
    fit = partial(riata.fit, X, y, standardize=False, tol=1e-6)
    for order in ("cyclic", "random"):
        peer = peers.Lasso(alpha, tol=1e-6 * objective / y.var(), selection=order, max_iter=10**6)
        ours = partial(fit, alpha, solver=order)
        yield Job(f"fit(solver={order!r})", ours, "Lasso", partial(peer.fit, X, y))
    if isinstance(X, np.ndarray):
        peer, ours = peers.LassoLars(alpha), partial(fit, alpha, solver="lars")
        yield Job("fit(solver='lars')", ours, "LassoLars", partial(peer.fit, X, y))
        ours = partial(riata.lars_path, X, y, min_alpha=alpha / 10, standardize=False)
        path = partial(peers.lars_path, X, y, Gram="auto", method="lasso", alpha_min=alpha / 10)
        yield Job("lars_path", ours, "lars_path", path)
    for name, option in (("n_features", len(exact.support)), ("budget", np.abs(exact.coef).sum())):
        yield Job(
            f"fit({name}=)", partial(fit, **{name: option}), "floor: fit", partial(fit, alpha)
        )


def selections(X: Any, y: np.ndarray, alpha: float) -> Iterator[Job]:
    validate, model = partial(riata.cross_validate, X, y, 5), riata.fit(X, y, n_features=5)
    for name, call in {
        "cross_validate(relax=True)": partial(validate, relax=True),
        "cross_validate(adaptive=True)": partial(validate, adaptive=True),
        "stability_selection": partial(riata.stability_selection, X, y, 2),
        "selective_inference": partial(riata.selective_inference, X, y),
        "debiased_lasso": partial(riata.debiased_lasso, X, y),
        "diagnose": partial(riata.diagnose, X, y, model),
    }.items():
        yield Job(name, call, "floor: cross_validate", validate)


def results(X: Any, y: np.ndarray, alpha: float) -> Iterator[Job]:
    def drawn(plot: Callable[[Any], Any]) -> None:
        plot((page := Figure()).subplots())
        page.savefig(io.BytesIO(), format="png")

    cv, file = riata.cross_validate(X, y), SCRATCH / "model.json"
    refit = "floor: fit", partial(riata.fit, X, y, cv.best.alpha)
    yield Job("CrossValidation.summary", cv.summary, *refit)
    yield Job("Path.choose", cv.path.choose, *refit)
    cv.best.save(file)
    plain, save = json.loads(file.read_bytes()), partial(cv.best.save, file)
    yield Job("Fit.save", save, "floor: json", lambda: file.write_text(json.dumps(plain)))
    yield Job(
        "load", partial(riata.load, file), "floor: json", lambda: json.loads(file.read_bytes())
    )
    if not isinstance(X, pd.DataFrame):
        coefs = cv.path.coefs.toarray().T
        yield Job("Path.predict", partial(cv.path.predict, X), "floor: X @ B", lambda: X @ coefs)
    line = "floor: one line", partial(drawn, lambda ax: ax.semilogx(cv.alphas, cv.mean))
    yield Job("Path.plot", partial(drawn, cv.path.plot), *line)
    yield Job("CrossValidation.plot", partial(drawn, cv.plot), *line)


def commands(X: Any, y: np.ndarray, alpha: float) -> Iterator[Job]:
    def run(*words: Any) -> Call:
        return partial(subprocess.run, [sys.executable, *words], check=True, capture_output=True)

    file, model, pickled = (SCRATCH / it for it in ("table.csv", "model.json", "model.pickle"))
    X.assign(y=y).to_csv(file, index=False)
    ours, peer = partial(run, "-m", "riata"), "pandas and LassoCV"
    fit, predict = (
        ours("fit", file, "--target", "y", "--model", model),
        ours("predict", model, file),
    )
    yield Job("riata fit", fit, peer, run("-c", FIT, file, pickled))
    yield Job("riata predict", predict, peer, run("-c", PREDICT, file, pickled))


SMALL, FRAME = (dense, 100, 10), (frame, 5000, 40)
ALL = [SMALL, (dense, 1000, 200), (dense, 100, 2000), (dense, 40000, 100), (sparse, 2000, 500)]
SUITES: dict[Callable[..., Iterator[Job]], list[tuple[Callable[[int, int], Data], int, int]]] = {
    estimators: [*ALL, FRAME],
    solvers: ALL,
    selections: [*ALL, FRAME],
    results: [*ALL, FRAME],
    commands: [FRAME],
}


def seconds(call: Call) -> float:
    """The least of at least two runs, since the first may compile or import."""
    times: list[float] = []
    while len(times) < 2 or sum(times[1:]) < 0.03:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def table(suite: Callable[..., Iterator[Job]]) -> None:
    """One row a job and one column a data set."""
    shapes = SUITES[suite]
    cells: dict[tuple[str, str], list[str | None]] = {}
    for column, (make, n, p) in enumerate(shapes):
        jobs = list(suite(*make(n, p)))
        time.sleep(0.1)  # BLAS's threads spin for a while after a product, and would take a core.
        ours = [seconds(job.ours) for job in jobs]
        theirs = {call: seconds(call) for call in dict.fromkeys(job.theirs for job in jobs)}
        for job, own in zip(jobs, ours, strict=True):
            row = cells.setdefault((f"`{job.name}`", job.rival), [None] * len(shapes))
            row[column] = f"{figure(1e3 * own)} ({Ratio(theirs[job.theirs] / own)})"
    header = ["job", "beside", *(f"{make.__name__} {n:,} x {p:,}" for make, n, p in shapes)]
    title = f"{suite.__name__.title()}: Riata's milliseconds, and the other's time over them"
    print_table(title, header, [[*job, *row] for job, row in cells.items()])


def main() -> None:
    names = {suite.__name__: suite for suite in SUITES}
    parser = argparse.ArgumentParser(prog="python -m benchmarks.interfaces", description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"of {', '.join(names)}; all by default")
    chosen = parser.parse_args().suites or list(names)
    if unknown := set(chosen) - set(names):
        parser.error(f"no suite is called {unknown.pop()}")
    SCRATCH.mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("ignore")  # The peers often stop short of their own tolerance.
    for name in chosen:
        table(names[name])


if __name__ == "__main__":
    main()
