from typing import Annotated, Any

import typer

from leastwise.cli.console import Console
from leastwise.cli.options import Keep, NoReport, Report, Tables
from leastwise.cli.result_files import ModelOutput, ResultFiles, TableOutput


def reduce(
    data: Tables,
    console: Console,
    reading: Any,
    large: Any,
    seed: int,
    components: Annotated[int | None, typer.Option(metavar="N", help="Keep this many components.")] = None,
    variance: Annotated[
        float | None, typer.Option(metavar="0.9", help="Keep enough to explain this share of the variance.")
    ] = None,
    no_scale: Annotated[
        bool, typer.Option("--no-scale", help="Do not standardise numbers, since they share a unit.")
    ] = False,
    keep: Keep = None,
    output: TableOutput = None,
    model: ModelOutput = None,
    report: Report = None,
    no_report: NoReport = False,
) -> None:
    """Replace the columns with a few principal components. Writes the scores, a model and an HTML report."""
    files = ResultFiles(data, "scores", output, model, report, no_report)
    from leastwise import workflow

    found = workflow.reduce(
        data,
        components,
        variance=variance,
        scale=not no_scale,
        keep=keep or (),
        reading=reading,
        seed=seed,
        output=console.rows_go_to(files.table),
        **large,
    )
    files.deliver(console, found)
