"""Least squares, for one response or several."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import Tags

from riata.api.elsewhere import fetched
from riata.estimators.base import ChosenAlpha, Estimator, GivenAlpha
from riata.estimators.wrapper import is_column


class Regressor(RegressorMixin, Estimator):
    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _read_target(self, y: Any, keywords: dict[str, Any]) -> Any:
        return np.ravel(y) if is_column(y) else y

    def predict(self, X: Any, offset: Any = None) -> np.ndarray:
        """The mean response; for a Cox model, the hazard relative to the baseline."""
        return self._predict(X, offset, "mean")

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """R^2, averaged over the responses."""
        return r2_score(fetched(y), self.predict(X, offset), sample_weight=fetched(sample_weight))


@dataclass(eq=False, repr=False)
class Lasso(Regressor, GivenAlpha):
    """The Lasso at `alpha`, or with exactly `n_features` selected, for one response or several.

    Columns are standardised by default; `standardize=False` gives scikit-learn's model. The
    parameters not listed here are those of `Options`.

    Args:
        alpha: the strength of the penalty.
        n_features: how many columns to select. It replaces `alpha`.
        relax, adaptive: as for `fit`.

    Attributes:
        coef_, intercept_: in the units of the data, with scikit-learn's shapes.
        alpha_, gap_, relax_: those of the `Fit`.
        fit_: the `Fit`, for `summary()` and `save()`.

    Examples:
        >>> import riata
        >>> riata.Lasso(0.1).fit([[0, 1], [1, 0], [2, 0], [3, 1]], [1, 3, 5, 7]).coef_.round(2)
        array([1.91, 0.  ])
    """


@dataclass(eq=False, repr=False)
class LassoCV(Regressor, ChosenAlpha):
    """As `Lasso`, with alpha chosen by cross-validation.

    Args:
        cv, alphas, measure, rule, n_features, relax, adaptive: as for `cross_validate`.

    Attributes:
        cv_: the `CrossValidation`.
        alphas_, l1_ratio_: its grid, and the ratio that it chose.

    Examples:
        >>> import numpy as np, riata
        >>> X = np.random.default_rng(0).standard_normal((100, 20))
        >>> noise = np.random.default_rng(1).standard_normal(100)
        >>> np.flatnonzero(riata.LassoCV().fit(X, 3 * X[:, 4] + noise).coef_)
        array([4])
    """


@dataclass(eq=False, repr=False, kw_only=True)
class ElasticNet(Regressor, GivenAlpha):
    """As `Lasso`, but by default half of the penalty is a ridge, so equal columns share an effect.

    Examples:
        >>> import riata
        >>> riata.ElasticNet(0.1).fit([[0, 0], [1, 1], [2, 2]], [1, 3, 5]).coef_.round(2)
        array([0.95, 0.95])
    """

    l1_ratio: Any = 0.5


@dataclass(eq=False, repr=False, kw_only=True)
class ElasticNetCV(Regressor, ChosenAlpha):
    """As `LassoCV`, but by default half of the penalty is a ridge. A list of ratios is tuned.

    Examples:
        >>> import numpy as np, riata
        >>> X = np.random.default_rng(0).standard_normal((100, 20))
        >>> noise = np.random.default_rng(1).standard_normal(100)
        >>> riata.ElasticNetCV(l1_ratio=[0.1, 0.9]).fit(X, 3 * X[:, 4] + noise).l1_ratio_
        0.9
    """

    l1_ratio: Any = ElasticNet.l1_ratio
