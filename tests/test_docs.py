"""The examples in the manual and in docstrings run.

A page's `python` blocks run in order, as one script, in an empty folder. To show a block without
running it, put the line `<!-- not run -->` above it.
"""

import doctest
import importlib
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^(<!-- not run -->\s*)?```python\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def script(page):
    """The runnable blocks, each on its own lines of the page, so that tracebacks point there."""
    code = ""
    for block in BLOCK.finditer(page):
        if not block[1]:
            code += "\n" * (page.count("\n", 0, block.start(2)) - code.count("\n")) + block[2]
    return code


def text(file):
    return file.read_text(encoding="utf-8")


PAGES = [
    page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if script(text(page))
]
MODULES = [
    ".".join(file.relative_to(ROOT / "src").with_suffix("").parts).removesuffix(".__init__")
    for file in sorted(ROOT.glob("src/**/*.py"))
    if ">>>" in text(file)
]


def test_blocks_keep_their_lines_and_marked_ones_are_left_out():
    page = "Title\n```python\na\n```\n<!-- not run -->\n```python\nb\n```\n"
    page += "```sh\nc\n```\n```python\nd\n```"
    assert script(page) == "\n\na\n" + "\n" * 9 + "d\n"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "Agg")
    exec(compile(script(text(page)), page, "exec"), {"__name__": "__main__"})
    importlib.import_module("matplotlib.pyplot").close("all")


@pytest.mark.parametrize("module", MODULES)
def test_docstring_examples_hold(module, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    failed, attempted = doctest.testmod(importlib.import_module(module), verbose=False)
    assert attempted
    assert not failed
