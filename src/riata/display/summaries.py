"""Fits, paths and cross-validations in words."""

import numpy as np

from riata.display.effects import RATIOS, effects_of, intercepts, output_name, ratio
from riata.display.remarks import certificate, remarks_on
from riata.display.subjects import Solved, Validated
from riata.display.text import LONGEST_NAME, Summary, count, number, printable, table, wrapped
from riata.tables.model import Context

_MOST_INTERCEPTS = 6


def describe_fit(fit: Solved) -> str:
    context, solution = fit.context, fit.solution
    selected = f"{solution.sizes[0]:,} of {count(context.n_columns, 'feature')}"
    alpha, gap = number(solution.alphas[0]), solution.gaps[0]
    return f"{_kind(context)}, alpha {alpha}, {selected}, gap {gap:.1e}"


def describe_path(path: Solved) -> str:
    context, (alphas, *_, sizes) = path.context, path.solution
    if len(alphas) == 1:
        return describe_fit(path)
    grid = f"{count(len(alphas), 'alpha')} from {number(alphas[0])} to {number(alphas[-1])}"
    selected = f"{sizes[0]:,} to {sizes[-1]:,} of {count(context.n_columns, 'feature')}"
    return f"{_kind(context)}, {grid}, {selected}"


def _kind(context: Context) -> str:
    variants = {"relax": context.relax, "adaptive": context.adaptive}
    return ", ".join([context.family, *(f"{name} {it:g}" for name, it in variants.items() if it)])


def describe_validation(cv: Validated) -> str:
    score = number(cv.curve.mean[cv.positions[cv.rule]])
    return f"{describe_fit(cv.best)}, held-out {cv.scoring.label} {score} by rule {cv.rule}"


def summarise_fit(fit: Solved, top: int | None) -> Summary:
    return _joined(_heading(fit), _effects_table(fit, top), *map(wrapped, remarks_on(fit)))


def summarise_path(path: Solved, top: int | None) -> Summary:
    context, solution = path.context, path.solution
    length = len(solution.alphas)
    shown = np.linspace(0, length - 1, length if top is None else min(top, length)).round()
    rows = [
        [
            str(at),
            number(solution.alphas[at]),
            f"{solution.sizes[at]:,}",
            f"{explained(path, at):.1%}",
            f"{solution.gaps[at]:.1e}",
        ]
        for at in map(int, shown)
    ]
    header = ["position", "alpha", "selected", "deviance explained", "gap"]
    heading = f"{_data(context)}\n{count(length, 'alpha')}; largest gap {solution.gaps.max():.1e}"
    return _joined(heading, table([header, *rows], left=()))


def summarise_validation(cv: Validated, top: int | None, with_remarks: bool = True) -> Summary:
    folds = count(len(cv.curve.weights), "fold")
    rules = f"Held-out {cv.scoring.label}, over {folds}:\n{table(rule_cells(cv))}"
    if blends := blend_cells(cv):
        rules += f"\n\n{table(blends)}"
    said = remarks(cv) if with_remarks else []
    return _joined(_heading(cv.best), _effects_table(cv.best, top), rules, *map(wrapped, said))


def rule_cells(cv: Validated) -> list[list[str]]:
    """A header, then what each rule would keep and score."""
    solution, mean, se = cv.path.solution, cv.curve.mean, cv.curve.se
    rows = [
        [
            f"{rule} (chosen)" if rule == cv.rule else rule,
            number(solution.alphas[at]),
            f"{solution.sizes[at]:,}",
            number(mean[at]),
            number(se[at], 2) if len(cv.curve.weights) > 1 else "n/a",
        ]
        for rule, at in cv.positions.items()
    ]
    if len(solution.alphas) == 1:
        rows = [["one alpha", *rows[0][1:]]]
    return [["rule", "alpha", "selected", "score", "standard error"], *rows]


