"""`lars_path`."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Unpack

import numpy as np
import scipy.sparse as sp

from riata.api.options import Options, number, one_of
from riata.api.request import read_request
from riata.api.results import Fit, Path
from riata.api.warnings import warn_if_unproven
from riata.runtime.progress import Progress
from riata.solvers.lars import between, trace_knots
from riata.solvers.path import collect
from riata.solvers.problem import set_up


class Event(NamedTuple):
    """A feature enters or leaves the model at the knot `path[knot]`."""

    knot: int
    alpha: float
    column: int
    name: str
    enters: bool


@dataclass(frozen=True, eq=False, repr=False)
class LarsPath(Path):
    """A `Path` whose alphas are its knots: between two of them the coefficients are linear."""

    @cached_property
    def events(self) -> list[Event]:
        """Each entry and exit, as (knot, alpha, column, name, enters), by knot and then column."""
        selected = (self.coefs != 0).astype(np.int8)
        on_piece = selected[:-1].maximum(selected[1:])
        before = sp.vstack([selected[:1], on_piece], format="csr")[:-1]
        changes = (on_piece - before).sorted_indices().tocoo()
        return [
            Event(knot, float(self.alphas[knot]), column, self.context.name(column), change > 0)
            for knot, column, change in np.transpose([*changes.coords, changes.data]).tolist()
        ]

    def __getitem__(self, position: Any) -> Any:
        """A slice may lack knots, so it is a plain `Path`."""
        return Path(self.context, self.solution, None, self.n_iter)[position]

    def at(self, alpha: float) -> Fit:
        """The exact model at any alpha from the last knot up."""
        alpha, solution = number("alpha", alpha), self.solution
        if alpha < self.alphas[-1]:
            raise ValueError(f"the path ends at alpha = {self.alphas[-1]:.6g}, above {alpha:.6g}")
        found = between(solution, min(alpha, self.alphas[0]))
        return Fit(self.context, found._replace(alphas=np.array([alpha])), None, self.n_iter)


def lars_path(
    X: Any, y: Any, method: str = "lasso", *, min_alpha: float = 0.0, **options: Unpack[Options]
) -> LarsPath:
    """The exact path of the least-squares Lasso, with one entry a knot.

    Args:
        X, y: as for `fit`, with one response.
        method: "lasso", or "lar" for plain least angle regression, in which no feature leaves.
        min_alpha: where the path ends.
        options: any of `Options` that keeps the path piecewise linear.

    Returns:
        A `LarsPath`.

    Examples:
        >>> import riata
        >>> path = riata.lars_path([[0, 1], [1, 0], [2, 0], [3, 1]], [1, 3, 5, 8])
        >>> [event.name for event in path.events], path.at(0.1).coef.round(2)
        (['x0', 'x1'], array([2.21, 0.3 ]))
    """
    is_lasso = one_of("method", method, ("lasso", "lar")) == "lasso"
    one_of("solver", options.get("solver", "auto"), ("auto", "lars"))
    if not is_lasso and options.get("bounds") is not None:
        raise ValueError("method='lar' minimises nothing, so it cannot take bounds: use 'lasso'")
    stops = np.array([number("min_alpha", min_alpha)])
    options["solver"] = "lars"
    request = read_request(X, y, options)
    limits = request.limits
    with request.running():
        problem = set_up(request.task, 100, limits.max_features)
        with Progress("LARS", min(request.task.design.shape)) as progress:
            solution = collect(trace_knots(problem, stops, limits, is_lasso), limits, progress)
    if not len(solution.alphas):
        raise ValueError(f"more than max_features = {limits.max_features} columns are unpenalised")
    if is_lasso:
        warn_if_unproven(solution.gaps, limits.tol, 2)
    return LarsPath(request.context(problem), solution, None, limits.method.iterations)
