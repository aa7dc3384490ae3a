"""The selected features of a fit, largest standardised effect first."""

from typing import NamedTuple

import numpy as np

from riata.display.subjects import Solved
from riata.display.text import number, printable
from riata.runtime.arrays import Floats, Ints
from riata.solvers.solution import Solution
from riata.tables.model import Context

RATIOS = {"binomial": "odds ratio", "poisson": "rate ratio", "cox": "hazard ratio"}


class Effects(NamedTuple):
    """One entry a non-zero coefficient. The outputs of one column stand together."""

    columns: Ints
    outputs: Ints
    coefs: Floats
    standardised: Floats


def effects_of(fit: Solved) -> Effects:
    outputs, columns = np.divmod(fit.solution.indices, fit.context.n_columns)
    coefs = fit.solution.values
    standardised = coefs * fit.context.spread[columns]
    size = np.bincount(columns, np.square(standardised))[columns]
    order = np.lexsort((outputs, columns, -size))
    return Effects(columns[order], outputs[order], coefs[order], standardised[order])


def output_name(context: Context, output: int) -> str:
    names = context.targets if context.classes is None else context.classes
    return printable(names[output], 40) if len(names) else f"y{output}"


def intercepts(context: Context, solution: Solution) -> list[str]:
    """Each as text, with its output's name where there are several."""
    if context.family == "cox" or not context.options["fit_intercept"]:
        return []
    return [
        number(value, 6) + f" for {output_name(context, output)}" * context.has_outputs
        for output, value in enumerate(solution.intercepts[0])
    ]


def ratio(coef: float) -> str:
    """exp(coef), with digits enough to tell it from 1."""
    if abs(coef) > 700:
        return "> 1e300" if coef > 0 else "< 1e-300"
    zeros = int(-np.log10(np.clip(abs(coef), 1e-9, 1)))
    return number(np.exp(coef), max(4, zeros + 3))
