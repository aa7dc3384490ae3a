"""Run the command line in this process, on files in a test's own folder."""

import json
from typing import NamedTuple

import numpy as np
import polars as pl
import pytest

from riata.cli.main import main


class Ran(NamedTuple):
    code: int
    out: str
    err: str


class Shell:
    """Arguments are words in one string, and then any that have spaces of their own."""

    def __init__(self, capsys):
        self.capsys = capsys

    def run(self, words, *more):
        code = main([*words.split(), *map(str, more)])
        out, err = self.capsys.readouterr()
        lines = err.splitlines(keepends=True)
        return Ran(code, out, "".join(it for it in lines if not it.startswith("riata: compiling")))

    def ok(self, words, *more):
        ran = self.run(words, *more)
        assert ran.code == 0, ran.err
        return ran

    def fit(self, words, *more):
        return json.loads(self.ok(f"fit --json {words}", *more).out)

    def predict(self, words, *more):
        return pl.read_csv(
            self.ok(f"predict {words}", *more).out.encode(),
            infer_schema_length=None,
            null_values="",
        )

    def refusal(self, words, *more):
        code, out, err = self.run(words, *more)
        assert (code, out, err.count("\n")) == (2, "", 1), err
        return err


@pytest.fixture(name="shell")
def shell_fixture(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    return Shell(capsys)


def houses(n=150, seed=0):
    """Price depends on size, age and one town, but not on noise."""
    rng = np.random.default_rng(seed)
    size, age, noise = rng.normal(100, 20, n), rng.uniform(0, 50, n), rng.standard_normal(n)
    town = rng.choice(["Ames", "Boone", "Cedar"], n)
    price = 30 + 2 * size - 2 * age + 60 * (town == "Cedar") + 20 * rng.standard_normal(n)
    return pl.DataFrame({"size": size, "age": age, "noise": noise, "town": town, "price": price})
