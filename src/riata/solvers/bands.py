"""The loss and its pull on tall dense columns, a band of rows at a time.

Taken whole, the predictors, the residuals and the columns would each go to memory and back.
"""

from typing import Any

import numpy as np
from numba.extending import overload

from riata.designs.products import along_rows, down_columns, read_only, summed
from riata.families.base import Family, evaluate_one
from riata.runtime.arrays import Floats
from riata.runtime.compile import OPTIONS, kernel
from riata.runtime.threads import checkpoint
from riata.solvers.objectives import Point

_BAND = 512
_WIDEST, _SHORTEST = 256, 8000  # Wider bands leave the cache, and shorter columns stay in it.
_ROWS_PER_CALL = 1 << 18  # Bounds the wait for Ctrl-C.


def bands_pay(family: Family, values: Floats) -> bool:
    size, n = values.shape
    return n >= _SHORTEST and 1 < size <= _WIDEST and hasattr(family.data, "band")


def evaluate_in_bands(
    family: Family, values: Floats, coefs: Floats, intercepts: Floats, offset: Floats | None
) -> Point:
    (size, n), count = values.shape, len(coefs)
    eta, residual = np.empty((count + 3, 1, n)), np.empty((count, 1, n))  # Spare sums follow eta.
    offsets = np.empty(0) if offset is None else offset[0]
    model = read_only(values), read_only(coefs), intercepts[:, 0].copy(), offsets

    def over_rows(top: int, bottom: int) -> Floats:
        sums = np.zeros((count, size + 3))
        for start in range(top, bottom, _ROWS_PER_CALL):
            checkpoint()
            rows = start, min(start + _ROWS_PER_CALL, bottom)
            _add_bands(family.data, *model, rows, eta[:, 0], residual[:, 0], sums)
        return sums

    sums = summed(over_rows, n, count * n * (size + 40))
    loss, pearson, total = sums[:, size:].T.copy()
    return Point(loss, pearson, sums[:, :size].copy(), total[:, None], eta[:count], residual)


def _band(data: Any, top: int, bottom: int) -> Any:
    """Inside a kernel, the `band` of a family's `data`."""
    raise NotImplementedError


@overload(_band, jit_options=OPTIONS, strict=False)
def _compiled_band(data: Any, top: Any, bottom: Any) -> Any:
    return data.instance_class.band


@kernel
def _add_bands(
    data: Any,
    values: Floats,
    coefs: Floats,
    intercepts: Floats,
    offset: Floats,
    rows: tuple[int, int],
    eta: Floats,
    residual: Floats,
    sums: Floats,
) -> None:
    """`sums` gains, for each alpha, the pull and then the loss, Pearson's sum and the residuals."""
    size, nothing, zeros = len(values), np.empty(0), np.zeros(rows[1])
    for top in range(rows[0], rows[1], _BAND):
        bottom = min(top + _BAND, rows[1])
        band, own = (top, bottom), _band(data, top, bottom)
        for a in range(len(coefs)):
            for i in range(np.uintp(top), np.uintp(bottom)):
                eta[a, i] = intercepts[a] + (offset[i] if len(offset) else 0.0)
        along_rows(values, zeros, coefs, (0, size), band, eta, nothing)
        for a in range(len(coefs)):
            part = residual[a, top:bottom]
            loss, pearson = evaluate_one(
                own, eta[a, top:bottom].reshape(1, -1), part.reshape(1, -1)
            )
            total = 0.0
            for i in range(len(part)):
                total += part[i]
            sums[a, size] += loss
            sums[a, size + 1] += pearson
            sums[a, size + 2] += total
        down_columns(values.T, None, residual, band, (0, size), sums, nothing)
