"""`basis_pursuit`."""

import os
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from riata.api.arrays import real_array, require, require_squarable
from riata.api.options import DEFAULTS, Options, number, with_defaults
from riata.api.request import read_request
from riata.api.results import Fit
from riata.api.warnings import ConvergenceWarning, warn_if_unproven
from riata.designs.operator import is_operator, matrix_of, require_adjoint
from riata.display.text import Summary, count, table
from riata.display.text import number as shown
from riata.runtime.arrays import Floats
from riata.runtime.threads import thread_budget
from riata.solvers.batch import Limits, Method
from riata.solvers.problem import from_rows
from riata.solvers.pursuit import Recovered, System, allowed_residual, pursue
from riata.solvers.pursuit_path import pursue_by_lars
from riata.solvers.solution import Solution
from riata.tables.model import Context

_LARGEST_EXACT = 2000  # The shorter side of a real matrix up to which LARS is used.
_LARGEST_FORMED = 2**24  # The entries of an operator's matrix, if LARS has to take over.
_PATIENCE = 3  # It does so after this many steps for each product that the matrix costs.


@dataclass(frozen=True, eq=False, repr=False)
class Recovery(Fit):
    """The signal is `coef`. Its L1 norm is within the share `gap` of the least possible."""

    @property
    def residual(self) -> float:
        """The norm of b - A coef."""
        return float(2 * self.context.n_rows * self.solution.losses[0]) ** 0.5

    def predict(self, X: Any, offset: Any = None, kind: str = "mean") -> np.ndarray:
        """`X @ coef`, for a matrix or an operator, real or complex."""
        matrix = _read_operator("X", X)
        if "c" not in (self.coef.dtype.kind, np.dtype(matrix.dtype).kind):
            return super().predict(X, offset, kind)
        if offset is not None or kind not in ("mean", "link"):
            raise ValueError("a complex prediction takes neither an offset nor a kind")
        return _apply(matrix, self.coef)

    def save(self, file: str | os.PathLike[str]) -> None:
        if self.coef.dtype.kind == "c":
            raise ValueError("a model file holds real numbers: save a complex coef with numpy.save")
        super().save(file)

    def summary(self, top: int | None = 20) -> Summary:
        """The recovery in words, with its `top` largest entries, or all for None."""
        columns, values = self.solution.indices, self.solution.values
        largest = np.argsort(-np.abs(values), kind="stable")[:top]
        rows = [[str(columns[at]), f"{values[at]:.4g}"] for at in largest]
        return Summary(
            f"Basis pursuit: {count(self.context.n_rows, 'measurement')}, {self._outcome()}\n"
            f"gap {self.gap:.1e}: the L1 norm, {shown(np.abs(values).sum())}, is within this share "
            f"of the least possible\n\n{table([['position', 'value'], *rows], left=())}"
        )

    def __repr__(self) -> str:
        return f"<Recovery: {self._outcome()}, gap {self.gap:.1e}>"

    def _outcome(self) -> str:
        selected = f"{len(self.support):,} of {self.context.n_columns:,} entries"
        return f"{selected}, residual {self.residual:.3g}"


