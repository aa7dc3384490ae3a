"""`soft_threshold`."""

from numbers import Real
from typing import Any

import numpy as np
from array_api_compat import array_namespace, device, is_array_api_obj


def soft_threshold(x: Any, t: Any) -> Any:
    """Move each entry of x towards zero by t, stopping there: the proximal step of t |x|.

    Args:
        x: an array of NumPy, PyTorch, JAX, CuPy or any other array-API library. Complex entries
            keep their phase.
        t: one threshold, or an array that broadcasts against x.

    Returns:
        An array of x's kind, precision and device.

    Examples:
        >>> import riata
        >>> riata.soft_threshold([-3.0, -0.5, 0.5, 2.0], 1)
        array([-2.,  0.,  0.,  1.])
    """
    x = x if is_array_api_obj(x) else np.asarray(x)
    xp = array_namespace(x)
    if isinstance(x, np.ndarray) and x.dtype.kind not in "biufc":
        raise ValueError(f"x must be a dense array of numbers, but holds {x.dtype}")
    if not xp.isdtype(x.dtype, ("real floating", "complex floating")):
        x = xp.astype(x, xp.asarray(0.0).dtype)
    size = xp.abs(x)
    # A plain number is checked as one: a GPU need not wait, and JAX can compile the call.
    is_number = isinstance(t, Real)
    if is_number:
        t = float(t)
    elif is_array_api_obj(t) and array_namespace(t) is xp:
        t = xp.astype(t, size.dtype)  # This keeps t in a graph of derivatives.
    else:
        t = xp.asarray(t, dtype=size.dtype, device=device(x))
    if not (t >= 0 if is_number else xp.all(t >= 0)):
        raise ValueError("t must be at least 0")
    # Numbers with no size have no phase, and adding 0 turns -0 into 0.
    phase = xp.sign(xp.where(size == 0, xp.ones_like(x), x))
    return phase * xp.maximum(size - t, xp.zeros_like(size)) + 0.0
