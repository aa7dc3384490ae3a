"""From flags to the library's options, and from its result to a model that knows its columns."""

from argparse import Namespace
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from riata.api.fitting import fit, fit_path
from riata.api.results import CrossValidation, Fit
from riata.api.validation import cross_validate
from riata.cli.roles import Roles
from riata.cli.sample import Sample
from riata.cli.series import CHANGE
from riata.cli.sheet import AnyFrame
from riata.cli.splits import folds_of
from riata.solvers.solution import Solution
from riata.tables.genotypes import Genotypes
from riata.tables.model import Context, Encoding, Source
from riata.tables.names import fold_name, resolve_names

# Flags that the library takes under the same name, and for which it has the default.
_FOR_FITS = (
    *("max_features", "l1_ratio", "standardize", "fit_intercept", "joint", "ties"),
    *("solver", "tol", "max_iter", "random_state", "n_jobs"),
)
_FOR_CHOOSING = "alphas", "n_features", "measure", "rule", "relax", "adaptive"


def fit_options(sample: Sample, roles: Roles, family: str, args: Namespace) -> dict[str, Any]:
    per_column = _per_column(sample, roles, family, args)
    return _given(args, _FOR_FITS) | per_column | row_options(sample, family)


def choose_model(sample: Sample, options: dict[str, Any], args: Namespace) -> CrossValidation:
    """Even a given alpha or budget is cross-validated, so that there is an accuracy to report."""
    spent = None if args.budget is None else _within_budget(sample, options, args)
    options = options | _given(args, _FOR_CHOOSING)
    if (alpha := args.alpha if spent is None else spent.alpha) is not None:
        options["alphas"] = [alpha]
    folds = folds_of(sample, args.cv)
    cv = cross_validate(sample.X, sample.y, folds, groups=sample.groups, **options)
    # Where an alpha has many solutions, as 0 does on wide data, others may overspend.
    return cv if spent is None or cv.relax else replace(cv, best=spent)


def _within_budget(sample: Sample, options: dict[str, Any], args: Namespace) -> Fit:
    l1_ratio, *others = options.get("l1_ratio", [1.0])
    if others or args.adaptive:
        raise ValueError(
            "--budget limits one given penalty, so it takes neither --adaptive nor a list for "
            "--l1-ratio."
        )
    return fit(sample.X, sample.y, budget=args.budget, **options | {"l1_ratio": l1_ratio})


def labelled(context: Context, sample: Sample, roles: Roles) -> Context:
    """With the names that the file has, and what `riata predict` must repeat."""
    context = replace(context, targets=tuple(roles.targets), workflow=roles.workflow.stored())
    return (
        context if isinstance(sample.X, AnyFrame | Genotypes) else _named(context, roles.features)
    )


def with_context(cv: CrossValidation, context: Context) -> CrossValidation:
    return replace(
        cv, best=replace(cv.best, context=context), path=replace(cv.path, context=context)
    )


def as_tuned(context: Context) -> dict[str, Any]:
    """The options that fit the chosen model again, at its alpha."""
    tuned = {name: context.options[name] for name in ("l1_ratio", "penalty_factor")}
    return tuned | {"relax": context.relax, "max_features": None}


def lead_up(cv: CrossValidation, sample: Sample, options: dict[str, Any]) -> Solution | None:
    """Where one model was asked for, the path that ends in it, for the report to draw."""
    if len(cv.path) > 1 or not len(cv.best.support):
        return None
    options = options | as_tuned(cv.best.context)
    top, alpha = fit_path(sample.X, sample.y, 1, **options).alphas[0], cv.best.alpha
    if top <= alpha:
        return None
    alphas = np.append(np.geomspace(top, alpha or 1e-3 * top, 40, endpoint=False), alpha)
    return fit_path(sample.X, sample.y, alphas, **options).solution


def row_options(sample: Sample, family: str) -> dict[str, Any]:
    """What any fit to these rows needs."""
    missing = "error" if sp.issparse(sample.X) else "impute"
    return {
        "family": family,
        "missing": missing,
        "sample_weight": sample.weights,
        "offset": sample.offset,
    }


def anchors(roles: Roles, family: str) -> list[str]:
    """A forecast of a level starts from its last value: shrinking that would add a steady bias."""
    workflow = roles.workflow
    is_level = workflow.horizon and family == "gaussian" and not workflow.changes
    return [name for name in roles.targets if is_level and name in roles.features]


def _given(args: Namespace, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(args, name)) is not None}


def _per_column(sample: Sample, roles: Roles, family: str, args: Namespace) -> dict[str, Any]:
    is_frame = isinstance(sample.X, AnyFrame | Genotypes)
    names = sample.X.columns if isinstance(sample.X, AnyFrame) else roles.features
    renamed = {
        fold_name(old): new
        for old, new in zip(roles.features, names, strict=True)
        if new == old + CHANGE
    }

    def by_column(given: dict[str, Any], default: Any) -> Any:
        """By name for a frame, where a name may also be a level's; otherwise by position."""
        given = {renamed.get(fold_name(name), name): value for name, value in given.items()}
        if is_frame:
            return given
        given = dict(zip(resolve_names(given, names), given.values(), strict=True))
        return np.array([given.get(name, default) for name in names])

    options: dict[str, Any] = {}
    if factors := dict.fromkeys([*anchors(roles, family), *roles.kept], 0.0) | dict(
        args.penalty_factor
    ):
        options["penalty_factor"] = by_column(factors, 1.0)
    limits = dict(args.bounds)
    everywhere = limits.pop("", None)
    if isinstance(sample.X, Genotypes) and limits and everywhere:
        names = [*sample.X.variants["name"], *names]
    if limits:
        limits = (dict.fromkeys(names, everywhere) if everywhere else {}) | limits
        pairs = by_column(limits, (-np.inf, np.inf))
        options["bounds"] = pairs if is_frame else tuple(pairs.T)
    elif everywhere:
        options["bounds"] = everywhere
    if roles.feature_groups:
        alone = {name: name for name in roles.features if args.whole_columns or not is_frame}
        together = {name: group[0] for group in roles.feature_groups for name in group}
        if len(together) < sum(map(len, roles.feature_groups)):
            raise ValueError("A column can be in only one --feature-group.")
        options["feature_groups"] = by_column(alone | together, None)
    elif args.whole_columns:
        options["feature_groups"] = "columns"
    return options


def _named(context: Context, names: list[str]) -> Context:
    """Give the columns of a matrix the names that its file has for them."""
    if all(name == f"x{at}" for at, name in enumerate(names)):
        return context
    if context.encoding is None:
        encoding = Encoding(tuple(map(Source, names)), np.full(len(names), context.n_rows))
    else:
        sources = zip(context.encoding.sources, names, strict=True)
        encoding = Encoding(
            tuple(it._replace(name=name) for it, name in sources), context.encoding.rows
        )
    return replace(context, encoding=encoding, names=encoding.names)