def remarks(cv: Validated) -> list[str]:
    said = [*cv.notes, *remarks_on(cv.best)]
    return [*_on_tuning("l1_ratio", cv.by_l1_ratio), *said]


def _on_tuning(name: str, scores: dict[float, float]) -> list[str]:
    tried = ", ".join(f"{number(score)} at {value:g}" for value, score in scores.items())
    return [f"The best score for each {name} tried: {tried}."] * (len(scores) > 1)


def blend_cells(cv: Validated) -> list[list[str]]:
    """A header, then the best model for each share of the refit; nothing if none was scored."""
    solution, chosen = cv.path.solution, cv.path.context.relax
    names = {0.0: " (no refit)", 1.0: " (the refit alone)"}
    rows = [
        [
            f"{share:g}{' (chosen)' if share == chosen else names.get(share, '')}",
            number(solution.alphas[curve.best]),
            f"{solution.sizes[curve.best]:,}",
            number(curve.mean[curve.best]),
        ]
        for share, curve in cv.by_relax.items()
    ]
    return [["refit's share", "alpha", "selected", "best score"], *rows] * (len(rows) > 1)


def explained(solved: Solved, position: int = 0) -> float:
    """The share of the empty model's deviance that is explained on the training rows."""
    return share_explained(solved.solution.losses[position], solved.context.null_loss)


def share_explained(loss: float, null_loss: float) -> float:
    return float(1 - loss / null_loss) if null_loss else 0.0


def method(context: Context) -> str:
    share = context.options["l1_ratio"]
    name = {1: "Lasso", 0: "ridge"}.get(share, f"elastic net (l1_ratio {share:g})")
    name = "relaxed " * bool(context.relax) + "adaptive " * bool(context.adaptive) + name
    return name[0].upper() + name[1:]


def _data(context: Context) -> str:
    shape = f"{count(context.n_rows, 'row')}, {count(context.n_columns, 'feature')}"
    return f"{method(context)}, {context.family} family: {shape}"


def _heading(fit: Solved) -> str:
    context, solution = fit.context, fit.solution
    lines = [
        _data(context),
        f"alpha {number(solution.alphas[0])} selects {solution.sizes[0]:,}, explaining "
        f"{max(explained(fit), 0):.1%} of the deviance on the training rows",
        certificate(fit),
    ]
    if context.relax:
        lines.append(
            f"relax {context.relax:g}: the share of the unpenalised refit in each coefficient"
        )
    if context.adaptive:
        lines.append(
            f"adaptive {context.adaptive:g}: penalties fall with this power of a pilot's effects"
        )
    if values := intercepts(context, solution):
        shown = ", ".join(values[:_MOST_INTERCEPTS]) + ", ..." * (len(values) > _MOST_INTERCEPTS)
        lines.append(f"intercept {shown}")
    if context.family == "binomial":
        lines.append(f"effects are on the log odds of class {output_name(context, 1)}")
    return "\n".join(lines)


def _effects_table(fit: Solved, top: int | None) -> str:
    context, effects = fit.context, effects_of(fit)
    ratio_names = [RATIOS[context.family]] if context.family in RATIOS else []
    header = ["feature", *["output" if context.classes is None else "class"] * context.has_outputs]
    rows = [[*header, "coefficient", "standardised", *ratio_names]]
    for column, output, coef, standardised in zip(*(part[:top] for part in effects), strict=True):
        name = printable(context.name(column), LONGEST_NAME)
        whose = [output_name(context, output)] * context.has_outputs
        ratios = [ratio(coef) for _ in ratio_names]
        rows.append([name, *whose, number(coef), number(standardised), *ratios])
    text = table(rows, left=range(len(header))) if len(rows) > 1 else ""
    hidden = len(effects.coefs) - (len(rows) - 1)
    return f"{text}\n... and {count(hidden, 'smaller effect')}".lstrip() if hidden else text


def _joined(*parts: str) -> Summary:
    return Summary("\n\n".join(filter(None, parts)))
