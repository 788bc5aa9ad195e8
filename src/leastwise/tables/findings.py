"""What the reader tells the user: the choices it made, and anything that it left out or could not read."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from leastwise.record import Record

_MORE = " and more"


class Guess(Record):
    """A choice that the reader made, such as ("separator", "semicolon", "--separator")."""

    subject: str
    choice: str
    flag: str

    def __str__(self) -> str:
        return f"{self.subject}: {self.choice} (change with {self.flag})"


class Note(str):
    """A note on some rows or cells. Notes on one `topic` from several pieces of a table add up.

    The text holds `counted(size, noun)` and, after that, `places`: where the first few are.
    """

    topic: str
    size: int
    noun: str
    places: str

    @classmethod
    def of(cls, text: str, topic: str, size: int, noun: str, places: str) -> "Note":
        note = cls(text)
        note.topic, note.size, note.noun, note.places = topic, size, noun, places
        return note

    def _restated(self, size: int, places: str) -> "Note":
        before, _, after = self.rpartition(self.places)
        before = before.replace(counted(self.size, self.noun), counted(size, self.noun), 1)
        return Note.of(before + places + after, self.topic, size, self.noun, places)

    def plus(self, other: "Note") -> "Note":
        return self._restated(self.size + other.size, self.places.removesuffix(_MORE) + _MORE)

    def in_file(self, name: str) -> "Note":
        first = self.places.removesuffix(_MORE)
        return self._restated(self.size, f"{first} of {name}{_MORE * (first != self.places)}")


class Notes(dict[str, str]):
    """The notes on several pieces of a table, one for each topic."""

    @classmethod
    def of(cls, notes: Iterable[str], file: str | None = None) -> "Notes":
        found = cls()
        for note in notes:
            if isinstance(note, Note):
                found = found.merge(cls({note.topic: note.in_file(file) if file else note}))
            else:  # what follows "such as" is an example, which differs from piece to piece
                topic = re.sub(r"has [\d,]+ .*|such as.*", "", note)
                found.setdefault(topic, f"{file}: {note}" if file else note)
        return found

    def merge(self, other: "Notes") -> "Notes":
        merged = Notes(self)
        for topic, note in other.items():
            first = merged.setdefault(topic, note)
            if topic in self and isinstance(first, Note) and isinstance(note, Note):
                merged[topic] = first.plus(note)
        return merged

    def texts(self) -> tuple[str, ...]:
        return tuple(map(str, self.values()))


@dataclass
class Findings:
    """Gathers guesses and notes during one read."""

    guesses: list[Guess] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def guess(self, subject: str, choice: str, flag: str) -> None:
        self.guesses.append(Guess(subject, choice, flag))

    def note(self, text: str) -> None:
        self.notes.append(text)

    def skipped(self, rows: Any, noun: str) -> None:
        """Count rows that are not data. Every row that is dropped passes through here."""
        if len(rows):
            self.note(note_on_rows(rows, "Skipped ", noun))


def note_on_rows(rows: Any, before: str, noun: str = "row", between: str = "", after: str = ".") -> Note:
    """A note such as "Skipped 2 empty rows (rows 3, 9)."."""
    text = f"{before}{counted(len(rows), noun)}{between} ({row_list(rows)}){after}"
    return Note.of(text, before + noun + between, len(rows), noun, row_list(rows))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def row_list(rows: Any, most: int = 5) -> str:
    numbers = ", ".join(str(row) for row in rows[:most])
    return f"row{'s' * (len(rows) > 1)} {numbers}{_MORE * (len(rows) > most)}"


def quoted(text: str, most: int = 60) -> str:
    """A user's text for a message: short, and with its control codes spelled out."""
    return repr(text if len(text) <= most else text[: most - 1] + "…")


def listed(items: Sequence[str] | Iterable[str], most: int = 8) -> str:
    items = list(items)
    return ", ".join(map(quoted, items[:most])) + (
        f" and {len(items) - most:,} more" if len(items) > most else ""
    )
