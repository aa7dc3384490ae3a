"""--stability, --intervals, --posterior and --diagnose: how far the selection can be trusted."""

from argparse import Namespace
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import riata
from riata.api.results import Fit
from riata.cli.messages import in_flags
from riata.cli.sample import Sample
from riata.display.checks import Checks
from riata.display.text import printable, wrapped
from riata.tables.model import Context

_REPEATED_SPLITS = 50
_OF_THE_SOLVER = "max_features", "l1_ratio", "solver", "tol", "max_iter"


class Checked(NamedTuple):
    """The library's results. Their modules load only if they are asked for."""

    stability: "riata.Stability | None"
    intervals: "riata.Inference | None"
    posterior: "riata.Posterior | None"
    level: float
    diagnosis: "riata.Diagnosis | None" = None

    def for_report(self) -> Checks:
        findings = self.diagnosis.findings if self.diagnosis else ()
        return Checks(*self[:4], [in_flags(it) for it in findings])


def require_independent_rows(args: Namespace) -> None:
    """Related rows would make intervals too narrow, and chance features look stable."""
    for role, flags in {
        "time": ("stability", "intervals", "posterior"),
        "group": ("intervals", "posterior"),
    }.items():
        for flag in flags:
            if getattr(args, role) and getattr(args, flag):
                other = " --stability keeps groups whole." * (role == "group")
                raise ValueError(
                    f"--{flag} needs independent rows, and --{role} says that they are not.{other}"
                )


def check_selection(
    sample: Sample, options: dict[str, Any], args: Namespace, label: Callable[[Context], Context]
) -> Checked:
    """Nothing tuned on all the rows enters these, not even --alpha, which may have been."""
    options = options | {"l1_ratio": max(options.get("l1_ratio", [1.0]))}

    def run(function: Callable[..., Any], without: tuple[str, ...], **more: Any) -> Any:
        kept = {name: value for name, value in options.items() if name not in without}
        result = function(sample.X, sample.y, **kept, **more)
        return replace(result, context=label(result.context))

    stability = intervals = posterior = None
    if args.posterior:
        posterior = run(
            riata.sample_posterior, _OF_THE_SOLVER, prior=args.posterior, draws=args.draws
        )
    tests = {"level": args.level, "adjust": args.adjust}
    if args.intervals == "debiased":
        intervals = run(riata.debiased_lasso, ("l1_ratio",), **tests)
    elif args.intervals:
        splits = _REPEATED_SPLITS if args.intervals == "repeated" else 1
        intervals = run(riata.selective_inference, (), splits=splits, **tests)
    if args.stability:
        promise = {"max_false": args.stability, "groups": sample.groups}
        stability = run(riata.stability_selection, ("max_features",), **promise)
    return Checked(stability, intervals, posterior, args.level)


def diagnose(model: Fit, names: tuple[str, ...] | None, sample: Sample, jobs: int | None) -> Any:
    """The model keeps the encoding that it was fitted with, by which a matrix has no names."""
    model = replace(model, context=replace(model.context, names=names))
    rows: dict[str, Any] = {"sample_weight": sample.weights, "offset": sample.offset}
    return riata.diagnose(sample.X, sample.y, model, n_jobs=jobs, **rows)


def checks_as_text(checked: Checked, top: int) -> list[str]:
    summaries = [it.summary(top) for it in checked[:2] if it]
    if checked.posterior:
        summaries.append(checked.posterior.summary(top, checked.level))
    parts = []
    for summary in summaries:
        heading, *paragraphs = summary.split("\n\n")
        parts.append(heading)
        # A table starts with its header, and is left as it is: it holds the user's names.
        parts += [it if it.startswith("feature ") else _reworded(it) for it in paragraphs]
    if checked.diagnosis:
        parts += ["Diagnosis", *map(_reworded, checked.diagnosis.findings)]
    return parts


def _reworded(paragraph: str) -> str:
    return wrapped(printable(in_flags(paragraph.replace("\n", " "))))


def checks_as_json(checked: Checked, context: Context) -> dict[str, Any]:
    """With None for what was not asked for."""
    stability, intervals, posterior, level, diagnosis = checked
    return {
        "stability": stability and _stability(stability),
        "intervals": intervals and _intervals(intervals),
        "posterior": posterior and _posterior(posterior, level),
        "diagnosis": diagnosis and _diagnosis(diagnosis, context),
    }


def _fields(result: Any, *names: str) -> dict[str, Any]:
    return {name: getattr(result, name) for name in names}


def _stability(result: "riata.Stability") -> dict[str, Any]:
    names, frequency = result.names, result.frequency
    ranked = [at for at in (-frequency).argsort(kind="stable") if frequency[at]]
    return _fields(result, "threshold", "bound", "n_features", "pairs", "assumption") | {
        "stable": [names[at] for at in ranked[: len(result.support)]],
        "frequency": {names[at]: frequency[at] for at in ranked},
    }


def _intervals(result: "riata.Inference") -> dict[str, Any]:
    arrays = _fields(result, "estimate", "pvalue", "adjusted_pvalue")
    arrays |= {"low": result.interval[..., 0], "high": result.interval[..., 1]}
    return _fields(result, "method", "level", "adjust", "alpha", "sigma") | {
        "significant": [result.context.name(at) for at in result.significant],
        "effects": _by_name(result.names, arrays),
        "notes": [in_flags(note) for note in result.notes],
    }


def _posterior(result: "riata.Posterior", level: float) -> dict[str, Any]:
    low, high = result.interval(level).T
    arrays = {"mean": result.mean, "low": low, "high": high} | _fields(result, "rhat", "ess")
    if result.inclusion is not None:
        arrays["inclusion"] = result.inclusion
    return _fields(result, "prior", "converged") | {
        "level": level,
        "sigma": result.sigma.mean(),
        "effects": _by_name(result.names, arrays),
    }


def _diagnosis(result: "riata.Diagnosis", context: Context) -> dict[str, Any]:
    return _fields(result, "unique", "irrepresentable", "restricted_eigenvalue") | {
        "twins": [
            {"feature": context.name(column), "selected": context.name(of), "correlation": size}
            for column, of, size in result.twins
        ],
        "findings": [in_flags(finding) for finding in result.findings],
    }


def _by_name(names: tuple[str, ...], arrays: dict[str, Any]) -> dict[str, Any]:
    return {
        name: {key: values[..., at] for key, values in arrays.items()}
        for at, name in enumerate(names)
    }
