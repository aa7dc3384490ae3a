"""The Python solvers. An adapter does what is not timed, and returns the call that is.

A peer's `tol` is None at its defaults. Iteration limits are lifted where they would cut the path
short, and wherever the tolerance is tightened. Imports are local, as no environment has them all.
"""

import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from .problem import Answer, Problem

Call = Callable[[], Answer]
UNLIMITED = 10**8


def best_time(call: Call, after_first: Callable[[], None] = lambda: None) -> tuple[float, Answer]:
    """The least of several timings if the call is short, else of one. glmnet.R does the same."""
    times: list[float] = []
    while sum(times) < (1 if len(times) < 3 else 0.05):
        start = time.perf_counter()
        answer = call()
        times.append(time.perf_counter() - start)
        if len(times) == 1:
            after_first()
    return min(times), answer


def warm_time(call: Call) -> tuple[float, Answer]:
    call()  # loads the compiled kernels
    time.sleep(0.3)  # BLAS's threads spin for a while after making the data, and would take a core
    return best_time(call)


def riata(problem: Problem, **overrides: Any) -> Call:
    import riata

    X, y, alphas = problem.X, problem.y, problem.alphas
    if problem.task == "single":
        return fitting(riata.Lasso(alphas[0], standardize=False, **overrides), problem)
    options: dict[str, Any] = {"alphas": alphas, "standardize": False, "offset": problem.offset}
    options |= {"family": problem.family, "l1_ratio": problem.l1_ratio} | overrides
    if problem.family == "multinomial":
        y = y.argmax(1)
    if problem.outputs > 1:
        options["joint"] = problem.joint
    if problem.group_size > 1:
        options["feature_groups"] = np.arange(X.shape[1]) // problem.group_size
    folds = problem.folds

    def path() -> Answer:
        result = riata.fit_path(X, y, **options)
        return Answer(result.coefs, result.intercepts)

    def cv() -> Answer:
        return Answer((), (), riata.cross_validate(X, y, cv=folds, **options).mean)

    return cv if problem.task == "cv" else path


def adelie(problem: Problem, tol: float | None, threads: int) -> Call:
    from adelie import glm, grpnet, matrix

    y, outputs, p = problem.y, problem.outputs, problem.X.shape[1]
    family = {
        "gaussian": glm.gaussian if outputs == 1 else glm.multigaussian,
        "binomial": glm.binomial,
        "multinomial": glm.multinomial,
        "poisson": glm.poisson,
        "cox": lambda y: glm.cox(np.zeros(len(y)), y[:, 0].copy(), y[:, 1].copy()),
    }[problem.family]
    starts = np.arange(0, p, problem.group_size)
    output_major = np.arange(p * outputs).reshape(p, outputs).T.ravel()

    def path() -> Answer:
        state = grpnet(
            matrix.sparse(problem.X, n_threads=threads) if problem.sparse else problem.X,
            family(y),
            groups=starts,
            penalty=np.full(len(starts), np.sqrt(problem.group_size)),
            offsets=problem.offset,
            lmda_path=problem.alphas / outputs,  # its loss is a mean over outputs too
            intercept=problem.family != "cox",
            early_exit=False,
            progress_bar=False,
            max_iters=UNLIMITED,
            n_threads=threads,
            **tightened(tol, irls_tol=tol),
        )
        coefs = state.betas if outputs == 1 else state.betas[:, output_major]
        return Answer(coefs, state.intercepts)

    return path


def sklearn(problem: Problem, tol: float | None, threads: int) -> Call:
    from sklearn.linear_model import Lasso, LassoCV, lasso_path
    from sklearn.model_selection import PredefinedSplit

    options = tightened(tol, max_iter=UNLIMITED)
    if problem.task == "single":
        return fitting(Lasso(problem.alphas[0], **options), problem)
    if problem.task == "cv":
        model = LassoCV(alphas=problem.alphas, cv=PredefinedSplit(problem.folds), n_jobs=threads)
        return lambda: Answer((), (), model.fit(problem.X, problem.y).mse_path_.mean(1))
    return centred_path(lasso_path, problem, copy_X=False, **options)


def lars(problem: Problem, tol: float | None, threads: int) -> Call:
    from sklearn.linear_model import LassoLars, lars_path

    X, y, alphas = problem.X, problem.y, problem.alphas

    def require_end(reached: float) -> None:
        if reached > alphas[-1] + np.finfo(np.float32).eps:  # scikit-learn's own slack
            raise ValueError(f"LARS gave up at alpha {reached:.3g}, short of {alphas[-1]:.3g}")

    def single() -> Answer:
        model = LassoLars(alphas[0], max_iter=100_000, fit_path=False).fit(X, y)
        require_end(model.alphas_[-1])
        return Answer(model.coef_.reshape(1, -1), model.intercept_)

    def path() -> Answer:
        knots, _, at_knots = lars_path(
            X, y, Gram="auto", method="lasso", alpha_min=alphas[-1], max_iter=100_000
        )
        require_end(knots[-1])
        place = np.interp(-alphas, -knots, np.arange(len(knots)))
        before, after = (at_knots.T[side(place).astype(int)] for side in (np.floor, np.ceil))
        return Answer(before + place[:, None] % 1 * (after - before), np.zeros(len(alphas)))

    return single if problem.task == "single" else path


def celer(problem: Problem, tol: float | None, threads: int) -> Call:
    from celer import Lasso

    model = Lasso(problem.alphas[0], **tightened(tol, max_iter=1000))
    if problem.task == "single":
        return fitting(model, problem)
    return centred_path(model.path, problem)


def skglm(problem: Problem, tol: float | None, threads: int) -> Call:
    from skglm import Lasso, SparseLogisticRegression

    options = tightened(tol, max_iter=1000)

    def solve(problem: Problem) -> Answer:
        X, y, alphas = problem.X, problem.y, problem.alphas
        if problem.task == "single":
            return fitting(Lasso(alphas[0], **options), problem)()
        if problem.family == "gaussian":
            coefs = Lasso(**options).path(X, y, alphas)[1]
            return Answer(coefs[:-1].T, coefs[-1])
        model = SparseLogisticRegression(warm_start=True, **options)
        fits = [fitting(model.set_params(alpha=alpha), problem)() for alpha in alphas]
        return Answer(np.vstack([fit.coefs for fit in fits]), [fit.intercepts for fit in fits])

    # skglm compiles in every process, so do that on a few columns first.
    solve(replace(problem, X=problem.X[:, :10], alphas=problem.alphas[-2:]))
    return lambda: solve(problem)


def tightened(tol: float | None, **along_with: Any) -> dict[str, Any]:
    return {} if tol is None else {"tol": tol, **along_with}


def fitting(model: Any, problem: Problem) -> Call:
    def fit() -> Answer:
        model.fit(problem.X, problem.y)
        return Answer(np.array(model.coef_).reshape(1, -1), np.array(model.intercept_))

    return fit


def centred_path(solve: Callable[..., Any], problem: Problem, **options: Any) -> Call:
    """For path functions with no intercept: y and dense X are centred, and sparse X gives means."""
    X = problem.X
    means = X.mean(0).A1 if problem.sparse else np.zeros(X.shape[1])
    if problem.sparse:
        options |= {"X_offset": means, "X_scale": np.ones_like(means)}

    def path() -> Answer:
        coefs = solve(X, problem.y, alphas=problem.alphas, **options)[1].T
        return Answer(coefs, -(coefs @ means))

    return path
