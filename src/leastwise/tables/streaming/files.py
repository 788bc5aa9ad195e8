"""From what the user named to files that can be read from any byte, as often as needed."""

import codecs
import io
import itertools
import math
import os
import re
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from leastwise.errors import DataError, UsageError
from leastwise.tables import frames, workbook
from leastwise.tables.findings import Findings, listed
from leastwise.tables.source import (
    GZIP,
    blamed_on,
    gunzipped,
    is_file,
    is_utf8,
    not_text,
    refuse_archive,
    source_name,
)
from leastwise.tables.write import is_table_name

_BLOCK_BYTES = 2**22


class File(NamedTuple):
    """`content` is a path, bytes or a data frame. `name` is what the user knows it by."""

    name: str
    content: Any
    encoding: str | None = None

    @property
    def size(self) -> int:
        if isinstance(self.content, Path):
            return self.content.stat().st_size
        return len(self.content) if isinstance(self.content, bytes) else 0

    def open(self) -> BinaryIO:
        return self.content.open("rb") if isinstance(self.content, Path) else io.BytesIO(self.content)

    def read(self, start: int, count: int) -> bytes:
        with self.open() as file:
            file.seek(start)
            return file.read(count)

    @property
    def format(self) -> str:
        """One of "parquet" and "text", which can be cut into pieces, or else "other"."""
        if not isinstance(self.content, Path | bytes):
            return "other"
        top = self.read(0, 4096)
        refuse_archive(top)
        if frames.is_parquet(top):
            return "parquet"
        return "other" if top[:4] in workbook.SIGNATURES or frames.is_json(top) else "text"


def _in_number_order(path: Path) -> list[Any]:
    """So that part-2 comes before part-10."""
    return [int(part) if at % 2 else part for at, part in enumerate(re.split("([0-9]+)", path.name))]


def _tables_in(folder: Path, findings: Findings) -> list[Path]:
    entries = sorted(folder.iterdir(), key=_in_number_order)
    tables = {path: None for path in entries if is_table_name(path.name) and not path.is_dir()}
    if not tables:
        raise DataError(
            "The folder holds no CSV, TSV, Parquet or JSON Lines file. Name the files themselves: "
            "folders inside it are not searched."
        )
    if others := [path.name for path in entries if path not in tables and path.name[0] not in "._"]:
        findings.note(f"Left out of the folder, as not tables: {listed(others, 4)}.")
    return list(tables)


def sources_of(data: Any, findings: Findings) -> list[Any]:
    """One source, or each of a list, with a folder's tables in its place."""
    sources: list[Any] = []
    for one in data if isinstance(data, list | tuple) else [data]:
        is_folder = isinstance(one, str | os.PathLike) and one not in ("", "-") and Path(one).is_dir()
        with blamed_on(one):
            sources += _tables_in(Path(one), findings) if is_folder else [one]
    paths = [Path(one).resolve() for one in sources if isinstance(one, str | os.PathLike)]
    if len(set(paths)) < len(paths):
        twice = next(path for path in paths if paths.count(path) > 1)
        raise UsageError(f"{twice.name} is named twice, so its rows would count twice. Name it once.")
    if not sources:
        raise UsageError("Name at least one file.")
    return sources


def _blocks(file: Any) -> Iterator[bytes]:
    while block := file.read(_BLOCK_BYTES):
        yield block.encode() if isinstance(block, str) else block


def _recoded(blocks: Iterator[bytes], encoding: str) -> Iterator[bytes]:
    line = 1
    try:
        for text in codecs.iterdecode(blocks, encoding):
            line += text.count("\n")
            yield text.encode(errors="replace")
    except UnicodeDecodeError as error:
        raise not_text(line + error.object[: error.start].count(b"\n"), encoding) from None
    except UnicodeError:
        raise not_text(line, encoding) from None


def _stored(blocks: Iterator[bytes], most_held: int, scratch: Callable[[], str]) -> bytes | Path:
    """The content itself if it is small, and otherwise a temporary file that holds it."""
    first: list[bytes] = []
    size = 0
    while size <= most_held:
        if (block := next(blocks, None)) is None:
            return b"".join(first)
        first.append(block)
        size += len(block)
    with tempfile.NamedTemporaryFile(dir=scratch(), delete=False) as file:
        file.writelines(itertools.chain(first, blocks))
    return Path(file.name)


def plain_file(source: Any, encoding: str | None, most_held: int, scratch: Callable[[], str]) -> File:
    """A source that can be read again, unpacked and, if it is large, in UTF-8. `scratch` gives a folder."""
    name, store = source_name(source), partial(_stored, most_held=most_held, scratch=scratch)
    if not is_file(source):
        return File(name, source)
    try:
        if isinstance(source, bytes):
            content: bytes | Path = source
        elif isinstance(source, io.IOBase) or source == "-":
            content = store(_blocks(sys.stdin.buffer if source == "-" else source))
        else:
            with Path(source).open("rb") as given:
                content = Path(source).absolute() if Path(source).is_file() else store(_blocks(given))
    except (FileNotFoundError, PermissionError, IsADirectoryError, NotADirectoryError) as error:
        raise DataError(f"{error.strerror}.") from None
    file = File(name, content, encoding)
    if file.read(0, 2) == GZIP:
        with file.open() as packed:
            file = file._replace(content=store(gunzipped(packed, file.size, math.inf)))
    if not is_utf8(encoding) and file.size > most_held and file.format == "text":
        with file.open() as text:
            file = File(name, store(_recoded(_blocks(text), str(encoding))))
    return file
