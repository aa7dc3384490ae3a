"""`riata predict`: one row of CSV for each row of a file, in the same order."""

from argparse import Namespace
from functools import partial

import numpy as np
import polars as pl

from riata.api.loading import load
from riata.api.prediction import from_link
from riata.api.results import Fit, survival_at
from riata.cli.csv_output import write_csv
from riata.cli.genotypes import inputs_of, is_bed, read_new_people
from riata.cli.lists import sparing_commas
from riata.cli.messages import tell, warnings_into
from riata.cli.narrowing import narrowed
from riata.cli.new_rows import NewRows, read_new_rows
from riata.cli.outputs import check_outputs
from riata.cli.workflow import Workflow
from riata.display.text import count, number
from riata.runtime.arrays import Floats


def run(args: Namespace) -> None:
    path = None if args.out == "-" else args.out
    check_outputs({"--out": path}, [args.model, *inputs_of(args, args.data)])
    if args.data.lower().endswith(".json") and not args.model.lower().endswith(".json"):
        raise ValueError("The model comes first, and then the data: riata predict MODEL DATA.")
    saved = load(args.model)
    model, workflow, notices = narrowed(saved), _workflow(saved, args), list[str]()
    with warnings_into(notices):
        read = read_new_people if is_bed(args.data) else partial(read_new_rows, saved)
        rows = sparing_commas(
            args.data, lambda names: read(model, workflow, names(args.copy), args, notices)
        )
        link = _link(model, rows)
    predictions = _predictions(model, link, args)
    columns = [*rows.labels, *predictions]
    if args.future:
        columns = [column.filter(np.asarray(rows.is_future)) for column in columns]
    if lacking := columns[-1].null_count():
        reason = "too little past" if workflow.horizon else "no offset or exposure"
        notices.append(f"There is no prediction for {count(lacking, 'row')} with {reason}.")
    if workflow.horizon and not args.future:
        notices.append(_on_forecast(rows, predictions[0], workflow))
    write_csv(columns, path)
    tell(notices)
    tell([f"{path}, with {count(len(columns[0]), 'row')}"] if path else [], "wrote")


def _workflow(model: Fit, args: Namespace) -> Workflow:
    context, workflow = model.context, Workflow.of(model.context.workflow)
    if workflow.shares_times:
        workflow = workflow._replace(time=None, series=None)
    is_unnamed = context.has_offset and not context.workflow  # as from `Fit.save`
    for role in ("offset", "exposure"):
        if name := getattr(args, role):
            if not (is_unnamed or getattr(workflow, role)):
                raise ValueError(f"The model was fitted without --{role}, so it takes none.")
            workflow = workflow._replace(**{role: name})
    if context.has_offset and not (workflow.offset or workflow.exposure or workflow.changes):
        raise ValueError("The model has an offset. Name its column with --offset or --exposure.")
    if args.future and not workflow.horizon:
        raise ValueError("--future needs a model that was fitted with --horizon.")
    if args.times and (context.family != "cox" or model.baseline is None):
        raise ValueError("--times needs a model that was fitted with --family cox.")
    return workflow


def _link(model: Fit, rows: NewRows) -> Floats:
    """(outputs, rows). The offset is added here, where it may be missing or -inf."""
    intercepts = model.solution.intercepts.T
    if model.context.n_columns:
        link = model.predict(rows.X, 0.0, "link").reshape(rows.length, -1).T
    else:
        link = intercepts.repeat(rows.length, axis=1)
    return link if rows.offset is None else link + np.atleast_2d(rows.offset.T)


def _predictions(model: Fit, link: Floats, args: Namespace) -> list[pl.Series]:
    context, classes = model.context, model.classes
    values = from_link(context, link[None], "link" if args.link else "mean")[0]
    values, stem = values.reshape(link.shape[1], -1).T, "link" if args.link else "prediction"
    if classes is None:
        outputs = context.targets or range(len(values))
    else:
        outputs, stem = classes[-len(values) :].tolist(), "link" if args.link else "probability"
    is_plain = len(values) == 1 and (classes is None or args.link)
    names = [stem] if is_plain else [f"{stem}_{output}" for output in outputs]
    columns = [pl.Series(*it, nan_to_null=True) for it in zip(names, values, strict=True)]
    if classes is not None and not args.link:
        likeliest = pl.Series("prediction", from_link(context, link[None], "class")[0].tolist())
        columns.insert(0, likeliest.scatter(np.flatnonzero(np.isnan(link[0])), None))
    if args.times:
        assert model.baseline is not None
        curves = zip(args.times, survival_at(model.baseline, args.times, link[0]).T, strict=True)
        columns += [pl.Series(f"survival_{time:g}", it, nan_to_null=True) for time, it in curves]
    return columns


def _on_forecast(rows: NewRows, prediction: pl.Series, workflow: Workflow) -> str:
    sentence = f"Each prediction is for {count(workflow.horizon, 'row')} ahead of its own."
    if workflow.series is None and not prediction.name.startswith(("prediction_", "link")):
        *_, times, due = rows.labels
        last = int(times.arg_max() or 0)
        if (value := prediction[last]) is not None:
            when = f"after {times[last]}" if due[last] is None else f"for {due[last]}"
            shown = number(value, 6) if prediction.dtype.is_float() else value
            sentence += f" The forecast {when} is {shown}."
    return f"{sentence} --future gives only those past the end of the data."
