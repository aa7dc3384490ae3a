"""`load`."""

import os

from riata.api.results import Fit
from riata.tables.model_reader import read_model


def load(file: str | os.PathLike[str]) -> Fit:
    """Read a model that `Fit.save` wrote. It is plain JSON, so reading it runs no code.

    Raises ValueError if the file is damaged, or is in a newer format than this Riata knows.
    """
    return Fit(*read_model(file))
