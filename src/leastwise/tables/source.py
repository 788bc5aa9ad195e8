"""From a path, standard input or an open file to unpacked bytes, and from those to UTF-8."""

import codecs
import gzip
import io
import mmap
import os
import sys
import zlib
from pathlib import Path
from typing import Any

from leastwise.errors import DataError
from leastwise.tables.limits import check_unpacked

Bytes = bytes | mmap.mmap

_OTHER_ARCHIVES = (b"BZh91AY", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"7z\xbc\xaf", b"Rar!\x1a")


def is_file(source: Any) -> bool:
    return isinstance(source, str | os.PathLike | bytes | io.IOBase)


def source_name(source: Any) -> str:
    if not isinstance(source, str | os.PathLike):
        return "the table"
    return "standard input" if source == "-" else os.fsdecode(source)


def load(source: Any) -> Bytes:
    """The content, unpacked if it is gzip. A plain file is mapped, not copied."""
    content = _content(source)
    if content[:2] == b"\x1f\x8b":
        content = _gunzip(content)
    if content[:8].startswith(_OTHER_ARCHIVES):
        raise DataError("The file is compressed, and not with gzip. Unpack it first.")
    return content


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


def _gunzip(packed: Bytes) -> bytes:
    unpacked = io.BytesIO()
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(packed)) as file:
            while block := file.read(2**22):
                unpacked.write(block)
                check_unpacked(unpacked.tell(), len(packed))
    except (OSError, EOFError, zlib.error) as error:
        raise DataError(f"The gzip file is damaged or cut short ({error}). Get a fresh copy.") from None
    return unpacked.getvalue()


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


def as_utf8(content: Bytes, encoding: str | None) -> Bytes:
    """Text in the named encoding as UTF-8. The encoding is never guessed."""
    if encoding is None or codecs.lookup(encoding).name in ("utf-8", "utf-8-sig"):
        return content
    return decoded(content, encoding).encode(errors="replace")
