"""Regression with a posterior."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score

from riata.api.elsewhere import fetched
from riata.api.posterior import sample_posterior
from riata.estimators.wrapper import Wrapper
from riata.runtime.arrays import Floats


@dataclass(eq=False, repr=False)
class BayesianLasso(RegressorMixin, Wrapper):
    """The posterior mean under a shrinking prior, with the arguments of `sample_posterior`.

    Attributes:
        coef_, intercept_, sigma_: posterior means.
        fit_: the `Posterior`, which holds the draws.

    Examples:
        >>> import numpy as np, riata
        >>> X = np.random.default_rng(0).standard_normal((100, 3))
        >>> noise = np.random.default_rng(1).standard_normal(100)
        >>> abs(riata.BayesianLasso().fit(X, 3 * X[:, 1] + noise).coef_).round()
        array([0., 3., 0.])
    """

    prior: str = "laplace"
    _: KW_ONLY
    sigma: float | None = None
    scale: float | None = None
    precision_prior: tuple[float, float] | None = None
    inclusion: float | None = None
    chains: int = 4
    draws: int = 1000
    max_thinning: int = 64
    repeats: bool = True

    def fit(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> Self:
        """Whole-number weights count repeated rows, unless `repeats` is False."""
        self._keep(self._run(sample_posterior, X, y, sample_weight=sample_weight, offset=offset))
        self.coef_, self.intercept_ = self.fit_.mean, float(self.fit_.intercept.mean())
        self.sigma_ = float(self.fit_.sigma.mean())
        return self

    def predict(self, X: Any, offset: Any = None) -> Floats:
        """The posterior mean of the response."""
        return self._on_new_rows("predict", X, offset)

    def predict_interval(self, X: Any, level: float = 0.95, offset: Any = None) -> Floats:
        """(rows, 2) intervals for a new response."""
        return self._on_new_rows("predict_interval", X, level, offset)

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """R^2."""
        return r2_score(fetched(y), self.predict(X, offset), sample_weight=fetched(sample_weight))
