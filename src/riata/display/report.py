"""The report: one HTML file that needs nothing else, not even a script."""

import base64
import io
import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from matplotlib import style
from matplotlib.figure import Figure

from riata import __version__
from riata.display import wording
from riata.display.accuracy import YARDSTICKS, accuracy_of, by_target, held_out_rows
from riata.display.checks import Section, sections
from riata.display.effects import RATIOS, Effects, effects_of, intercepts, output_name, ratio
from riata.display.gaps import gaps_of
from riata.display.held_out_plots import plot_held_out
from riata.display.plots import plot_curve, plot_path
from riata.display.story import Story
from riata.display.subjects import Validated
from riata.display.summaries import blend_cells, method, remarks, rule_cells
from riata.display.text import count, number, printable
from riata.display.worst_rows import worst_rows
from riata.runtime.arrays import Ints
from riata.solvers.solution import Solution
from riata.tables.model import Context

_MOST_EFFECTS = 2000
_MOST_LINES = 200
_TOWERING = 5
_MOST_TARGETS = 50
_MOST_CATEGORIES, _MOST_LEVELS = 100, 40
_LONGEST_NAME = 120
_STYLE = {
    "svg.fonttype": "none",  # Text stays text, set by the browser in a font that has its glyphs.
    "svg.hashsalt": "riata",  # The same input gives the same bytes.
    "font.size": 9.5,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.edgecolor": "#808890",
    "figure.constrained_layout.wspace": 0.06,
}


class _Picture(NamedTuple):
    source: str
    caption: str


class _Row(NamedTuple):
    name: str
    output: str
    rows: int | None  # for an indicator
    coef: float
    standardised: float
    is_kept: bool  # whether it is unpenalised
    bar: float  # as a share of the largest standardised effect


class _Category(NamedTuple):
    name: str
    levels: list[tuple[str, int, bool]]  # its name, its rows, and whether it is selected
    unlisted: int


def render_report(cv: Validated, story: Story) -> str:
    """The page, to be saved as UTF-8."""
    context, solution = replace(cv.best.context, targets=tuple(story.target)), cv.best.solution
    effects = effects_of(cv.best)
    scored = held_out_rows(cv, story.y, story.naive_link, story.weights)
    has_targets = context.family == "gaussian" and len(story.target) > 1
    checks = sections(story.checks, effects.columns)
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        pictures = {"held_out": _picture(3.6, lambda it: plot_held_out(it, context, story, scored))}
        if len(cv.path.solution.alphas) > 1:
            pictures["curve"] = _picture(3.4, lambda it: _curve(it, cv))
            path, chosen = _near_the_choice(cv), cv.positions[cv.rule]
            pictures["path"] = _picture(4.2, lambda it: _path(it, context, path, chosen))
        elif (lead_up := story.lead_up) is not None:
            pictures["path"] = _picture(4.2, lambda it: _path(it, context, lead_up, -1))
        pictures |= {it.title: _check(it) for it in checks if it.drawn}
    pages = Environment(
        loader=PackageLoader("riata.display", "templates"),
        autoescape=True,
        finalize=lambda value: value if isinstance(value, Markup) else printable(value),
        undefined=StrictUndefined,
    )
    pages.filters.update(number=number, counted=count, ratio=ratio, shortened=printable)
    return pages.get_template("report.html").render(
        story=story,
        context=context,
        cv=cv,
        wording=wording,
        yardsticks=YARDSTICKS,
        version=__version__,
        method=method(context),
        alpha=solution.alphas[0],
        gap=solution.gaps[0],
        n_selected=solution.sizes[0],
        remarks=remarks(cv),
        accuracy=accuracy_of(context, scored),
        by_target=has_targets and by_target(context, scored, _MOST_TARGETS),
        effects=effects,
        effect_rows=_effect_rows(context, effects),
        ratio_name=RATIOS.get(context.family),
        intercepts=intercepts(context, solution),
        categories=_categories(context, effects.columns),
        rules=rule_cells(cv),
        blends=blend_cells(cv),
        checks=checks,
        gaps=gaps_of(context),
        n_sources=_sources_used(context, effects.columns),
        worst=worst_rows(context, story, scored),
        pictures=pictures,
    )


