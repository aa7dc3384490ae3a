"""Score the chosen model beside its rivals: the empty model, and the last known value."""

import numpy as np

from riata.api.fitting import fit
from riata.api.results import Fit
from riata.cli.model import row_options
from riata.cli.sample import Sample
from riata.display.accuracy import Accuracy, assess
from riata.runtime.arrays import Floats
from riata.tables.model import Context

_CERTAIN = 50.0  # A link this far from 0 stands for a chance of 0 or 1, or for a count of 0.


def naive_link(context: Context, sample: Sample) -> Floats | None:
    """The rule that repeats the last known value, as a linear predictor."""
    last = sample.last_known
    if last is None or context.family == "gaussian":
        return last
    if context.classes is None:
        return np.log(np.maximum(last, np.exp(-_CERTAIN)))
    links = np.where(last[:, None] == context.classes, _CERTAIN, -_CERTAIN)
    return links if context.has_outputs else links[:, 1]


def score_test(model: Fit, training: Sample, test: Sample) -> Accuracy:
    context = model.context
    options = row_options(training, context.family)
    options["fit_intercept"] = context.options["fit_intercept"]
    empty = fit(np.zeros((len(training.y), 1)), training.y, 1.0, **options)
    link = model.predict(test.X, test.offset, "link")
    empty_link = empty.predict(np.zeros((len(test.y), 1)), test.offset, "link")
    return assess(context, test.y, link, empty_link, naive_link(context, test), test.weights)
