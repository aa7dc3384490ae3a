"""Recognise arrays that live on a cluster or a device, without importing their libraries."""

from typing import Any

import numpy as np

# These implement the array API too, but are better read as NumPy arrays. JAX has no float64 unless
# it is asked.
_ON_HOST = "numpy", "scipy", "sparse", "jax", "jaxlib", "dask"


def _library(value: Any) -> set[str]:
    return {kind.__module__.partition(".")[0] for kind in type(value).__mro__}


def is_dask(value: Any) -> bool:
    return "dask" in _library(value)


def is_on_device(value: Any) -> bool:
    if type(value) is np.ndarray or (library := _library(value)).intersection(_ON_HOST):
        return False
    is_known = bool(library & {"torch", "cupy"}) and hasattr(value, "device")
    return is_known or hasattr(type(value), "__array_namespace__")


def fetched(value: Any) -> Any:
    """Something of one entry a row, such as y, in this process's memory."""
    if value is None or type(value) is np.ndarray:
        return value
    if is_dask(value):
        from riata.designs.cluster import require_fixed_order

        require_fixed_order(value)
        return value.compute()
    if is_on_device(value):
        from riata.designs.device import to_host

        return to_host(value)
    return value
