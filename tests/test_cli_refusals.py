"""Bad input exits with 2 and one message, and leaves every file as it was."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from cli_support import houses, shell_fixture  # noqa: F401

FIT = "fit houses.csv --target price"


@pytest.fixture(autouse=True)
def files(shell):
    rows = np.arange(150)
    table = houses().with_columns(
        id=pl.Series([f"H{i}" for i in rows]),
        day=rows // 2,
        answer=pl.Series(["Yes", "yes", "no"] * 50),
        grade=pl.Series(["1", "2", "unknown", "unknown", "unknown"] * 30),
        gappy=pl.Series([1, 2, None] * 50),
        sold=pl.date(2020, 1, 1),
    )
    table.write_csv("houses.csv")
    table["id", "price"].write_csv("ids.csv")
    stray = table["size", "price"].cast(pl.String)
    stray[20, "price"] = "ask"
    stray.write_csv("stray.csv")
    Path("empty.csv").touch()
    for name in ("m.json", "r.html"):
        Path(name).write_text("earlier work")


def snapshot():
    return {path: path.read_bytes() for path in Path().iterdir()}


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("fit absent.csv --target price", "absent.csv"),
        ("fit empty.csv --target price", "empty"),
        ("fit houses.csv", "--target"),
        ("fit houses.csv --target prise", "Did you mean 'price'"),
        ("fit houses.csv --targte price", "Did you mean --target"),
        ("fit stray.csv --target price", "line 22, column 'price' has 'ask'"),
        ("fit stray.csv --target size", "line 22, column 'price' has 'ask'"),
        ("fit ids.csv --target price", "No column is left"),
        ("fit houses.csv --target id", "150 different values"),
        ("fit houses.csv --target answer", "'Yes' and 'yes'"),
        ("fit houses.csv --target grade", "'unknown' among numbers"),
        ("fit houses.csv --target sold", "dates"),
        ("fit houses.csv --target town --family gaussian", "is text"),
        ("fit houses.csv --target town --family binomial", "--family multinomial"),
        ("fit houses.csv --target noise --family poisson", "cannot be negative"),
        ("fit houses.csv --target price,age --family cox", "TIME,EVENT"),
        (f"{FIT} --family cox", "TIME,EVENT"),
        (f"{FIT} --drop noise,twon", "Did you mean 'town'"),
        (f"{FIT} --drop noise town", "commas"),
        (f"{FIT} --keep age --drop AGE", "both kept and dropped"),
        (f"{FIT} --keep sold", "dates"),
        (f"{FIT} --keep id", "identifiers"),
        (f"{FIT} --weight price", "both --target and --weight"),
        (f"{FIT} --weight noise", "cannot be negative"),
        (f"{FIT} --weight gappy", "line 4 of houses.csv, column 'gappy' has no value"),
        (f"{FIT} --exposure day", "line 2 of houses.csv, column 'day' has '0'"),
        (f"{FIT} --exposure age --family gaussian", "for counts"),
        (f"{FIT} --horizon 1", "needs --time"),
        (f"{FIT} --time town", "dates or numbers"),
        (f"{FIT} --time day --horizon 1", "--group"),
        (f"{FIT} --time age --horizon 500", "too few rows"),
        (f"{FIT} --time sold", "too few different times"),
        (f"{FIT} --alpha -1", "--alpha"),
        (f"{FIT} --alpha 1 --n-features 2", "not allowed"),
        (f"{FIT} --l1-ratio 2", "--l1-ratio"),
        (f"{FIT} --n-features 99", "--n-features is 99"),
        (f"{FIT} --bounds size=1:2", "must contain 0"),
        (f"{FIT} --measure auc", "'mse'"),
        (f"{FIT} --test-share 20", "between 0 and 1"),
        (f"{FIT} --test ids.csv", "no column"),
    ],
)
def test_fit_refuses(shell, words, cause):
    before = snapshot()
    assert cause in shell.refusal(f"{words} --model m.json --report r.html")
    assert snapshot() == before


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (f"{FIT} --model ./houses.csv", "is an input"),
        (f"{FIT} --report link.csv", "is an input"),
        (f"{FIT} --test ids.csv --model ids.csv", "is an input"),
        (f"{FIT} --model new --report ./new", "also given to --model"),
        (f"{FIT} --model m.json --report absent/r.html", "does not exist"),
        (f"{FIT} --model m.json --report .", "is a folder"),
        ("predict m.json houses.csv --out m.json", "is an input"),
        ("predict m.json houses.csv --out houses.csv", "is an input"),
        ("predict m.json houses.csv --out r.html", "not a model file"),
        ("predict absent.json houses.csv --out r.html", "absent.json"),
    ],
)
def test_outputs_harm_nothing(shell, words, cause):
    os.link("houses.csv", "link.csv")
    before = snapshot()
    assert cause in shell.refusal(words)
    assert snapshot() == before


def test_standard_input_is_an_input():
    command = [sys.executable, "-m", "riata", "fit", "-", "--target", "price", "--model"]
    with open("houses.csv") as source:
        ran = subprocess.run([*command, "houses.csv"], stdin=source, capture_output=True, text=True)
    assert ran.returncode == 2
    assert "is an input" in ran.stderr


def test_predict_refuses(shell):
    shell.ok(f"{FIT} --alpha 5 --model m.json")
    assert "no column" in shell.refusal("predict m.json ids.csv")
    for flag in ("--future", "--times 3", "--exposure age"):
        assert flag.split()[0] in shell.refusal(f"predict m.json houses.csv {flag}")
    model = json.loads(Path("m.json").read_text())
    for workflow, cause in (
        ({"lags": 2}, "Upgrade"),
        ({"time": 3}, "damaged"),
        ({"horizon": 1}, "damaged"),
    ):
        Path("m.json").write_text(json.dumps(model | {"workflow": workflow}))
        assert cause in shell.refusal("predict m.json houses.csv")
