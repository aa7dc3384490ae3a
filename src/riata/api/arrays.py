"""Checks of numeric arguments, with messages that name the argument and the place."""

from contextlib import suppress
from typing import Any

import numpy as np
import scipy.sparse as sp

from riata.api.elsewhere import fetched
from riata.runtime.arrays import Bools, Floats, Ints
from riata.tables.levels import is_missing

_LARGEST_SQUARED = 1e140


def real_array(name: str, values: Any, advice: str = "") -> np.ndarray:
    """An array of real numbers in its own dtype, copied only if it has to be.

    `advice` ends the message about an entry that is no number.
    """
    if type(values) is np.ndarray and values.dtype.kind == "f":
        return values
    if sp.issparse(values):
        values = values.toarray()
    elif np.ma.is_masked(values):
        values = np.ma.filled(values.astype(float), np.nan)
    try:
        array = np.asarray(values)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold only numbers, in a regular shape: {error}") from None
    if array.dtype.kind in "OUS":
        array = _parsed(name, array, advice)
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{name} must hold real numbers, not {array.dtype}")
    return array


def _parsed(name: str, array: np.ndarray, advice: str) -> Floats:
    with suppress(TypeError, ValueError, OverflowError):
        return array.astype(float)
    # Either there is a stray word, or a gap of a nullable type, which has no float of its own.
    numbers = np.empty(array.shape)
    for index, value in np.ndenumerate(array.astype(object)):
        try:
            numbers[index] = np.nan if np.ndim(value) == 0 and is_missing(value) else float(value)
        except (TypeError, ValueError, OverflowError):
            units = " in row", ", column"
            place = "".join(f"{unit} {at}" for unit, at in zip(units, index, strict=False))
            raise ValueError(
                f"{name} must hold only numbers, but has {value!r:.60}{place}{advice}"
            ) from None
    return numbers


def per_row(name: str, values: Any, n: int, advice: str = "") -> Floats:
    """Finite numbers given as (n,) or (n, width), in the shape (width, n)."""
    array = real_array(name, values, advice)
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


def label_array(labels: Any) -> np.ndarray:
    """Labels of any type, with every gap still a gap."""
    if np.ma.is_masked(labels):
        return np.array(labels.tolist(), object)
    values = np.asarray(labels)
    if values.dtype.kind == "U" and not isinstance(labels, np.ndarray) and (values == "nan").any():
        return np.asarray(labels, object)  # Or a NaN in a list of words would be the word "nan".
    return values


def are_present(labels: np.ndarray) -> Bools:
    if labels.dtype == object:
        return np.array([not is_missing(label) for label in labels])
    return labels == labels


def read_labels(name: str, labels: Any, count: int, unit: str) -> Ints:
    """Labels of any type, one a row or one a column, numbered from 0."""
    values = label_array(labels)
    if values.shape == (count, 1):
        values = values[:, 0]
    if values.shape != (count,):
        raise ValueError(f"{name} must have one label a {unit}, {count} in all, not {values.shape}")
    require(name, are_present(values), "is missing", unit)
    comparable = values.astype(str) if values.dtype == object else values
    return np.unique(comparable, return_inverse=True)[1]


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
