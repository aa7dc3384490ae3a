"""The report's sentences, for a reader who is not a statistician."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from riata.display.accuracy import Accuracy
from riata.display.effects import Effects, output_name, ratio
from riata.display.text import number, printable
from riata.tables.model import Context

RULES = {
    "min": "the model with the best score",
    "1se": "the simplest model whose score is within one standard error of the best, since the "
    "data can hardly tell the two apart",
    "paired": "the simplest model that, compared fold by fold, is within one standard error of "
    "the best",
}
COEFFICIENT_MEANINGS = {
    "gaussian": "the change in the prediction",
    "binomial": "the change in the log of the odds",
    "multinomial": "the change in a class's score, the log of its relative chance,",
    "poisson": "the change in the log of the expected count",
    "cox": "the change in the log of the hazard, the risk of the event at any moment,",
}
KINDS = {
    "gaussian": "a number (least squares)",
    "binomial": "one of two classes (logistic)",
    "multinomial": "one of several classes (multinomial)",
    "poisson": "a count (Poisson)",
    "cox": "the time to an event (Cox)",
}
_RIVALS = {"empty": "for a model with no features", "naive": "for the last known value"}
_SELF_EXPLANATORY = "r2", "skill", "deviance_explained", "predicted_over_actual"
_MOST_NAMED = 3


def _percent(share: float) -> str:
    return f"{share:.1%}"


_HEADLINES: dict[str, tuple[str, Callable[[float], str]]] = {
    "mae": ("is the average miss", number),
    "r2": ("of the variation is predicted", _percent),
    "skill": ("of the squared error of the last known value is avoided", _percent),
    "accuracy": ("of rows get the right class", _percent),
    "auc": ("of pairs of unlike rows are ranked correctly", _percent),
    "deviance_explained": ("less error than a model with no features", _percent),
    "predicted_over_actual": ("of the actual total is predicted", _percent),
    "concordance": ("of pairs are put in the right order of risk", _percent),
}


class Headline(NamedTuple):
    figure: str
    label: str
    against: str  # the rival's figure, in words


def headlines(context: Context, accuracy: Accuracy) -> list[Headline]:
    """How the model does on held-out rows, by the measures that are easiest to grasp."""
    scores = accuracy.scores
    rival = next((it for it in ("naive", "empty") if it in scores), None)
    found = []
    for key, (label, form) in _HEADLINES.items():
        if key == "mae" and len(context.targets) > 1:  # They may be in different units.
            continue
        if not math.isfinite(ours := scores["model"].get(key, math.nan)):
            continue
        theirs = scores[rival][key] if rival else math.nan
        has_rival = math.isfinite(theirs) and key not in _SELF_EXPLANATORY
        against = f"against {form(theirs)} {_RIVALS[str(rival)]}" if has_rival else ""
        found.append(Headline(form(ours), label, against))
    return found[:2]


def leaders(context: Context, effects: Effects) -> str:
    """The table's columns that have the largest effects."""
    sources = dict.fromkeys(context.column(column).source for column in effects.columns[:1000])
    *first, last = [_quoted(source) for source in list(sources)[:_MOST_NAMED]]
    return f"{', '.join(first)} and {last}" if first else last


def first_effect(context: Context, effects: Effects, targets: Sequence[str]) -> str:
    """The largest effect as a sentence, to show how the table is read."""
    column, output, coef = context.column(effects.columns[0]), effects.outputs[0], effects.coefs[0]
    source, target = _quoted(column.source), _quoted(targets[min(output, len(targets) - 1)])
    cause = {
        "number": f"one more unit of {source}",
        "level": f"{source} being {_quoted(column.level)}",
        "missing": f"{source} being missing",
    }[column.kind]
    moves = "raises" if coef > 0 else "lowers"
    if context.family == "gaussian":
        result = f"{moves} the predicted {target} by {number(abs(coef))}"
    elif context.family == "multinomial":
        label = _quoted(output_name(context, output))
        result = f"{moves} the score of class {label} by {number(abs(coef))}"
    elif context.family == "binomial":
        label = _quoted(output_name(context, 1))
        result = f"multiplies the odds that {target} is {label} by {ratio(coef)}"
    else:
        what = "the hazard" if context.family == "cox" else f"the expected {target}"
        result = f"multiplies {what} by {ratio(coef)}"
    return f"With the other features unchanged, {cause} {result}."


def _quoted(text: str | None) -> str:
    return f"“{printable(text, 80)}”"
