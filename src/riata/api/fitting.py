"""`fit` and `fit_path`."""

from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from riata.api.options import Options, number, whole_number
from riata.api.request import Request, read_alphas, read_request
from riata.api.results import Fit, Path
from riata.api.trace import Trace, start_trace
from riata.api.variants import relaxed, varied, within_reach_of_refits
from riata.api.warnings import warn_if_unproven
from riata.runtime.arrays import Floats
from riata.runtime.progress import Progress
from riata.selection.cross_validation import adaptive_grid
from riata.selection.size import solve_for_size
from riata.solvers.grid import automatic_grid
from riata.solvers.orthogonal import refined
from riata.solvers.path import solve_path
from riata.solvers.problem import Problem, set_up
from riata.solvers.solution import Solution


def fit(
    X: Any,
    y: Any,
    alpha: float | None = None,
    *,
    n_features: int | None = None,
    budget: float | None = None,
    relax: float = False,
    adaptive: float = False,
    trace: bool = False,
    **options: Unpack[Options],
) -> Fit:
    """Fit one model, at a given `alpha`, with exactly `n_features` selected, or within a `budget`.

    Args:
        X: rows by columns: an array, a sparse matrix or a data frame; or a LinearOperator, a Dask
            collection, or what `open_parquet` or `open_bed` returns.
        y: for each row, what the `family` takes: numbers, a label, a count, or a time and an event.
        alpha: the strength of the penalty.
        n_features: how many columns to select. The fit has an alpha that selects so many.
        budget: the limit on the sum of the standardised coefficients' sizes. The fit has the alpha
            that is equivalent.
        relax: the share, in the coefficients, of the unpenalised refit of the selected features.
            True is 1, the plain refit.
        adaptive: divide each column's penalty by the size of its effect in a cross-validated pilot
            Lasso. A number is the power of that size; True is 1.
        trace: have an iterative `solver` record each epoch in the fit's `trace`.
        options: any of `Options`.

    Returns:
        A `Fit`.

    Examples:
        >>> import riata
        >>> model = riata.fit([[0, 1], [1, 0], [2, 0], [3, 1]], [1, 3, 5, 7], alpha=0.1)
        >>> model.support
        array([0])
    """
    if (alpha is None) + (n_features is None) + (budget is None) != 2:
        raise TypeError(
            "give either alpha or n_features, or a budget. To have alpha chosen, use "
            "cross_validate."
        )
    request = read_request(X, y, options)
    size = None if n_features is None else read_size(n_features, request)
    alpha = None if alpha is None else number("alpha", alpha)
    request = varied(request, relax, adaptive, size)
    if trace:
        epochs = start_trace(request.limits.method, alpha)
        return replace(_path(request, np.array([alpha], float))[0], trace=Trace.of(epochs))
    if alpha is not None:
        return _path(request, np.array([alpha]))[0]
    with request.running():
        if size is not None:
            problem = set_up(request.task, 100, size)
            with Progress("path", 100) as progress:
                solution = solve_for_size(problem, size, request.limits, progress)
        else:
            from riata.solvers.budget import solve_for_budget

            problem = set_up(request.task, 100)
            solution = solve_for_budget(problem, number("budget", budget), request.limits)
    path = as_path(request, problem, solution)
    warn_if_unproven(path.gaps, request.limits.tol, 2)
    return path[0]


def fit_path(
    X: Any,
    y: Any,
    alphas: Any = 100,
    *,
    relax: float = False,
    adaptive: float = False,
    **options: Unpack[Options],
) -> Path:
    """Fit the models at many alphas, from the largest down.

    Args:
        X, y, relax, adaptive: as for `fit`.
        alphas: the values themselves, or how many to space evenly in log between the alpha that
            empties the model and 1e-4 of it (1e-2 with fewer rows than columns).
        options: any of `Options`.

    Returns:
        A `Path`.

    Examples:
        >>> import riata
        >>> riata.fit_path([[0, 1], [1, 0], [2, 0], [3, 1]], [1, 3, 5, 8], alphas=3).sizes
        array([0, 2, 2])
    """
    grid = read_alphas(alphas)
    request = varied(read_request(X, y, options), relax, adaptive)
    if request.relax and isinstance(grid, int):
        request = within_reach_of_refits(request)
    return _path(request, grid)


def _path(request: Request, alphas: Floats | int) -> Path:
    limits = request.limits
    with request.running():
        problem = set_up(request.task, alphas, limits.max_features)
        spaced = adaptive_grid if request.adaptive else automatic_grid
        grid = spaced(problem, alphas, limits) if isinstance(alphas, int) else alphas
        with Progress("path", len(grid)) as progress:
            solution = refined(problem, solve_path(problem, grid, limits, progress), limits)
    if not len(solution.alphas):
        raise ValueError(
            f"alpha = {grid[0]:.6g} already selects more than max_features = {limits.max_features}"
        )
    path = as_path(request, problem, solution)
    warn_if_unproven(path.gaps, limits.tol, 3)
    return path


def read_size(n_features: Any, request: Request) -> int:
    size, p = whole_number("n_features", n_features, 0), request.task.design.shape[1]
    if size > p:
        raise ValueError(f"n_features is {size}, but X has only {p} columns")
    if request.limits.max_features is not None and size > request.limits.max_features:
        raise ValueError(f"n_features is {size}, but max_features is {request.limits.max_features}")
    return size


def as_path(request: Request, problem: Problem, solution: Solution) -> Path:
    is_cox = problem.task.family.name == "cox"
    task, work = problem.task if is_cox else None, request.limits.method.iterations
    path = Path(request.context(problem), solution, task, work)
    return relaxed(path, request, problem) if request.relax else path
