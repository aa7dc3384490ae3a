"""From the user's arguments to a checked task."""

from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from riata.api.arrays import per_row_or_one, real_array, require, require_squarable
from riata.api.elsewhere import fetched
from riata.api.matrix import read_matrix, require_finite, training_design
from riata.api.options import Options, number, with_defaults
from riata.api.per_column import PerColumn
from riata.api.response import Response, read_response, target_names
from riata.designs.standardized import UnusableColumnError, on_all_rows
from riata.runtime.arrays import EPSILON, Floats
from riata.runtime.threads import thread_budget
from riata.solvers.batch import Limits, Method
from riata.solvers.problem import Problem
from riata.solvers.task import Task
from riata.tables.model import Context, Encoding

MOST_ALPHAS = 100_000
_LEAST_SPREAD = 1e-151  # Below it, squares lose their digits, and then vanish.
_FAINT = _LEAST_SPREAD / EPSILON  # Larger numbers cannot differ by so little.


class Request(NamedTuple):
    task: Task
    limits: Limits
    options: Options
    response: Response
    encoding: Encoding | None
    targets: tuple[str, ...]
    relax: float = 0.0  # the refit's share of the blend
    adaptive: float = 0.0  # the exponent of the pilot's weights, which the task then holds

    @contextmanager
    def running(self) -> Iterator[None]:
        """X is checked by the pass that takes its moments, and searched only if that fails."""
        try:
            with (
                thread_budget(self.options["n_jobs"]),
                np.errstate(invalid="ignore", over="ignore"),
            ):
                yield
        except UnusableColumnError as error:
            require_finite(self.task.design, self.encoding)
            raise self._unsquarable(error.column, "large") from None

    def _unsquarable(self, column: int, size: str) -> ValueError:
        encoding = self.encoding
        name = repr(encoding.names[column]) if encoding and encoding.by_name else column
        return ValueError(f"column {name} of X is too {size} to square: change its units")

    def context(self, problem: Problem) -> Context:
        task, (centre, factor, norm) = problem.task, problem.scaling
        unusable = factor == 0
        spread = norm / (factor + unusable)
        if (column := _underflowed(task, centre, spread)) is not None:
            raise self._unsquarable(column, "small")
        encoding, seed = self.encoding, self.options["random_state"]
        used = {
            "l1_ratio": task.l1_ratio,
            "standardize": task.standardize,
            "fit_intercept": task.fit_intercept,
            "joint": task.joint,
            "ties": self.options["ties"],
            "missing": self.options["missing"],
            "weighted": task.is_weighted,
            "penalty_factor": task.penalty_factor,
            "bounds": task.bounds,
            "feature_groups": task.groups,
            "max_features": self.limits.max_features,
            "solver": self.options["solver"],
            "tol": self.limits.tol,
            "max_iter": self.limits.max_iter,
            "random_state": int(seed) if isinstance(seed, int | Integral) else None,
        }
        return Context(
            family=task.family.name,
            options=used,
            n_rows=len(task.weighted_rows()) if task.is_weighted else task.design.shape[0],
            n_columns=len(factor),
            has_outputs=self.response.has_outputs,
            has_offset=task.offset is not None,
            null_loss=problem.objective.null_loss,
            names=encoding.names if encoding else None,
            classes=self.response.classes,
            spread=spread,
            signature=np.array(
                [problem.fingerprint, np.abs(problem.null_pull[0]) / (norm + unusable)]
            ),
            entries=None if encoding else task.design.entries_per_column(),
            encoding=encoding,
            targets=self.targets,
            relax=self.relax,
            adaptive=self.adaptive,
        )


def _underflowed(task: Task, centre: Floats, spread: Floats) -> int | None:
    """A column that belongs in the fit, but whose squares are too small to show that it varies."""
    if (spread if task.standardize else spread.max()).min() >= _LEAST_SPREAD:
        return None
    design, rows = task.design, task.weighted_rows()
    is_suspect = (spread < _LEAST_SPREAD) & (np.abs(centre) < _FAINT)
    if design.memory is not None and task.fit_intercept:  # A pass is too dear to spend on zeros.
        is_suspect &= centre != 0
    columns = np.flatnonzero(is_suspect)
    if not (len(columns) and design.multiply(columns, np.ones((1, len(columns))), rows).any()):
        return None
    probe = on_all_rows(np.random.default_rng(0).random((1, len(rows))), rows, design.shape[0])
    products = np.abs(design.correlate(probe, centre)[0])
    is_suspect &= (products > 0) & (products < _FAINT * len(rows))
    return int(is_suspect.argmax()) if is_suspect.any() else None


def read_request(X: Any, y: Any, given: Options) -> Request:
    options = with_defaults(given)
    matrix, y = read_matrix(X), fetched(y)
    n = matrix.shape[0]
    is_weighted = options["sample_weight"] is not None
    weights = read_weights(options["sample_weight"], n) if is_weighted else np.full(n, 1 / n)
    response = read_response(y, weights, options)
    family, joint = response.family, options["joint"]
    impute, standardize = options["missing"] == "impute", bool(options["standardize"])
    design, encoding = training_design(matrix, weights, impute, standardize)
    columns = PerColumn(design.shape[1], encoding)
    factor = columns.penalty_factor(options["penalty_factor"])
    if design.covariates is not None:
        factor = np.ones(design.shape[1]) if factor is None else factor
        factor[design.covariates[factor[design.covariates] < np.inf]] = 0
    task = Task(
        design,
        family,
        is_weighted,
        read_offset(options["offset"], n, family.outputs),
        number("l1_ratio", options["l1_ratio"], 1),
        standardize,
        bool(options["fit_intercept"]),
        factor,
        columns.bounds(options["bounds"]),
        columns.groups(options["feature_groups"], factor),
        family.is_quadratic if joint is None else bool(joint),
    )
    if family.is_quadratic:
        require_squarable("y", task.response())
    limits = Limits(
        float(options["tol"]),
        min(int(options["max_iter"]), 2**60),  # Kernels count in 64 bits.
        options["max_features"],
        method=Method(options["solver"], options["random_state"]),
    )
    return Request(task, limits, options, response, encoding, target_names(y))


def read_offset(offset: Any, n: int, outputs: int) -> Floats | None:
    if offset is None:
        return None
    values = per_row_or_one("offset", offset, n)
    if len(values) not in (1, outputs):
        raise ValueError(f"offset has {len(values)} columns, but the model has {outputs} outputs")
    return values.repeat(outputs // len(values), axis=0)


def read_alphas(alphas: Any) -> Floats | int:
    """A count, or the values from largest to smallest."""
    values = real_array("alphas", alphas)
    is_count = values.ndim == 0 and values.dtype.kind in "iu"
    count = int(values) if is_count else values.size
    if not 1 <= count <= MOST_ALPHAS or values.ndim > 1:
        raise ValueError(
            f"alphas must be a count or a list of values, 1 to {MOST_ALPHAS:,} of them"
        )
    if is_count:
        return count
    values = values.astype(float).ravel()
    require("alphas", (values >= 0) & (values < np.inf), "is negative, NaN or infinite", "position")
    return -np.sort(-values)


def read_weights(given: Any, n: int) -> Floats:
    weights = per_row_or_one("sample_weight", given, n)
    if len(weights) > 1:
        raise ValueError(f"sample_weight must be one number a row, but has {len(weights)} columns")
    require("sample_weight", weights >= 0, "is negative")
    if not weights.any():
        raise ValueError("sample_weight is zero in every row: at least one must be non-zero")
    weights = weights[0] / weights.max()
    return weights / weights.sum()
