"""A fitted model as plain records, which hold nothing of any single training row."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from riata.runtime.arrays import Floats, Ints


class Baseline(NamedTuple):
    """A Cox model's cumulative hazard for a linear predictor of 0, as a step function."""

    times: Floats
    log_cumulative_hazard: Floats


@dataclass(frozen=True, eq=False)
class Context:
    """What all the fits of one path share."""

    family: str
    options: dict[str, Any]  # l1_ratio, standardize, fit_intercept, joint, ties and tol, as used
    n_rows: int  # with positive weight
    n_columns: int
    has_outputs: bool  # whether coef is (outputs, p)
    has_offset: bool
    null_loss: float
    names: tuple[str, ...] | None
    classes: np.ndarray | None
    spread: Floats  # (p,) a coefficient times this is its standardised effect
    # Only in the process that made the fit:
    signature: Floats | None = None  # (2, p) equal, to rounding, only for twin columns
    entries: Ints | None = None  # (p,) the rows in which each column of a sparse X is stored

    def name(self, column: int) -> str:
        return f"x{column}" if self.names is None else self.names[column]

    def twins(self, column: int) -> Ints:
        """The other columns that equal this one, up to sign, scale and shift."""
        if self.signature is None:
            return np.empty(0, int)
        tolerance = 1e-10 * np.abs(self.signature).max(axis=1, keepdims=True)
        alike = (np.abs(self.signature - self.signature[:, column, None]) <= tolerance).all(axis=0)
        alike[column] = False
        return np.flatnonzero(alike & (self.spread > 0))
