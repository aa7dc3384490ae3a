"""`plot_geometry`."""

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.optimize import brentq

from riata.api.options import number, whole_number
from riata.api.request import read_request
from riata.runtime.arrays import Floats
from riata.solvers.budget import l1_norms, solve_for_budget
from riata.solvers.lars import trace_knots
from riata.solvers.problem import from_rows
from riata.solvers.solution import Solution
from riata.tables.names import resolve_name

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_geometry(
    X: Any,
    y: Any,
    features: Any = (0, 1),
    budget: float | None = None,
    *,
    standardize: bool = True,
    sample_weight: Any = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw why the L1 penalty is sparse, for the least-squares model of y on two of X's columns.

    The picture has the contours of the loss, the Lasso's diamond and ridge's disc, and the point at
    which a contour first touches each.

    Args:
        X, y: as for `fit`, with one response.
        features: the positions or names of the two columns.
        budget: the radius of the diamond and of the disc. The default is one at which the Lasso
            drops a feature, if that is large enough to see, and else half of what least squares
            spends.
        standardize, sample_weight: as in `Options`.
        ax: the Matplotlib axes to draw on; by default new ones.

    Returns:
        The axes.

    Examples:
        >>> import riata
        >>> ax = riata.plot_geometry([[0, 1], [1, 0], [2, 0], [3, 1]], [1, 3, 5, 8])
        >>> ax.figure.savefig("geometry.png")
    """
    from riata.display.geometry import Geometry, draw_geometry

    request = read_request(X, y, {"standardize": standardize, "sample_weight": sample_weight})
    task, limits = request.task, request.limits
    p = task.design.shape[1]
    if task.family.outputs > 1:
        raise ValueError("y must be one column")
    names = request.encoding.names if request.encoding else tuple(f"x{j}" for j in range(p))
    pair = _read_pair(features, names)
    factor = np.full(p, np.inf)
    factor[pair] = 1
    with request.running():
        problem = from_rows(task._replace(penalty_factor=factor))
        scale = problem.scaling.factor[pair]
        if not scale.all():
            raise ValueError(f"feature {names[pair[scale.argmin()]]!r} is constant")
        knots = Solution.joined(list(trace_knots(problem, np.zeros(1), limits)))
        spent = l1_norms(problem, knots)
        if not spent[-1]:
            raise ValueError("y is not correlated with either feature, so there is nothing to draw")
        if budget is None:
            alone = spent[knots.sizes.clip(max=2).searchsorted(2) - 1]
            budget = 0.8 * alone if alone > spent[-1] / 4 else spent[-1] / 2
        elif number("budget", budget) == 0:
            raise ValueError("budget must be positive")
        hessian = problem.objective.restrict(pair).dense_hessian(np.empty(0), np.arange(2))[0]
        found = solve_for_budget(problem, budget, limits)
    lasso = np.bincount(found.indices, found.values, p)[pair] / scale
    pull = problem.null_pull[0, pair]
    points = _on_disc(hessian, pull, np.inf), lasso, _on_disc(hessian, pull, budget)
    labels = names[pair[0]], names[pair[1]]
    return draw_geometry(ax, Geometry(hessian, *points, budget, labels, standardize))


def _read_pair(features: Any, names: tuple[str, ...]) -> np.ndarray:
    if np.ndim(features) != 1 or len(features) != 2:
        raise ValueError(f"features must be two positions or names, not {features!r}")
    pair = np.array([_position(feature, names) for feature in features])
    if pair[0] == pair[1]:
        raise ValueError("features must be two different columns")
    return pair


def _position(feature: Any, names: tuple[str, ...]) -> int:
    if isinstance(feature, str):
        return names.index(resolve_name(feature, names, kind="feature"))
    if whole_number("a feature's position", feature, 0) >= len(names):
        raise ValueError(f"X has no feature {feature}: it has only {len(names):,}")
    return int(feature)


def _on_disc(hessian: Floats, pull: Floats, radius: float) -> Floats:
    """The least-squares coefficients of at most this Euclidean norm: a ridge solution."""

    def ridge(alpha: float) -> Floats:
        return np.linalg.lstsq(hessian + alpha * np.eye(2), pull, rcond=1e-13)[0]

    if np.linalg.norm(ridge(0)) <= radius:
        return ridge(0)
    enough = 2 * np.linalg.norm(pull) / radius
    return ridge(
        brentq(lambda a: np.linalg.norm(ridge(a)) - radius, 0, enough, xtol=1e-15 * enough)
    )
