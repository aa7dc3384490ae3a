"""The `relax` and `adaptive` arguments of `fit`, `fit_path` and `cross_validate`."""

from dataclasses import replace
from typing import Any

import numpy as np

from riata.api.options import number
from riata.api.request import Request
from riata.api.results import Path
from riata.api.warnings import warn_if_unproven
from riata.runtime.arrays import Ints
from riata.runtime.progress import Progress
from riata.selection.adaptive import PILOT_FITS, Adaptation
from riata.selection.relaxed import refit_path
from riata.solvers.problem import Problem

TUNED_SHARES = 0.0, 0.25, 0.5, 0.75, 1.0
# A refit costs the cube of its size, and one this large is seldom the best.
_LARGEST_REFIT = 1000


def read_share(relax: Any) -> float:
    """The refit's share of the blend: False is 0, and True is 1."""
    if np.ndim(relax):
        raise ValueError("relax must be one number from 0 to 1. cross_validate tunes a list.")
    return _amount("relax", relax, 1)


def read_shares(relax: Any) -> list[float]:
    """Those to tune, from the least."""
    if relax is True or relax is np.True_:
        return list(TUNED_SHARES)
    if not (shares := sorted(set(map(read_share, relax if np.ndim(relax) else [relax])))):
        raise ValueError("relax is an empty list")
    return shares


def read_exponent(adaptive: Any) -> float:
    return _amount("adaptive", adaptive, 8)


def _amount(name: str, value: Any, most: float) -> float:
    return float(value) if isinstance(value, bool | np.bool_) else number(name, value, most)


def require_selection_to_relax(l1_ratio: float) -> None:
    if l1_ratio == 0:
        raise ValueError("relax needs l1_ratio above 0: ridge selects every feature")


def within_reach_of_refits(request: Request) -> Request:
    """For an automatic grid: a default `max_features` that ends it while refits are quick."""
    task, family = request.task, request.task.family
    most = _LARGEST_REFIT // (family.outputs if task.joint and not family.is_quadratic else 1)
    if task.penalty_factor is not None:
        most += int((task.penalty_factor == 0).sum())
    if request.limits.max_features is not None or task.design.shape[1] <= most:
        return request
    return request._replace(limits=request.limits._replace(max_features=most))


def adaptation(request: Request, groups: Ints | None, size: int | None) -> Adaptation:
    seed = request.options["random_state"]
    if not isinstance(seed, int):  # Threads must not share a generator.
        seed = int(np.random.default_rng(seed).integers(2**63))
    return Adaptation(request.adaptive, groups, size or 0, seed, request.limits)


def varied(request: Request, relax: Any, adaptive: Any, size: int | None = None) -> Request:
    """The request for one path, with the pilot's factors in its task if it is adaptive."""
    if relax is False and adaptive is False:
        return request
    request = request._replace(relax=read_share(relax), adaptive=read_exponent(adaptive))
    if request.relax:
        require_selection_to_relax(request.task.l1_ratio)
    if not request.adaptive:
        return request
    with request.running(), Progress("pilot", PILOT_FITS) as progress:
        factors, gap = adaptation(request, None, size).factors(request.task, [], progress)
    warn_if_unproven(np.array([gap]), request.limits.tol, 3)
    return request._replace(task=request.task._replace(penalty_factor=factors))


def relaxed(path: Path, request: Request, problem: Problem) -> Path:
    """The Lasso's path, blended with its refits."""
    with request.running():
        refits = refit_path(problem, path.solution)
        solution = refits.blend(request.relax)
    ridges = {
        a: it for a, it in zip(path.alphas.tolist(), refits.ridges.tolist(), strict=True) if it
    }
    return replace(path, context=replace(path.context, refit_ridges=ridges), solution=solution)
