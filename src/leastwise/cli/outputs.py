"""Where a command writes its model and its report."""

from collections.abc import Sequence
from pathlib import Path

from leastwise.errors import UsageError

_OUR_PAGE = b'<meta name="generator" content="leastwise">'
_NOT_MODELS = {".csv", ".tsv", ".parquet", ".json", ".jsonl", ".html", ".htm"}


def _holds_something_else(path: Path, mark: bytes) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return mark not in file.read(1000)


def named_after(data: str | None) -> str:
    """The name of a file without its endings, or of a folder; nothing for standard input."""
    if data is None or data == "-":
        return ""
    path = Path(data)
    return path.resolve().name if path.is_dir() else Path(path.name.removesuffix(".gz")).stem


def model_and_report(
    inputs: Sequence[str | None], output: str | None, report: str | None, no_report: bool
) -> tuple[Path, Path | None]:
    """By default NAME.lw, after the first input, in the current folder; and NAME.html beside the model.

    Both are checked before any work is done. A page that leastwise did not write is replaced only if named.
    """
    from leastwise.tables.write import check_destination

    if "-" in (output, report) or "" in (output, report):
        raise UsageError("The model and the report are files. Name them, or use --json for standard output.")
    if report and no_report:
        raise UsageError("Give --report or --no-report, not both.")
    model = Path(output or f"{named_after(inputs[0]) or 'model'}.lw")
    check_destination(model, inputs)
    if model.suffix.lower() in _NOT_MODELS:
        raise UsageError(
            f"-o names the model file, such as {model.stem}.lw, and {model} does not look like one."
        )
    if no_report or (report is None and model.exists() and not model.is_file()):
        return model, None
    page = Path(report) if report else model.with_name(f"{model.name.removesuffix('.lw')}.html")
    check_destination(page, inputs)
    if page.resolve() == model.resolve():
        raise UsageError("The model and the report need different names.")
    if report is None and _holds_something_else(page, _OUR_PAGE):
        raise UsageError(f"{page} exists and is not a leastwise report. Use --report FILE, or --no-report.")
    return model, page
