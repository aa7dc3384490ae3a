"""Predictions for new rows."""

import warnings
from typing import Any

import numpy as np

from riata.api.matrix import scoring_design
from riata.api.options import one_of
from riata.api.request import read_offset
from riata.families.registry import FAMILIES
from riata.runtime.arrays import Floats
from riata.runtime.threads import thread_budget
from riata.solvers.solution import Solution
from riata.tables.model import Context


class DataWarning(UserWarning):
    """New rows hold something that the training rows did not."""


def predict(context: Context, solution: Solution, X: Any, offset: Any, kind: str) -> np.ndarray:
    one_of("kind", kind, ("mean", "link") if context.classes is None else ("mean", "link", "class"))
    if context.has_offset and offset is None:
        raise ValueError("the model was fitted with an offset, so predictions need one too")
    with thread_budget(None):
        design, novelties = scoring_design(X, context)
        if novelties:
            notice = "categories that the model has not seen have no effect: "
            more = f"; and so on in {len(novelties) - 5:,} more" * (len(novelties) > 5)
            warnings.warn(notice + "; ".join(novelties[:5]) + more, DataWarning, 3)
        n = design.shape[0]
        offset = read_offset(offset, n, solution.intercepts.shape[1])
        return from_link(context, solution.predictor(design, offset, np.arange(n)), kind)


def from_link(context: Context, eta: Floats, kind: str) -> np.ndarray:
    if kind == "class":
        assert context.classes is not None
        return context.classes[eta.argmax(axis=1) if context.has_outputs else 1 * (eta[:, 0] > 0)]
    values = FAMILIES[context.family].mean(eta) if kind == "mean" else eta
    return values.transpose(0, 2, 1) if context.has_outputs else values[:, 0]
