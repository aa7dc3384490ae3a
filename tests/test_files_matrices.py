"""svmlight, npy and npz files keep their numbers, their sparsity and their names."""

import gzip
import io

import numpy as np
import pytest
from scipy import sparse

from riata.tables.files import read_table

X = np.array([[1, 0, 2], [0, 0, 3], [4, 5, 0]], dtype=np.int8)
CSC = sparse.csc_array(X)
PARTS = {"data": CSC.data, "indices": CSC.indices, "indptr": CSC.indptr, "shape": X.shape}


def npz(**arrays):
    file = io.BytesIO()
    np.savez(file, **arrays)
    file.seek(0)
    return file


def test_npz_with_names_and_outcome():
    table = read_table(npz(X=X, y=[7, 8, 9], names=["a", "b", "c"]), target=["y"], drop=["B"])
    assert table.names == ["a", "c"]
    assert table.y.tolist() == [7, 8, 9]
    np.testing.assert_array_equal(table.matrix, X[:, [0, 2]], strict=True)


def test_sparse_npz_stays_sparse(tmp_path):
    sparse.save_npz(tmp_path / "rows.npz", sparse.csr_array(X))
    for source in (npz(**PARTS), tmp_path / "rows.npz"):
        np.testing.assert_array_equal(read_table(source).matrix.toarray(), X)


def test_npy_is_mapped_and_gives_up_its_target(tmp_path):
    np.save(tmp_path / "a.npy", X)
    table = read_table(tmp_path / "a.npy", target=["x2"])
    assert isinstance(table.matrix, np.memmap)
    assert (table.names, table.y.tolist()) == (["x0", "x1"], [2, 3, 0])
    np.testing.assert_array_equal(table.matrix, X[:, :2])


def test_svmlight_names_follow_indices():
    text = b"# made up\n0\n1 1:2.5 3:1 # one\n\n-1 2:1e-1\n"
    table = read_table(io.BytesIO(gzip.compress(text)))
    assert (table.y.tolist(), table.rows.tolist()) == ([0, 1, -1], [2, 3, 5])
    assert table.matrix.toarray().tolist() == [[0, 0, 0, 0], [0, 2.5, 0, 1], [0, 0, 0.1, 0]]
    later = read_table(io.BytesIO(text), wanted=["x1", "x5"], only_wanted=True)
    assert later.names == ["x1", "x5"]
    assert later.matrix.toarray().tolist() == [[0, 0], [2.5, 0], [0, 0]]


@pytest.mark.parametrize(
    ("file", "message"),
    [
        (npz(X=np.array([[print]])), "pickled"),
        (npz(A=X, B=X), "holds 'A', 'B', but must hold X"),
        (npz(X=X[0]), r"shape \(3,\)"),
        (npz(X=X, y=[1]), "X has 3 rows, but y"),
        (npz(X=X, names=["a"]), "X has 3 columns, but names"),
        (npz(**{**PARTS, "indices": CSC.indices + 9}), "indices must be <"),
        (io.BytesIO(b"1 1:2\n0 2:x\n"), "Line 2 is not a label"),
        (io.BytesIO(b"1 2000000000:1\n"), "the limit is"),
    ],
)
def test_errors_name_the_cause(file, message):
    with pytest.raises(ValueError, match=message):
        read_table(file)
