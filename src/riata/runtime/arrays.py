"""The arrays that the package passes around."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]

EPSILON = float(np.finfo(float).eps)


def read_only(array: np.ndarray) -> np.ndarray:
    """Numba would compile once for read-only arrays, and again for the others."""
    view = array.view()
    view.flags.writeable = False
    return view
