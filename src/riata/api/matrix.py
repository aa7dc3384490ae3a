"""From the user's X to a design. Narwhals is loaded only for a data frame."""

from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.sparse as sp

from riata.api.arrays import real_array
from riata.designs.base import Design
from riata.designs.dense import DenseDesign
from riata.designs.operator import OperatorDesign, is_operator
from riata.designs.sparse import SparseDesign
from riata.runtime.arrays import Floats
from riata.tables.encoding import Contents, apply, find_gaps, learn
from riata.tables.model import Context, Encoding

if TYPE_CHECKING:
    from riata.tables.frames import Frame


def read_matrix(X: Any) -> Any:
    """A NumPy array, a SciPy sparse array, or a data frame's `Contents`. Each has a `shape`."""
    if (frame := _frame(X)) is None:
        return _array(X)
    from riata.tables.contents import training_contents

    return training_contents(frame)


def training_design(
    matrix: Any, weights: Floats, impute: bool, standardize: bool = True
) -> tuple[Design, Encoding | None]:
    if is_operator(matrix):
        return OperatorDesign(matrix, standardize), None
    if isinstance(matrix, np.ndarray):
        if not impute:
            return DenseDesign(matrix), None
        matrix = _by_position(matrix)
    return (
        learn(matrix, weights, impute) if type(matrix) is Contents else (SparseDesign(matrix), None)
    )


def scoring_design(X: Any, context: Context) -> tuple[Design, list[str]]:
    """New rows as the model's columns, and a clause for each column that has new categories."""
    frame, encoding = _frame(X), context.encoding
    impute = context.options["missing"] == "impute"
    if frame is not None and encoding is not None and encoding.by_name:
        from riata.tables.contents import scoring_contents

        return apply(scoring_contents(frame, encoding), encoding, impute)
    if encoding is not None and any(source.levels for source in encoding.sources):
        raise ValueError(
            "the model was fitted on a data frame with categories, so X must be one too"
        )
    matrix = _array(X) if frame is None else frame.matrix()
    n, p = matrix.shape
    fitted = context.n_columns if encoding is None else len(encoding.sources)
    if p != fitted:
        raise ValueError(f"X has {p} columns, but the model was fitted on {fitted}")
    design: Design
    if isinstance(matrix, np.ndarray):
        if encoding is not None:
            return apply(_by_position(matrix), encoding, impute)
        design = DenseDesign(matrix)
    elif is_operator(matrix):
        design = OperatorDesign(matrix)
    elif p < context.n_columns:  # It has no gaps, so their indicators are all 0.
        design = SparseDesign(sp.hstack([matrix, sp.csr_array((n, context.n_columns - p))]))
    else:
        design = SparseDesign(matrix)
    require_finite(design, None)
    return design, []


def require_finite(design: Design, encoding: Encoding | None) -> None:
    if not (place := design.first_unusable()):
        return
    if isinstance(design, DenseDesign):
        contents = _by_position(design.array)
        find_gaps(contents._replace(names=encoding.names) if encoding else contents, impute=False)
    raise ValueError(f"X is NaN or infinite in row {place[0]}, column {place[1]}")


def _by_position(array: np.ndarray) -> Contents:
    return Contents(range(array.shape[1]), array, {})


def _frame(X: Any) -> "Frame | None":
    if not hasattr(type(X), "columns"):
        return None
    from riata.tables.frames import Frame

    if (frame := Frame.of(X)) is not None:
        _require_entries(frame.data.shape)
    return frame


def _array(X: Any) -> Any:
    is_kept = type(X) is not np.ndarray and (sp.issparse(X) or is_operator(X))
    matrix = X if is_kept else real_array("X", X)
    if len(matrix.shape) != 2:
        raise ValueError(
            f"X must have two dimensions, rows and columns, but has shape {matrix.shape}. "
            "For one column use X.reshape(-1, 1), and for one row X.reshape(1, -1)."
        )
    _require_entries(matrix.shape)
    if np.dtype(matrix.dtype).kind == "c":
        raise ValueError(f"X must hold real numbers, not {matrix.dtype}")
    return matrix


def _require_entries(shape: tuple[int, int]) -> None:
    if 0 in shape:
        raise ValueError(f"X is empty: it has shape {shape}")
