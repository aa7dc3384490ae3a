"""Write a fit as JSON. docs/model-file.md defines the format, and `model_reader` reads it."""

import json
import os
from collections import defaultdict
from typing import Any

import numpy as np

from riata import __version__
from riata.runtime.arrays import Ints
from riata.solvers.solution import Solution
from riata.tables.atomic import write_atomically
from riata.tables.labels import labels_to_json
from riata.tables.levels import meaning
from riata.tables.model import Baseline, Context, Encoding, Source

FORMAT = "riata-model"
VERSION = 1
_LONGEST_LIST = 1000  # Longer lists of levels or options are cut down to what the model selected.


def write_model(
    file: str | os.PathLike[str], context: Context, solution: Solution, baseline: Baseline | None
) -> None:
    selected, coefs = solution.compact(context.n_columns)
    classes, class_type = (
        (None, None) if context.classes is None else labels_to_json(context.classes)
    )

    def by_output(values: np.ndarray) -> Any:
        return values.tolist() if context.has_outputs else values.item()

    terms = []
    for index, coef in zip(selected.tolist(), coefs[0].T, strict=True):
        source, kind, level, rows = context.column(index)
        origin = index if context.encoding is None else int(context.encoding.origins[index])
        terms.append(
            {"name": context.name(index), "coefficient": by_output(coef), "kind": kind}
            | {"column": source, "position": origin}
            | ({} if level is None else {"level": level})
            | {"rows": int(rows), "spread": float(context.spread[index]), "index": index}
        )
    encoding = context.encoding
    document = {
        "format": FORMAT,
        "version": VERSION,
        "library": __version__,
        "family": context.family,
        "targets": list(context.targets),
        "classes": classes,
        "class_type": class_type,
        "needs_offset": context.has_offset,
        "intercept": by_output(solution.intercepts[0]),
        "terms": terms,
        "alpha": float(solution.alphas[0]),
        "relax": context.relax,
        "refit_ridge": context.refit_ridges.get(float(solution.alphas[0]), 0.0),
        "adaptive": context.adaptive,
        "gap": float(solution.gaps[0]) if np.isfinite(solution.gaps[0]) else None,
        "loss": float(solution.losses[0]),
        "null_loss": context.null_loss,
        "n_rows": context.n_rows,
        "options": {name: _option(value, selected) for name, value in context.options.items()},
        "by_name": encoding is not None and encoding.by_name,
        "n_columns": context.n_columns if encoding is None else len(encoding.sources),
        "columns": None if encoding is None else _columns(encoding, selected),
        "baseline": baseline and {name: _finite(it) for name, it in baseline._asdict().items()},
        "workflow": context.workflow,
    }
    # A lone surrogate, which UTF-8 cannot hold, becomes its JSON escape.
    write_atomically(file, _laid_out(document).encode(errors="backslashreplace"))


def _columns(encoding: Encoding, selected: Ints) -> list[dict[str, Any]]:
    """What was learned of the columns in use. Of the others, only enough to count positions."""
    slots = defaultdict(list)
    for index in selected.tolist():
        slots[int(encoding.origins[index])].append(index)
    entries, start = [], 0
    for position, source in enumerate(encoding.sources):
        entry: dict[str, Any] = {"name": source.name, "position": position}
        if source.levels is None:
            entry |= {"type": "number", "has_gaps": source.has_gaps}
            if position in slots and source.fill is not None:
                entry["fill"] = source.fill
        else:
            entry |= _category(source, [index - start for index in slots.get(position, ())])
        start += entry.get("width", 1)
        if encoding.by_name or position in slots or source.has_gaps:
            entries.append(entry)
    return entries


def _category(source: Source, selected: list[int]) -> dict[str, Any]:
    assert source.levels is not None
    levels = source.levels
    entry: dict[str, Any] = {"type": "category", "width": len(levels)}
    if selected and source.knows_levels and len(levels) <= _LONGEST_LIST:
        return entry | {"levels": levels, "reference": source.reference}
    # Other spellings of a selected level stay, or they would be matched to it.
    meant = {level and meaning(level) for level in (levels[slot] for slot in selected)}
    kept = [slot for slot, level in enumerate(levels) if (level and meaning(level)) in meant]
    return entry | {"levels": [levels[slot] for slot in kept], "slots": kept}


def _option(value: Any, selected: Ints) -> Any:
    if isinstance(value, tuple):
        return [_option(side, selected) for side in value]
    if not isinstance(value, np.ndarray):
        return value
    if (value == value[0]).all():
        return _finite(value[:1])[0]
    return _finite(value) if len(value) <= _LONGEST_LIST else {"terms": _finite(value[selected])}


def _finite(values: np.ndarray) -> list[Any]:
    """JSON has no infinity, so that is written as text."""
    return [value if abs(value) < np.inf else str(value) for value in values.tolist()]


def _laid_out(document: dict[str, Any]) -> str:
    """A line for each term, column and option, which reads and compares better than one a value."""

    def text(value: Any) -> str:
        return json.dumps(value, ensure_ascii=False, allow_nan=False, default=_plain)

    def field(name: str, value: Any) -> str:
        if value and name in ("terms", "columns"):
            lines, ends = [text(item) for item in value], "[]"
        elif value and isinstance(value, dict):
            lines, ends = [text({key: item})[1:-1] for key, item in value.items()], "{}"
        else:
            return f"  {text(name)}: {text(value)}"
        return f"  {text(name)}: {ends[0]}\n    " + ",\n    ".join(lines) + f"\n  {ends[1]}"

    return "{\n" + ",\n".join(field(name, value) for name, value in document.items()) + "\n}\n"


def _plain(value: Any) -> Any:
    if not isinstance(value, np.generic):
        raise TypeError(f"a model file cannot hold a {type(value).__name__}")
    return value.item()
