"""`selective_inference` and `debiased_lasso`."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from riata.api.options import Options, limited_count, one_of, positive, rows_shown, share
from riata.api.request import Request, read_request
from riata.api.scope import refuse_options, require_family, require_room, require_selection
from riata.api.variants import TUNED_SHARES
from riata.api.warnings import warn_if_unproven
from riata.display.inference import describe_inference, summarise_inference
from riata.display.text import Summary
from riata.inference.estimates import ADJUSTMENTS, Estimates, adjusted
from riata.inference.pilot import LARGEST_REFIT, estimate_noise, fit_pilot, usable_columns
from riata.inference.polyhedral import truncate
from riata.inference.splitting import Split, join_splits, split_once
from riata.runtime.arrays import Floats, Ints
from riata.runtime.progress import Progress
from riata.selection.refit import PRIOR_SPREAD, refit
from riata.selection.spread import map_fits
from riata.solvers.batch import Method
from riata.solvers.path import solve_path
from riata.solvers.problem import from_rows, set_up
from riata.tables.model import Context

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_SPLITS = 1000
_LONGEST_SHORT_SIDE = 10_000
_CROWDED = (
    "The Lasso was stopped at its size limit, by default half as many features as rows. If that "
    "many truly matter, the intervals may miss more often than they promise."
)


@dataclass(frozen=True, eq=False, repr=False)
class Inference:
    """Estimates in the units of the data, with two-sided p-values and confidence intervals.

    Arrays have one entry for each column of `support`, after a first axis for the outputs if there
    are several. An effect that the data cannot determine has p-value 1 and an infinite interval.

    Attributes:
        method: "polyhedral", "split", "repeated splits" or "debiased".
        level, adjust: as they were given.
        alpha: of the Lasso; the median over repeated splits.
        sigma: the noise's standard deviation, where one value served all the tests.
        ridge: the alpha of the ridge that a refit needed on separable rows; otherwise 0.
        notes: sentences on anything that weakens the result.
    """

    context: Context
    found: Estimates
    method: str  # "polyhedral", "split", "repeated splits" or "debiased"
    level: float
    adjust: str
    alpha: float  # of the Lasso; the median over repeated splits
    sigma: float | None  # the noise's standard deviation, where one value served all the tests
    ridge: float = 0.0  # the alpha of the ridge that a refit needed on separable rows
    notes: tuple[str, ...] = ()

    @property
    def support(self) -> Ints:
        """The indices of the columns that were tested, sorted. The debiased Lasso tests all."""
        return self.found.columns

    @property
    def names(self) -> tuple[str, ...]:
        """One for each column of `support`."""
        return tuple(map(self.context.name, self.support.tolist()))

    @property
    def estimate(self) -> Floats:
        """The effects, without the Lasso's shrinkage."""
        return self._shaped(self.found.estimate)

    @property
    def pvalue(self) -> Floats:
        """For the hypothesis that an effect is 0."""
        return self._shaped(self.found.pvalue)

    @property
    def interval(self) -> Floats:
        """The last axis holds the lower and the upper end."""
        return self._shaped(self.found.interval)

    @cached_property
    def adjusted_pvalue(self) -> Floats:
        """Adjusted for the number of tests, by `adjust`. Those of repeated splits already are."""
        is_adjusted = self.method == "repeated splits"
        return self.pvalue if is_adjusted else adjusted(self.pvalue, self.adjust)

    @property
    def significant(self) -> Ints:
        """The indices of the columns that have an adjusted p-value of at most 1 - level."""
        return self.support[np.atleast_2d(self.adjusted_pvalue <= 1 - self.level).any(axis=0)]

    def summary(self, top: int | None = 20) -> Summary:
        """The `top` effects with the smallest p-values, or all for None."""
        return summarise_inference(self, rows_shown(top))

    def plot(self, ax: "Axes | None" = None, top: int | None = 20) -> "Axes":
        """Draw the standardised intervals of the `top` effects with the smallest p-values."""
        from riata.display.inference_plots import plot_inference

        return plot_inference(ax, self, rows_shown(top))

    def __repr__(self) -> str:
        return f"<Inference: {describe_inference(self)}>"

    def _shaped(self, values: Floats) -> Floats:
        return values if self.context.has_outputs else values[0]


