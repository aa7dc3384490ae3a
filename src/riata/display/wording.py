"""The report's sentences, for a reader who is not a statistician."""

import math
from collections.abc import Sequence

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
_HEADLINES = {
    "gaussian": ("mae", "its predictions miss by {} on average"),
    "binomial": ("accuracy", "it picks the right class {} of the time"),
    "multinomial": ("accuracy", "it picks the right class {} of the time"),
    "poisson": ("deviance", "its error score (the mean deviance) is {}"),
    "cox": ("concordance", "it tells which of two has the event first {} of the time"),
}


def verdict(family: str, accuracy: Accuracy) -> str:
    """How the model does on held-out rows, by the measure that is easiest to grasp."""
    model, empty = accuracy.scores["model"], accuracy.scores.get("empty")
    key, says = _HEADLINES[family]
    form = _percent if key in ("accuracy", "concordance") else number
    if math.isnan(model[key]):
        return "Too few rows were held out to say how well it predicts."
    sentence = f"On rows that it was not fitted on, {says.format(form(model[key]))}"
    if empty is not None:
        sentence += f", against {form(empty[key])} for an empty model that uses no features"
    if math.isfinite(share := model.get("predicted_over_actual", math.nan)):
        sentence += f". Its predictions add up to {_percent(share)} of the actual total"
    return f"{sentence}."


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


def _percent(share: float) -> str:
    return f"{share:.1%}"


def _quoted(text: str | None) -> str:
    return f"“{printable(text, 80)}”"
