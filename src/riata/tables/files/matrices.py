"""Files that hold a matrix: svmlight, npy and npz. Sparse stays sparse; nothing is unpickled."""

import re
from typing import IO, Any

import numpy as np

from riata.tables.files.table import Request, Table
from riata.tables.names import fold_name, list_names

MAX_COLUMNS = 10_000_000
_NUMBER = rb"[-+]?(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d++)?"
_PAIR = rb"[ \t]+(?:qid|\d+):" + _NUMBER
# Comments and rows of zeros may come first. The look-ahead tells "1 12:30" from "1 12:30,5".
SVMLIGHT_START = re.compile(
    rb"(?:\s*+(?:#.*+|%s\s*\n))*+\s*+%s%s(?=\s|$)" % (_NUMBER, _NUMBER, _PAIR)
)
SVMLIGHT_LINE = re.compile(rb"%s(?:%s)*+" % (_NUMBER, _PAIR))


def read_svmlight(file: IO[bytes], request: Request) -> Table:
    """Read svmlight text. Index j is named xj, so that names agree from one file to the next."""
    from sklearn.datasets import load_svmlight_file

    def data_lines() -> Any:
        file.seek(0)
        lines = (line.partition(b"#")[0].strip() for line in file)
        return ((number, line) for number, line in enumerate(lines, 1) if line)

    try:
        matrix, y = load_svmlight_file(file, zero_based=True)
    except (ValueError, OverflowError) as error:
        for number, line in data_lines():
            if not SVMLIGHT_LINE.fullmatch(line):
                text = line[:60].decode(errors="replace")
                message = f"Line {number} is not a label and index:value pairs: {text!r}."
                raise ValueError(message) from error
        raise ValueError(f"It is not valid svmlight ({error}).") from error

    from scipy import sparse

    # A file says nothing of the zero columns after its last entry, but a model may need them.
    needed = [int(name[1:]) + 1 for name in request.named if re.fullmatch(r"x\d+", name)]
    shape = matrix.shape[0], max([matrix.shape[1], *needed])
    matrix = sparse.csr_array((matrix.data, matrix.indices, matrix.indptr), shape=shape)
    rows = np.fromiter((number for number, _ in data_lines()), dtype=np.int64)
    return _matrix_table(matrix, y, None, request, rows)


def read_numpy(file: IO[bytes], request: Request) -> Table:
    """Read an npy array, or an npz archive of X or a sparse matrix's parts, with y and names."""
    try:
        # A mapped array costs no memory of its own, but mapping takes a path.
        mapped = isinstance(file.name, str) and file.read(2) != b"PK"
        file.seek(0)
        stored = np.load(file.name, mmap_mode="r") if mapped else np.load(file)
        if isinstance(stored, np.ndarray):
            arrays = {"x": stored}
        else:
            known = ("x", "y", "names", "data", "indices", "indptr", "shape", "format", "arr_0")
            arrays = {fold_name(key): stored[key] for key in stored if fold_name(key) in known}
    except ValueError as error:
        if "pickle" in str(error) or "Python objects" in str(error):
            raise ValueError(
                "It holds pickled objects, which could run code when loaded. "
                "Save numbers as numbers, and names with astype(str)."
            ) from error
        raise
    if {"data", "indices", "indptr", "shape"} <= arrays.keys():
        matrix = _sparse_matrix(arrays)
    elif "x" in arrays or list(stored) == ["arr_0"]:
        matrix = arrays["x" if "x" in arrays else "arr_0"]
    else:
        raise ValueError(
            f"It holds {list_names(list(stored))}, but must hold X, "
            "or the data, indices, indptr and shape of a CSC or CSR matrix."
        )
    return _matrix_table(matrix, arrays.get("y"), arrays.get("names"), request)


def _sparse_matrix(arrays: dict[str, np.ndarray]) -> Any:
    from scipy import sparse

    shape = tuple(int(size) for size in arrays["shape"].ravel())
    if "format" in arrays:
        by_rows = arrays["format"].astype(str) == "csr"
    else:
        by_rows = arrays["indptr"].size != shape[-1] + 1
    storage = sparse.csr_array if by_rows else sparse.csc_array
    matrix = storage((arrays["data"], arrays["indices"], arrays["indptr"]), shape=shape)
    matrix.check_format(full_check=True)  # An index out of range would crash compiled code.
    return matrix


def _matrix_table(
    matrix: Any,
    y: np.ndarray | None,
    stored_names: np.ndarray | None,
    request: Request,
    lines: np.ndarray | None = None,
) -> Table:
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf" or 0 in matrix.shape:
        raise ValueError(
            "It must hold rows and columns of real numbers, "
            f"not an array of shape {matrix.shape} and type {matrix.dtype}."
        )
    n, p = matrix.shape
    if p > MAX_COLUMNS:
        raise ValueError(f"It has {p:,} columns, and the limit is {MAX_COLUMNS:,}.")
    if y is not None and y.shape[:1] != (n,):
        raise ValueError(f"X has {n:,} rows, but y has shape {y.shape}.")
    if stored_names is None:
        names = [f"x{j}" for j in range(p)]
    elif stored_names.shape == (p,):
        names = request.distinct(stored_names.astype(str).tolist())
    else:
        raise ValueError(f"X has {p:,} columns, but names has shape {stored_names.shape}.")

    request = request.spelled_as(names if y is None else ["y", *names])
    keep = request.kept(names)
    if request.target and not (y is not None and request.target == ["y"]):
        outcome = [names.index(name) for name in request.target]
        y = matrix[:, outcome] if isinstance(matrix, np.ndarray) else matrix[:, outcome].toarray()
        y = y[:, 0] if len(outcome) == 1 else y
        keep = [j for j in keep if j not in outcome]
    if len(keep) < p:
        adjacent = keep and keep[-1] - keep[0] + 1 == len(keep)  # Then a view will do.
        matrix = matrix[:, keep[0] : keep[-1] + 1] if adjacent else matrix[:, keep]
    rows, row_word = (np.arange(1, n + 1), "row") if lines is None else (lines, "line")
    return Table([names[j] for j in keep], rows, row_word, request.notices, matrix=matrix, y=y)
