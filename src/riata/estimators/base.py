"""What the estimators share. Each one joins a kind of target to a way of setting alpha.

The parameters are dataclass fields: that writes the explicit signature which scikit-learn reads,
and lets a subclass add to it. Each field is passed on, as a keyword, to the library's function.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self, TypeVar

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from riata.api.fitting import fit
from riata.api.options import DEFAULTS, with_defaults
from riata.api.request import read_weights
from riata.api.response import Response, read_response
from riata.api.results import Fit
from riata.api.validation import cross_validate
from riata.runtime.arrays import Bools

# At 1, scikit-learn's default for least squares, every standardised logistic model is empty.
LIKELIHOOD_ALPHA = 0.01

# Values are left to the library, whose messages name the row and the column.
_FORM_ONLY: dict[str, Any] = {"accept_sparse": True, "ensure_all_finite": False}

Result = TypeVar("Result")


@dataclass(eq=False, repr=False, kw_only=True)
class Estimator(BaseEstimator):
    n_features: int | None = None
    relax: Any = False
    adaptive: float = False
    l1_ratio: Any = DEFAULTS["l1_ratio"]
    standardize: bool = DEFAULTS["standardize"]
    fit_intercept: bool = DEFAULTS["fit_intercept"]
    penalty_factor: Any = DEFAULTS["penalty_factor"]
    bounds: tuple[Any, Any] | None = DEFAULTS["bounds"]
    feature_groups: Any = DEFAULTS["feature_groups"]
    joint: bool | None = DEFAULTS["joint"]
    missing: str = DEFAULTS["missing"]
    max_features: int | None = DEFAULTS["max_features"]
    solver: str = DEFAULTS["solver"]
    tol: float = DEFAULTS["tol"]
    max_iter: int = DEFAULTS["max_iter"]
    random_state: Any = DEFAULTS["random_state"]
    n_jobs: int | None = DEFAULTS["n_jobs"]

    # Without this, SelectFromModel keeps only an elastic net's larger-than-average coefficients.
    penalty = "l1"

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = self.missing == "impute"
        return tags

    @property
    def n_iter_(self) -> int:
        check_is_fitted(self)
        return self.fit_.n_iter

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
        context = self.fit_.context
        return np.array([context.name(column) for column in range(context.n_columns)], object)

    @property
    def selected_(self) -> Bools:
        """For each column of X, whether it has any coefficient that is not 0."""
        check_is_fitted(self)
        encoding, support = self.fit_.context.encoding, self.fit_.support
        used = support if encoding is None else encoding.origins[support]
        return np.bincount(used, minlength=self.n_features_in_) > 0

    def _read_target(self, y: Any, keywords: dict[str, Any]) -> Any:
        """The y to fit. Parameters that the library does not know become ones that it does."""
        raise NotImplementedError

    def _run(self, function: Callable[..., Result], X: Any, y: Any, **given: Any) -> Result:
        if y is None:
            name = type(self).__name__
            raise ValueError(f"{name} requires y to be passed, but the target y is None")
        keywords = {name: getattr(self, name) for name in self.__dataclass_fields__} | given
        y = self._read_target(y if hasattr(y, "shape") else _as_array(y), keywords)
        try:
            return function(X, y, **keywords)
        except ValueError:
            # Only now, since scikit-learn's validation takes as long as a small fit.
            if _is_plain(X):
                least_rows = 1 if function is fit else 2
                check_array(X, ensure_min_samples=least_rows, estimator=self, **_FORM_ONLY)
            raise

    def _keep(self, model: Fit) -> None:
        self.fit_ = model
        self.coef_, self.intercept_ = model.coef, model.intercept
        self.alpha_, self.gap_, self.relax_ = model.alpha, model.gap, model.relax
        encoding = model.context.encoding
        self.n_features_in_ = model.context.n_columns if encoding is None else len(encoding.sources)

    def _predict(self, X: Any, offset: Any, kind: str) -> np.ndarray:
        check_is_fitted(self)
        try:
            return self.fit_.predict(X, offset, kind)
        except ValueError:
            if _is_plain(X):
                validate_data(self, X, reset=False, **_FORM_ONLY)
            raise


@dataclass(eq=False, repr=False)
class GivenAlpha(Estimator):
    alpha: float = 1.0

    def fit(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> Self:
        """Fit at `alpha`, or with exactly `n_features` selected if that is set."""
        alpha = self.alpha if self.n_features is None else None
        self._keep(self._run(fit, X, y, alpha=alpha, sample_weight=sample_weight, offset=offset))
        return self


@dataclass(eq=False, repr=False, kw_only=True)
class ChosenAlpha(Estimator):
    cv: Any = 10
    alphas: Any = 100
    measure: str | None = None
    rule: str = "auto"

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None, groups: Any = None
    ) -> Self:
        """Choose alpha by cross-validation, keeping each of `groups` in one fold, and refit."""
        per_row = {"sample_weight": sample_weight, "offset": offset, "groups": groups}
        result = self._run(cross_validate, X, y, **per_row)
        # A Cox path holds the training data, which must not travel in a pickle.
        self.cv_ = replace(result, path=replace(result.path, survival_task=None))
        self.alphas_, self.l1_ratio_ = result.alphas, result.l1_ratio
        self._keep(result.best)
        return self


def read_outcome(y: Any, sample_weight: Any, family: str) -> Response:
    """y and the weights, checked as for a fit."""
    n = len(y)
    if not n:
        raise ValueError("y is empty")
    weights = np.full(n, 1 / n) if sample_weight is None else read_weights(sample_weight, n)
    return read_response(y, weights, with_defaults({"family": family}))


def is_column(y: Any) -> bool:
    return y.shape[1:] == (1,)


def _as_array(values: Any) -> np.ndarray:
    array = np.asarray(values)
    # As text, a NaN in a list of words would become a class called "nan".
    is_mixed = array.dtype.kind == "U" and (array == "nan").any()
    return np.asarray(values, object) if is_mixed else array


def _is_plain(X: Any) -> bool:
    return isinstance(X, np.ndarray | list) or sp.issparse(X)
