"""The options that mean the same in every command."""

from typing import Annotated, Any

import typer

_READING, _LARGE, _COMMON = "Reading the table", "Large data", "Every command"


def _reading(flag: str, metavar: str | None, text: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=text, rich_help_panel=_READING, show_default=False)


Data = Annotated[
    str,
    typer.Argument(metavar="DATA", help="A CSV, Parquet, Excel or JSON Lines file, or - for standard input."),
]
Tables = Annotated[
    list[str],
    typer.Argument(
        metavar="DATA...",
        help="A CSV, Parquet, Excel or JSON Lines file, several, a folder of them, or - for standard input.",
    ),
]
ModelFile = Annotated[str, typer.Argument(metavar="MODEL", help="A model file (.lw).")]
Keep = Annotated[
    list[str] | None,
    typer.Option("--keep", metavar="COLS", help="Copy these columns to the output, exactly as written."),
]
Threshold = Annotated[
    float | None,
    typer.Option(metavar="P", help="Predict the positive class when its probability is at least this."),
]
Cost = Annotated[
    str | None,
    typer.Option(
        metavar="fn=5,fp=1", help="Set the threshold from the costs of a miss and of a false alarm."
    ),
]
Report = Annotated[str | None, typer.Option("--report", metavar="FILE", help="Write the HTML report here.")]

NoReport = Annotated[bool, typer.Option("--no-report", help="Write no HTML report.")]
Weight = Annotated[str | None, typer.Option(metavar="COL", help="A column of row weights.")]
LabelMap = Annotated[
    list[str] | None,
    typer.Option(metavar="OLD=NEW", help="Read a label of the scored file as one that the model knows."),
]

Text = str | None
Columns = list[str] | None

# One for each field of ReadOptions.
READING: dict[str, Any] = {
    "separator": Annotated[Text, _reading("--separator", "CHAR", "A character, or tab, spaces or none.")],
    "quote": Annotated[Text, _reading("--quote", "CHAR", "A character, or none if quotes are plain text.")],
    "header": Annotated[Text, _reading("--header", "yes|no|ROW", "Whether, or where, the names are given.")],
    "decimal": Annotated[Text, _reading("--decimal", ".|,", "The decimal mark.")],
    "day_first": Annotated[
        bool | None, _reading("--day-first/--month-first", None, "How to read 01/02/2024.")
    ],
    "na": Annotated[Columns, _reading("--na", "[COL=]VALUE", "Another spelling of a missing value.")],
    "encoding": Annotated[Text, _reading("--encoding", "NAME", "Of text that is not UTF-8, such as cp1252.")],
    "sheet": Annotated[Text, _reading("--sheet", "NAME|N", "The sheet of a workbook.")],
    "categorical": Annotated[Columns, _reading("--categorical", "COLS", "Read these as categories.")],
    "text": Annotated[Columns, _reading("--text", "COLS", "Read these as free text.")],
    "numeric": Annotated[Columns, _reading("--numeric", "COLS", "Read these as numbers.")],
    "drop": Annotated[Columns, _reading("--drop", "COLS", "Leave these columns out.")],
}


def _large(metavar: str, text: str, **limits: Any) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel=_LARGE, **limits)


# The keywords of a command that can stream.
LARGE: dict[str, Any] = {
    "memory": Annotated[Text, _large("1GB", "Stream a table that needs more memory than this.")],
    "scheduler": Annotated[Text, _large("ADDRESS", "Work on this Dask cluster, which must see the files.")],
    "workers": Annotated[
        int | None, _large("N", "Start a local Dask cluster of this many processes.", min=1)
    ],
}

# Each with its default.
COMMON: dict[str, tuple[Any, Any]] = {
    "json": (
        Annotated[bool, typer.Option("--json", help="Print the result as JSON.", rich_help_panel=_COMMON)],
        False,
    ),
    "seed": (
        Annotated[
            int,
            typer.Option(
                min=0,
                max=2**32 - 1,
                metavar="N",
                help="Seed for all random choices.",
                rich_help_panel=_COMMON,
            ),
        ],
        0,
    ),
    "threads": (
        Annotated[
            int | None,
            typer.Option(min=1, metavar="N", help="Use at most this many cores.", rich_help_panel=_COMMON),
        ],
        None,
    ),
}
