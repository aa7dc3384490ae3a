"""One run of hidimstat or NumPyro, in their environment. It prints the CPU seconds that it took."""

import sys
import time
import warnings
from typing import Any

import numpy as np

CHAINS, WARM_UP, DRAWS = 2, 500, 500
LIMIT = 60.0


class CutOffError(Exception):
    pass


def hidimstat(X: np.ndarray, y: np.ndarray) -> tuple[float, np.ndarray]:
    """At its defaults it keeps a copy of the Gram matrix for every column, which for riboflavin
    would take over 500 GB. Here each copy is freed, and the run is cut off after `LIMIT` seconds.
    """
    from hidimstat import desparsified_lasso
    from sklearn.base import clone

    original, start = desparsified_lasso._joblib_compute_residuals, time.process_time()

    def regress(clf: Any, **given: Any) -> tuple[Any, ...]:
        if time.process_time() - start > LIMIT:
            raise CutOffError
        return original(clf=clone(clf), **given)

    try:
        return desparsify(X, y, regress)
    except CutOffError:
        return LIMIT, np.empty(0)


def hidimstat_without_gram(X: np.ndarray, y: np.ndarray) -> tuple[float, np.ndarray]:
    """What it would take if its nodewise fits did not copy the Gram matrix at all."""

    def regress(X: np.ndarray, id_column: int, clf: Any, **_: Any) -> tuple[Any, ...]:
        others, column = np.delete(X, id_column, axis=1), X[:, id_column]
        z = column - clf.fit(others, column).predict(others)
        return z, len(z) * (z @ z) / (column @ z) ** 2, None

    return desparsify(X, y, regress)


def desparsify(X: np.ndarray, y: np.ndarray, regress: Any) -> tuple[float, np.ndarray]:
    from hidimstat import DesparsifiedLasso, desparsified_lasso

    desparsified_lasso._joblib_compute_residuals = regress
    start, model = time.process_time(), DesparsifiedLasso(random_state=0)
    model.fit_importance(X, y)
    return time.process_time() - start, model.pvalues_


def numpyro(X: np.ndarray, y: np.ndarray) -> tuple[float, np.ndarray]:
    """Riata's horseshoe model, non-centred, by NUTS at its defaults. Compiling is not timed."""
    import jax
    from numpyro import deterministic, distributions, sample
    from numpyro.infer import NUTS

    n, p = X.shape
    X, y = (X - X.mean(0)) / X.std(0), (y - y.mean()) / y.std()

    def model() -> None:
        sigma = jax.numpy.exp(sample("log_sigma", distributions.Normal(0, 10)))
        tau = sample("tau", distributions.HalfCauchy(5 / max(p - 5, 5) / n**0.5))
        local = sample("local", distributions.HalfCauchy(1).expand([p]))
        coef = sigma * tau * local * sample("z", distributions.Normal().expand([p]))
        sample("y", distributions.Normal(X @ deterministic("coef", coef), sigma), obs=y)

    kernel = NUTS(model)
    starts = [
        kernel.init(jax.random.PRNGKey(seed), WARM_UP, None, (), {}) for seed in range(CHAINS)
    ]

    def advance(state: object, _: None) -> tuple[object, np.ndarray]:
        moved = kernel.sample(state, (), {})
        return moved, kernel.postprocess_fn((), {})(moved.z)["coef"]

    run = jax.jit(lambda state: jax.lax.scan(advance, state, length=WARM_UP + DRAWS)[1])
    compiled = run.lower(starts[0]).compile()
    start = time.process_time()
    draws = np.array([compiled(state)[WARM_UP:] for state in starts])
    return time.process_time() - start, draws


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    peer, source, destination = sys.argv[1:]
    table = np.loadtxt(source)
    seconds, answer = globals()[peer](table[:, 1:], table[:, 0])
    np.save(destination, answer)
    print(seconds)
