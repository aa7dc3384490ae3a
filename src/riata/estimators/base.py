"""The estimators that fit one model. Each joins a kind of target to a way of setting alpha."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from riata.api.fitting import fit
from riata.api.options import DEFAULTS, with_defaults
from riata.api.request import read_weights
from riata.api.response import Response, read_response
from riata.api.results import Fit
from riata.api.validation import cross_validate
from riata.estimators.wrapper import Selecting

# At 1, scikit-learn's default for least squares, every standardised logistic model is empty.
LIKELIHOOD_ALPHA = 0.01


@dataclass(eq=False, repr=False, kw_only=True)
class Estimator(Selecting):
    relax: Any = False
    adaptive: float = False
    max_features: int | None = DEFAULTS["max_features"]

    # Without this, SelectFromModel keeps only an elastic net's larger-than-average coefficients.
    penalty = "l1"

    def _keep(self, model: Fit) -> None:
        super()._keep(model)
        self.coef_, self.intercept_ = model.coef, model.intercept
        self.alpha_, self.gap_, self.relax_ = model.alpha, model.gap, model.relax

    def _model(self) -> Fit:
        """`fit_` with `coef_` and `intercept_`, which scikit-learn's users edit and assign."""
        solution, coefs = self.fit_.solution, np.ravel(self.coef_).astype(float, copy=False)
        indices, intercepts = (coefs != 0).nonzero()[0], solution.intercepts.copy()
        intercepts[:] = self.intercept_
        entries = {"counts": np.array([len(indices)]), "indices": indices, "values": coefs[indices]}
        return replace(self.fit_, solution=solution._replace(intercepts=intercepts, **entries))

    def _predict(self, X: Any, offset: Any, kind: str) -> np.ndarray:
        return self._on_new_rows("predict", X, offset, kind)


@dataclass(eq=False, repr=False)
class GivenAlpha(Estimator):
    alpha: float = 1.0

    _least_rows = 1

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
        # scikit-learn's own estimators take None for the default of these two.
        unset = [name for name in ("cv", "alphas") if getattr(self, name) is None]
        defaults = {name: getattr(ChosenAlpha, name) for name in unset}
        result = self._run(cross_validate, X, y, **per_row, **defaults)
        # A Cox path, and predictions that are not yet made, would keep the training data.
        path = replace(result.path, survival_task=None)
        self.cv_ = replace(result, path=path, link=result.held_out_link)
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
