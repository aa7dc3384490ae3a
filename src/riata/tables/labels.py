"""Class labels as JSON values and the name of their type, from which they come back the same."""

import datetime
import re
from collections.abc import Callable
from decimal import Decimal
from typing import Any

import numpy as np

# Labels that JSON has no value for are written as text. A datetime is a date too, so it is first.
_AS_TEXT: dict[str, tuple[type, Callable[[Any], str], Callable[[str], Any]]] = {
    "datetime": (datetime.datetime, str, datetime.datetime.fromisoformat),
    "date": (datetime.date, str, datetime.date.fromisoformat),
    "time": (datetime.time, str, datetime.time.fromisoformat),
    "decimal": (Decimal, str, Decimal),
    "bytes": (bytes, lambda label: label.decode("latin-1"), lambda text: text.encode("latin-1")),
}
_NUMPY_TYPES = re.compile(r"object|str|bool|(u?int|float)\d+|(datetime|timedelta)64\[\w+\]")


def labels_to_json(classes: np.ndarray) -> tuple[list[Any], str]:
    if classes.dtype.kind in "Mm":
        values = classes.astype(str if classes.dtype.kind == "M" else np.int64)
        return values.tolist(), classes.dtype.name
    labels = [label.item() if isinstance(label, np.generic) else label for label in classes]
    if all(isinstance(label, str | int | float) for label in labels):
        return labels, "str" if classes.dtype.kind in "UT" else classes.dtype.name
    for name, (kind, to_text, _) in _AS_TEXT.items():
        if all(isinstance(label, kind) for label in labels):
            return [to_text(label) for label in labels], name
    raise ValueError(
        f"class labels of type {type(labels[0]).__name__} cannot be saved. "
        "Fit with text, numbers, truth values or dates as labels."
    )


def labels_from_json(labels: list[Any], name: str) -> np.ndarray:
    if name in _AS_TEXT:
        return np.array([_AS_TEXT[name][2](label) for label in labels], object)
    if not _NUMPY_TYPES.fullmatch(name):
        raise ValueError(f"{name!r} is no type of class label")
    return np.array(labels, name)
