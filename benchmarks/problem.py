"""What a solver is given and what it answers, and both as raw files that Python and R can read."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp


@dataclass(frozen=True)
class Problem:
    """A penalised fit with a free intercept, on columns that are already scaled."""

    X: Any  # float64, in Fortran order or CSC
    y: np.ndarray  # one indicator a class for multinomial; time and event for Cox
    alphas: np.ndarray
    offset: np.ndarray | None = None
    family: str = "gaussian"
    task: str = "path"  # or "single", or "cv"
    l1_ratio: float = 1.0
    joint: bool = False  # a feature enters for all outputs at once
    group_size: int = 1  # runs of this many columns enter together

    @property
    def sparse(self) -> bool:
        return sp.issparse(self.X)

    @property
    def outputs(self) -> int:
        return 1 if self.y.ndim == 1 or self.family == "cox" else self.y.shape[1]

    @property
    def folds(self) -> np.ndarray:
        return np.arange(len(self.y)) % 10


class Answer(NamedTuple):
    coefs: Any  # (alphas, outputs x p), output-major, dense or sparse
    intercepts: Any  # (alphas, outputs), or that flattened
    errors: Any = ()  # the cross-validated error at each alpha


def save_problem(problem: Problem, folder: Path) -> None:
    settings = dict(vars(problem))
    X, y, alphas, offset = (settings.pop(name) for name in ("X", "y", "alphas", "offset"))
    arrays = {"y": y, "alphas": alphas, "offset": () if offset is None else offset}
    if problem.sparse:
        arrays |= {"X": X.data, "X.indices": X.indices, "X.indptr": X.indptr}
    else:
        arrays |= {"X": X}
    write(folder, arrays | {"folds": problem.folds})
    layout = {"shape": X.shape, "sparse": problem.sparse}
    (folder / "problem.json").write_text(json.dumps(settings | layout))


def load_problem(folder: Path) -> Problem:
    settings = json.loads((folder / "problem.json").read_text())
    n, p = settings.pop("shape")
    if settings.pop("sparse"):
        X = sp.csc_matrix(read_compressed(folder, "X"), shape=(n, p))
    else:
        X = np.fromfile(folder / "X").reshape(p, n).T
    y, alphas, offset = (np.fromfile(folder / name) for name in ("y", "alphas", "offset"))
    y = np.ascontiguousarray(y.reshape(-1, n).T.squeeze())
    return Problem(X, y, alphas, offset if offset.size else None, **settings)


def save_answer(answer: Answer, folder: Path) -> None:
    coefs = sp.csr_matrix(answer.coefs if np.shape(answer.coefs)[0] else (0, 0))
    arrays = {"coefs": coefs.data, "coefs.indices": coefs.indices, "coefs.indptr": coefs.indptr}
    write(folder, arrays | {"intercepts": np.ravel(answer.intercepts), "errors": answer.errors})


def load_answer(problem: Problem, folder: Path) -> Answer:
    values, indices, indptr = read_compressed(folder, "coefs")
    shape = len(indptr) - 1, problem.outputs * problem.X.shape[1]
    coefs = sp.csr_matrix((values, indices, indptr), shape=shape)
    return Answer(coefs, np.fromfile(folder / "intercepts"), np.fromfile(folder / "errors"))


def write(folder: Path, arrays: dict[str, Any]) -> None:
    """Every file holds float64 values, column by column."""
    for name, array in arrays.items():
        np.asarray(array, float).T.tofile(folder / name)


def read_compressed(folder: Path, name: str) -> tuple[np.ndarray, ...]:
    index = (np.fromfile(folder / f"{name}.{part}") for part in ("indices", "indptr"))
    return np.fromfile(folder / name), *(part.astype(np.int32) for part in index)
