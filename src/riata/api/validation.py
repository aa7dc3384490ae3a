"""`cross_validate`."""

import warnings
from functools import partial
from typing import Any, Unpack

import numpy as np

from riata.api.arrays import read_labels
from riata.api.elsewhere import fetched
from riata.api.fitting import as_path, read_size
from riata.api.options import Options, number, one_of
from riata.api.request import Request, read_alphas, read_request
from riata.api.results import CrossValidation
from riata.api.variants import (
    adaptation,
    read_exponent,
    read_shares,
    require_selection_to_relax,
    within_reach_of_refits,
)
from riata.api.warnings import SelectionWarning, warn_if_unproven
from riata.runtime.arrays import Floats, Ints
from riata.runtime.progress import Progress
from riata.selection.adaptive import PILOT_FITS
from riata.selection.cross_validation import CrossValidator, Validated, empty_models
from riata.selection.folds import Fold, make_folds, sparing_rare_strata
from riata.selection.rules import RULES
from riata.tables.unloaded import Unloaded


def cross_validate(
    X: Any,
    y: Any,
    cv: Any = 10,
    *,
    alphas: Any = 100,
    groups: Any = None,
    measure: str | None = None,
    rule: str = "auto",
    n_features: int | None = None,
    relax: Any = False,
    adaptive: float = False,
    **options: Unpack[Options],
) -> CrossValidation:
    """Choose alpha by held-out accuracy, and fit that model on all rows.

    Args:
        X, y: as for `fit`.
        cv: a number of shuffled folds, one fold label a row, a scikit-learn splitter, or pairs of
            training and test indices.
        alphas: as for `fit_path`. An automatic grid grows by up to two decades if its end scores
            best. Over genotypes and large data outside memory, it ends once the score has stopped
            improving.
        groups: one label a row; rows that share one stay in one fold.
        measure: "mse" or "mae" for least squares; "deviance", the default, for the other families;
            "misclassification", "auc" or "concordance" where they apply.
        rule: "min" takes the best score; "1se" the largest alpha within a standard error of it;
            "paired" the same with the standard error of the difference. "auto" is "1se", or
            "paired" where that would give an empty model that is clearly beaten.
        n_features: in place of a grid, score the model of this size, selecting afresh in each fold.
        relax: blend each model with the unpenalised refit of its features. True tunes the refit's
            share among 0, 0.25, 0.5, 0.75 and 1; or give the share, or a list.
        adaptive: as for `fit`, but every fold tunes and fits its pilot afresh.
        options: any of `Options`. `l1_ratio` may be a list, which is then tuned.

    Returns:
        A `CrossValidation`, whose `best` is the chosen `Fit`.

    Examples:
        >>> import numpy as np, riata
        >>> X = np.random.default_rng(0).standard_normal((100, 20))
        >>> noise = np.random.default_rng(1).standard_normal(100)
        >>> riata.cross_validate(X, 3 * X[:, 4] + noise).best.support
        array([4])
    """
    given: Any = options.pop("l1_ratio", 1.0)
    ratios = [number("l1_ratio", ratio, 1) for ratio in (given if np.ndim(given) else [given])]
    if not ratios:
        raise ValueError("l1_ratio is an empty list")
    request = read_request(X, y, options)._replace(adaptive=read_exponent(adaptive))
    grid, shares = read_alphas(alphas), read_shares(relax)
    if any(shares):
        require_selection_to_relax(min(ratios))
        if isinstance(grid, int) and n_features is None:
            request = within_reach_of_refits(request)
    task, limits = request.task, request.limits
    measures = task.family.measures
    measure = next(iter(measures)) if measure is None else one_of("measure", measure, measures)
    one_of("rule", rule, RULES)
    size = None if n_features is None else read_size(n_features, request)
    if size is not None:
        limits = limits._replace(max_features=size)
    cv, groups = fetched(cv), fetched(groups)
    if hasattr(cv, "split") and not isinstance(cv, str):
        # A splitter needs only X's length.
        if task.design.memory is not None or isinstance(X, Unloaded):
            X, y = np.empty((task.design.shape[0], 0)), fetched(y)
        cv = cv.split(X, y) if groups is None else cv.split(X, y, groups)
    if groups is not None:
        groups = read_labels("groups", groups, task.design.shape[0], "row")
    folds = make_folds(cv, groups, task, request.options["random_state"])
    folds, notes = _usable(folds, groups, request)

    pilots = adaptation(request, groups, size) if request.adaptive else None
    each = (grid if isinstance(grid, int) else len(grid)) + (PILOT_FITS if pilots else 0)
    fits = len(ratios) * (len(folds) + 1) * each
    with request.running(), Progress("cross-validation", fits) as progress:
        validator = CrossValidator(task, folds, measures[measure], grid, limits, progress, shares)
        chosen: Validated | None = None
        by_l1_ratio, gaps = {}, []
        for ratio in ratios:
            tried, factors = task._replace(l1_ratio=ratio), None
            if pilots:
                tried, factors, pilot_gaps = pilots.across(tried, folds, progress)
                gaps.append(pilot_gaps)
            if size is None:
                found = validator.along_grid(tried, factors)
            else:
                found = validator.at_size(tried, size, factors)
            by_l1_ratio[ratio] = float(found.curve.mean[found.curve.errors.argmin()])
            gaps += [fit.gaps[:: len(found.curves)] for fit in found.fits]
            if chosen is None or found.curve.errors.min() < chosen.curve.errors.min():
                chosen = found
        assert chosen is not None
        positions, automatic = chosen.curve.choices(empty_models(chosen.problem, chosen.solution))
        rule = automatic if rule == "auto" else rule
        # Where one costly pass gave all the scores, the rows' predictions wait to be asked for.
        is_deferred = task.design.shares_passes and validator.fitter.scatters is not None
        link: Any = partial(_held_out_link, request, validator, chosen, positions[rule])
        link = link if is_deferred else link()
        empty_link = validator.fitter.empty_link(task)
        request = request._replace(relax=chosen.share)
        path = as_path(request, chosen.problem, chosen.solution)
        best = path[positions[rule]]

    warn_if_unproven(np.concatenate([path.gaps, *gaps]), limits.tol, 2)
    if chosen.best_is_at_edge:
        notes.append(_edge_note(chosen))
    elif chosen.ended_early:
        notes.append(
            f"The path ends after {len(path)} alphas, since the score had stopped improving."
        )
    elif size is None and limits.max_features != request.options["max_features"]:
        notes += _cut_notes(chosen, limits.max_features)
    result = path, best, chosen.curve, measure, rule, positions, link, by_l1_ratio, tuple(notes)
    return CrossValidation(*result, empty_link, chosen.curves)


