"""From the user's arguments to a checked task."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from riata.api.arrays import per_row, real_array, require
from riata.api.matrix import read_matrix, require_finite
from riata.api.options import Options, number, with_defaults
from riata.api.response import Response, read_response
from riata.designs.standardized import UnusableColumnError
from riata.runtime.arrays import Floats, Ints
from riata.runtime.threads import thread_budget
from riata.solvers.batch import Limits
from riata.solvers.problem import Problem
from riata.solvers.task import Task
from riata.tables.model import Context

MOST_ALPHAS = 100_000


class Request(NamedTuple):
    task: Task
    limits: Limits
    options: Options
    response: Response
    names: tuple[str, ...] | None

    @contextmanager
    def running(self) -> Iterator[None]:
        """X is checked by the pass that takes its moments, and searched only if that fails."""
        try:
            with thread_budget(self.options["n_jobs"]):
                yield
        except UnusableColumnError as error:
            require_finite(self.task.design, self.names)
            raise ValueError(f"{error}: its values are too large to square") from None

    def context(self, problem: Problem) -> Context:
        task, (_, factor, norm) = problem.task, problem.scaling
        used = {
            "l1_ratio": task.l1_ratio,
            "standardize": task.standardize,
            "fit_intercept": task.fit_intercept,
            "joint": task.joint,
            "ties": self.options["ties"],
            "tol": self.limits.tol,
        }
        unusable = factor == 0
        return Context(
            family=task.family.name,
            options=used,
            n_rows=len(task.weighted_rows()) if task.is_weighted else task.design.shape[0],
            n_columns=len(factor),
            has_outputs=self.response.has_outputs,
            has_offset=task.offset is not None,
            null_loss=problem.objective.null_loss,
            names=self.names,
            classes=self.response.classes,
            spread=norm / (factor + unusable),
            signature=np.array(
                [problem.fingerprint, np.abs(problem.null_pull[0]) / (norm + unusable)]
            ),
            entries=task.design.entries_per_column(),
        )


def read_request(X: Any, y: Any, given: Options) -> Request:
    options = with_defaults(given)
    design, names = read_matrix(X)
    n, p = design.shape
    is_weighted = options["sample_weight"] is not None
    weights = _weights(options["sample_weight"], n) if is_weighted else np.full(n, 1 / n)
    response = read_response(y, weights, options)
    family, joint = response.family, options["joint"]
    factor = _penalty_factor(options["penalty_factor"], p)
    task = Task(
        design.trained_on(weights if is_weighted else None),
        family,
        is_weighted,
        read_offset(options["offset"], n, family.outputs),
        number("l1_ratio", options["l1_ratio"], 1),
        bool(options["standardize"]),
        bool(options["fit_intercept"]),
        factor,
        _bounds(options["bounds"], p),
        _groups(options["feature_groups"], factor, p),
        family.is_quadratic if joint is None else bool(joint),
    )
    limits = Limits(float(options["tol"]), int(options["max_iter"]), options["max_features"])
    return Request(task, limits, options, response, names)


def read_offset(offset: Any, n: int, outputs: int) -> Floats | None:
    if offset is None:
        return None
    values = per_row("offset", np.full(n, offset) if np.isscalar(offset) else offset, n)
    if len(values) not in (1, outputs):
        raise ValueError(f"offset has {len(values)} columns, but the model has {outputs} outputs")
    return values.repeat(outputs // len(values), axis=0)


def read_alphas(alphas: Any) -> Floats | int:
    """A count, or the values from largest to smallest."""
    values = real_array("alphas", alphas)
    count = int(values) if values.ndim == 0 and values.dtype.kind in "iu" else values.size
    if not 1 <= count <= MOST_ALPHAS or values.ndim > 1:
        raise ValueError(
            f"alphas must be a count or a list of values, 1 to {MOST_ALPHAS:,} of them"
        )
    if values.ndim == 0 and values.dtype.kind in "iu":
        return count
    values = values.astype(float).ravel()
    require("alphas", (values >= 0) & (values < np.inf), "is negative, NaN or infinite", "position")
    return -np.sort(-values)


def read_labels(name: str, labels: Any, count: int, unit: str) -> Ints:
    """Labels of any type, one a row or one a column, numbered from 0."""
    values = np.asarray(labels)
    if values.shape != (count,):
        raise ValueError(f"{name} must have one label a {unit}, {count} in all, not {values.shape}")
    require(name, values == values, "is missing", unit)
    return np.unique(values.astype(str) if values.dtype == object else values, return_inverse=True)[
        1
    ]


def _weights(given: Any, n: int) -> Floats:
    weights = per_row("sample_weight", np.full(n, given) if np.isscalar(given) else given, n)
    if len(weights) > 1:
        raise ValueError(f"sample_weight must be one number a row, but has {len(weights)} columns")
    require("sample_weight", weights >= 0, "is negative")
    if not weights.any():
        raise ValueError("sample_weight is zero in every row: at least one must be non-zero")
    weights = weights[0] / weights.max()
    return weights / weights.sum()


def _per_column(name: str, given: Any, p: int) -> Floats:
    values = real_array(name, given).astype(float)
    if values.shape not in ((), (p,)):
        raise ValueError(f"{name} must be one number, or {p}, one a column, not {values.shape}")
    return np.broadcast_to(values, p).copy()


def _penalty_factor(given: Any, p: int) -> Floats | None:
    if given is None:
        return None
    factor = _per_column("penalty_factor", given, p)
    require("penalty_factor", factor >= 0, "is negative or NaN", "column")
    return factor


def _bounds(given: Any, p: int) -> tuple[Floats, Floats] | None:
    if given is None:
        return None
    if not hasattr(given, "__len__") or len(given) != 2:
        raise ValueError("bounds must be a pair, (lower, upper)")
    lower = _per_column("bounds", -np.inf if given[0] is None else given[0], p)
    upper = _per_column("bounds", np.inf if given[1] is None else given[1], p)
    require("bounds", (lower <= 0) & (upper >= 0), "must contain 0, but do not", "column")
    return lower, upper


def _groups(given: Any, factor: Floats | None, p: int) -> Ints | None:
    if given is None:
        return None
    groups = read_labels("feature_groups", given, p, "column")
    if factor is not None:
        least = np.full(p, np.inf)
        np.minimum.at(least, groups, factor)
        complaint = (
            "must be the same throughout a group (or inf, to leave a column out), but differs"
        )
        require(
            "penalty_factor", (factor == least[groups]) | (factor == np.inf), complaint, "column"
        )
    return groups
