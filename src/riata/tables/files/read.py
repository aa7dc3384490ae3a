"""Open a file, recognise its format from its contents, and hand it to that format's reader."""

import bz2
import gzip
import lzma
import os
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Callable
from contextlib import ExitStack
from typing import IO, Any

from riata.tables.files import matrices
from riata.tables.files.table import Request, Table
from riata.tables.names import list_names

DECOMPRESSORS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
ZIP, OLD_EXCEL, PARQUET, NPY = b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1", b"\x93NUMPY"
MAX_UNPACKED = 16 << 30


def read_table(source: str | os.PathLike[str] | IO[bytes], **options: Any) -> Table:
    """Read CSV, TSV, Parquet, Excel, svmlight, npy or npz, compressed or not.

    `source` is a path, "-" for standard input, or a binary file. `Request` lists the options.
    Column names are matched as by `resolve_name`, and keep the file's spelling. Whatever cannot
    be read, or could be read in two ways, raises a ValueError with the place and the remedy.
    """
    request = Request(**options)
    if source == "-":
        label, source = "standard input", sys.stdin.buffer
    else:
        label = os.fspath(source) if isinstance(source, str | os.PathLike) else "the file"
    try:
        with ExitStack() as stack:
            return _read(_unpacked(source, stack), request)
    except (OSError, EOFError, ValueError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        reason = getattr(error, "strerror", None) or error
        raise ValueError(f"Cannot read {label}: {reason}") from error


def _read(file: IO[bytes], request: Request) -> Table:
    start = _peek(file)
    if not start:
        raise ValueError("It is empty.")
    if start.startswith(NPY) or (start.startswith(ZIP) and _members(file)[0].endswith(".npy")):
        return matrices.read_numpy(file, request)
    if matrices.SVMLIGHT_START.match(start):
        return matrices.read_svmlight(file, request)

    from riata.tables.files import delimited, excel, parquet  # These import Polars.

    if start.startswith(PARQUET):
        return parquet.read_parquet(file, request)
    if start.startswith((ZIP, OLD_EXCEL)):
        return excel.read_excel(file, request)
    return delimited.read_delimited(file, request)


def _unpacked(source: str | os.PathLike[str] | IO[bytes], stack: ExitStack) -> IO[bytes]:
    """The source as a file that can be read twice: pipes and archives go to a temporary one."""

    def spooled(stream: IO[bytes]) -> IO[bytes]:
        copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        while part := stream.read(1 << 20):
            _require_size(copy.tell() + copy.write(part))
        return copy

    if isinstance(source, str | os.PathLike):
        file: IO[bytes] = stack.enter_context(open(source, "rb"))  # noqa: SIM115
        file = file if file.seekable() else spooled(file)
    else:
        file = spooled(source)
    start = _peek(file)
    for magic, decompress in DECOMPRESSORS.items():
        if start.startswith(magic):
            return spooled(stack.enter_context(decompress(file)))
    if start.startswith(ZIP):
        _require_size(sum(member.file_size for member in zipfile.ZipFile(file).infolist()))
        members = _members(file)
        if not (members[0].endswith(".npy") or {"[Content_Types].xml", "mimetype"} & {*members}):
            if len(members) > 1:
                raise ValueError(f"It holds {list_names(members)}. Unpack it and give one file.")
            try:
                return spooled(stack.enter_context(zipfile.ZipFile(file).open(members[0])))
            except RuntimeError as error:
                raise ValueError("It is encrypted, or packed in a rare way. Unpack it.") from error
    return file


def _require_size(size: int) -> None:
    if size > MAX_UNPACKED:
        raise ValueError(
            f"It comes to over {MAX_UNPACKED / 2**30:g} GiB, the limit for packed or piped input. "
            "Give it as a plain file."
        )


def _peek(file: IO[bytes]) -> bytes:
    file.seek(0)
    start = file.read(4096)
    file.seek(0)
    return start


def _members(file: IO[bytes]) -> list[str]:
    """The files in a zip archive, without the folders and the shadow files that macOS adds."""
    names = zipfile.ZipFile(file).namelist()
    file.seek(0)
    return [n for n in names if not (n.endswith("/") or n.startswith("__MACOSX"))] or names
