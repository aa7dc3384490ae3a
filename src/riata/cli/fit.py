"""`riata fit`: from a file to a model, its accuracy and its report."""

import os
from argparse import Namespace
from functools import partial
from typing import NamedTuple

from riata.api.genotypes import score_file
from riata.cli.checks import check_selection, diagnose, require_independent_rows
from riata.cli.findings import on_copies, on_emptiness, on_overlap, on_test, on_time
from riata.cli.genotypes import inputs_of, is_bed, read_study, read_test_study
from riata.cli.giveaways import on_giveaways
from riata.cli.messages import tell, warnings_into
from riata.cli.model import choose_model, fit_options, labelled, lead_up, with_context
from riata.cli.outliers import on_extreme_rows, on_rare_levels
from riata.cli.outputs import check_outputs
from riata.cli.printing import as_json, as_text
from riata.cli.roles import Roles, read_test, read_training
from riata.cli.sample import Sample, sample_of
from riata.cli.scoring import naive_link, score_test
from riata.cli.splits import set_aside
from riata.cli.target import choose_family
from riata.display.accuracy import assess_held_out
from riata.display.gaps import gap_notices
from riata.display.story import Story
from riata.display.text import count
from riata.tables.atomic import write_atomically


class _Job(NamedTuple):
    roles: Roles
    family: str
    training: Sample
    test: Sample | None
    story: Story  # as far as it is known before the fit


def run(args: Namespace) -> None:
    outputs = {"--model": args.model, "--report": args.report, "--scores": args.scores}
    check_outputs(outputs, inputs_of(args, args.data, args.test))
    require_independent_rows(args)
    notices: list[str] = []
    with warnings_into(notices):
        roles, family, training, test, story = _prepare(args, notices)
        options = fit_options(training, roles, family, args)
        label = partial(labelled, sample=training, roles=roles)
        checked = check_selection(training, options, args, label)  # first, as it may refuse
        cv = choose_model(training, options, args)
        context = label(cv.best.context)
        if args.diagnose:
            diagnosis = diagnose(cv.best, context.names, training, args.n_jobs)
            checked = checked._replace(diagnosis=diagnosis)
        cv = with_context(cv, context)
        notices += gap_notices(context)
        naive = naive_link(context, training)
        held_out = assess_held_out(cv, training.y, naive, training.weights)
        tested = None if test is None else score_test(cv.best, training, test)
        findings = [
            *story.findings,
            *on_emptiness(cv),
            *on_test(tested, cv),
            *on_time(roles, held_out, tested),
            *on_giveaways(cv, training, roles),
            *on_rare_levels(cv.best),
            *on_extreme_rows(cv.best, training, options, story.row_word),
        ]
        path = lead_up(cv, training, options) if args.report else None
    story = story._replace(
        lead_up=path,
        notices=[notice for notice in notices if notice not in cv.notes],
        findings=findings,
        naive_link=naive,
        test=tested,
        checks=checked.for_report(),
    )
    outcome = cv, story, held_out, checked
    # Whatever could fail comes before the first file is replaced.
    result = as_json(*outcome) if args.json else as_text(*outcome, args.top)
    if args.report:
        from riata.display.report import render_report

        page = render_report(cv, story)
    scores = score_file(cv.best, training.X) if args.scores else ""
    if args.model:
        cv.best.save(args.model)
    if args.report:
        write_atomically(args.report, page)
    if args.scores:
        write_atomically(args.scores, scores)
    tell(story.notices)
    tell(story.findings if args.json else (), "warning")
    print(result, flush=True)
    tell(filter(None, outputs.values()), "wrote")


def _prepare(args: Namespace, notices: list[str]) -> _Job:
    read, read_like = (
        (read_study, read_test_study) if is_bed(args.data) else (read_training, read_test)
    )
    sheet, roles = read(args, notices)
    family = choose_family(sheet, args, notices)
    notices += roles.in_words()
    training, test, findings = sample_of(sheet, roles, family, notices), None, []
    dropped = len(sheet.rows) - len(training.y)
    if args.test:
        test_sheet, own = read_like(args, sheet, roles, notices), list[str]()
        test = sample_of(test_sheet, roles, family, own)
        notices += [f"In the test file: {notice}" for notice in own]
        findings = [*on_copies(sheet, test_sheet, roles), *on_overlap(sheet, test_sheet, roles)]
    elif args.test_share:
        training, test = set_aside(training, args.test_share, family, args.random_state)
        which = "the latest " if args.time else "whole groups with " if args.group else "a random "
        notices.append(f"Set aside {which}{count(len(test.y), 'row')} as a test, not fitted on.")
    story = Story(
        data=os.path.basename(sheet.label),
        target=roles.targets,
        y=training.y,
        rows_read=len(sheet.rows),
        command=args.command_line,
        rows_dropped=dropped,
        findings=findings,
        weights=training.weights,
        offset=training.offset,
        row_numbers=training.rows,
        row_word=sheet.row_word,
        times=None if training.times is None else training.times.to_numpy(),
        horizon=roles.workflow.horizon,
        changes=roles.workflow.changes,
    )
    return _Job(roles, family, training, test, story)
