"""Read the rows to predict, and treat them as the training rows were treated."""

from argparse import Namespace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from riata.api.results import Fit
from riata.cli.sample import offset_of
from riata.cli.series import CHANGE, at_rows, in_order
from riata.cli.sheet import Sheet, read_sheet
from riata.cli.spacing import later
from riata.cli.workflow import Workflow
from riata.display.text import count
from riata.runtime.arrays import Bools, Floats
from riata.tables.model import Source
from riata.tables.names import fold_name, list_names


class NewRows(NamedTuple):
    """In the file's order."""

    length: int
    X: Any
    offset: Floats | None  # NaN where there can be no prediction
    labels: list[pl.Series]  # what the output has before the predictions
    is_future: Bools | None = None  # in a forecast, whether the outcome lies past the file's end


def read_new_rows(
    saved: Fit,
    model: Fit,
    workflow: Workflow,
    copied: list[str],
    args: Namespace,
    notices: list[str],
) -> NewRows:
    """`model` is `saved`, narrowed to the columns that it uses."""
    assert model.context.encoding is not None
    sources, targets = model.context.encoding.sources, list(model.context.targets)
    features = [_column_of(source, workflow) for source in sources]
    as_text = [name for name, it in zip(features, sources, strict=True) if it.levels is not None]
    as_numbers = [name for name, it in zip(features, sources, strict=True) if it.levels is None]
    amounts = [name for name in (workflow.offset, workflow.exposure) if name]
    amounts += targets * workflow.changes
    order = [name for name in (workflow.series, workflow.time) if name]
    typed = set(map(fold_name, [*features, *amounts, *order]))
    as_text += [name for name in copied if fold_name(name) not in typed]  # An id keeps its zeros.

    encoding = saved.context.encoding
    is_nameless = not (workflow.by_name or (encoding and encoding.by_name))
    sheet = read_sheet(
        args.data,
        args,
        workflow,
        notices,
        wanted=order,
        text_columns=as_text,
        number_columns=amounts if is_nameless else [*as_numbers, *amounts],
        only_wanted=bool(features) and not is_nameless,
        every_row=not workflow.time,  # Times label the output. Otherwise only its order does.
    )
    if is_nameless:
        sheet = _by_position(sheet, saved, features, [*amounts, *copied])
    sheet = sheet.respelled(list(dict.fromkeys([*features, *amounts, *order])))
    copied = sheet.spelled(copied)
    needs_frame = workflow.time or any(source.levels is not None for source in sources)
    sheet = sheet.without_matrix() if needs_frame else sheet.framed([*amounts, *copied])
    labels = [sheet.frame[name] for name in copied if name not in order]
    if workflow.time:
        rows = _in_time(sheet, features, targets, workflow, notices)
    else:
        X = sheet.features(features) if features else None
        rows = NewRows(len(sheet.rows), X, offset_of(sheet, workflow), [])
    if isinstance(rows.X, pl.DataFrame) and model.context.options["missing"] == "impute":
        gaps = {
            it.name: it.null_count() for it in rows.X if it.dtype.is_numeric() and it.has_nulls()
        }
        if gaps and not workflow.changes:
            total, where = count(sum(gaps.values()), "missing number"), list_names(list(gaps))
            notices.append(f"Gave the training mean to {total}, in {where}.")
    return rows._replace(labels=[*labels, *rows.labels])


def _column_of(source: Source, workflow: Workflow) -> str:
    is_change = workflow.changes and source.levels is None
    return source.name.removesuffix(CHANGE) if is_change else source.name


def _by_position(sheet: Sheet, saved: Fit, features: list[str], others: list[str]) -> Sheet:
    """A model of a bare array calls its columns x0, x1, ... A file may name them otherwise."""
    if set(features) <= set(sheet.names) and not isinstance(sheet.matrix, np.ndarray):
        return sheet
    encoding, spare = saved.context.encoding, {*sheet.spelled(others), *sheet.targets}
    width = saved.context.n_columns if encoding is None else len(encoding.sources)
    if len(names := [name for name in sheet.names if name not in spare]) != width:
        raise ValueError(
            f"The model was fitted on {count(width, 'column')} without names, so {sheet.label} "
            f"must have just those, in order. It has {len(names):,}."
        )
    return sheet.renamed({name: f"x{at}" for at, name in enumerate(names)})


def _in_time(
    sheet: Sheet, features: list[str], targets: list[str], workflow: Workflow, notices: list[str]
) -> NewRows:
    series = in_order(sheet, workflow)
    frame, back = series.sheet.frame, series.order.argsort()
    X = series.features(features, workflow.changes, notices)[back] if features else None
    offset = offset_of(series.sheet, workflow)
    if workflow.changes:
        known = pl.DataFrame([series.carried(frame[name]) for name in targets]).cast(pl.Float64)
        offset = np.where((series.ahead(-1) >= 0)[:, None], known.to_numpy(), np.nan)
    labels, is_future = [frame[name] for name in (workflow.series, workflow.time) if name], None
    if workflow.horizon:
        times, ahead = labels[-1], series.ahead(workflow.horizon)
        due, extended = times[at_rows(ahead)], later(times, workflow.horizon)
        labels.append((due if extended is None else due.fill_null(extended)).alias("forecast_for"))
        is_future = (ahead < 0)[back]
    offset = None if offset is None else offset[back]
    return NewRows(len(back), X, offset, [label[back] for label in labels], is_future)
