"""Classification into two or more classes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import log_softmax, softmax
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score

from riata.api.elsewhere import fetched
from riata.api.options import number
from riata.api.results import Fit
from riata.estimators.base import LIKELIHOOD_ALPHA, ChosenAlpha, Estimator, GivenAlpha, read_outcome
from riata.runtime.arrays import Floats


@dataclass(eq=False, repr=False, kw_only=True)
class Classifier(ClassifierMixin, Estimator):
    class_weight: Mapping[Any, float] | str | None = None

    def _read_target(self, y: Any, keywords: dict[str, Any]) -> Any:
        y = super()._read_target(y, keywords)
        response = read_outcome(y, keywords["sample_weight"], "multinomial")
        classes, members, weights = response.classes, response.family.y, response.family.weights
        assert classes is not None
        if keywords.pop("class_weight") is not None:
            factors = self._class_factors(classes.tolist(), members @ weights)
            keywords["sample_weight"] = weights * (factors @ members)
            classes = classes[factors > 0]
        keywords["family"] = "multinomial" if len(classes) > 2 else "binomial"
        return y

    def _class_factors(self, classes: list[Any], shares: Floats) -> Floats:
        given = self.class_weight
        if isinstance(given, str) and given == "balanced":
            return 1 / shares
        if not isinstance(given, Mapping):
            raise ValueError(f"class_weight must be a dict, 'balanced' or None, not {given!r}")
        # A fold may lack a class. Only with a class left unweighted does a spare key look mistyped.
        unknown = [label for label in given if label not in classes]
        if unknown and any(label not in given for label in classes):
            raise ValueError(f"class_weight names {unknown[0]!r}, but y has only {classes}")
        return np.array([number("class_weight", given.get(label, 1)) for label in classes])

    def _keep(self, model: Fit) -> None:
        super()._keep(model)
        self.coef_, self.intercept_ = np.atleast_2d(model.coef), np.atleast_1d(model.intercept)
        self.classes_ = model.classes

    def decision_function(self, X: Any, offset: Any = None) -> Floats:
        """The log odds of the second of two classes; with more, one score a class."""
        return self._predict(X, offset, "link")

    def predict(self, X: Any, offset: Any = None) -> np.ndarray:
        """The most probable class."""
        return self._predict(X, offset, "class")

    def predict_proba(self, X: Any, offset: Any = None) -> Floats:
        """Probabilities, with a column for each of `classes_`."""
        return softmax(self._class_scores(X, offset), axis=1)

    def predict_log_proba(self, X: Any, offset: Any = None) -> Floats:
        """The logs of the probabilities, finite even where those round to 0."""
        return log_softmax(self._class_scores(X, offset), axis=1)

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """The share of rows classified rightly."""
        return accuracy_score(
            fetched(y), self.predict(X, offset), sample_weight=fetched(sample_weight)
        )

    def _class_scores(self, X: Any, offset: Any) -> Floats:
        link = self.decision_function(X, offset)
        return link if link.ndim == 2 else np.column_stack([np.zeros_like(link), link])


@dataclass(eq=False, repr=False)
class LogisticLasso(Classifier, GivenAlpha):
    """As `Lasso`, for logistic regression. More than two classes give the multinomial model.

    Args:
        class_weight: "balanced", or a dict by label. It multiplies `sample_weight`.

    Attributes:
        classes_: the labels, sorted.

    Examples:
        >>> import riata
        >>> model = riata.LogisticLasso().fit([[0], [1], [2], [3]], ["low", "low", "high", "high"])
        >>> model.predict([[0.5], [4]]).tolist()
        ['low', 'high']
    """

    alpha: float = LIKELIHOOD_ALPHA


@dataclass(eq=False, repr=False)
class LogisticLassoCV(Classifier, ChosenAlpha):
    """As `LogisticLasso`, with alpha chosen as by `LassoCV`.

    Examples:
        >>> import numpy as np, riata
        >>> X = np.random.default_rng(0).standard_normal((100, 5))
        >>> noise = np.random.default_rng(1).logistic(size=100)
        >>> model = riata.LogisticLassoCV(cv=3, alphas=10).fit(X, 3 * X[:, 4] + noise > 0)
        >>> np.flatnonzero(model.selected_)
        array([4])
    """
