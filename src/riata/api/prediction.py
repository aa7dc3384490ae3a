"""Predictions for new rows."""

import warnings
from typing import Any

import numpy as np
import scipy.sparse as sp

from riata.api.matrix import scoring_design
from riata.api.options import one_of
from riata.api.request import read_offset
from riata.designs.products import column_products
from riata.families.registry import FAMILIES
from riata.runtime.arrays import Floats
from riata.runtime.threads import thread_budget
from riata.solvers.solution import Solution
from riata.tables.model import Context

_COMPRESSED = sp.csr_array, sp.csr_matrix, sp.csc_array, sp.csc_matrix
_FLOATS = np.dtype(np.float64), np.dtype(np.float32)


class DataWarning(UserWarning):
    """New rows hold something that the training rows did not."""


def predict(context: Context, solution: Solution, X: Any, offset: Any, kind: str) -> np.ndarray:
    one_of("kind", kind, ("mean", "link") if context.classes is None else ("mean", "link", "class"))
    if context.has_offset and offset is None:
        raise ValueError("the model was fitted with an offset, so predictions need one too")
    eta = _in_one_pass(context, solution, X)
    if eta is None:
        with thread_budget(None):
            design, novelties = scoring_design(X, context)
            if novelties:
                notice = "categories that the model has not seen have no effect: "
                more = f"; and so on in {len(novelties) - 5:,} more" * (len(novelties) > 5)
                warnings.warn(notice + "; ".join(novelties[:5]) + more, DataWarning, 3)
            eta = solution.predictor(design, None, np.arange(design.shape[0]))
    if (offset := read_offset(offset, eta.shape[2], eta.shape[1])) is not None:
        eta += offset
    return from_link(context, eta, kind)


def _in_one_pass(context: Context, solution: Solution, X: Any) -> Floats | None:
    """One model's linear predictor for an ordinary matrix of floats, or None for any other case.

    A design checks X in one pass and gathers columns in another, and turns sparse rows into columns
    first. Here every column is multiplied, so the product itself shows any NaN or infinity.
    """
    is_dense = type(X) is np.ndarray and X.flags.aligned
    if not (is_dense or isinstance(X, _COMPRESSED)) or X.dtype not in _FLOATS:
        return None
    p, (models, outputs) = context.n_columns, solution.intercepts.shape
    is_plain = context.encoding is None and models == 1 and solution.values.dtype.kind == "f"
    if not is_plain or X.shape[1:] != (p,) or not X.shape[0]:
        return None
    coefs = np.zeros(outputs * p)
    coefs[solution.indices] = solution.values
    if is_dense:
        with thread_budget(None):
            eta = column_products(X.T, coefs.reshape(outputs, p))
    else:
        eta = (X @ (coefs if outputs == 1 else coefs.reshape(outputs, p).T)).T
    eta = eta + solution.intercepts[:, :, None]
    return eta if np.isfinite(eta).all() else None


def from_link(context: Context, eta: Floats, kind: str) -> np.ndarray:
    if kind == "class":
        assert context.classes is not None
        return context.classes[eta.argmax(axis=1) if context.has_outputs else 1 * (eta[:, 0] > 0)]
    values = FAMILIES[context.family].mean(eta) if kind == "mean" else eta
    return values.transpose(0, 2, 1) if context.has_outputs else values[:, 0]
