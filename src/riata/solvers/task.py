"""A checked request: the data and the options that define the objective."""

from typing import NamedTuple

import numpy as np

from riata.designs.base import Design
from riata.families.base import Family
from riata.runtime.arrays import Floats, Ints


class Task(NamedTuple):
    design: Design
    family: Family  # over all n rows, including any whose weight is 0
    is_weighted: bool
    offset: Floats | None  # (outputs, n)
    l1_ratio: float
    standardize: bool
    fit_intercept: bool
    penalty_factor: Floats | None  # (p,)
    bounds: tuple[Floats, Floats] | None  # each (p,), in the user's units
    groups: Ints | None  # (p,) numbered from 0
    joint: bool

    @property
    def weights(self) -> Floats | None:
        return self.family.weights if self.is_weighted else None

    def weighted_rows(self) -> Ints:
        weights = self.weights
        return np.arange(self.design.shape[0]) if weights is None else np.flatnonzero(weights)

    def response(self) -> Floats:
        """What least squares has to fit."""
        return self.family.y if self.offset is None else self.family.y - self.offset

    def reweighted(self, weights: Floats) -> "Task":
        """The same request under other row weights. This is how a fold or a resample is made."""
        weights = weights / weights.sum()
        family = type(self.family)(self.family.y, weights)
        return self._replace(
            design=self.design.trained_on(weights), family=family, is_weighted=True
        )
