"""Typed pieces kept on disk, so that text is parsed once however many passes follow."""

import contextlib
import os
import pickle
import shutil
import tempfile
import threading
from dataclasses import replace
from typing import BinaryIO

import polars as pl

from leastwise.tables.schema import Schema
from leastwise.tables.table import Table

_MOST_OF_FREE_SPACE = 0.25


class Spool:
    """A file with no name, so nothing else can read or change it, and it goes when the process does.

    It holds pieces that were read with `schema`, and only saves time.
    A piece that it has no room for is parsed again.
    """

    def __init__(self, schema: Schema) -> None:
        self.schema = schema
        self._file: BinaryIO | None = None
        self._places: dict[int, int] = {}
        self._lock, self._room = threading.Lock(), 1.0

    def put(self, number: int, table: Table) -> None:
        if self._room <= 0:
            return
        wanted = tuple(one for one in table.columns if not (one.type.identifier and one.coded))
        table = replace(table, columns=wanted, kept=pl.DataFrame(), notes=())
        with self._lock:
            try:
                if self._file is None:
                    self._file = tempfile.TemporaryFile()  # noqa: SIM115  (closed by `close`)
                    self._room = _MOST_OF_FREE_SPACE * shutil.disk_usage(tempfile.gettempdir()).free
                start = self._file.seek(0, os.SEEK_END)
                pickle.dump(table, self._file, protocol=5)
                self._file.flush()
            except OSError:
                self._places, self._room = {}, 0
                self.close()
            else:
                self._places[number] = start
                self._room -= self._file.tell() - start

    def get(self, number: int) -> Table | None:
        with self._lock:
            if self._file is None or number not in self._places:
                return None
            self._file.seek(self._places[number])
            return pickle.load(self._file)

    def close(self) -> None:
        file, self._file = self._file, None
        if file is not None:
            with contextlib.suppress(OSError):  # it may still hold what a full disk refused
                file.close()
