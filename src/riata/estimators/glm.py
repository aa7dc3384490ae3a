"""Counts and survival times."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d

from riata.api.elsewhere import fetched
from riata.api.options import DEFAULTS
from riata.api.request import read_offset
from riata.estimators.base import LIKELIHOOD_ALPHA, ChosenAlpha, GivenAlpha, read_outcome
from riata.estimators.least_squares import Regressor
from riata.estimators.wrapper import is_column
from riata.runtime.arrays import Floats


@dataclass(eq=False, repr=False, kw_only=True)
class GLM(Regressor):
    family: str = "poisson"
    ties: str = DEFAULTS["ties"]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = self.family == "gaussian"
        tags.target_tags.positive_only = self.family != "gaussian"
        return tags

    def _read_target(self, y: Any, keywords: dict[str, Any]) -> Any:
        if self.family in ("binomial", "multinomial"):
            raise ValueError(f"for family={self.family!r}, use LogisticLasso or LogisticLassoCV")
        if self.family == "poisson" and is_column(y):
            return column_or_1d(y, warn=True)
        return super()._read_target(y, keywords)

    @available_if(lambda self: self.family == "cox")
    def predict_survival(self, X: Any, times: Any = None, offset: Any = None) -> Floats:
        """Each row's chance of surviving past each time, as (rows, times).

        The default times are those of the training events, `fit_.baseline.times`.
        """
        check_is_fitted(self)
        return self._model().survival(X, times, offset)

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """For Cox, Harrell's concordance. Otherwise the share of the deviance that is explained.

        Counts are compared with the best model that has only an intercept and the offset.
        """
        if self.family == "gaussian":
            return super().score(X, y, sample_weight, offset)
        link, y = self._predict(X, offset, "link"), fetched(y)
        check_consistent_length(link, y)
        family = read_outcome(y, sample_weight, self.family).family
        if self.family == "cox":
            return float(family.measures["concordance"].score(family, link[None, None])[0])
        offset = read_offset(0.0 if offset is None else offset, len(link), 1)
        empty = family.null_intercept(offset) + offset
        loss, empty_loss = family.evaluate(np.array([link[None], empty])).loss
        return float(1 - loss / empty_loss) if empty_loss else 0.0


@dataclass(eq=False, repr=False)
class GLMLasso(GLM, GivenAlpha):
    """As `Lasso`, for counts and survival times.

    Args:
        family: "poisson", "cox" or "gaussian". For Cox, y is two columns: time, then event.

    Examples:
        >>> import numpy as np, riata
        >>> X, claims, years = [[0], [0], [1], [1]], [1, 2, 6, 12], [1, 2, 1, 2]
        >>> model = riata.GLMLasso().fit(X, claims, offset=np.log(years))
        >>> model.predict([[0], [1]], offset=0).round(1)
        array([1., 6.])
    """

    alpha: float = LIKELIHOOD_ALPHA


@dataclass(eq=False, repr=False)
class GLMLassoCV(GLM, ChosenAlpha):
    """As `GLMLasso`, with alpha chosen as by `LassoCV`.

    Examples:
        >>> import numpy as np, riata
        >>> X = np.random.default_rng(0).standard_normal((100, 5))
        >>> counts = np.random.default_rng(1).poisson(np.exp(X[:, 4]))
        >>> riata.GLMLassoCV(cv=3, alphas=10).fit(X, counts).coef_.round()
        array([0., 0., 0., 0., 1.])
    """
