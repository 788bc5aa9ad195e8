"""What every command returns, and what `predict` and `show` ask of a saved model."""

import os
from collections.abc import Callable
from importlib import import_module
from typing import Any, ClassVar

import polars as pl

import leastwise
from leastwise.errors import DataError, UsageError
from leastwise.record import Record
from leastwise.store.file import load, save
from leastwise.tables.atomic import atomic_write
from leastwise.tables.recipe import Recipe
from leastwise.tables.table import Table
from leastwise.tables.write import beside

# Told what is being done, and the share of the whole job that is finished if that is known.
Progress = Callable[[str, float | None], None]


def unwatched(doing: str, done: float | None) -> None:
    """The progress of a job that nobody is watching."""


def _report(module: str) -> Any:
    # Views sit above the workflow and are slow to import, so a result finds its own only when shown.
    return import_module(f"leastwise.report.{module}")


class Result(Record):
    """A record that prints well in a terminal and a notebook.

    `view` names the module of `leastwise.report` whose `document(result)` lays it out. That module may
    also have `as_json(result)`; otherwise the JSON form is the record's fields.
    """

    view: ClassVar[str]

    def __init_subclass__(cls) -> None:
        cls.__repr__ = Result.to_text  # type: ignore[assignment]
        super().__init_subclass__()

    def remarks(self) -> tuple[str, ...]:
        """Guesses and notes from the run, which the command line sends to standard error."""
        return ()

    def document(self) -> Any:
        return _report(self.view).document(self)

    def to_text(self, full: bool = False) -> str:
        return _report("terminal").text(self.document(), full)

    def to_html(self) -> str:
        """The report: one page that loads nothing."""
        return _report("page").page(self.document())

    def to_dict(self) -> Any:
        """What `--json` prints."""
        return _report("plain").plain(getattr(_report(self.view), "as_json", vars)(self))

    def write_report(self, path: str | os.PathLike[str]) -> None:
        page = self.to_html().encode(errors="backslashreplace")
        with atomic_write(path) as file:
            file.write(page)

    def _repr_html_(self) -> str:
        return _report("page").framed(self.to_html())


class SavedModel(Result):
    """A result that can be saved, described by `show`, and applied to new rows by `predict`."""

    recipe: Recipe

    def outputs(self, table: Table) -> dict[str, Any]:
        """The columns that `predict` writes. Each row's depend on it alone, so a file can go in pieces."""
        raise NotImplementedError

    def results(self, table: Table) -> pl.DataFrame:
        """The table's kept columns, and then the outputs."""
        return beside(table.kept, self.outputs(table))

    def predict(self, data: Any, **options: Any) -> Any:
        """Short for `leastwise.predict(model, data, ...)`."""
        return leastwise.predict(self, data, **options)

    def save(self, path: str | os.PathLike[str]) -> None:
        save(self, path)

    def surprises(self, table: Table) -> list[str]:
        """Notes on values in these rows that training did not prepare the model for."""
        return self.recipe.surprises(table)

    def adjusted(self, **options: Any) -> "SavedModel":
        """The model as `predict` should apply it, given the flags that were set, such as `interval`."""
        if options:
            raise UsageError(f"--{next(iter(options))} applies only to a model made by `leastwise train`.")
        return self


def saved_model(model: "SavedModel | str | os.PathLike[str]") -> SavedModel:
    """The model itself, or the one in the file at this path."""
    found = load(model) if isinstance(model, str | os.PathLike) else model
    if not isinstance(found, SavedModel):
        raise DataError(
            f"This is a bare {type(found).__name__}, with no recipe for reading a table. Open it in Python "
            "with leastwise.load, or make a model with `leastwise train`."
        )
    return found


def reading_remarks(table: Table) -> tuple[str, ...]:
    """Each guess that the reader made, with the flag that overrides it, and then its notes."""
    return (*(f"Guessed {guess}" for guess in table.guesses), *map(str, table.notes))
