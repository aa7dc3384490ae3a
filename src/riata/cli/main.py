"""The entry point. Nothing slow is imported until the arguments have been understood."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from types import ModuleType

from riata.cli.arguments import parse
from riata.cli.messages import in_flags, tell

BAD_INPUT, INTERRUPTED, READER_LEFT = 2, 130, 141


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command. Its notices follow only on success, so that a failure is one message."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        args = parse(sys.argv[1:] if argv is None else argv)
        _load(args.command, is_own_process=argv is None).run(args)
        sys.stdout.flush()
    except BrokenPipeError:  # As after `| head`. Python would complain when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return READER_LEFT
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        return _fail(f"{place}{error.strerror or error}")
    except ValueError as error:
        return _fail(in_flags(str(error)))
    except MemoryError as error:
        reason = f": {error}" if str(error) else ""
        return _fail(
            f"There is not enough memory{reason}. Try fewer rows or columns, or --max-features."
        )
    except KeyboardInterrupt:
        return INTERRUPTED
    return 0


def _load(command: str, is_own_process: bool) -> ModuleType:
    """Modules make no garbage, but searching them for it would take a third of a small job."""
    if not is_own_process:
        return import_module(f"riata.cli.{command}")
    gc.disable()
    module = import_module(f"riata.cli.{command}")
    gc.freeze()
    gc.enable()
    atexit.register(gc.freeze)
    return module


def _fail(message: str) -> int:
    tell([message], "riata: error")
    return BAD_INPUT
