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
    """The Lasso at `alpha`, or with exactly `n_features` selected.

    `riata.Options` explains the other parameters. Columns are standardised by default;
    `standardize=False` gives scikit-learn's model.

    >>> import riata
    >>> riata.Lasso(0.1).fit([[0, 1], [1, 0], [2, 0], [3, 1]], [1, 3, 5, 7]).coef_.round(2)
    array([1.91, 0.  ])
    """


@dataclass(eq=False, repr=False)
class LassoCV(Regressor, ChosenAlpha):
    """The Lasso, with alpha chosen by `riata.cross_validate`, whose arguments it takes.

    >>> import numpy as np, riata
    >>> X = np.random.default_rng(0).standard_normal((100, 20))
    >>> noise = np.random.default_rng(1).standard_normal(100)
    >>> np.flatnonzero(riata.LassoCV().fit(X, 3 * X[:, 4] + noise).coef_)
    array([4])
    """


@dataclass(eq=False, repr=False, kw_only=True)
class ElasticNet(Regressor, GivenAlpha):
    """As `Lasso`, but by default half of the penalty is a ridge."""

    l1_ratio: Any = 0.5


@dataclass(eq=False, repr=False, kw_only=True)
class ElasticNetCV(Regressor, ChosenAlpha):
    """As `LassoCV`, but by default half of the penalty is a ridge. A list of ratios is tuned."""

    l1_ratio: Any = ElasticNet.l1_ratio
