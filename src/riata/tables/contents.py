"""Sort a data frame's columns into numbers and categories."""

from decimal import Decimal
from numbers import Real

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
    for at, dtype in enumerate(frame.dtypes):
        if dtype.is_numeric():
            continue
        if not (suspect := suspects.of_type(dtype)):
            values, codes = frame.distinct(at)
            if not frame.is_declared(at) and values and all(map(_is_number, values)):
                continue
            categories[at] = Levels.of(values, codes)
            suspect = None if frame.is_declared(at) else suspects.of_levels(categories[at])
        if suspect and suspect.kind in _REMEDIES:
            refused[frame.names[at]] = suspect
    if refused:
        name, *others = refused
        also = f" Also check {list_names(others)}." * bool(others)
        kind, reason = refused[name]
        raise ValueError(f"column {name!r} {reason}. {_REMEDIES[kind]}{also}")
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


def _is_number(value: object) -> bool:
    return isinstance(value, Real | Decimal) and not isinstance(value, bool)
