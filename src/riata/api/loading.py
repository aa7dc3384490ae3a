"""`load`."""

import os

from riata.api.results import Fit
from riata.tables.model_reader import read_model


def load(file: str | os.PathLike[str]) -> Fit:
    """Read a model that `Fit.save` wrote. It is plain JSON, so reading it runs no code.

    Args:
        file: its path.

    Returns:
        A `Fit`.

    Raises:
        ValueError: if the file is damaged, or is in a newer format than this Riata knows.

    Examples:
        >>> import riata
        >>> riata.fit([[0], [1], [2]], [1, 3, 5], alpha=0).save("model.json")
        >>> riata.load("model.json").predict([[10]])
        array([21.])
    """
    return Fit(*read_model(file))
