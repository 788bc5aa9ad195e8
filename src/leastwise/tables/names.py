"""Column names: making them distinct, and finding the one that a user or a model means."""

import difflib
import re
import unicodedata
from collections.abc import Iterable, Sequence

from leastwise.errors import UsageError
from leastwise.tables.findings import Findings, listed, quoted

INVISIBLE = "\u200b\u200e\u200f\u2060\ufeff"
_SPACING = re.compile(f"[\\s_{INVISIBLE}]+")
_WITHOUT_INVISIBLE = dict.fromkeys(map(ord, INVISIBLE))


def name_key(name: str) -> str:
    """The same for names that differ only in case, spacing or Unicode form."""
    return _SPACING.sub("", unicodedata.normalize("NFKC", name).casefold())


def tidy_name(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name.translate(_WITHOUT_INVISIBLE)).split())


def numbered(count: int) -> list[str]:
    return [f"column_{position + 1}" for position in range(count)]


def distinct_names(header: Sequence[str], findings: Findings) -> list[str]:
    """Tidy names, with `column_3` for a blank one and `price_2` for a repeat."""
    names = [tidy_name(name) or blank for name, blank in zip(header, numbered(len(header)), strict=True)]
    taken, renamed = set(names), []
    last_suffix: dict[str, int] = {}
    for position, name in enumerate(names):
        if name in last_suffix:
            while names[position] in taken:
                last_suffix[name] += 1
                names[position] = f"{name}_{last_suffix[name]}"
            taken.add(names[position])
            renamed.append(names[position])
        else:
            last_suffix[name] = 1
    if renamed:
        findings.note(f"Some column names are repeated; the repeats are now {listed(renamed)}.")
    return names


class Names:
    """Looks names up among a table's columns: exactly, or else loosely if only one column fits."""

    def __init__(self, names: Iterable[str]) -> None:
        self._exact = dict.fromkeys(names)
        self._loose: dict[str, str | None] = {}
        for name in self._exact:
            key = name_key(name)
            self._loose[key] = None if key in self._loose else name

    def find(self, name: str) -> str | None:
        return name if name in self._exact else self._loose.get(name_key(name))

    def resolve(self, name: str) -> str:
        found = self.find(name)
        if found is None:
            raise UsageError(f"There is no column {quoted(name)}. {self.hint(name)}")
        return found

    def resolve_all(self, items: Iterable[str]) -> list[str]:
        """Each item is a name, or several with commas between them."""
        parts = (part for item in items for part in ([item] if self.find(item) else item.split(",")))
        return list(dict.fromkeys(self.resolve(part) for part in parts if part.strip()))

    def hint(self, name: str) -> str:
        close = difflib.get_close_matches(name[:200], [known[:200] for known in self._exact], n=1)
        suggestion = f"Did you mean {quoted(close[0])}? " if close else ""
        return f"{suggestion}The columns are {listed(self._exact, 20)}."
