"""What the reader tells the user: the choices it made, and anything that it left out or could not read."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from leastwise.record import Record


class Guess(Record):
    """A choice that the reader made, such as ("separator", "semicolon", "--separator")."""

    subject: str
    choice: str
    flag: str

    def __str__(self) -> str:
        return f"{self.subject}: {self.choice} (change with {self.flag})"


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
            self.note(f"Skipped {counted(len(rows), noun)} ({row_list(rows)}).")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def row_list(rows: Any, most: int = 5) -> str:
    numbers = ", ".join(str(row) for row in rows[:most])
    return f"row{'s' * (len(rows) > 1)} {numbers}{' and more' * (len(rows) > most)}"


def quoted(text: str, most: int = 60) -> str:
    """A user's text for a message: short, and with its control codes spelled out."""
    return repr(text if len(text) <= most else text[: most - 1] + "…")


def listed(items: Sequence[str] | Iterable[str], most: int = 8) -> str:
    items = list(items)
    return ", ".join(map(quoted, items[:most])) + (
        f" and {len(items) - most:,} more" if len(items) > most else ""
    )