def _picture(height: float, draw: Callable[[Figure], str]) -> _Picture:
    figure, svg = Figure((8, height), layout="constrained"), io.BytesIO()
    caption = draw(figure)
    no_metadata: dict[str, Any] = dict.fromkeys(["Creator", "Date", "Format", "Type"])
    figure.savefig(svg, format="svg", metadata=no_metadata)
    return _Picture(
        f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}", caption
    )


def _check(section: Section) -> _Picture:
    def draw(figure: Figure) -> str:
        section.draw(figure.subplots(), top=section.drawn)
        return section.caption

    return _picture(0.9 + 0.17 * max(section.drawn, 3), draw)


def _curve(figure: Figure, cv: Validated) -> str:
    plot_curve(figure.subplots(), cv)
    better = "Higher" if cv.curve.higher_is_better else "Lower"
    return (
        f"The held-out score from the simplest model, on the left, to the fullest. {better} is "
        "better. The band is one standard error each way: how much the score owes to chance."
    )


def _near_the_choice(cv: Validated) -> Solution:
    """Far past the best score, overfitted effects would dwarf those of the chosen model."""
    alphas = cv.path.solution.alphas
    return cv.path.solution.part(0, int((alphas >= alphas[cv.positions["min"]] / 3).sum()))


def _path(figure: Figure, context: Context, shown: Solution, chosen: int) -> str:
    towering = _towering(context, shown)
    plot_path(figure.subplots(), context, shown, chosen, _MOST_LINES, printable, towering)
    caption = (
        "Each line is one effect as the penalty is eased. Those that leave zero early and keep "
        "their direction are the most dependable. The dashed line is the chosen model."
    )
    if context.relax:
        caption += " Relaxed effects jump whenever a feature enters or leaves."
    if towering:
        caption += " Features that are always kept are not drawn where they would dwarf the rest."
    if (lines := len(np.unique(shown.indices))) > _MOST_LINES:
        caption += f" The {_MOST_LINES} largest of {lines:,} lines are drawn."
    return caption


def _towering(context: Context, shown: Solution) -> set[int]:
    """Unpenalised columns far above all others, as a forecast's last known value is."""
    columns, factor = shown.indices % context.n_columns, context.options["penalty_factor"]
    if factor is None or not (is_penalised := factor[columns] > 0).any():
        return set()
    sizes = np.abs(shown.values) * context.spread[columns]
    return set(columns[sizes > _TOWERING * sizes[is_penalised].max()].tolist())


def _effect_rows(context: Context, effects: Effects) -> list[_Row]:
    largest = np.abs(effects.standardised).max(initial=0) or 1
    rows, factor = [], context.options["penalty_factor"]
    for index, output, coef, size in zip(*(part[:_MOST_EFFECTS] for part in effects), strict=True):
        column, name = context.column(index), printable(context.name(index), _LONGEST_NAME)
        in_level = None if column.kind == "number" else column.rows
        is_kept, whose = factor is not None and factor[index] == 0, output_name(context, output)
        rows.append(_Row(name, whose, in_level, coef, size, is_kept, size / largest))
    return rows


def _sources_used(context: Context, selected: Ints) -> int:
    return len(set(selected if context.encoding is None else context.encoding.origins[selected]))


def _categories(context: Context, selected: Ints) -> list[_Category]:
    """The levels of each text column that has a selected one, commonest first."""
    encoding, categories = context.encoding, []
    if encoding is None:
        return []
    is_selected = np.zeros(context.n_columns, bool)
    is_selected[selected] = True
    for origin in dict.fromkeys(encoding.origins[selected].tolist()):
        source = encoding.sources[origin]
        if source.levels is None:
            continue
        columns = np.flatnonzero(encoding.origins == origin)
        names = ["(missing)" if level is None else level for level in source.levels]
        levels = list(
            zip(names, encoding.rows[columns].tolist(), is_selected[columns], strict=True)
        )
        if source.reference is not None:
            levels.append((source.reference, context.n_rows - encoding.rows[columns].sum(), False))
        levels.sort(key=lambda level: -level[1])
        categories.append(_Category(source.name, levels[:_MOST_LEVELS], len(levels[_MOST_LEVELS:])))
        if len(categories) == _MOST_CATEGORIES:
            break
    return categories