def basis_pursuit(
    A: Any,
    b: Any,
    noise: float = 0.0,
    *,
    real: bool = False,
    tol: float = DEFAULTS["tol"],
    max_iter: int = DEFAULTS["max_iter"],
    n_jobs: int | None = None,
) -> Recovery:
    """The x of least L1 norm for which the Euclidean norm of b - Ax is at most `noise`.

    Args:
        A: a matrix or a LinearOperator, used as it is: nothing is centred or scaled.
        b: one measurement for each row of A.
        noise: the norm that the residual may have. Below tol / 10 of the norm of b, it is met only
            to that.
        real: keep x real. Otherwise it is complex if A or b is.
        tol, max_iter, n_jobs: as in `Options`.

    Returns:
        A `Recovery`, whose `coef` is x.

    Examples:
        >>> import riata
        >>> riata.basis_pursuit([[1, 0, 1], [0, 1, 1]], [2, 2]).coef
        array([0., 0., 2.])
    """
    matrix, b, noise = _read_operator("A", A), _read_numbers("b", b), number("noise", noise)
    n, p = matrix.shape
    if b.shape not in ((n,), (n, 1)):
        raise ValueError(f"b must have one entry for each of A's {n} rows, not shape {b.shape}")
    require("b", np.isfinite(b.ravel()), "is NaN or infinite")
    require_squarable("b", b)
    is_complex = "c" in (b.dtype.kind, np.dtype(matrix.dtype).kind)
    data_type, signal_type = (
        complex if is_it else float for is_it in (is_complex, is_complex > real)
    )
    system = System(
        lambda x: _as_reals(_apply(matrix, x.view(signal_type)), data_type),
        lambda r: _as_reals(_apply_adjoint(matrix, r.view(data_type)), signal_type, real),
        _as_reals(b, data_type),
        1 + (signal_type is complex),
    )
    options = with_defaults({"tol": tol, "max_iter": max_iter, "n_jobs": n_jobs})
    limits = Limits(tol, max_iter, method=Method())
    with thread_budget(n_jobs), np.errstate(invalid="ignore"):
        epsilon = _checked_precision(matrix, system, signal_type)
        found = _recover(matrix, system, noise, limits, epsilon)
        alpha = system.sizes(system.adjoint(found.residual)).max() / n if noise else 0.0

    x, gap = found.x.view(signal_type), _reported_gap(found, system, noise, tol)
    support, loss = np.flatnonzero(x), found.residual @ found.residual / (2 * n)
    alphas, sizes, gaps, losses = (np.array([it]) for it in (alpha, len(support), gap, loss))
    solution = Solution(alphas, sizes, support, x[support], np.zeros((1, 1)), gaps, losses, sizes)
    return Recovery(_context(options, system.b, n, p), solution, None, limits.method.iterations)


def _checked_precision(matrix: Any, system: System, signal_type: type) -> float:
    """The relative rounding error of the products with an A that can be used."""
    p = matrix.shape[1]
    sums = _apply(matrix, np.linspace(1, 2, p, dtype=signal_type))
    if not np.isfinite(sums).all():
        raise ValueError(f"A {_where_unusable(matrix)}")
    require_squarable("A", sums)
    if is_operator(matrix):
        require_adjoint("A", system.forward, system.adjoint, p * system.width)
    require_squarable("A times b", system.adjoint(system.b))
    return float(np.finfo(np.result_type(sums, 1.0)).eps)


def _recover(
    matrix: Any, system: System, noise: float, limits: Limits, epsilon: float
) -> Recovered:
    """By LARS for a real matrix, else by products, which give way to LARS if they prove slow."""
    n, p = len(system.b), matrix.shape[1]
    if np.linalg.norm(system.b) <= allowed_residual(system.b, noise, limits.tol):
        return Recovered(np.zeros(p * system.width), system.b, 0.0)
    suits_lars = system.width == 1 and min(n, p) <= _LARGEST_EXACT
    if suits_lars and n == matrix.shape[0] and not is_operator(matrix):
        return _by_lars(matrix, system.b, noise, limits)
    steps = _PATIENCE * min(n, p)
    if not (suits_lars and n * p <= _LARGEST_FORMED and steps < limits.max_iter):
        return pursue(system, noise, limits, epsilon)
    found = pursue(system, noise, limits._replace(max_iter=steps), epsilon)
    if not found.is_unfinished:
        return found
    return _by_lars(matrix_of(system.forward, system.adjoint, n, p), system.b, noise, limits)


