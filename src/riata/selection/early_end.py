"""Ending a path over large data once held-out error has stopped improving.

The rest of a grid, where models hold thousands of useless columns, would be most of the work.
"""

import numpy as np

from riata.runtime.arrays import Floats, Ints

# Alpha must have fallen by this factor since the best score. One fold is noisier than their mean.
PATIENCE, PATIENCE_OF_ONE_FOLD = 1.2, 1.35
# The model must also have grown, or a lull after a few large effects would look like the end.
_GROWTH, _LEAST_GROWTH = 1.25, 20


def length_past_best(alphas: Floats, sizes: Ints, errors: Floats, patience: float) -> int | None:
    """How many alphas it takes to be well past the least error so far, if these are enough."""
    is_record = errors <= np.minimum.accumulate(errors)
    best = np.maximum.accumulate(np.arange(len(errors)) * is_record)
    is_past = (patience * alphas <= alphas[best]) & (sizes >= _GROWTH * sizes[best] + _LEAST_GROWTH)
    is_past[: best[-1]] = False
    return int(is_past.argmax()) + 1 if is_past.any() else None
