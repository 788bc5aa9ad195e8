"""Writing a file whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A binary file that replaces `path` once it is complete. After an error, what was there is untouched."""
    target = Path(path)
    if target.exists() and not target.is_file():  # a device or a pipe must be written to, not replaced
        with target.open("wb") as file:
            yield file
        return
    target = target.resolve()
    draft = target.with_name(f".leastwise-{secrets.token_hex(6)}.part")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        if error.filename == str(draft):
            error.filename = os.fspath(path)
        raise
    finally:
        draft.unlink(missing_ok=True)
