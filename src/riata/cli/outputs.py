"""Check where a command will write before it does any work."""

import os
from collections.abc import Iterable, Mapping


def check_outputs(outputs: Mapping[str, str | None], inputs: Iterable[str | None]) -> None:
    """`outputs` are paths by flag. None may be an input or another output, under any name."""
    taken = {_identity(path): "is an input" for path in inputs if path}
    for flag, path in outputs.items():
        if path is None:
            continue
        if fault := _fault(path) or taken.get(_identity(path)):
            raise ValueError(f"Cannot write {flag} to {path!r}: it {fault}. Choose another name.")
        if os.path.isfile(path) or not os.path.exists(path):
            taken[_identity(path)] = f"is also given to {flag}"


def _identity(path: str) -> object:
    """The same for all names of one file: through links, and when it is standard input."""
    try:
        status = os.stat(0 if path == "-" else path)
    except OSError:
        return os.path.normcase(os.path.realpath(path))
    return status.st_dev, status.st_ino


def _fault(path: str) -> str | None:
    folder = os.path.dirname(os.path.realpath(path))
    if path in ("", "-"):
        return "is not a file's name"
    if os.path.isdir(path) or path.endswith(os.sep):
        return "is a folder"
    if os.path.exists(path):
        needed = [path, folder] if os.path.isfile(path) else [path]
    elif os.path.isdir(folder):
        needed = [folder]
    else:
        return "is in a folder that does not exist"
    return None if all(os.access(it, os.W_OK) for it in needed) else "is write-protected"