def _held_out_link(
    request: Request, validator: CrossValidator, found: Validated, at: int
) -> Floats:
    with request.running():
        return validator.held_out_link(found, at)


def _usable(
    folds: list[Fold], groups: Ints | None, request: Request
) -> tuple[list[Fold], list[str]]:
    """Folds whose training rows have every class, and some event or count."""
    task, classes = request.task, request.response.classes
    family, strata = task.family, task.family.strata()
    if strata is None:
        return folds, []

    def lack(fold: Fold) -> str | None:
        weights = fold.training_weights(family.weights)
        rows = np.flatnonzero(weights)
        reason = family.on_rows(rows, weights[rows]).degeneracy()
        if reason and classes is not None:
            absent = np.bincount(strata[rows], minlength=len(classes)).argmin()
            return f"class {classes.tolist()[absent]!r} is absent"
        return reason

    kept, reason, spared = [], None, 0
    for given in folds:
        if own_reason := lack(given):
            reason, fold = own_reason, sparing_rare_strata(given, groups, task)
            if len(fold.test) and not lack(fold):
                kept.append(fold)
                spared += len(given.test) - len(fold.test)
        else:
            kept.append(given)
    if reason is None:
        return folds, []
    if len(kept) < min(2, len(folds)):
        raise ValueError(f"too few folds can be fitted, because {reason} in their training rows")
    steps = []
    if len(kept) < len(folds):
        steps.append(f"{len(folds) - len(kept)} of {len(folds)} folds were left out")
    if spared:
        steps.append(f"{spared} of {len(strata):,} rows were never held out")
    note = f"{' and '.join(steps)}, because otherwise {reason} in a fold's training rows."
    warnings.warn(note, SelectionWarning, 3)
    return kept, [note]


def _cut_notes(validated: Validated, most: Any) -> list[str]:
    """Whether the limit that keeps refits quick may have hidden a better model."""
    sizes = validated.solution.sizes
    if validated.curve.best < len(sizes) - 1 or sizes[-1] < most / 2:
        return []
    note = (
        f"The score was still improving where the relaxed path ends, at {most:,} features. "
        "Raise max_features to go on."
    )
    warnings.warn(note, SelectionWarning, 3)
    return [note]


def _edge_note(validated: Validated) -> str:
    alphas, errors = validated.solution.alphas, validated.curve.errors
    note = (
        f"The best score is at the edge of the grid, alpha = {alphas[-1]:.3g}, even after it was "
        "extended by two decades: these data need next to no penalty."
    )
    a_decade_up = errors[(alphas <= 10.001 * alphas[-1]).argmax()]
    if a_decade_up - errors[-1] > 1e-3 * abs(errors[-1]):  # A flat end leaves nothing to gain.
        note += " The score is still improving; give smaller alphas to go on."
        warnings.warn(note, SelectionWarning, 3)
    return note
