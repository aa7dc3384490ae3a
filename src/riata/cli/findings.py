"""What a reader must know before trusting the model."""

import os

import numpy as np
import polars as pl

from riata.api.results import CrossValidation
from riata.cli.roles import Roles
from riata.cli.sheet import Sheet
from riata.display.accuracy import YARDSTICKS, Accuracy
from riata.display.text import count, number
from riata.tables.names import list_names

_SLIGHT = 0.02  # as a share of the naive rule's error


def on_emptiness(cv: CrossValidation) -> list[str]:
    if len(cv.best.support) or len(cv.path) == 1:
        return []
    sentence = "No feature improves the held-out predictions clearly enough to be kept."
    if size := cv.path.sizes[cv.positions["min"]]:
        sentence += f" The best score has {count(size, 'feature')}, which --rule min would keep."
    return [sentence]


def on_test(test: Accuracy | None, cv: CrossValidation) -> list[str]:
    if test is None or not len(cv.best.support):
        return []
    model, empty = test.scores["model"], test.scores["empty"]
    key = next(key for key in ("rmse", "log_loss", "deviance", "concordance") if key in model)
    sign = -1 if key == "concordance" else 1
    sentence = (
        f"On the test rows the model is no better than one with no features: its "
        f"{YARDSTICKS[key].label} is {number(model[key])}, against {number(empty[key])}."
    )
    return [sentence] if sign * model[key] >= sign * empty[key] else []


def on_time(roles: Roles, held_out: Accuracy, test: Accuracy | None) -> list[str]:
    workflow = roles.workflow
    if not workflow.horizon:
        sentence = (
            f"This is not a forecast: {list_names(roles.targets)} is explained by other values of "
            "the same time, which are not known in advance. To forecast, use --horizon."
        )
        return [sentence] if workflow.time else []
    findings = [*_on_naive(held_out, "held-out"), *(_on_naive(test, "test") if test else ())]
    if findings and "rmse" in held_out.scores["model"] and not workflow.changes:
        findings[-1] += " If the columns have trends, try --changes."
    return findings


def _on_naive(accuracy: Accuracy, rows: str) -> list[str]:
    """Judged by the family's first measure that a rule without chances can have."""
    model, naive = accuracy.scores["model"], accuracy.scores["naive"]
    key = next(key for key in ("rmse", "accuracy") if key in model)
    ours, theirs = (1 - it[key] if key == "accuracy" else it[key] for it in (model, naive))
    if ours < (1 - _SLIGHT) * theirs:
        return []
    verdict = "The naive rule wins" if theirs <= ours else "The model hardly beats the naive rule"
    return [
        f"{verdict}: on the {rows} rows, the {YARDSTICKS[key].label} is {number(naive[key])} for "
        f"repeating the last known value, and {number(model[key])} for the model."
    ]


def on_copies(training: Sheet, test: Sheet, roles: Roles) -> list[str]:
    """Whether the test repeats rows of the data, more often than the data repeats its own."""
    is_same = ["The test is the training data, so its scores flatter."]
    if training.matrix is not None or test.matrix is not None or training.on_disk:
        files = training.label, test.label
        return is_same if all(map(os.path.exists, files)) and os.path.samefile(*files) else []
    names = list(dict.fromkeys([*roles.targets, *roles.features]))
    ours, theirs = (_fingerprints(sheet.frame[names]) for sheet in (training, test))
    if np.array_equal(ours, theirs):
        return is_same
    shared, twins = np.isin(theirs, ours).sum(), pl.Series(ours).is_duplicated().to_numpy().sum()
    by_chance = (twins + 1) / len(ours) * len(theirs)
    if shared <= 2 * by_chance + 3 * np.sqrt(by_chance):
        return []
    return [f"The test shares {count(int(shared), 'row')} with the data, so its scores flatter."]


def _fingerprints(frame: pl.DataFrame) -> np.ndarray:
    """One for each row, however its numbers are stored and its levels numbered."""
    alike = [it.cast(pl.Float64 if it.dtype.is_numeric() else pl.String) for it in frame]
    return pl.DataFrame(alike).hash_rows().to_numpy()


def on_overlap(training: Sheet, test: Sheet, roles: Roles) -> list[str]:
    """Whether a test file breaks the rule that the folds keep."""
    if time := roles.workflow.time:
        first, last = test.frame[time].to_numpy().min(), training.frame[time].to_numpy().max()
        if (first.dtype.kind == "M") != (last.dtype.kind == "M"):
            raise ValueError(f"{time!r} holds dates in one file and numbers in the other.")
        if first < last:
            return [f"The test starts at {first}, before the data end, so its scores flatter."]
    elif roles.group:
        ours, theirs = (set(sheet.frame[roles.group].unique()) for sheet in (training, test))
        if shared := len(ours & theirs):
            return [
                f"The test shares {count(shared, 'group')} with the data, so its scores flatter."
            ]
    return []
