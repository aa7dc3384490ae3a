"""`stability_selection`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from riata.api.arrays import read_labels
from riata.api.options import Options, limited_count, number, one_of, positive, rows_shown
from riata.api.request import read_request
from riata.api.scope import refuse_options, require_selection, row_counts
from riata.api.warnings import warn_if_unproven
from riata.display.inference import describe_stability, summarise_stability
from riata.display.text import Summary
from riata.runtime.arrays import Floats, Ints
from riata.runtime.progress import Progress
from riata.selection.stability import Candidates, Halves, count_selections
from riata.selection.stability_bounds import ASSUMPTIONS, SLACK, Bound
from riata.solvers.problem import from_rows
from riata.tables.model import Context

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_USUAL_THRESHOLD = 0.9
_MOST_COPIES = 1_000_000
_MOST_PAIRS = {"none": 10_000, "unimodal": 10_000, "r-concave": 250}


@dataclass(frozen=True, eq=False, repr=False)
class Stability:
    """How often each feature was selected on half of the rows, and those that were often enough.

    Attributes:
        frequency: (p,) the share of the halves that selected each feature.
        bound: on the expected number of false features in `support`.
        threshold, n_features, pairs, assumption: those that `stability_selection` used.
        n_iter: the work of the whole call, as in `Fit`.
    """

    context: Context
    frequency: Floats  # (p,)
    threshold: float
    bound: float  # on the expected number of false features in `support`
    n_features: int  # the most that one half could select
    pairs: int
    assumption: str
    n_iter: int  # the work of the whole call, as for a `Fit`

    @property
    def support(self) -> Ints:
        """The indices of the columns whose frequency reaches the threshold, sorted."""
        return np.flatnonzero(self.frequency >= self.threshold - SLACK)

    @property
    def names(self) -> tuple[str, ...]:
        """One for each entry of `frequency`."""
        return self.context.all_names

    def summary(self, top: int | None = 20) -> Summary:
        """The `top` most frequent features, or for None all that were ever selected."""
        return summarise_stability(self, rows_shown(top))

    def plot(self, ax: "Axes | None" = None, top: int | None = 20) -> "Axes":
        """Draw the frequencies of the `top` most frequent features, against the threshold."""
        from riata.display.inference_plots import plot_stability

        return plot_stability(ax, self, rows_shown(top))

    def __repr__(self) -> str:
        return f"<Stability: {describe_stability(self)}>"


def stability_selection(
    X: Any,
    y: Any,
    max_false: float = 1.0,
    *,
    threshold: float | None = None,
    n_features: int | None = None,
    pairs: int = 50,
    assumption: str = "unimodal",
    groups: Any = None,
    repeats: bool = False,
    **options: Unpack[Options],
) -> Stability:
    """Keep the features that most half-samples select, expecting at most `max_false` false ones.

    Args:
        X, y: as for `fit`.
        max_false: the limit on the expected number of false features.
        threshold: the share of the halves that must select a feature.
        n_features: how many each half may select. Either of these two follows from the other and
            `max_false`. By default it is the most that a threshold of 0.9 allows, up to a quarter
            of the rows, and the threshold is then as low as `max_false` allows.
        pairs: how many times the rows are split into two halves.
        assumption: about the frequencies of false features: "none", "unimodal" or "r-concave". Each
            is stronger than the last, and so selects more.
        groups: one label a row; rows that share one stay in one half.
        repeats: whether whole-number weights count repeated rows, which are then dealt to the
            halves one by one. Otherwise a row goes whole to one half, with its weight.
        options: any of `Options` but `max_features`. With `feature_groups`, groups are counted.

    Returns:
        A `Stability`, whose `support` is the features to keep.

    Examples:
        >>> import numpy as np, riata
        >>> X = np.random.default_rng(0).standard_normal((100, 20))
        >>> noise = np.random.default_rng(1).standard_normal(100)
        >>> riata.stability_selection(X, 3 * X[:, 4] - X[:, 7] + noise, 0.2, pairs=10).support
        array([4, 7])
    """
    name = "stability_selection"
    max_false = positive("max_false", max_false)
    pairs = limited_count(
        "pairs", pairs, 1, _MOST_PAIRS[one_of("assumption", assumption, ASSUMPTIONS)]
    )
    refuse_options(name, options, ["max_features"], "n_features limits what each half selects")
    request = read_request(X, y, options)
    require_selection(name, request)
    task, rng = request.task, np.random.default_rng(request.options["random_state"])
    if groups is not None:
        groups = read_labels("groups", groups, task.design.shape[0], "row")
    counts = row_counts(request, repeats)
    if (n := int(counts.sum())) > max(_MOST_COPIES, len(counts)):
        raise ValueError(
            f"sample_weight counts {n:,} rows, and the limit is {_MOST_COPIES:,}. If the weights "
            "are not counts of repeated rows, set repeats=False."
        )
    with request.running(), Progress("stability selection", 2 * pairs) as progress:
        problem = from_rows(task)
        candidates = Candidates.of(problem)
        if not candidates.total:
            raise ValueError("there is nothing to select: no column is both penalised and varying")
        bound = Bound(candidates.total, pairs, assumption)
        size, threshold = _plan(bound, max_false, threshold, n_features, n)
        halves = Halves.draw(problem, counts.astype(int), groups, pairs, rng)
        frequency, gaps = count_selections(task, candidates, halves, size, request.limits, progress)
    warn_if_unproven(gaps, request.limits.tol, 2)
    return Stability(
        request.context(problem),
        frequency,
        threshold,
        bound=min(bound.at(size, threshold), bound.p),
        n_features=size,
        pairs=pairs,
        assumption=assumption,
        n_iter=request.limits.method.iterations,
    )


def _plan(bound: Bound, max_false: float, threshold: Any, size: Any, n: int) -> tuple[int, float]:
    """How many each half selects, and the threshold."""
    if threshold is not None:
        least = 0 if bound.assumption == "r-concave" else 0.5
        if (threshold := number("threshold", threshold, 1)) <= least:
            raise ValueError(
                f"threshold must be above {least} with assumption={bound.assumption!r}"
            )
    if size is None:
        # Larger models would mostly hold noise, or everything, and so tell nothing apart.
        most = min(bound.largest_size(threshold or _USUAL_THRESHOLD, max_false), n // 4)
        size = max(1, min(most, 3 * bound.p // 4))
    size = limited_count("n_features", size, 1, bound.p)
    threshold = threshold or min(bound.least_threshold(size, max_false), 1.0)
    if (promised := min(bound.at(size, threshold), bound.p)) > max_false * (1 + SLACK):
        raise ValueError(
            f"max_false = {max_false:g} cannot be promised: selecting {size:,} of {bound.p:,} "
            f"features in each half, with a threshold of {threshold:g}, allows {promised:.3g}"
        )
    return size, threshold
