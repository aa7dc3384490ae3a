"""Read a model file, and check that its parts agree. Every version ever written must open."""

import json
import os
from pathlib import Path
from types import NoneType
from typing import Any

import numpy as np

from riata.families.registry import FAMILIES
from riata.runtime.arrays import Floats
from riata.solvers.solution import Solution
from riata.tables.labels import labels_from_json
from riata.tables.model import Baseline, Context, Encoding, Source
from riata.tables.model_file import FORMAT, VERSION

MOST_COLUMNS = 2**31
MOST_ENCODED_COLUMNS = 10_000_000

Model = tuple[Context, Solution, Baseline | None]


def read_model(file: str | os.PathLike[str]) -> Model:
    name = repr(os.fspath(file))
    try:
        document = json.loads(Path(file).read_bytes())
    except (ValueError, RecursionError) as error:
        raise ValueError(
            f"{name} is damaged or not a model file: it is not JSON ({error})"
        ) from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError(f'{name} is not a Riata model file: it lacks "format": "{FORMAT}"')
    version = document.get("version")
    if isinstance(version, int) and version > VERSION:
        raise ValueError(
            f"{name} is in version {version} of the model format, which is newer than this Riata "
            f"can read (version {VERSION}). Upgrade Riata."
        )
    try:
        _require(version == VERSION, '"version" is not a version')
        return _model(document)
    except (ValueError, TypeError, AttributeError, ArithmeticError) as error:
        raise ValueError(f"{name} is a damaged model file: {error}") from None


def _model(document: dict[str, Any]) -> Model:
    family, options = _get(document, "family", str), _get(document, "options", dict)
    _require(family in FAMILIES, f"{family!r} is not a family")
    _require(_get(options, "missing", str) in ("error", "impute"), '"missing" has no such value')
    for name in ("l1_ratio", "tol"):
        _numbers(options, name, ())
    for name in ("standardize", "fit_intercept", "joint"):
        _get(options, name, bool)
    intercept = _get(document, "intercept", list, float, int)
    shape = (len(intercept),) if isinstance(intercept, list) else ()
    classes = _classes(document, family, shape)

    terms = _get(document, "terms", list)
    p = _count(document, "n_columns", 1, MOST_COLUMNS)
    sources, encoding = _sources(document, p), None
    if sources is not None:
        p = sum(len(source.levels or [0]) + source.has_gaps for source in sources)
    selected = np.array([_count(term, "index", 0, p - 1) for term in terms], int)
    _require((np.diff(selected) > 0).all(), "its terms are repeated or out of order")
    spread = np.zeros(p)
    spread[selected] = [_numbers(term, "spread", ()) for term in terms]
    if sources is not None:
        encoding = Encoding(sources, np.zeros(p, int), _get(document, "by_name", bool))
        encoding.rows[selected] = [_count(term, "rows", 0, 2**62) for term in terms]

    relax, ridge, adaptive = (
        float(_numbers(document, name, ())) if name in document else 0.0
        for name in ("relax", "refit_ridge", "adaptive")
    )
    context = Context(
        family=family,
        options=options,
        n_rows=_count(document, "n_rows", 1, 2**62),
        n_columns=p,
        has_outputs=bool(shape),
        has_offset=_get(document, "needs_offset", bool),
        null_loss=float(_numbers(document, "null_loss", ())),
        names=encoding.names if encoding else None,
        classes=classes,
        spread=spread,
        encoding=encoding,
        targets=tuple(map(str, _get(document, "targets", list))),
        workflow=_get(document, "workflow", dict),
        relax=relax,
        adaptive=adaptive,
        refit_ridges={float(_numbers(document, "alpha", ())): ridge} if ridge else {},
    )
    for term in terms:
        _check_term(term, context)

    intercepts = _numbers(document, "intercept", shape).reshape(1, -1)
    coefs = np.array([_numbers(term, "coefficient", shape) for term in terms])
    coefs = coefs.reshape(len(terms), intercepts.size).T
    output, slot = coefs.nonzero()
    gap = _get(document, "gap", float, int, NoneType)
    solution = Solution(
        alphas=_numbers(document, "alpha", ())[None],
        counts=np.array([len(slot)]),
        indices=output * p + selected[slot],
        values=coefs[output, slot],
        intercepts=intercepts,
        gaps=np.array([np.inf if gap is None else gap], float),
        losses=_numbers(document, "loss", ())[None],
        sizes=np.array([len(set(slot))]),
    )
    return context, solution, _baseline(document)


