"""From the user's X to a design. Narwhals and Dask are loaded only for their own data."""

import mmap
import os
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.sparse as sp

from riata.api.arrays import real_array
from riata.api.elsewhere import is_dask, is_on_device
from riata.designs.base import Design
from riata.designs.dense import DenseDesign
from riata.designs.operator import OperatorDesign, is_operator, operator_design
from riata.designs.sparse import SparseDesign
from riata.runtime.arrays import Floats
from riata.tables.encoding import Contents, apply, find_gaps, learn
from riata.tables.model import Context, Encoding
from riata.tables.unloaded import Unloaded

if TYPE_CHECKING:
    from riata.tables.frames import Frame

_LARGEST_WHOLE_MAP = 1 << 26  # Up to so many entries, a mapped array is read like any other.


def read_matrix(X: Any) -> Any:
    """Any array, a data frame's `Contents`, or `Unloaded` data. Each has a `shape`."""
    if (unloaded := _unloaded(X)) is not None:
        return unloaded
    if (frame := _frame(X)) is None:
        return _array(X)
    from riata.tables.contents import training_contents

    return training_contents(frame)


def training_design(
    matrix: Any, weights: Floats, impute: bool, standardize: bool = True
) -> tuple[Design, Encoding | None]:
    if isinstance(matrix, Unloaded):
        return matrix.learn(weights, impute)
    if is_on_device(matrix):
        return _on_device(matrix), None
    if is_operator(matrix):
        return operator_design(matrix, standardize), None
    if isinstance(matrix, np.ndarray):
        if not impute:
            return DenseDesign(matrix), None
        matrix = _by_position(matrix)
    if type(matrix) is Contents:
        return learn(matrix, weights, impute)
    design = SparseDesign(matrix)
    if impute and (place := design.first_unusable()):
        raise ValueError(
            f"X is NaN or infinite in row {place[0]}, column {place[1]}, and missing='impute' "
            "cannot fill a sparse matrix: give a dense array or a data frame"
        )
    return design, None


def scoring_design(X: Any, context: Context) -> tuple[Design, list[str]]:
    """New rows as the model's columns, and a clause for each column that has new categories."""
    encoding, impute = context.encoding, context.options["missing"] == "impute"
    unloaded = _unloaded(X)
    frame = _frame(X) if unloaded is None else None
    if unloaded is not None and unloaded.has_names and encoding is not None and encoding.by_name:
        return unloaded.apply(encoding, impute)
    if frame is not None and encoding is not None and encoding.by_name:
        from riata.tables.contents import scoring_contents

        return apply(scoring_contents(frame, encoding), encoding, impute)
    if encoding is not None and any(source.levels for source in encoding.sources):
        raise ValueError(
            "the model was fitted on a data frame with categories, so X must be one too"
        )
    matrix: Any = unloaded
    if unloaded is None:
        matrix = _array(X) if frame is None else frame.matrix()
    n, p = matrix.shape
    fitted = context.n_columns if encoding is None else len(encoding.sources)
    if p != fitted:
        raise ValueError(f"X has {p} columns, but the model was fitted on {fitted}")
    design: Design
    if isinstance(matrix, Unloaded):
        design = matrix.apply(encoding, impute)[0]
    elif is_on_device(matrix):
        if p < context.n_columns:
            raise ValueError("the model fills gaps, which needs X as a NumPy array")
        design = _on_device(matrix)
    elif isinstance(matrix, np.ndarray):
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


def _unloaded(X: Any) -> Unloaded | None:
    if isinstance(X, Unloaded):
        _require_entries(X.shape)
        return X
    is_mapped = isinstance(X, np.ndarray) and X.base is not None and _is_read_in_blocks(X)
    if not is_mapped and (type(X) is np.ndarray or not is_dask(X)):
        return None
    from riata.designs.blocks import MappedBlocks
    from riata.tables.stored import StoredTable
    from riata.tables.stored_array import StoredArray, is_sparse_chunk

    if is_mapped:
        return StoredArray(MappedBlocks(_array(X)))
    from riata.designs.cluster import ArrayChunks, FramePartitions

    _require_matrix(X)
    if hasattr(type(X), "columns"):
        return _unloaded(StoredTable(FramePartitions(X), [str(name) for name in X.columns]))
    if X.dtype.kind not in "biuf":
        raise ValueError(f"X must hold real numbers, not {X.dtype}")
    return _unloaded(StoredArray(ArrayChunks(X), is_sparse_chunk(X._meta)))


def _is_read_in_blocks(array: np.ndarray) -> bool:
    """Whether it is mapped from a file, and large or of a type that would be converted whole."""
    dtype, owner = array.dtype, array.base
    is_direct = dtype.isnative and dtype.char not in "eg" and array.flags.aligned
    if dtype.kind not in "biuf" or (is_direct and array.size <= _LARGEST_WHOLE_MAP):
        return False
    while isinstance(owner, np.ndarray):
        owner = owner.base
    return isinstance(owner, mmap.mmap)


def _on_device(array: Any) -> Design:
    from riata.designs.device import DeviceDesign

    return DeviceDesign(array)


def _frame(X: Any) -> "Frame | None":
    if not hasattr(type(X), "columns"):
        return None
    from riata.tables.frames import Frame

    if (frame := Frame.of(X)) is not None:
        _require_entries(frame.data.shape)
    return frame


def _array(X: Any) -> Any:
    if isinstance(X, str | os.PathLike) or type(X) is dict:
        raise ValueError(
            f"X must be an array, a sparse matrix or a data frame, not a {type(X).__name__}. "
            "Make one first, as with polars.read_csv(file) or polars.DataFrame(columns)."
        )
    on_device = is_on_device(X)
    is_kept = type(X) is not np.ndarray and (on_device or sp.issparse(X) or is_operator(X))
    matrix = X if is_kept else real_array("X", X)
    _require_matrix(matrix)
    _require_entries(matrix.shape)
    if not on_device and np.dtype(matrix.dtype).kind == "c":
        raise ValueError(f"X must hold real numbers, not {matrix.dtype}")
    return matrix


def _require_matrix(matrix: Any) -> None:
    if len(matrix.shape) != 2:
        raise ValueError(
            f"X must have two dimensions, rows and columns, but has shape {matrix.shape}. "
            "For one column use X.reshape(-1, 1), and for one row X.reshape(1, -1)."
        )


def _require_entries(shape: tuple[int, int]) -> None:
    if 0 in shape:
        raise ValueError(f"X is empty: it has shape {shape}")
