"""Checks of numeric arguments, with messages that name the argument and the place."""

from contextlib import suppress
from typing import Any

import numpy as np

from riata.api.elsewhere import fetched
from riata.runtime.arrays import Bools, Floats, Ints
from riata.tables.levels import is_missing

_LARGEST_SQUARED = 1e140


def real_array(name: str, values: Any) -> np.ndarray:
    """An array of real numbers in its own dtype, copied only if it has to be."""
    if type(values) is np.ndarray and values.dtype.kind == "f":
        return values
    if np.ma.is_masked(values):
        values = np.ma.filled(values.astype(float), np.nan)
    try:
        array = np.asarray(values)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold only numbers, in a regular shape: {error}") from None
    if array.dtype.kind in "OUS":
        array = _parsed(name, array)
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{name} must hold real numbers, not {array.dtype}")
    return array


def _parsed(name: str, array: np.ndarray) -> Floats:
    with suppress(TypeError, ValueError):
        return array.astype(float)
    # Either there is a stray word, or a gap of a nullable type, which has no float of its own.
    numbers = np.empty(array.shape)
    for index, value in np.ndenumerate(array.astype(object)):
        try:
            numbers[index] = np.nan if np.ndim(value) == 0 and is_missing(value) else float(value)
        except (TypeError, ValueError):
            place = "".join(
                f" in {unit} {at}" for unit, at in zip(("row", "column"), index, strict=False)
            )
            raise ValueError(
                f"{name} must hold only numbers, but has {value!r:.60}{place}"
            ) from None
    return numbers


def per_row(name: str, values: Any, n: int) -> Floats:
    """Finite numbers given as (n,) or (n, width), in the shape (width, n)."""
    array = real_array(name, values)
    if array.ndim not in (1, 2) or not array.size:
        raise ValueError(f"{name} must have one entry a row, but has shape {array.shape}")
    if len(array) != n:
        raise ValueError(f"{name} has {len(array)} rows, but X has {n}")
    array = np.ascontiguousarray(array.reshape(n, -1).T, float)
    require(name, np.isfinite(array), "is NaN or infinite")
    return array if array.flags.writeable else array.copy()


def per_row_or_one(name: str, values: Any, n: int) -> Floats:
    """As `per_row`, from wherever the values lie, and one number stands for all rows."""
    values = fetched(values)
    return per_row(name, np.full(n, values) if np.isscalar(values) else values, n)


def read_labels(name: str, labels: Any, count: int, unit: str) -> Ints:
    """Labels of any type, one a row or one a column, numbered from 0."""
    values = np.asarray(labels)
    if values.shape != (count,):
        raise ValueError(f"{name} must have one label a {unit}, {count} in all, not {values.shape}")
    if values.dtype == object:
        require(name, np.array([not is_missing(label) for label in values]), "is missing", unit)
        values = values.astype(str)
    require(name, values == values, "is missing", unit)
    return np.unique(values, return_inverse=True)[1]


def require_squarable(name: str, values: np.ndarray) -> None:
    """Past these limits, sums of squares overflow, or vanish and leave an empty model."""
    size = float(np.abs(values).max())
    if size > _LARGEST_SQUARED or 0 < size < 1 / _LARGEST_SQUARED:
        raise ValueError(
            f"{name} is too {'large' if size > 1 else 'small'} to square, at about {size:.0e}: "
            f"change its units, to bring it between {1 / _LARGEST_SQUARED:g} and "
            f"{_LARGEST_SQUARED:g}"
        )


def require(name: str, is_fine: Bools, complaint: str, unit: str = "row") -> None:
    """Raise at the first position, along the last axis, where something is not fine."""
    if not is_fine.all():
        position = np.atleast_2d(is_fine).all(axis=0).argmin()
        raise ValueError(f"{name} {complaint} in {unit} {position}")
