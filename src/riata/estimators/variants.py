"""The relaxed and the adaptive Lasso. The other families' estimators take the same parameters."""

from dataclasses import dataclass
from typing import Any

from riata.estimators.base import ChosenAlpha
from riata.estimators.least_squares import Regressor


@dataclass(eq=False, repr=False, kw_only=True)
class RelaxedLassoCV(Regressor, ChosenAlpha):
    """As `LassoCV`, with each model blended with least squares on its features.

    Args:
        relax: True to tune the refit's share, or that share, or a list; 1 is the plain refit.

    Attributes:
        relax_: the share that was chosen.

    Examples:
        >>> import numpy as np, riata
        >>> X = np.random.default_rng(0).standard_normal((100, 20))
        >>> noise = np.random.default_rng(1).standard_normal(100)
        >>> model = riata.RelaxedLassoCV().fit(X, 3 * X[:, 4] + noise)
        >>> np.flatnonzero(model.coef_), model.relax_
        (array([4]), 0.75)
    """

    relax: Any = True


@dataclass(eq=False, repr=False, kw_only=True)
class AdaptiveLassoCV(Regressor, ChosenAlpha):
    """As `LassoCV`, with each column's penalty divided by the size of its effect in a pilot Lasso.

    Args:
        adaptive: the power of that size.

    Examples:
        >>> import numpy as np, riata
        >>> X = np.random.default_rng(0).standard_normal((100, 20))
        >>> noise = np.random.default_rng(1).standard_normal(100)
        >>> np.flatnonzero(riata.AdaptiveLassoCV().fit(X, 3 * X[:, 4] + noise).coef_)
        array([4])
    """

    adaptive: float = 1.0

    @property
    def penalty_factor_(self) -> Any:
        """Each coefficient's factor: 1 for the pilot's largest effect, inf for those it dropped."""
        return self.fit_.context.options["penalty_factor"]