def selective_inference(
    X: Any,
    y: Any,
    alpha: float | None = None,
    sigma: float | None = None,
    level: float = 0.95,
    *,
    splits: int | None = None,
    adjust: str = "holm",
    **options: Unpack[Options],
) -> Inference:
    """Select features, and give p-values and intervals that allow for having selected them.

    Args:
        X, y: as for `fit`.
        alpha: a number declares that it was fixed without looking at y. The least-squares Lasso
            then gets exact polyhedral inference on all the rows. With None, and for any other
            model, half of the rows select and the other half test.
        sigma: the noise's standard deviation, for least squares. By default it is estimated.
        level: the coverage of the intervals.
        splits: asks for sample splitting. With more than one, say 50, the answer no longer hangs on
            one random split, and its p-values and intervals hold for all features at once.
        adjust: for the number of tests: "holm", or for the false discovery rate "bh" or "by".
        options: any of `Options`.

    Returns:
        An `Inference` on the selected features, whose `method` says how it was made.

    Examples:
        >>> import numpy as np, riata
        >>> X = np.random.default_rng(0).standard_normal((100, 20))
        >>> noise = np.random.default_rng(1).standard_normal(100)
        >>> found = riata.selective_inference(X, 3 * X[:, 4] + noise, alpha=0.3)
        >>> found.method, found.significant
        ('polyhedral', array([4]))
    """
    request = read_request(X, y, options)
    require_selection("selective_inference", request)
    alpha, sigma, level = _checked(request, alpha, sigma, level, adjust)
    task = request.task
    is_plain = task.l1_ratio == 1 and task.bounds is None and task.groups is None
    is_plain &= task.family.is_quadratic and task.family.outputs == 1
    if alpha is not None and splits is None and is_plain:
        return _polyhedral(request, alpha, sigma, level, adjust)
    splits = 1 if splits is None else limited_count("splits", splits, 1, _MOST_SPLITS)
    return _by_splitting(request, splits, alpha, sigma, level, adjust)


def _polyhedral(
    request: Request, alpha: float, sigma: float | None, level: float, adjust: str
) -> Inference:
    limits, rng = request.limits, np.random.default_rng(request.options["random_state"])
    notes = ("The noise was estimated, so these are not quite exact.",) if sigma is None else ()
    with request.running():
        problem = set_up(request.task, 100)
        # The polyhedron needs the exact support, with independent columns, and LARS gives that.
        lasso = solve_path(problem, np.array([alpha]), limits._replace(method=Method("lars")))
        if not len(lasso.alphas):
            raise ValueError(
                f"alpha = {alpha:.6g} selects more than max_features = {limits.max_features}"
            )
        sigma = sigma or estimate_noise(problem, limits, rng)
        found = truncate(problem, lasso, sigma).at(level)
    warn_if_unproven(lasso.gaps, limits.tol, 3)
    context = request.context(problem)
    return Inference(context, found, "polyhedral", level, adjust, alpha, sigma, notes=notes)


