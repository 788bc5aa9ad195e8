"""Working out the separator of delimited text from its first lines."""

import re
from collections import Counter

from leastwise.tables.header import is_value
from leastwise.tables.options import SEPARATORS, SPACES, ReadOptions
from leastwise.tables.schema import Schema
from leastwise.tables.strict import Dialect
from leastwise.tables.tokenise import is_comment, records

_CANDIDATES = ",;\t|"
_SNIFFED_CHARACTERS = 20_000
_DECLARATION = re.compile(r'"?sep=(.)"?[,;\t]*[\r\n]', re.IGNORECASE | re.ASCII)


def separator_name(separator: str) -> str:
    return next((name for name, character in SEPARATORS.items() if character == separator), repr(separator))


def choose_dialect(head: str, options: ReadOptions, schema: Schema | None) -> Dialect:
    quote = '"' if options.quote is None else options.quote
    if options.separator is not None:
        return Dialect(options.separator, quote)
    if (declared := _DECLARATION.match(head)) and declared[1].isascii():
        return Dialect(declared[1], quote)
    lines = [line for line in re.split("\r\n?|\n", head) if line.strip() and not is_comment([line])]
    sample = "\n".join(lines[:200] or [head]).replace("\0", "")
    # A few rows say little, so the training file's separator stands if it gives the training file's shape.
    if schema and schema.separator is not None:
        width, share = _shape(_rows(sample, Dialect(schema.separator, quote)))
        if width in schema.positions and width > 1 and share > 0.5:
            return Dialect(schema.separator, quote)
        if (
            1 in schema.positions
            and not schema.headed
            and (not schema.separator or schema.separator not in sample)
        ):
            return Dialect("", quote)
    if _is_one_column(lines[:200]):
        return Dialect("", quote)
    dialect = _sniffed(sample, quote, may_change_quote=options.quote is None)
    return Dialect(SPACES, quote) if _is_spaced(sample, dialect) else dialect


def _is_one_column(lines: list[str]) -> bool:
    """Whether one word heads lines whose commas are decimal marks, or the uneven commas of prose."""
    if len(lines) < 2 or not re.fullmatch(r"[^\W\d][\w.-]*", lines[0].strip()):
        return False
    if all(re.fullmatch(r"\s*-?[0-9.]+(,[0-9]+)?\s*", line) for line in lines[1:]):
        return True
    commas = Counter(line.count(",") for line in lines[1:])
    return max(commas.values()) < 0.8 * commas.total() and not re.search(r",\S|\t", "\n".join(lines))


def _sniffed(sample: str, quote: str, may_change_quote: bool) -> Dialect:
    present = [separator for separator in _CANDIDATES if separator in sample]
    shapes = {separator: _shape(_rows(sample, Dialect(separator, quote))) for separator in present}
    even = [separator for separator, (width, share) in shapes.items() if width > 1 and share == 1]
    single_quoted = may_change_quote and re.search(f"(?m)(^|[{_CANDIDATES}])'.*'([{_CANDIDATES}]|$)", sample)
    if "\t" in even:  # tabs are seldom part of a text
        even = ["\t"]
    if len(even) == 1 and not single_quoted:
        return Dialect(even[0], quote)
    splitting = even or [separator for separator, (width, _) in shapes.items() if width > 1]
    if not splitting:
        return Dialect("", quote)
    from clevercsv import Sniffer

    cut = sample.rfind("\n", 0, _SNIFFED_CHARACTERS) if len(sample) > _SNIFFED_CHARACTERS else -1
    sniffed = Sniffer().detect(sample[: cut if cut > 0 else _SNIFFED_CHARACTERS], delimiters=splitting)
    if sniffed and sniffed.delimiter in splitting:
        return Dialect(sniffed.delimiter, "'" if single_quoted and sniffed.quotechar == "'" else quote)
    return Dialect(max(splitting, key=lambda separator: shapes[separator][::-1]), quote)


def _rows(sample: str, dialect: Dialect) -> list[list[str]]:
    return list(records(sample, dialect, strict=False))


def _shape(rows: list[list[str]]) -> tuple[int, float]:
    """The commonest number of cells in a row, and the share of rows that have it."""
    counts = Counter(map(len, rows))
    width = max(counts, key=lambda width: (counts[width], width), default=0)
    return width, counts[width] / max(1, len(rows))


def _is_spaced(sample: str, dialect: Dialect) -> bool:
    """Whether runs of spaces cut the lines into more columns than `dialect` does, with numbers in them."""
    if dialect.separator and not re.search(r"\S  +\S", sample):
        return False
    rows = _rows(sample, dialect._replace(separator=SPACES))
    width, share = _shape(rows)
    if dialect.separator:
        other_width, other_share = _shape(_rows(sample, dialect))
        before_a_label = dialect.separator == "\t" and other_width == 2
        if width <= other_width or not (before_a_label or other_share < share == 1):
            return False
    one_word_header = width > 1 and len(rows[0]) == 1 == sum(len(row) != width for row in rows)
    if width <= 1 or share < 0.7 or one_word_header:
        return False
    columns = zip(*(row for row in rows if len(row) == width), strict=True)
    return any(2 * sum(map(is_value, column)) >= len(column) for column in columns)
