"""The files of a command whose main result is a table: that table, perhaps a model, and a report."""

import re
from pathlib import Path
from typing import Annotated, Any

import typer

from leastwise.cli.console import Console
from leastwise.cli.outputs import model_and_report, named_after
from leastwise.errors import UsageError

_OUR_HEADERS = {
    "clusters": rb"cluster,distance$",
    "scores": rb"\bPC\d+$",
    "rules": rb"^antecedent,.*,p_value$",
}

TableOutput = Annotated[
    str | None,
    typer.Option(
        "--output",
        "-o",
        metavar="FILE",
        help="The table to write (.csv, .parquet, .jsonl), or - for the screen.",
    ),
]
ModelOutput = Annotated[
    str | None,
    typer.Option("--model", metavar="FILE.lw", help="The model file. By default, beside the table."),
]


class ResultFiles:
    """By default NAME-`kind`.csv in the current folder, and the others beside it. All are checked now."""

    def __init__(
        self,
        data: list[str],
        kind: str,
        output: str | None,
        model: str | None,
        report: str | None,
        no_report: bool,
    ) -> None:
        from leastwise.tables.write import check_destination

        usual = f"{named_after(data[0]) or 'data'}-{kind}.csv"
        self.table = output or usual
        if Path(self.table).suffix.lower() in (".lw", ".html"):
            raise UsageError(f"-o names the table, such as {usual}. Other files have --model and --report.")
        if model is not None and Path(model).suffix != ".lw":
            raise UsageError(f"--model names a model file, which ends in .lw, and {model!r} does not.")
        check_destination(self.table, data)
        if not output and Path(usual).is_file():
            with Path(usual).open("rb") as file:
                if not re.search(_OUR_HEADERS[kind], file.readline()):
                    raise UsageError(f"{usual} exists, and leastwise did not write it. Name a file with -o.")
        beside = _stem(self.table if Path(self.table).suffix else usual)
        self.model, self.report = model_and_report(data, model or f"{beside}.lw", report, no_report)
        if self.report and self.report.resolve() == Path(self.table).resolve():
            raise UsageError("The table and the report need different names.")

    def deliver(self, console: Console, result: Any, *, save: bool = True) -> None:
        """Write the other files, and print the result unless the table has taken its place."""
        import leastwise

        console.progress("Writing the results", None)
        written: list[Any] = [] if self.table == "-" else [self.table]
        if save:
            leastwise.save(result, self.model)
            written.append(self.model)
        if self.report is not None:
            result.write_report(self.report)
            written.append(self.report)
        console.remarks(result)
        if self.table != "-" or console.as_json:
            console.show(result)
        if written:
            console.note(f"\nWrote {', '.join(map(str, written))}.")


def _stem(name: str) -> Path:
    path = Path(name.removesuffix(".gz"))
    return path.parent / path.stem