def _reported_gap(found: Recovered, system: System, noise: float, tol: float) -> float:
    """The gap, with a warning to the caller of `basis_pursuit` if that is not within `tol`."""
    spent, length = system.sizes(found.x).sum(), float(np.linalg.norm(found.residual))
    gap = max(1 - found.lower_bound / spent, 0.0) if spent else 0.0
    is_outside = length > allowed_residual(system.b, noise, tol) * (1 + 1e-9)
    if is_outside:
        gap = max(gap, (length - noise) / np.linalg.norm(system.b))
    if found.is_at_rounding:
        message = (
            f"the products with A are too coarse to reach tol = {tol:g}: the gap is {gap:.2g} "
            f"and the residual's norm {length:.3g}. Raise tol, or use a float64 operator."
        )
    elif is_outside:
        message = (
            f"the residual's norm is {length:.6g}, above noise = {noise:.6g}. Raise max_iter, or "
            "else noise or tol."
        )
    else:
        warn_if_unproven(np.array([gap]), tol, 3)
        return gap
    warnings.warn(message, ConvergenceWarning, 3)
    return gap


def _context(options: Options, b: Floats, n: int, p: int) -> Context:
    plain = dict.fromkeys(("standardize", "fit_intercept", "joint", "weighted"), False)
    return Context(
        family="gaussian",
        options={**options, **plain},
        n_rows=n,
        n_columns=p,
        has_outputs=False,
        has_offset=False,
        null_loss=float(b @ b) / (2 * n),
        names=None,
        classes=None,
        spread=np.ones(p),
    )


def _by_lars(matrix: Any, b: Floats, noise: float, limits: Limits) -> Recovered:
    request = read_request(matrix, b, {"standardize": False, "fit_intercept": False})
    system = System(matrix.dot, matrix.T.dot, b, 1)
    return pursue_by_lars(from_rows(request.task), system, noise, limits)


def _read_numbers(name: str, values: Any) -> np.ndarray:
    return np.asarray(values) if np.iscomplexobj(values) else real_array(name, values)


def _read_operator(name: str, given: Any) -> Any:
    matrix = given if is_operator(given) or sp.issparse(given) else _read_numbers(name, given)
    if len(matrix.shape) != 2 or 0 in matrix.shape:
        raise ValueError(f"{name} must have rows and columns, but has shape {matrix.shape}")
    if is_operator(matrix):
        return matrix
    # Or every product would convert it again.
    matrix = matrix.astype(complex if matrix.dtype.kind == "c" else float, copy=False)
    return sp.csr_array(matrix) if sp.issparse(matrix) else matrix


def _apply(matrix: Any, x: np.ndarray) -> np.ndarray:
    if x.dtype.kind == "c" and np.dtype(matrix.dtype).kind != "c":
        return _apply(matrix, x.real) + 1j * _apply(matrix, x.imag)
    return matrix.matvec(x.copy()) if is_operator(matrix) else matrix @ x


def _apply_adjoint(matrix: Any, r: np.ndarray) -> np.ndarray:
    if r.dtype.kind == "c" and np.dtype(matrix.dtype).kind != "c":
        return _apply_adjoint(matrix, r.real) + 1j * _apply_adjoint(matrix, r.imag)
    if not is_operator(matrix):
        return (matrix.T @ r.conj()).conj()
    try:
        return matrix.rmatvec(r.copy())
    except NotImplementedError:
        raise ValueError("A is an operator without rmatvec, which recovery needs") from None


def _as_reals(values: np.ndarray, kind: type, real_part: bool = False) -> Floats:
    """A new flat array of real numbers, two for each complex one."""
    if kind is float and np.iscomplexobj(values) and not real_part:
        raise ValueError("A gives complex values, but says that it is real: set its dtype")
    return np.array(values.real if real_part else values, kind).ravel().view(float)


def _where_unusable(matrix: Any) -> str:
    if is_operator(matrix):
        return "is an operator whose products are NaN or infinite"
    entries = sp.coo_array(matrix)
    at = np.isfinite(entries.data).argmin()
    return f"is NaN or infinite in row {entries.row[at]}, column {entries.col[at]}"
