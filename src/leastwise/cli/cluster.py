from typing import Annotated, Any

import typer

from leastwise.cli.console import Console
from leastwise.cli.options import NoReport, Report, Tables
from leastwise.cli.result_files import ModelOutput, ResultFiles, TableOutput


def cluster(
    data: Tables,
    console: Console,
    reading: Any,
    large: Any,
    seed: int,
    k: Annotated[str, typer.Option("--k", "-k", metavar="auto|N", help="The number of clusters.")] = "auto",
    output: TableOutput = None,
    model: ModelOutput = None,
    report: Report = None,
    no_report: NoReport = False,
) -> None:
    """Find groups of similar rows. Writes the rows with their cluster, a model and an HTML report."""
    files = ResultFiles(data, "clusters", output, model, report, no_report)
    from leastwise import workflow

    found = workflow.cluster(
        data, k, output=console.rows_go_to(files.table), reading=reading, seed=seed, **large
    )
    files.deliver(console, found)
