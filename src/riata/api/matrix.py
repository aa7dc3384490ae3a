"""From the user's X to a design."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from riata.api.arrays import real_array
from riata.designs.base import Design
from riata.designs.dense import DenseDesign
from riata.designs.sparse import SparseDesign


def read_matrix(X: Any) -> tuple[Design, tuple[str, ...] | None]:
    """The design, and the names of its columns if it has any."""
    matrix = X if sp.issparse(X) else real_array("X", X)
    if matrix.ndim != 2:
        raise ValueError(
            f"X must have two dimensions, rows and columns, but has shape {matrix.shape}. "
            "For one column use X.reshape(-1, 1), and for one row X.reshape(1, -1)."
        )
    if 0 in matrix.shape:
        raise ValueError(f"X is empty: it has shape {matrix.shape}")
    if matrix.dtype.kind == "c":
        raise ValueError(f"X must hold real numbers, not {matrix.dtype}")
    return DenseDesign(matrix) if isinstance(matrix, np.ndarray) else SparseDesign(matrix), None


def require_finite(design: Design, names: tuple[str, ...] | None) -> None:
    if place := design.first_unusable():
        row, column = place
        label = column if names is None else repr(names[column])
        raise ValueError(f"X is NaN or infinite in row {row}, column {label}")
