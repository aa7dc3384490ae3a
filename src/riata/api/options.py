"""The options that `fit`, `fit_path` and `cross_validate` share, declared and checked once."""

import difflib
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any, TypedDict

import numpy as np

SOLVERS = "auto", "cyclic", "random", "greedy", "lars", "ista", "fista"


class Options(TypedDict, total=False):
    """The keyword options that the fitting functions and the estimators share.

    With a data frame, `penalty_factor`, `feature_groups` and either bound may be a dict by name.

    Args:
        family: "gaussian", "binomial", "multinomial", "poisson" or "cox".
        l1_ratio: 1 is the Lasso, 0 is ridge, and between lies the elastic net.
        standardize: penalise each coefficient in units of its column's standard deviation.
        fit_intercept: fit an unpenalised intercept.
        sample_weight: one weight a row; an integer weight acts as repeating the row.
        offset: added to the linear predictor, with no coefficient.
        missing: "error", or "impute": a missing category is a level, and a missing number gets the
            mean of the training rows and an indicator column.
        penalty_factor: one factor a column; 0 leaves it unpenalised and `inf` leaves it out.
        bounds: (lower, upper), scalars or one a column, in the columns' own units, containing 0.
        feature_groups: one label a column; a group enters or leaves whole. With "columns", the
            indicators made from each column of a data frame are a group.
        joint: select a column for all outputs at once. The default for several Gaussian responses.
        ties: "efron" or "breslow", for tied times in a Cox model.
        max_features: end the path before more than this many columns are selected.
        solver: "auto", the fastest; coordinate descent in "cyclic", "random" or "greedy" order;
            "lars"; "ista" or "fista".
        tol: the bound on the relative duality gap.
        max_iter: the cap on sweeps, or on changes of the active set, at one alpha.
        random_state: the seed, wherever randomness enters.
        n_jobs: threads to use. None or -1 is all cores.
    """

    family: str
    l1_ratio: Any
    standardize: bool
    fit_intercept: bool
    sample_weight: Any
    offset: Any
    missing: str
    penalty_factor: Any
    bounds: Any
    feature_groups: Any
    joint: bool | None
    ties: str
    max_features: int | None
    solver: str
    tol: float
    max_iter: int
    random_state: Any
    n_jobs: int | None


DEFAULTS: Options = {
    "family": "gaussian",
    "l1_ratio": 1.0,
    "standardize": True,
    "fit_intercept": True,
    "sample_weight": None,
    "offset": None,
    "missing": "error",
    "penalty_factor": None,
    "bounds": None,
    "feature_groups": None,
    "joint": None,
    "ties": "efron",
    "max_features": None,
    "solver": "auto",
    "tol": 1e-6,
    "max_iter": 100_000,
    "random_state": 0,
    "n_jobs": None,
}


# What other libraries, or Riata's other functions, call these.
_ELSEWHERE = {
    "fit takes one alpha; fit_path and cross_validate take alphas, a count or the values": (
        "alpha alphas alpha_min n_alphas nlambda lambda lambda_ lambdas C Cs"
    ),
    "For coefficients that are not negative, give bounds=(0, None)": "positive",
    "cross_validate takes its folds as cv": "cv nfolds n_folds folds foldid",
    "cross_validate takes its score as measure": "measure scoring metric type_measure",
    "Did you mean 'standardize'? It is on by default": "normalize scale",
    "Did you mean 'sample_weight'? It is one number a row": "weights weight",
}


def with_defaults(given: Options) -> Options:
    """All the options, with those that need no data checked."""
    for name, value in given.items():
        if name not in DEFAULTS:
            raise TypeError(f"there is no option {name!r}.{_hint(name)}")
        if value is not DEFAULTS.get(name):
            _check(name, value)
    return DEFAULTS | given


def _hint(name: str) -> str:
    for advice, names in _ELSEWHERE.items():
        if name in names.split():
            return f" {advice}."
    close = difflib.get_close_matches(name, DEFAULTS, 1)
    return f" Did you mean {close[0]!r}?" if close else ""


def _check(name: str, value: Any) -> None:
    match name:
        case "standardize" | "fit_intercept" | "joint" if not isinstance(value, bool | np.bool_):
            raise ValueError(f"{name} must be True or False, not {value!r}")
        case "missing":
            one_of(name, value, ("error", "impute"))
        case "ties":
            one_of(name, value, ("efron", "breslow"))
        case "solver":
            one_of(name, value, SOLVERS)
        case "max_features":
            whole_number(name, value, 0)
        case "max_iter":
            whole_number(name, value, 1)
        case "n_jobs" if not isinstance(value, Integral) or value == 0:
            raise ValueError(f"n_jobs must be a whole number other than 0, or None, not {value!r}")
        case "tol":
            positive(name, value)
        case "random_state":
            try:
                np.random.default_rng(value)
            except (TypeError, ValueError):
                raise ValueError(
                    f"{name} must be a whole number from 0, a generator or None, not {value!r}"
                ) from None


def one_of(name: str, value: Any, allowed: Collection[str]) -> str:
    if not isinstance(value, str) or value not in allowed:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, allowed))}, not {value!r}")
    return value


def whole_number(name: str, value: Any, least: int) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)


def number(name: str, value: Any, most: float = np.inf) -> float:
    if not (isinstance(value, float | Real) and 0 <= float(value) <= most and value != np.inf):
        limits = "at least 0" if most == np.inf else f"from 0 to {most:g}"
        raise ValueError(f"{name} must be a finite number {limits}, not {value!r}")
    return float(value)


def share(name: str, value: Any) -> float:
    if not (isinstance(value, Real) and 0 < float(value) < 1):
        raise ValueError(f"{name} must be a number between 0 and 1, not {value!r}")
    return float(value)


def positive(name: str, value: Any) -> float:
    if isinstance(value, bool) or not (isinstance(value, Real) and 0 < float(value) < np.inf):
        raise ValueError(f"{name} must be a positive number, not {value!r}")
    return float(value)


def limited_count(name: str, value: Any, least: int, most: int) -> int:
    if whole_number(name, value, least) > most:
        raise ValueError(f"{name} must be at most {most:,}, not {value:,}")
    return int(value)


def rows_shown(top: int | None) -> int | None:
    return None if top is None else whole_number("top", top, 0)
