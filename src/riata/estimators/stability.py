"""Stability selection as a step of a pipeline."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags

from riata.api.options import DEFAULTS
from riata.api.stability import stability_selection
from riata.estimators.wrapper import Selecting
from riata.runtime.arrays import Bools


@dataclass(eq=False, repr=False)
class StabilitySelector(SelectorMixin, Selecting):
    """Keeps the columns that `stability_selection` finds stable, and takes its arguments.

    A text column is kept if any of its indicators is stable.

    Attributes:
        frequency_, threshold_, bound_: those of the `Stability`.
        fit_: the `Stability`.

    Examples:
        >>> import numpy as np, riata
        >>> X = np.random.default_rng(0).standard_normal((100, 20))
        >>> noise = np.random.default_rng(1).standard_normal(100)
        >>> riata.StabilitySelector(0.1, pairs=10).fit_transform(X, 3 * X[:, 4] + noise).shape
        (100, 1)
    """

    max_false: float = 1.0
    _: KW_ONLY
    threshold: float | None = None
    pairs: int = 50
    assumption: str = "unimodal"
    family: str = DEFAULTS["family"]
    ties: str = DEFAULTS["ties"]
    repeats: bool = True

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None, groups: Any = None
    ) -> Self:
        """Whole-number weights count repeated rows, unless `repeats` is False.

        Rows that share one of `groups` stay in one half.
        """
        per_row = {"sample_weight": sample_weight, "offset": offset, "groups": groups}
        self._keep(self._run(stability_selection, X, y, **per_row))
        self.frequency_, self.threshold_ = self.fit_.frequency, self.fit_.threshold
        self.bound_ = self.fit_.bound
        return self

    def _get_support_mask(self) -> Bools:
        return self.selected_
