"""The manual's examples run, its links lead somewhere, and its reference is whole and current.

A page's `python` blocks run in order, as one script, and must print the lines of its `output`
blocks. To show a block without running it, put the line `<!-- not run -->` above it. An `sh` block
that uses the example data has its `riata` commands run too.
"""

import doctest
import importlib
import inspect
import re
import shlex
import sys
from pathlib import Path

import pytest

import riata
from riata.cli.main import main

ROOT = Path(__file__).parents[1]
sys.path.append(str(ROOT / "docs"))
generate = importlib.import_module("generate")


def text(file):
    return file.read_text(encoding="utf-8")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", text(page), re.MULTILINE | re.DOTALL)


def commands(page):
    runnable = "".join(block for block in blocks(page, "sh") if "examples/" in block)
    lines = runnable.replace("\\\n", "").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("riata ")]


def prose(page):
    return re.sub(r"^```.*?^```$", "", text(page), flags=re.MULTILINE | re.DOTALL)


def links(page):
    """The file and the heading of each link."""
    for target in re.findall(r"\]\((?!https://)([^)\s]+)\)", prose(page)):
        file, _, heading = target.partition("#")
        yield (page.parent / file).resolve() if file else page, heading


def anchors(page):
    titles = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


PAGES = sorted(page for folder in (".", "docs", "examples") for page in ROOT.glob(f"{folder}/*.md"))
WITH_EXAMPLES = [page for page in PAGES if generate.script(text(page)) or commands(page)]
MODULES = [
    ".".join(file.relative_to(ROOT / "src").with_suffix("").parts).removesuffix(".__init__")
    for file in sorted(ROOT.glob("src/**/*.py"))
    if ">>>" in text(file)
]


def test_blocks_keep_their_lines_and_marked_ones_are_left_out():
    page = "Title\n```python\na\n```\n<!-- not run -->\n```python\nb\n```\n"
    page += "```sh\nc\n```\n```python\nd\n```"
    assert generate.script(page) == "\n\na\n" + "\n" * 9 + "d\n"


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=lambda page: page.name)
def test_page_runs(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    generate.run(page)
    for command in commands(page):
        assert main(command) == 0, command
    printed = capsys.readouterr().out.splitlines()
    shown = "".join(blocks(page, "output")).splitlines()
    assert not [line for line in shown if line not in [*printed, "..."]]
    assert all(Path(name).exists() for name in generate.PICTURE.findall(text(page)))


@pytest.mark.parametrize("module", MODULES)
def test_docstring_examples_hold(module, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    generate.plt.switch_backend("Agg")
    failed, attempted = doctest.testmod(importlib.import_module(module), verbose=False)
    generate.plt.close("all")
    assert attempted
    assert not failed


def test_links_lead_somewhere():
    broken = [
        f"{page.name}: {file.name}#{heading}"
        for page in PAGES
        for file, heading in links(page)
        if not file.exists() or (heading and heading not in anchors(file))
    ]
    assert not broken


def test_the_readme_lists_every_page_and_every_picture_is_shown():
    assert set(ROOT.glob("docs/*.md")) <= {file for file, _ in links(ROOT / "README.md")}
    assert set(ROOT.glob("docs/images/*")) <= {file for page in PAGES for file, _ in links(page)}


def test_the_reference_is_current():
    assert text(ROOT / "docs" / "reference.md") == generate.reference(), "run docs/generate.py"


def explained_parameters(thing):
    """Those under Args, and for a class also those of the names that its opening refers to."""
    sections = generate.sections(thing)
    listed = ", ".join(generate.ENTRY.findall(sections.get("Args", ""))).split(", ")
    others = set(re.findall(r"`(\w+)`", sections[""])) & set(riata.__all__)
    if not inspect.isclass(thing):
        return {*listed, *(riata.Options.__annotations__ if "options" in listed else ())}
    return set(listed).union(*(explained_parameters(getattr(riata, name)) for name in others))


@pytest.mark.parametrize("name", riata.__all__)
def test_public_names_are_documented(name):
    thing = getattr(riata, name)
    # A dataclass without a docstring is given its signature as one.
    assert thing.__doc__
    assert not thing.__doc__.startswith(f"{name}(")
    assert not [it for it in generate.members(thing) if not generate.meaning(thing, it)]
    if thing is riata.Options:
        assert set(thing.__annotations__) == explained_parameters(thing)
    elif generate.kind_of(thing) in ("Functions", "Estimators"):
        signature, sections = inspect.signature(thing), generate.sections(thing)
        assert set(signature.parameters) <= explained_parameters(thing)
        assert ">>>" in sections["Examples"]
        assert ("Returns" in sections) == (signature.return_annotation is not None)
