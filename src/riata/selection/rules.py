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
        deviations = self.scores - self.mean
        unit = np.abs(deviations).max(axis=0) + 1e-300  # Squares of squared errors could overflow.
        spread = self.weights @ np.square(deviations / unit)
        return unit * np.sqrt(spread / max(len(self.weights) - 1, 1))

    @property
    def errors(self) -> Floats:
        """The mean, signed so that less is better."""
        return -self.mean if self.higher_is_better else self.mean

    @property
    def excess(self) -> Floats:
        """How much worse than the best each mean is, with rounding error taken for a tie."""
        errors = self.errors
        excess = errors - errors.min()
        return excess * (excess > 1e-9 * abs(errors.min()) + 1e-14 * abs(errors[0]))

    @property
    def best(self) -> int:
        """Ties go to the larger alpha."""
        return int(self.excess.argmin())

    def choices(self, is_empty: Bools) -> tuple[dict[str, int], str]:
        """The position on the grid that each rule picks, and the rule that "auto" stands for."""
        excess, best = self.excess, self.best
        paired_se = self._replace(scores=self.scores - self.scores[:, best, None]).se
        simple = int((excess <= self.se[best]).argmax())
        picks = {"min": best, "1se": simple, "paired": int((excess <= paired_se).argmax())}
        clearly_worse = excess[simple] > 2 * paired_se[simple]
        return picks, "paired" if is_empty[simple] and clearly_worse else "1se"
