"""Riata against itself: one problem in other layouts, and with options that should cost little."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from . import adapters
from .problem import Problem
from .report import Ratio, at_most, figure, print_table
from .workloads import problems

VARIANTS = ["C order", "float32", "int8", "CSR", "weights", "standardize"]


def layouts(names: list[str]) -> None:
    rows = []
    for name, problem in problems(names):
        seconds = {label: adapters.warm_time(call)[0] for label, call in calls(problem)}
        plain = seconds.pop("plain")
        ratios = {label: Ratio(each / plain) for label, each in seconds.items()}
        verdict = at_most(max(ratios.values()).value, 1.3)
        rows.append([name, figure(plain), *map(ratios.get, VARIANTS), verdict])
    title = "Layouts and options: time as a multiple of the plain case (float64, Fortran or CSC)"
    print_table(title, ["workload", "plain (s)", *VARIANTS, "at most 1.3x"], rows)


def calls(unit: Problem) -> Iterator[tuple[str, adapters.Call]]:
    """Dense columns are stretched and rounded to fit int8, so all layouts hold the same numbers."""
    stretch = 1 if unit.sparse else 127 / np.abs(unit.X).max()
    X = unit.X if unit.sparse else np.round(unit.X * stretch)
    plain = replace(unit, X=X, alphas=unit.alphas * stretch)
    yield "plain", adapters.riata(plain)
    yield "float32", adapters.riata(replace(plain, X=X.astype(np.float32)))
    if unit.sparse:
        yield "CSR", adapters.riata(replace(plain, X=X.tocsr()))
    else:
        yield "C order", adapters.riata(replace(plain, X=np.ascontiguousarray(X)))
        yield "int8", adapters.riata(replace(plain, X=X.astype(np.int8)))
    weights = np.random.default_rng(0).uniform(0.5, 1.5, len(unit.y))
    yield "weights", adapters.riata(plain, sample_weight=weights)
    yield "standardize", adapters.riata(plain, standardize=True, alphas=unit.alphas)
