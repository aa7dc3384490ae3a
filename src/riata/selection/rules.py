"""From the folds' scores to a choice of alpha."""

from typing import NamedTuple

import numpy as np

from riata.runtime.arrays import Bools, Floats

RULES = ("auto", "min", "1se", "paired")


class Curve(NamedTuple):
    """Held-out scores, with the folds weighted by their rows."""

    scores: Floats  # (folds, alphas)
    weights: Floats  # (folds,) with sum 1
    higher_is_better: bool

    @property
    def mean(self) -> Floats:
        return self.weights @ self.scores

    @property
    def se(self) -> Floats:
        """0 where there is only one fold."""
        spread = self.weights @ np.square(self.scores - self.mean)
        return np.sqrt(spread / max(len(self.weights) - 1, 1))

    @property
    def errors(self) -> Floats:
        """The mean, signed so that less is better."""
        return -self.mean if self.higher_is_better else self.mean

    def choices(self, is_empty: Bools) -> tuple[dict[str, int], str]:
        """The position on the grid that each rule picks, and the rule that "auto" stands for."""
        errors = self.errors
        excess = errors - errors.min()
        excess[excess <= 1e-12 * abs(errors.min())] = 0  # Ties go to the larger alpha.
        best = int(excess.argmin())
        paired_se = self._replace(scores=self.scores - self.scores[:, best, None]).se
        simple = int((excess <= self.se[best]).argmax())
        picks = {"min": best, "1se": simple, "paired": int((excess <= paired_se).argmax())}
        clearly_worse = excess[simple] > 2 * paired_se[simple]
        return picks, "paired" if is_empty[simple] and clearly_worse else "1se"
