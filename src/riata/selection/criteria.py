"""Information criteria along a path: the deviance, plus a price for each degree of freedom."""

import numpy as np
from scipy.special import gammaln

from riata.runtime.arrays import Floats, Ints

CRITERIA = "aic", "bic", "ebic"


def prices(criterion: str, freedom: Ints, sizes: Ints, n: int, p: int, gamma: float) -> Floats:
    """The extended BIC also charges for the number of models of each size (Chen and Chen)."""
    if criterion == "aic":
        return 2.0 * freedom
    log_models = gammaln(p + 1) - gammaln(sizes + 1) - gammaln(p - sizes + 1)
    return np.log(n) * freedom + (2 * gamma * log_models if criterion == "ebic" else 0.0)


def noise_variance(squares: Floats, freedom: Ints, observations: int, unknowns: int) -> float:
    """The residual sum of squares over the degrees of freedom left, at one model of the path.

    With few unknowns that is the least penalised model. Otherwise the end of the path fits the
    noise too, so it is the model with the best generalised cross-validation score, which estimates
    the error on new rows. That score is erratic near saturation, so only models that leave half
    the degrees of freedom compete.
    """
    left = observations - freedom
    if 2 * unknowns <= observations:
        return float(squares[-1] / left[-1])
    competing = np.flatnonzero(2 * left >= observations)
    if not len(competing) or not observations:
        raise ValueError(
            "every model on this path is too large to estimate the noise from: pass sigma, or "
            "include larger alphas"
        )
    best = competing[(squares[competing] / left[competing] ** 2).argmin()]
    return float(squares[best] / left[best])
