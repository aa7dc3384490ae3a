"""exp and log as polynomials, so that a kernel's loop over rows vectorises.

The C library's versions take one number at a time, and would be most of the cost of a GLM's
gradient. These are good to about two units in the last place, on the ranges stated.
"""

from math import factorial
from typing import Any

import numba
import numpy as np
from numba.core import cgutils
from numba.extending import intrinsic

# Reordering sums would undo the rounding trick in `exp_parts`.
_inlined = numba.njit(fastmath={"contract"}, error_model="numpy", forceinline=True)

_ROUNDER = 1.5 * 2**52  # Adding it rounds to a whole number, which the low bits then hold.
_LOG_2_HEAD, _LOG_2_TAIL = 0.6931471803691238, 1.9082149292705877e-10
_EXPM1_SERIES = tuple(1 / factorial(power) for power in range(13, 0, -1))
_ATANH_SERIES = tuple(2 / power for power in range(33, 0, -2))


@intrinsic
def _polynomial(typing: Any, coefficients: Any, x: Any) -> Any:
    """Horner's rule, written out: LLVM does not unroll a loop over a tuple on every processor."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        total, *rest = cgutils.unpack_tuple(builder, arguments[0])
        for coefficient in rest:
            product = builder.fmul(total, arguments[1], flags=["contract"])
            total = builder.fadd(product, coefficient, flags=["contract"])
        return total

    return x(coefficients, x), emit


@_inlined
def exp_parts(x: float) -> tuple[float, float]:
    """A power of two, and the rest of exp(x), for |x| up to 700.

    Near 0 the power is 1, so that the rest is expm1(x), free of cancellation.
    """
    shifted = x * (1 / np.log(2.0)) + _ROUNDER
    whole = shifted - _ROUNDER
    remainder = x - whole * _LOG_2_HEAD - whole * _LOG_2_TAIL
    power = np.int64((np.float64(shifted).view(np.int64) + 1023) << 52).view(np.float64)
    return power, power * (_polynomial(_EXPM1_SERIES, remainder) * remainder)


@_inlined
def exp(x: float) -> float:
    power, rest = exp_parts(x)
    return power + rest


@_inlined
def log1p(x: float) -> float:
    """For x from 0 to 1."""
    ratio = x / (2 + x)
    return _polynomial(_ATANH_SERIES, ratio * ratio) * ratio


@_inlined
def log(x: float, excess: float) -> float:
    """For a positive, finite x. From 1 to 2 it reads x - 1 from `excess`, with all its digits."""
    whole = (np.float64(x).view(np.int64) >> 52) - 1023
    fraction = x * np.int64((1023 - whole) << 52).view(np.float64) - 1
    return np.int32(whole) * np.log(2.0) + log1p(fraction if whole else excess)
