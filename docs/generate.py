"""Write reference.md from the docstrings; with --pictures, also redraw the pages' pictures."""

import contextlib
import inspect
import re
import shutil
import sys
import tempfile
import textwrap
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
from PIL import Image
from sklearn.base import BaseEstimator

import riata
from riata.api.options import DEFAULTS
from riata.tables.unloaded import Unloaded

DOCS = Path(__file__).parent
PUBLIC = {name: getattr(riata, name) for name in sorted(riata.__all__, key=str.lower)}
KINDS = "Functions", "Options", "Results and data", "Estimators", "Warnings and errors"
BLOCK = re.compile(r"^(<!-- not run -->\s*)?```python\n(.*?)^```$", re.MULTILINE | re.DOTALL)
PICTURE = re.compile(r"\]\(images/(\w+\.png)\)")
SECTION = re.compile(r"^(Args|Attributes|Returns|Raises|Examples):\n", re.MULTILINE)
ENTRY = re.compile(r"^([\w, ]+): ", re.MULTILINE)


def script(page: str) -> str:
    """The runnable blocks, each on its own lines of the page, so that tracebacks point there."""
    code = ""
    for block in BLOCK.finditer(page):
        if not block[1]:
            code += "\n" * (page.count("\n", 0, block.start(2)) - code.count("\n")) + block[2]
    return code


def run(page: Path) -> None:
    """Run a page's Python in the current folder, beside a copy of the example data."""
    shutil.copytree(DOCS.parent / "examples", "examples")
    plt.switch_backend("Agg")
    exec(compile(script(page.read_text("utf-8")), page, "exec"), {"__name__": "__main__"})
    plt.close("all")


def redraw(page: Path) -> None:
    names = PICTURE.findall(text := page.read_text("utf-8"))
    if names and script(text):
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            run(page)
            for name in names:
                picture = Image.open(name).quantize(method=Image.Quantize.FASTOCTREE)
                picture.save(DOCS / "images" / name, optimize=True)


def kind_of(thing: Any) -> str:
    if inspect.isfunction(thing):
        return "Functions"
    if thing is riata.Options:
        return "Options"
    if issubclass(thing, Exception):
        return "Warnings and errors"
    return "Estimators" if issubclass(thing, BaseEstimator) else "Results and data"


def sections(thing: Any) -> dict[str, str]:
    """The parts of a docstring by their titles. The opening has the title ""."""
    parts = ["", *SECTION.split(inspect.getdoc(thing) or "")]
    return dict(zip(parts[::2], (textwrap.dedent(it).strip() for it in parts[1::2]), strict=True))


def members(thing: Any) -> dict[str, Any]:
    """The function behind each public method and property that Riata gives a class."""
    if not inspect.isclass(thing):
        return {}
    owners = [thing] if issubclass(thing, Unloaded) else reversed(thing.__mro__)
    found = {}
    for name in (name for owner in owners for name in vars(owner)):
        member = getattr(thing, name, None)
        code = getattr(member, "fget", getattr(member, "func", member))
        is_ours = inspect.isfunction(code) and code.__module__.startswith("riata.")
        if is_ours and not name.startswith("_") and not hasattr(Unloaded, name):
            found[name] = inspect.unwrap(code)
    return found


def call(name: str, thing: Any) -> str:
    """The signature without its types, which the text explains."""
    if thing is riata.Options:
        return ", ".join(f"{option}={default!r}" for option, default in DEFAULTS.items())
    given = inspect.signature(thing).parameters.values()
    plain = [it.replace(annotation=it.empty) for it in given if it.name != "self"]
    return f"{name}{inspect.Signature(plain)}"


def link(name: str) -> str:
    return f"[`{name}`](#{'class-' * inspect.isclass(PUBLIC[name])}{name.lower()})"


def prose(text: str) -> str:
    return re.sub(r"`(\w+)`", lambda it: link(it[1]) if it[1] in PUBLIC else it[0], text)


def entry(name: str, thing: Any) -> str:
    parts = [f"### {'class ' * inspect.isclass(thing)}{name}"]
    if kind_of(thing) in ("Functions", "Options", "Estimators"):
        indent = "    " * (thing is not riata.Options)
        signature = textwrap.fill(call(name, thing), 100, subsequent_indent=indent)
        parts.append(f"```py\n{signature}\n```".replace("'", '"'))
    found = sections(thing)
    example = found.pop("Examples", None)
    for title, text in found.items():
        if title in ("Args", "Attributes", "Raises"):
            text = "\n\n" + ENTRY.sub(r"- **\1**: ", text)
        parts.append(prose(f"{title}: {text}".replace(" \n", "\n") if title else text))

    # A class does not repeat the members of its base, or of one that it is described by.
    named = [PUBLIC[it] for it in re.findall(r"`(\w+)`", found[""].split("\n")[0]) if it in PUBLIC]
    named += [it for it in getattr(thing, "__mro__", ())[1:] if it in PUBLIC.values()]
    known = [member for other in named for member in members(other).values()]
    rows = [row(thing, key, it) for key, it in members(thing).items() if it not in known]
    if rows:
        parts.append("\n".join(["| Member | Meaning |", "| --- | --- |", *rows]))
    return "\n\n".join(parts + [f"```pycon\n{example}\n```"] * bool(example))


def row(owner: type, name: str, code: Any) -> str:
    is_method = inspect.isfunction(getattr(owner, name))
    shown = call(name, code).replace("'", '"') if is_method else name
    return f"| `{shown}` | {prose(' '.join(meaning(owner, name).split()))} |"


def meaning(owner: type, name: str) -> str:
    return inspect.getdoc(getattr(owner, name)) or ""


def reference() -> str:
    groups = {kind: [it for it in PUBLIC if kind_of(PUBLIC[it]) == kind] for kind in KINDS}
    parts = [
        "<!-- Written by `make docs` from the docstrings. Edit those, not this page. -->",
        "# Reference",
        "Every name here is in `riata`. X has n rows and p columns.",
        "\n".join(f"- {kind}: {', '.join(map(link, names))}" for kind, names in groups.items()),
    ]
    for kind, names in groups.items():
        parts += [f"## {kind}", *(entry(name, PUBLIC[name]) for name in names)]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    (DOCS / "reference.md").write_text(reference(), "utf-8")
    if "--pictures" in sys.argv:
        for page in sorted(DOCS.glob("*.md")):
            redraw(page)