def _classes(document: dict[str, Any], family: str, shape: tuple[int, ...]) -> np.ndarray | None:
    fits = {"gaussian": shape != (0,), "multinomial": shape >= (2,)}.get(family, shape == ())
    _require(fits, f'"intercept" has the wrong length for the {family} family')
    if family not in ("binomial", "multinomial"):
        return None
    classes = labels_from_json(_get(document, "classes", list), _get(document, "class_type", str))
    _require(classes.shape == (shape or (2,)), '"classes" has the wrong length')
    return classes


def _sources(document: dict[str, Any], count: int) -> tuple[Source, ...] | None:
    by_name = _get(document, "by_name", bool)
    entries = _get(document, "columns", list, list if by_name else NoneType)
    if entries is None:
        return None
    widths = (_count(entry, "width", 1, MOST_COLUMNS) - 1 for entry in entries if "width" in entry)
    limit = f"it has over {MOST_ENCODED_COLUMNS:,} encoded columns, which is the limit"
    _require(count + sum(widths) <= MOST_ENCODED_COLUMNS, limit)
    listed = {_count(entry, "position", 0, count - 1): _source(entry) for entry in entries}
    is_whole = len(listed) == len(entries) and (len(listed) == count or not by_name)
    _require(is_whole, '"columns" lacks or repeats a position')
    sources = tuple(listed.get(at) or Source(f"x{at}") for at in range(count))
    _require(len({source.name for source in sources}) == count, '"columns" repeats a name')
    return sources


def _source(entry: dict[str, Any]) -> Source:
    name, kind = _get(entry, "name", str), _get(entry, "type", str)
    if kind == "number":
        fill = float(_numbers(entry, "fill", ())) if "fill" in entry else None
        return Source(name, fill=fill, has_gaps=_get(entry, "has_gaps", bool))
    _require(kind == "category", f"{kind!r} is not a type of column")
    levels, width = _get(entry, "levels", list), _get(entry, "width", int)
    slots = _get(entry, "slots", list) if "slots" in entry else range(width)
    _require(
        len(set(levels)) == len(levels) == len(slots) == len(set(slots))
        and all(isinstance(level, str | None) for level in levels)
        and all(slot in range(width) for slot in slots),
        f"the levels of {name!r} do not add up",
    )
    if "slots" not in entry:
        return Source(name, tuple(levels), _get(entry, "reference", str, NoneType))
    kept = dict(zip(slots, levels, strict=True))
    levels = (kept.get(slot, f"(unsaved level {slot})") for slot in range(width))
    return Source(name, tuple(levels), knows_levels=False)


def _check_term(term: dict[str, Any], context: Context) -> None:
    """Riata scores by a term's index and other programs by its description, so they must agree."""
    index, encoding = term["index"], context.encoding
    position = index if encoding is None else int(encoding.origins[index])
    described = term.get("column"), term.get("kind"), term.get("level"), term.get("position")
    label = f"term {term.get('name')!r}"
    _require(
        described == (*context.column(index)[:3], position), f"{label} does not match its column"
    )
    if encoding is not None and context.options["missing"] == "impute" and term["kind"] == "number":
        _require(encoding.sources[position].fill is not None, f'{label} has no "fill"')


def _baseline(document: dict[str, Any]) -> Baseline | None:
    if (entry := _get(document, "baseline", dict, NoneType)) is None:
        return None
    times = _numbers(entry, "times", (len(_get(entry, "times", list)),))
    hazard = np.array(_get(entry, "log_cumulative_hazard", list), float)
    is_curve = hazard.shape == times.shape and not np.isnan(hazard).any()
    _require(is_curve and (np.diff(times) > 0).all(), '"baseline" is not a curve')
    return Baseline(times, hazard)


def _get(entry: Any, name: str, *kinds: type) -> Any:
    _require(isinstance(entry, dict) and name in entry, f'"{name}" is absent')
    _require(type(entry[name]) in kinds, f'"{name}" is the wrong kind of value')
    return entry[name]


def _count(entry: Any, name: str, least: int, most: int) -> int:
    _require(least <= _get(entry, name, int) <= most, f'"{name}" is out of range')
    return entry[name]


def _numbers(entry: Any, name: str, shape: tuple[int, ...]) -> Floats:
    value = _get(entry, name, list, float, int)
    are_numbers = all(
        type(it) in (float, int) for it in (value if type(value) is list else [value])
    )
    _require(are_numbers and np.shape(value) == shape, f'"{name}" has the wrong numbers')
    numbers = np.array(value, float)
    _require(np.isfinite(numbers).all(), f'"{name}" is not finite')
    return numbers


def _require(is_fine: bool | np.bool_, complaint: str) -> None:
    if not is_fine:
        raise ValueError(complaint)
