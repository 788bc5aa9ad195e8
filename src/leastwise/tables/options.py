"""What a user can say about a table. Each field is the command-line flag of the same name."""

from collections.abc import Sequence
from dataclasses import dataclass

from leastwise.errors import UsageError

SPACES = " "  # the separator that stands for any run of spaces and tabs
SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "bar": "|", "spaces": SPACES, "none": ""}
_SEPARATOR_NAMES = SEPARATORS | {"\\t": "\t", "pipe": "|", "space": SPACES, "whitespace": SPACES}
_HEADER_WORDS = {"yes": True, "true": True, "no": False, "false": False, "none": False, "auto": None}


@dataclass(frozen=True)
class ReadOptions:
    """Overrides for the reader's guesses; None leaves the choice to it. Flags' text can be passed as typed.

    separator: a character, or "comma", "semicolon", "tab", "bar", "spaces" or "none" (one column).
    quote: a character, or "none" if quotation marks are ordinary text.
    header: True or "yes", False or "no", or the number of the row that holds the names, from 1.
    decimal: "." or ",".
    day_first: whether 01/02/2024 is in February (True) or in January (False).
    na: more spellings of a missing value, each "VALUE" or "COLUMN=VALUE". An empty value keeps the
        usual ones, such as NA and ?, as levels of a category.
    encoding: of a text file that is not UTF-8, by any name that Python knows.
    sheet: of a workbook, by name or by number from 1.
    categorical, text, numeric: columns to read as that type, and never to take for identifiers.
    drop: columns to leave unread.

    An item in a list of columns may hold several names, separated by commas.
    """

    separator: str | None = None
    quote: str | None = None
    header: bool | int | str | None = None
    decimal: str | None = None
    day_first: bool | None = None
    na: Sequence[str] = ()
    encoding: str | None = None
    sheet: str | int | None = None
    categorical: Sequence[str] = ()
    text: Sequence[str] = ()
    numeric: Sequence[str] = ()
    drop: Sequence[str] = ()

    def __post_init__(self) -> None:
        settled = {
            "separator": _character("--separator", self.separator, _SEPARATOR_NAMES),
            "quote": _character("--quote", self.quote, {"none": ""}),
            "decimal": _character("--decimal", self.decimal, {"comma": ",", "point": ".", "dot": "."}),
            "header": _header(self.header),
        }
        lists = {
            name: as_tuple(getattr(self, name)) for name in ("na", "categorical", "text", "numeric", "drop")
        }
        for name, value in (settled | lists).items():
            object.__setattr__(self, name, value)
        if self.decimal not in (None, ".", ","):
            raise UsageError(f"--decimal must be '.' or ',', not {self.decimal!r}.")
        if self.separator and self.separator == ('"' if self.quote is None else self.quote):
            raise UsageError("--separator and --quote must differ.")
        try:
            "".encode(self.encoding or "utf-8")
        except LookupError:
            raise UsageError(
                f"--encoding {self.encoding!r} is not a known text encoding, such as cp1252 or utf-16."
            ) from None


def as_tuple(items: object) -> tuple[str, ...]:
    """Nothing, one item or several, as a tuple of text."""
    if items is None:
        return ()
    return (str(items),) if isinstance(items, str | int | float) else tuple(map(str, items))  # type: ignore[call-overload]


def _character(flag: str, given: str | None, names: dict[str, str]) -> str | None:
    if given is None:
        return None
    character = names.get(given.lower(), given)
    if len(character.encode()) > 1 or character in ("\n", "\r"):
        raise UsageError(f"{flag} must be one ASCII character or one of {', '.join(names)}; not {given!r}.")
    return character


def _header(given: bool | int | str | None) -> bool | int | None:
    if given is None or isinstance(given, bool):
        return given
    word = str(given).lower()
    if word in _HEADER_WORDS:
        return _HEADER_WORDS[word]
    if not word.isdecimal() or int(word) == 0:
        raise UsageError(f"--header must be yes, no or a row number from 1, not {given!r}.")
    return int(word)
