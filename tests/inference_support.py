"""What the tests of inference share."""

import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

SHARED = Path(os.environ.get("RIATA_SHARED", Path(__file__).parents[2] / "shared"))


def shared(name):
    if not (SHARED / name).exists():
        pytest.skip(f"{name} is not in RIATA_SHARED")
    return (
        json.loads((SHARED / name).read_text()) if name.endswith("json") else np.load(SHARED / name)
    )


def planted(n, p, seed=0):
    """Columns of unequal means and spreads, of which the first two matter, with unit noise."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p)) + 0.4 * rng.standard_normal((n, 1))
    y = 3 + 2 * X[:, 0] - 1.5 * X[:, 1] + rng.standard_normal(n)
    return X * rng.uniform(0.5, 2, p) + rng.uniform(-2, 2, p), y


def houses(n=160):
    """A frame with a category, and a name that a plot could mistake for mathematics."""
    X, y = planted(n, 12)
    frame = pd.DataFrame(X, columns=["$a^$", "age", *(f"noise {j}" for j in range(10))])
    frame["town"] = np.resize(["Ames", "Boone", "Ames", "Colo"], n)
    return frame, y + 3 * (frame["town"] == "Colo")


def drawn_labels(result):
    ax = result.plot(Figure().subplots(), top=4)
    ax.figure.draw_without_rendering()
    return [label.get_text() for label in ax.get_yticklabels()]