def _by_splitting(
    request: Request,
    splits: int,
    alpha: float | None,
    sigma: float | None,
    level: float,
    adjust: str,
) -> Inference:
    task, rng = request.task, np.random.default_rng(request.options["random_state"])
    with request.running(), Progress("sample splitting", splits) as progress:
        problem = from_rows(task)

        def split(stream: np.random.Generator) -> Split:
            made = split_once(task, alpha, sigma, request.limits, stream)
            progress.advance(1)
            return made

        streams = [np.random.default_rng(it) for it in rng.integers(2**63, size=splits)]
        made = map_fits(split, streams, task.design, min(task.design.shape[0] // 4, LARGEST_REFIT))
    pilots, pivots = [it.pilot.solution for it in made], [it.pivots for it in made]
    warn_if_unproven(np.concatenate([it.gaps for it in pilots]), request.limits.tol, 3)
    return Inference(
        request.context(problem),
        found=pivots[0].at(level) if splits == 1 else join_splits(pivots, level),
        method="split" if splits == 1 else "repeated splits",
        level=level,
        adjust=adjust,
        alpha=float(np.median([it.alphas[0] for it in pilots])),
        sigma=sigma,
        ridge=max(it.ridge for it in made),
        notes=_notes_on(made),
    )


def debiased_lasso(
    X: Any,
    y: Any,
    level: float = 0.95,
    *,
    alpha: float | None = None,
    sigma: float | None = None,
    adjust: str = "holm",
    **options: Unpack[Options],
) -> Inference:
    """An estimate, a p-value and an interval for every coefficient, even if they outnumber rows.

    They hold if few of the true coefficients are large.

    Args:
        X, y: as for `fit`.
        level, sigma, adjust: as for `selective_inference`.
        alpha: of the Lasso that is corrected. By default it is cross-validated.
        options: any of `Options` but `l1_ratio`, `bounds` and `feature_groups`. The `family` is
            "gaussian" or "binomial".

    Returns:
        An `Inference` on all the features.

    Examples:
        >>> import numpy as np, riata
        >>> X = np.random.default_rng(0).standard_normal((60, 100))
        >>> noise = np.random.default_rng(1).standard_normal(60)
        >>> riata.debiased_lasso(X, 3 * X[:, 4] + noise).significant
        array([4])
    """
    from riata.inference.debiased import debias, is_tall

    name, unmet = "debiased_lasso", ("l1_ratio", "bounds", "feature_groups")
    reason = "it corrects the plain Lasso. selective_inference takes that option."
    refuse_options(name, options, unmet, reason)
    request = read_request(X, y, options)
    require_family(name, request, ["gaussian", "binomial"], "selective_inference takes any family.")
    require_room(name, request, _LONGEST_SHORT_SIDE)
    alpha, sigma, level = _checked(request, alpha, sigma, level, adjust)
    baselines, rng = _baselines(request), np.random.default_rng(request.options["random_state"])
    task, limits, notes = request.task, request.limits, []
    if len(baselines):
        given, p = task.penalty_factor, task.design.shape[1]
        factor = np.ones(p) if given is None else given.copy()
        factor[baselines] = np.inf
        task = task._replace(penalty_factor=factor)
        notes.append("Each level of a category is compared with its most common one.")
    with request.running():
        problem = from_rows(task)
        if task.family.is_quadratic and is_tall(problem):
            lasso = refit(task, usable_columns(problem), limits).solution
            notes.append("With at least two rows a feature, the debiased Lasso is least squares.")
        else:
            shares = (0.0,) if task.family.is_quadratic else TUNED_SHARES
            most = len(task.weighted_rows()) // 2
            lasso, is_cut = fit_pilot(task, alpha, most, limits, rng, shares)
            notes += [_CROWDED] * bool(is_cut)
        pivots, sigma = debias(problem, lasso, sigma)
    warn_if_unproven(lasso.gaps, limits.tol, 2)
    context, found, alpha = request.context(problem), pivots.at(level), float(lasso.alphas[0])
    return Inference(context, found, "debiased", level, adjust, alpha, sigma, notes=tuple(notes))


def _checked(
    request: Request, alpha: Any, sigma: Any, level: Any, adjust: Any
) -> tuple[float | None, float | None, float]:
    one_of("adjust", adjust, ADJUSTMENTS)
    family = request.task.family
    if sigma is not None and not family.is_quadratic:
        raise ValueError(f"sigma is for least squares, not family={family.name!r}")
    alpha = None if alpha is None else positive("alpha", alpha)
    return alpha, None if sigma is None else positive("sigma", sigma), share("level", level)


def _baselines(request: Request) -> Ints:
    """The most common level of each category whose indicators together repeat the intercept."""
    encoding, factor, found = request.encoding, request.task.penalty_factor, []
    if encoding is None or not request.task.fit_intercept:
        return np.empty(0, int)
    start = 0
    for source in encoding.sources:
        width = 1 if source.levels is None else len(source.levels)
        part = slice(start, start + width)
        if width > 2 and (factor is None or (factor[part] < np.inf).all()):
            found.append(start + encoding.rows[part].argmax())
        start += width
    return np.array(found, int)


def _notes_on(splits: list[Split]) -> tuple[str, ...]:
    def where(times: int) -> str:
        return "In this split" if len(splits) == 1 else f"In {times:,} of {len(splits):,} splits"

    notes = []
    if cut := sum(it.pilot.is_cut for it in splits):
        notes.append(f"{where(cut)}, the selection was cut to a size that the other half can test.")
    if separated := sum(it.ridge > 0 for it in splits):
        notes.append(
            f"{where(separated)}, the features separate the outcomes of the testing half. A small "
            f"ridge, a normal prior of standard deviation {PRIOR_SPREAD} on each standardised "
            "effect, kept the refit finite, so its intervals are approximate."
        )
    return tuple(notes)
