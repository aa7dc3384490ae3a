"""Write a file whole or not at all."""

import os
import secrets
import shutil
from pathlib import Path


def write_atomically(file: str | os.PathLike[str], data: str | bytes) -> None:
    """Replace the file's contents, as UTF-8 if they are text. A failure leaves it as it was.

    A link is followed, an existing file keeps its permissions, and a new one gets the usual ones.
    """
    contents = data.encode() if isinstance(data, str) else data
    if os.path.exists(file) and not os.path.isfile(file):  # A pipe or a device is not replaced.
        Path(file).write_bytes(contents)
        return
    target = Path(os.path.realpath(file))
    draft = target.with_name(f".riata-{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as stream:
            if target.exists():
                target.open("r+b").close()  # Renaming alone would replace a read-only file.
                shutil.copymode(target, draft)
            stream.write(contents)
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(file)) from None
    finally:
        if os.path.exists(draft):
            draft.unlink()
