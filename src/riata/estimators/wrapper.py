"""What every estimator shares: it calls one function of the library, and keeps its result.

The parameters are dataclass fields: that writes the explicit signature which scikit-learn reads,
and lets a subclass add to it. Each field is passed on, as a keyword, to the library's function.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from riata.api.arrays import label_array
from riata.api.elsewhere import fetched
from riata.api.options import DEFAULTS
from riata.runtime.arrays import Bools

# Values are left to the library, whose messages name the row and the column.
_FORM_ONLY: dict[str, Any] = {"accept_sparse": True, "ensure_all_finite": False}

Result = TypeVar("Result")


@dataclass(eq=False, repr=False, kw_only=True)
class Wrapper(BaseEstimator):
    standardize: bool = DEFAULTS["standardize"]
    fit_intercept: bool = DEFAULTS["fit_intercept"]
    penalty_factor: Any = DEFAULTS["penalty_factor"]
    missing: str = DEFAULTS["missing"]
    random_state: Any = DEFAULTS["random_state"]
    n_jobs: int | None = DEFAULTS["n_jobs"]

    _least_rows = 2

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = self.missing == "impute"
        return tags

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The columns of the data frame that was fitted."""
        check_is_fitted(self)
        encoding = self.fit_.context.encoding
        if encoding is None or not encoding.by_name:
            raise AttributeError("feature_names_in_ exists only after fitting a data frame")
        return np.array([source.name for source in encoding.sources], object)

    @property
    def coef_names_(self) -> np.ndarray:
        """A name for each coefficient. A text column has one for each of its indicators."""
        check_is_fitted(self)
        return np.array(self.fit_.context.all_names, object)

    def _read_target(self, y: Any, keywords: dict[str, Any]) -> Any:
        """The y to fit. Parameters that the library does not know become ones that it does."""
        return column_or_1d(y, warn=True) if is_column(y) else y

    def _run(self, function: Callable[..., Result], X: Any, y: Any, **given: Any) -> Result:
        if y is None:
            name = type(self).__name__
            raise ValueError(f"{name} requires y to be passed, but the target y is None")
        keywords = {name: getattr(self, name) for name in self.__dataclass_fields__} | given
        y = fetched(y)
        y = self._read_target(y if hasattr(y, "shape") else label_array(y), keywords)
        try:
            return function(X, y, **keywords)
        except ValueError:
            # Only now, since scikit-learn's validation takes as long as a small fit.
            if _is_plain(X):
                check_array(X, ensure_min_samples=self._least_rows, estimator=self, **_FORM_ONLY)
            raise

    def _keep(self, result: Any) -> None:
        self.fit_, context = result, result.context
        encoding = context.encoding
        self.n_features_in_ = context.n_columns if encoding is None else len(encoding.sources)

    def _model(self) -> Any:
        return self.fit_

    def _on_new_rows(self, method: str, X: Any, *arguments: Any) -> np.ndarray:
        """That method of the model, with scikit-learn's error for an X of the wrong form."""
        check_is_fitted(self)
        try:
            return getattr(self._model(), method)(X, *arguments)
        except ValueError:
            if _is_plain(X):
                validate_data(self, X, reset=False, **_FORM_ONLY)
            raise


@dataclass(eq=False, repr=False, kw_only=True)
class Selecting(Wrapper):
    """For a function that solves the Lasso's objective, and whose result has a `support`."""

    n_features: int | None = None
    l1_ratio: Any = DEFAULTS["l1_ratio"]
    bounds: tuple[Any, Any] | None = DEFAULTS["bounds"]
    feature_groups: Any = DEFAULTS["feature_groups"]
    joint: bool | None = DEFAULTS["joint"]
    solver: str = DEFAULTS["solver"]
    tol: float = DEFAULTS["tol"]
    max_iter: int = DEFAULTS["max_iter"]

    @property
    def n_iter_(self) -> int:
        """The solver's work, as in `Fit`."""
        check_is_fitted(self)
        return self.fit_.n_iter

    @property
    def selected_(self) -> Bools:
        """For each column of X, whether it or any of its indicators is selected."""
        check_is_fitted(self)
        encoding, support = self.fit_.context.encoding, self.fit_.support
        used = support if encoding is None else encoding.origins[support]
        return np.bincount(used, minlength=self.n_features_in_) > 0


def is_column(y: Any) -> bool:
    return y.shape[1:] == (1,)


def _is_plain(X: Any) -> bool:
    return isinstance(X, np.ndarray | list) or sp.issparse(X)
