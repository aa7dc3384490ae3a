"""What `riata fit` prints: the model in words, or as JSON."""

import json
import math
from typing import Any

import numpy as np

from riata.api.results import CrossValidation
from riata.cli.checks import Checked, checks_as_json, checks_as_text
from riata.cli.messages import in_flags
from riata.display.accuracy import Accuracy
from riata.display.story import Story
from riata.display.summaries import remarks, summarise_validation
from riata.display.text import count, printable, wrapped


def as_text(
    cv: CrossValidation, story: Story, held_out: Accuracy, checked: Checked, top: int
) -> str:
    parts: list[str] = [summarise_validation(cv, top, with_remarks=False)]
    for rows, accuracy in (("held-out", held_out), ("test", story.test)):
        if accuracy is not None:
            parts.append(f"On {count(accuracy.n_rows, f'{rows} row')}:\n{accuracy}")
    parts += [wrapped(printable(it)) for it in _findings(cv, story)]
    return "\n\n".join([*parts, *checks_as_text(checked, top)])


def as_json(cv: CrossValidation, story: Story, held_out: Accuracy, checked: Checked) -> str:
    model = cv.best
    document = {
        "family": model.context.family,
        "targets": story.target,
        "classes": model.classes,
        "n_rows": model.context.n_rows,
        "rows_read": story.rows_read,
        "rows_dropped": story.rows_dropped,
        "n_features": model.context.n_columns,
        "alpha": model.alpha,
        "l1_ratio": cv.l1_ratio,
        "relax": model.relax,
        "refit_ridge": model.refit_ridge,
        "adaptive": model.context.adaptive,
        "gap": model.gap,
        "intercept": model.intercept,
        "coefficients": model.coefficients,
        "rule": cv.rule,
        "measure": cv.measure,
        "score": cv.score,
        "held_out": {"n_rows": held_out.n_rows} | held_out.scores,
        "test": story.test and {"n_rows": story.test.n_rows} | story.test.scores,
        **checks_as_json(checked, model.context),
        "findings": _findings(cv, story),
        "notices": story.notices,
    }
    return json.dumps(_plain(document), indent=2, allow_nan=False)


def _findings(cv: CrossValidation, story: Story) -> list[str]:
    return [*story.findings, *map(in_flags, remarks(cv))]


def _plain(value: Any) -> Any:
    """With null for a score that is undefined, since JSON has no NaN."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
