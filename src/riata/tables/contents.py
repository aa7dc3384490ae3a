"""Sort a data frame's columns into numbers and categories."""

from decimal import Decimal
from numbers import Real
from types import NoneType

import numpy as np

from riata.tables import suspects
from riata.tables.encoding import Contents
from riata.tables.frames import Frame
from riata.tables.levels import Levels
from riata.tables.model import Encoding
from riata.tables.names import fold_name, list_names

_AS_CATEGORIES = "If its values really are categories, give it a categorical type."
_REMEDIES = {
    "date": "Drop it, or turn it into numbers, such as the days since a start.",
    "identifier": f"Drop it. {_AS_CATEGORIES}",
    "stray": f"Convert it to numbers, with a gap for any word. {_AS_CATEGORIES}",
}


def training_contents(frame: Frame) -> Contents:
    """By the columns' own types. Refuses text that would make senseless categories."""
    categories, refused = {}, {}
    for at, kind in enumerate(frame.kinds):
        if kind == "date":
            refused[frame.names[at]] = suspects.DATES
        elif kind == "category":
            categories[at] = frame.levels(at)
        elif kind in ("text", "nested"):
            values, codes = frame.distinct(at)
            if _are_numbers(values):
                continue
            categories[at] = Levels.of(values, codes)
            if (suspect := suspects.of_levels(categories[at])) and suspect.kind in _REMEDIES:
                refused[frame.names[at]] = suspect
    if refused:
        name, *others = refused
        also = f" Also check {list_names(others)}." * bool(others)
        first = refused[name]
        raise ValueError(f"column {name!r} {first.reason}. {_REMEDIES[first.kind]}{also}")
    return _contents(frame, categories)


def scoring_contents(frame: Frame, encoding: Encoding) -> Contents:
    """The columns that the model was fitted on, in its order, each read as it was then."""
    wanted = [source.name for source in encoding.sources]
    position = {name: at for at, name in enumerate(frame.names)}
    if absent := [name for name in wanted if name not in position]:
        spare: dict[str, list[int]] = {}  # A name may differ in case and padding, if only one does.
        for name in position.keys() - wanted:
            spare.setdefault(fold_name(name), []).append(position[name])
        for name in absent:
            if len(spellings := spare.pop(fold_name(name), [])) == 1:
                position[name] = spellings[0]
    if absent := [name for name in absent if name not in position]:
        raise ValueError(f"X lacks {list_names(absent)}, which the model was fitted on")
    frame = frame.pick([position[name] for name in wanted])
    categorical = [at for at, source in enumerate(encoding.sources) if source.levels is not None]
    return _contents(frame, {at: frame.levels(at) for at in categorical})


def _contents(frame: Frame, categories: dict[int, Levels]) -> Contents:
    if not categories:
        return Contents(frame.names, frame.matrix(), {})
    others = [at for at in range(len(frame.names)) if at not in categories]
    numbers = frame.pick(others).numbers() if others else np.empty((len(frame.data), 0))
    return Contents(frame.names, numbers, categories)


def _are_numbers(values: list[object]) -> bool:
    """Whether a column of objects holds numbers, and otherwise only gaps."""
    types = set(map(type, values)) - {NoneType}
    return bool(types) and all(issubclass(it, Real | Decimal) and it is not bool for it in types)
