"""The base of the estimators whose result is not a `Fit`, and which take only some options."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_array, column_or_1d

from riata.api.options import DEFAULTS
from riata.estimators.base import _FORM_ONLY, Estimator, _as_array, _is_plain, is_column


@dataclass(eq=False, repr=False, kw_only=True)
class Standalone(BaseEstimator):
    standardize: bool = DEFAULTS["standardize"]
    fit_intercept: bool = DEFAULTS["fit_intercept"]
    penalty_factor: Any = DEFAULTS["penalty_factor"]
    missing: str = DEFAULTS["missing"]
    random_state: Any = DEFAULTS["random_state"]
    n_jobs: int | None = DEFAULTS["n_jobs"]

    feature_names_in_ = Estimator.feature_names_in_
    coef_names_ = Estimator.coef_names_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = self.missing == "impute"
        return tags

    def _fit(self, function: Callable[..., Any], X: Any, y: Any, **given: Any) -> None:
        """Keep the function's result as `fit_`."""
        if y is None:
            name = type(self).__name__
            raise ValueError(f"{name} requires y to be passed, but the target y is None")
        y = y if hasattr(y, "shape") else _as_array(y)
        y = column_or_1d(y, warn=True) if is_column(y) else y
        try:
            self.fit_ = function(X, y, **self.get_params(), **given)
        except ValueError:
            if _is_plain(X):
                check_array(X, ensure_min_samples=2, estimator=self, **_FORM_ONLY)
            raise
        context = self.fit_.context
        self.n_features_in_ = (
            len(context.encoding.sources) if context.encoding else context.n_columns
        )
