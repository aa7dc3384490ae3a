"""Folders import one way only, and slow libraries load only when they are needed."""

import ast
import subprocess
import sys
from pathlib import Path

import riata

PACKAGE = Path(riata.__file__).parent
LAYERS = [
    "runtime",
    "designs",
    "families",
    "penalties",
    "solvers",
    "selection",
    "inference",
    "tables",
    "display",
    "api",
    "estimators",
    "cli",
]


def imported_modules(file):
    """Full names, including imports inside functions and those made only for type checking."""
    package = ["riata", *file.relative_to(PACKAGE).parts[:-1]]
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) + 1 - node.level] if node.level else []
            base += node.module.split(".") if node.module else []
            yield from ([*base, alias.name] for alias in node.names)


def test_every_folder_has_its_place():
    assert {file.parent.name for file in PACKAGE.glob("*/*.py")} <= set(LAYERS)


def test_folders_import_one_way():
    upward = []
    for position, layer in enumerate(LAYERS):
        for file in (PACKAGE / layer).rglob("*.py"):
            for top, *rest in imported_modules(file):
                if top != "riata" or rest == ["__version__"]:
                    continue
                # The package's own namespace hands out the public functions.
                target = rest[0] if rest and rest[0] in LAYERS else "api"
                if LAYERS.index(target) > position:
                    upward.append(f"{file.relative_to(PACKAGE)} imports {'.'.join([top, *rest])}")
    assert not upward


def test_slow_libraries_load_only_when_needed():
    script = """
import sys, riata
slow = {"numba", "sklearn", "matplotlib", "polars", "pandas", "narwhals", "tqdm"}
print(sorted(slow & set(sys.modules)))
riata.cross_validate([[0, 1], [1, 0], [2, 0], [3, 1]], [1, 3, 5, 8], 2, alphas=[0.1])
print(sorted(slow & set(sys.modules)))
"""
    ran = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert ran.stdout.splitlines() == ["[]", "['numba']"]


def test_every_public_name_exists():
    assert all(getattr(riata, name).__name__ == name for name in riata.__all__)
