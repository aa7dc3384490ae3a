"""From a file's rows to those that a model is fitted or tested on."""

from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from riata.cli.roles import Roles
from riata.cli.series import at_rows, in_order, ranks
from riata.cli.sheet import Sheet
from riata.cli.spacing import later
from riata.cli.target import CLASSIFIERS, labels_of, response
from riata.cli.workflow import Workflow
from riata.display.text import count
from riata.runtime.arrays import Floats, Ints
from riata.tables.names import list_names


class Sample(NamedTuple):
    """Each field has one entry a row."""

    X: Any
    y: np.ndarray
    rows: Ints  # where the target is in the file
    weights: Floats | None = None
    offset: Floats | None = None
    groups: Ints | None = None
    folds: Ints | None = None
    times: pl.Series | None = None  # of the target
    origins: Ints | None = None  # where the features are in the file
    steps: Ints | None = None  # the rank in time of the features
    target_steps: Ints | None = None  # and of the target
    last_known: np.ndarray | None = None  # in a forecast, the target when the features were known

    def take(self, rows: Ints) -> Self:
        fields: list[Any] = [None if field is None else field[rows] for field in self]
        return type(self)(*fields)


def sample_of(sheet: Sheet, roles: Roles, family: str, notices: list[str]) -> Sample:
    if roles.workflow.time:
        return _in_time(sheet, roles, family, notices)
    usable = _usable(sheet, roles, notices)
    sheet = sheet if len(usable) == len(sheet.rows) else sheet.take(usable)
    return _sample(sheet.features(roles.features), sheet, roles, family)


def offset_of(sheet: Sheet, workflow: Workflow) -> Floats | None:
    """NaN where it is missing, and -inf for an exposure of 0."""
    parts = [sheet.numbers(workflow.offset)] if workflow.offset else []
    if workflow.exposure:
        exposure = sheet.numbers(workflow.exposure)
        sheet.require(workflow.exposure, ~(exposure < 0), "but an exposure cannot be negative")
        with np.errstate(divide="ignore"):
            parts.append(np.log(exposure))
    return np.sum(parts, axis=0) if parts else None


def _has_targets(frame: pl.DataFrame, targets: list[str]) -> np.ndarray:
    return np.all([frame[name].is_not_null().to_numpy() for name in targets], axis=0)


def _usable(sheet: Sheet, roles: Roles, notices: list[str], among: Any = True) -> Ints:
    """The rows that have a target and count for something."""
    reasons = {f"without {list_names(roles.targets)}": ~_has_targets(sheet.frame, roles.targets)}
    if roles.weight:
        reasons["with a weight of 0"] = sheet.numbers(roles.weight) == 0
    if exposure := roles.workflow.exposure:
        is_idle = (sheet.numbers(exposure) == 0) & (sheet.frame[roles.targets[0]].to_numpy() == 0)
        reasons["with no exposure"] = is_idle
    usable = np.full(len(sheet.rows), True) & among
    for reason, applies in reasons.items():
        if dropped := int((usable & applies).sum()):
            notices.append(f"Dropped {count(dropped, 'row')} {reason}.")
            usable &= ~applies
            if not usable.any():
                raise ValueError(f"No row of {sheet.label} is left after dropping those {reason}.")
    return np.flatnonzero(usable)


def _sample(X: Any, sheet: Sheet, roles: Roles, family: str) -> Sample:
    workflow, y = roles.workflow, response(sheet, family)
    for role, name in {
        "weight": roles.weight,
        "offset": workflow.offset,
        "exposure": workflow.exposure,
        "group": roles.group,
        "fold": roles.fold,
    }.items():
        if name:
            sheet.require(name, sheet.frame[name].is_not_null(), f"but every row needs its {role}")
    weights, offset = None, offset_of(sheet, workflow)
    if roles.weight:
        weights = sheet.numbers(roles.weight)
        sheet.require(roles.weight, weights > 0, "but a weight cannot be negative")
    if workflow.exposure:
        is_exposed = sheet.numbers(workflow.exposure) > 0
        sheet.require(workflow.exposure, is_exposed, "although the row's count is not 0")
    groups, folds = (ranks(sheet.frame[it]) if it else None for it in (roles.group, roles.fold))
    return Sample(X, y, sheet.rows, weights, offset, groups, folds)


def _in_time(sheet: Sheet, roles: Roles, family: str, notices: list[str]) -> Sample:
    """Pair each row's features with the target, and the weight, of the row `horizon` ahead."""
    workflow, horizon = roles.workflow, roles.workflow.horizon
    series = in_order(sheet, workflow)
    sheet, time = series.sheet, str(workflow.time)
    X = series.features(roles.features, workflow.changes, notices)
    known = pl.DataFrame([series.carried(sheet.frame[name]) for name in roles.targets])
    origins = series.ahead(-horizon)
    has_past = origins >= 0
    if horizon:
        has_past &= _has_targets(known[at_rows(origins)], roles.targets)
        has_past &= series.ahead(-horizon - workflow.changes) >= 0
        if not has_past.any():
            raise ValueError(f"{sheet.label} has too few rows to look {horizon:,} ahead.")
        notices.append(
            f"Each row forecasts {list_names(roles.targets)} {count(horizon, 'row')} ahead. "
            f"Dropped {count(int((~has_past).sum()), 'early row')} with "
            "too little past to be forecast from."
        )
        if later(sheet.frame[time], 1) is None:
            notices.append(f"{time!r} is unevenly spaced, and the horizon counts rows, not time.")
    rows = _usable(sheet, roles, notices, has_past)
    rows = rows[series.steps[rows].argsort(kind="stable")]
    origins, outcomes = origins[rows], sheet.take(rows)
    sample = _sample(X[origins], outcomes, roles, family)._replace(
        times=outcomes.frame[time],
        origins=sheet.rows[origins],
        steps=series.steps[origins],
        target_steps=series.steps[rows],
    )
    if not horizon:
        return sample
    known = known[origins]
    last = labels_of(known[:, 0]) if family in CLASSIFIERS else known.cast(pl.Float64).to_numpy()
    last = last.reshape(sample.y.shape)
    return sample._replace(last_known=last, offset=last if workflow.changes else None)
