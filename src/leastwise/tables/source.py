"""From a path, standard input or an open file to unpacked bytes, and from those to UTF-8."""

import codecs
import contextlib
import gzip
import io
import mmap
import os
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from leastwise.errors import DataError
from leastwise.tables.limits import MOST_UNPACKED_BYTES, check_unpacked
from leastwise.tables.write import printable

Bytes = bytes | mmap.mmap

UNNAMED = "the table"
GZIP = b"\x1f\x8b"
_OTHER_ARCHIVES = (b"BZh91AY", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"7z\xbc\xaf", b"Rar!\x1a")


def is_file(source: Any) -> bool:
    return isinstance(source, str | os.PathLike | bytes | io.IOBase)


def source_name(source: Any) -> str:
    if not isinstance(source, str | os.PathLike):
        return UNNAMED
    return "standard input" if source == "-" else os.fsdecode(source)


@contextlib.contextmanager
def blamed_on(source: Any) -> Iterator[None]:
    """Within this, the message of a DataError starts with the name of the file, if there is one."""
    try:
        yield
    except DataError as error:
        if (name := source_name(source)) == UNNAMED:
            raise
        raise DataError(f"{printable(name)}: {error}") from None


def load(source: Any) -> Bytes:
    """The content, unpacked if it is gzip. A plain file is mapped, not copied."""
    content = _content(source)
    if content[:2] == GZIP:
        unpacked = io.BytesIO()
        unpacked.writelines(gunzipped(io.BytesIO(content), len(content)))
        content = unpacked.getvalue()
    refuse_archive(content)
    return content


def refuse_archive(content: Bytes) -> None:
    if content[:8].startswith(_OTHER_ARCHIVES):
        raise DataError("The file is compressed, and not with gzip. Unpack it first.")


def _content(source: Any) -> Bytes:
    if isinstance(source, bytes):
        return source
    if isinstance(source, io.IOBase):
        content = source.read()
        return content.encode() if isinstance(content, str) else content
    if source == "-":
        return sys.stdin.buffer.read()
    try:
        with Path(source).open("rb") as file:
            large = os.fstat(file.fileno()).st_size > 2**24
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if large else file.read()
    except OSError as error:
        raise DataError(f"{error.strerror}.") from None


def gunzipped(packed: Any, size: int, most: float = MOST_UNPACKED_BYTES) -> Iterator[bytes]:
    """Blocks of what an open gzip file of this size holds, which may come to at most `most` bytes."""
    try:
        with gzip.GzipFile(fileobj=packed) as file:
            while block := file.read(2**22):
                check_unpacked(file.tell(), size, most)
                yield block
    except (OSError, EOFError, zlib.error) as error:
        raise DataError(f"The gzip file is damaged or cut short ({error}). Get a fresh copy.") from None


def decoded(content: Bytes, encoding: str = "utf-8", first_line: int = 1) -> str:
    try:
        return str(content, encoding)
    except UnicodeError as error:
        line = first_line + content[: getattr(error, "start", 0)].count(b"\n")
        raise not_text(line, encoding) from None


def not_text(line: int, encoding: str = "utf-8") -> DataError:
    return DataError(
        f"Line {line:,} is not {encoding.upper()} text. Name the file's encoding with --encoding (Excel on "
        "Windows often writes cp1252, or utf-16 for 'Unicode text'), or save it as UTF-8."
    )


def is_utf8(encoding: str | None) -> bool:
    return encoding is None or codecs.lookup(encoding).name in ("utf-8", "utf-8-sig")


def as_utf8(content: Bytes, encoding: str | None) -> Bytes:
    """Text in the named encoding as UTF-8. The encoding is never guessed."""
    return content if is_utf8(encoding) else decoded(content, str(encoding)).encode(errors="replace")
