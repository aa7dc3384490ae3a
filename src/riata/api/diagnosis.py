"""`diagnose`."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from riata.api.matrix import scoring_design
from riata.api.options import DEFAULTS, number, with_defaults
from riata.api.request import read_offset, read_weights
from riata.api.response import read_response
from riata.api.results import CrossValidation, Fit
from riata.display.diagnosis import sentences
from riata.display.text import Summary, count, wrapped
from riata.inference.diagnosis import Twin, examine
from riata.runtime.arrays import Floats
from riata.runtime.threads import thread_budget
from riata.solvers.batch import Limits, Method
from riata.solvers.path import solve_path
from riata.solvers.problem import from_rows
from riata.solvers.task import Task


@dataclass(frozen=True, eq=False, repr=False)
class Diagnosis:
    """What the design says about a fit's selection.

    The last two attributes are NaN for an empty model, several outputs, groups, or over 2,000
    selected features.

    Attributes:
        findings: all of it in sentences, with what to do.
        margin: (p,) how far each feature's pull is short of entering, as a share; 0 if selected.
        unique: whether no other solution is as good, or None where neither could be shown.
        twins: (column, selected, correlation) for each near-twin, most alike first.
        irrepresentable: the irrepresentable condition holds if this is below 1.
        restricted_eigenvalue: a lower and an upper bound.
    """

    findings: tuple[str, ...]
    # (p,) How far each feature's pull is short of entering, as a share: 0 for a selected one.
    margin: Floats
    unique: bool | None  # None where neither could be shown
    twins: tuple[Twin, ...]  # (column, selected, correlation), most alike first
    irrepresentable: float  # The condition holds if this is below 1.
    restricted_eigenvalue: tuple[float, float]  # a lower and an upper bound

    def summary(self) -> Summary:
        """The `findings`, as paragraphs."""
        return Summary("\n\n".join(map(wrapped, self.findings)))

    def __repr__(self) -> str:
        unique = {True: "unique", False: "not unique", None: "perhaps not unique"}[self.unique]
        twins = count(len(self.twins), "near-twin")
        return f"<Diagnosis: {unique}, {twins}, irrepresentable {self.irrepresentable:.3g}>"


def diagnose(
    X: Any,
    y: Any,
    fit: Fit | CrossValidation,
    *,
    sample_weight: Any = None,
    offset: Any = None,
    twin_correlation: float = 0.95,
    n_jobs: int | None = None,
) -> Diagnosis:
    """Check a fit against its training data: how firm its selection is, and what to do if not.

    Args:
        X, y: the data that were fitted.
        fit: a `Fit`, a `CrossValidation` or a fitted estimator. It supplies its own options.
        sample_weight, offset: those of the fit, which keeps no rows.
        twin_correlation: from this correlation with a selected feature, of either sign, another
            one is its near-twin.
        n_jobs: as in `Options`.

    Returns:
        A `Diagnosis`.

    Examples:
        >>> import riata
        >>> X, y = [[0, 0, 1], [1, 1, 0], [2, 2, 0], [3, 3, 1]], [1, 3, 5, 7]
        >>> found = riata.diagnose(X, y, riata.fit(X, y, alpha=0.1))
        >>> found.unique, len(found.twins)
        (False, 1)
    """
    model = fit.best if isinstance(fit, CrossValidation) else getattr(fit, "fit_", fit)
    if not isinstance(model, Fit):
        raise TypeError(
            f"fit must be a Fit, a CrossValidation or a fitted estimator, not {type(fit).__name__}"
        )
    least, context = number("twin_correlation", twin_correlation, 1), model.context
    if not model.alpha * context.options["l1_ratio"]:
        raise ValueError("there is no selection to diagnose at alpha = 0, or for ridge")
    with thread_budget(with_defaults({"n_jobs": n_jobs})["n_jobs"]):
        task = _training_task(X, y, model, sample_weight, offset)
        problem = from_rows(task)
        rows = task.weighted_rows()
        family = task.family.on_rows(rows, task.family.weights[rows])
        loss = family.evaluate(model.solution.link(task, rows)).loss[0]
        if not abs(loss - model.solution.losses[0]) <= 1e-5 * context.null_loss:
            raise ValueError(
                "these are not the data that were fitted: the model's loss on them is "
                f"{loss:.6g}, not {model.solution.losses[0]:.6g}"
            )
        limits = Limits(DEFAULTS["tol"], DEFAULTS["max_iter"], method=Method())
        # A relaxed fit has the Lasso's selection, but not its coefficients.
        lasso = (
            solve_path(problem, model.solution.alphas, limits) if model.relax else model.solution
        )
        found = examine(problem, lasso, limits, least)
    variance = np.square(problem.scaling.norm[model.support]).sum() / max(len(model.support), 1)
    return Diagnosis(
        sentences(context, found, model.support, variance),
        found.margin,
        found.unique,
        found.twins,
        found.irrepresentable,
        found.restricted_eigenvalue,
    )


def _training_task(X: Any, y: Any, model: Fit, sample_weight: Any, offset: Any) -> Task:
    """X is read as for a prediction, so that a data frame's columns are matched by name."""
    context, used = model.context, model.context.options
    for name, value, was_given in (
        ("sample_weight", sample_weight, used["weighted"]),
        ("offset", offset, context.has_offset),
    ):
        if was_given and value is None:
            raise ValueError(f"the model was fitted with {name}, so diagnose needs it too")
    has_per_column = any(
        used[name] is not None for name in ("penalty_factor", "bounds", "feature_groups")
    )
    if context.signature is None and (context.encoding or has_per_column):
        raise ValueError("a model file keeps too little of this model's columns: fit it again")
    design = scoring_design(X, context)[0]
    n, is_weighted = design.shape[0], sample_weight is not None
    weights = read_weights(sample_weight, n) if is_weighted else np.full(n, 1 / n)
    options = with_defaults({"family": context.family, "ties": used["ties"]})
    family = read_response(y, weights, options).family
    if family.outputs != model.solution.intercepts.shape[1]:
        raise ValueError("these are not the data that were fitted: y has other columns or classes")
    return Task(
        design,
        family,
        is_weighted,
        read_offset(offset, n, family.outputs),
        l1_ratio=used["l1_ratio"],
        standardize=used["standardize"],
        fit_intercept=used["fit_intercept"],
        penalty_factor=used["penalty_factor"],
        bounds=used["bounds"],
        groups=used["feature_groups"],
        joint=used["joint"],
    )
