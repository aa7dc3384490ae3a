"""The held-out rows that a model predicts worst."""

from collections.abc import Callable

import numpy as np

from riata.display.accuracy import Scored
from riata.display.effects import output_name
from riata.display.story import Story
from riata.display.text import number
from riata.runtime.arrays import Floats
from riata.tables.model import Context

_LISTED = 10

# How bad each row is, the table's header, and the cells of one row.
_Ranking = tuple[Floats, list[str], Callable[[int], list[str]]]


def worst_rows(context: Context, story: Story, scored: Scored) -> list[list[str]]:
    """A header, then the worst rows, each led by its number in the file."""
    if context.classes is not None:
        badness, header, cells = _classes(context, scored)
    elif context.family == "cox":
        badness, header, cells = _survival(scored)
    else:
        badness, header, cells = _numbers(context, scored)
    worst = np.argpartition(-badness, min(_LISTED, len(badness)) - 1)[:_LISTED]
    worst = worst[np.lexsort((worst, -badness[worst]))]
    rows = scored.rows[worst]
    numbers = rows + 1 if story.row_numbers is None else np.asarray(story.row_numbers)[rows]
    listed = [[story.row_word, *header]]
    listed += [[str(n), *cells(at)] for n, at in zip(numbers, worst, strict=True)]
    if story.times is not None:
        for row, time in zip(listed, ["time", *story.times[rows].tolist()], strict=True):
            row.insert(1, str(time))
    return listed


def _numbers(context: Context, scored: Scored) -> _Ranking:
    y, mean = scored.family.y, scored.family.mean(scored.links["model"])
    badness = _count_deviance(y, mean) if context.family == "poisson" else np.abs(y - mean)
    has_several = len(y) > 1

    def cells(row: int) -> list[str]:
        output = int(badness[:, row].argmax())
        actual, predicted = y[output, row], mean[output, row]
        values = number(actual, 6), number(predicted), number(predicted - actual)
        return [*[output_name(context, output)] * has_several, *values]

    header = [*["target"] * has_several, "actual", "predicted", "predicted less actual"]
    return badness.max(axis=0), header, cells


def _classes(context: Context, scored: Scored) -> _Ranking:
    y, link = scored.family.y, scored.links["model"]
    if not context.has_outputs:
        y, link = np.vstack([1 - y, y]), np.vstack([np.zeros_like(link), link])
    log_chances = link - np.logaddexp.reduce(link, axis=0)
    surprise = -(log_chances * y).sum(axis=0)

    def cells(row: int) -> list[str]:
        actual, likeliest = (output_name(context, int(of[:, row].argmax())) for of in (y, link))
        return [actual, likeliest, f"{number(100 * np.exp(-surprise[row]), 2)}%"]

    return surprise, ["actual", "predicted", "chance given to the actual class"], cells


def _survival(scored: Scored) -> _Ranking:
    family, link = scored.family, scored.links["model"]
    (time, event), risk = family.y, link[0]
    expected = family.curvature(link).diagonal[0] / family.weights

    def cells(row: int) -> list[str]:
        outcome = "event" if event[row] else "no event yet"
        return [number(time[row], 6), outcome, f"{family.weights @ (risk < risk[row]):.0%} of rows"]

    return _count_deviance(event, expected), ["time", "outcome", "predicted risk above"], cells


def _count_deviance(counts: Floats, means: Floats) -> Floats:
    logs = np.log(np.maximum([counts, means], 1e-300))
    return means - counts + counts * (logs[0] - logs[1])
