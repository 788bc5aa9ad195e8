from typing import Annotated, Any

import typer

from leastwise.cli.console import Console
from leastwise.cli.options import Cost, Keep, ModelFile, Tables, Threshold


def predict(
    model: ModelFile,
    data: Tables,
    console: Console,
    reading: Any,
    large: Any,
    output: Annotated[
        str | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="Write here (.csv, .parquet, .jsonl), not to the screen."
        ),
    ] = None,
    keep: Keep = None,
    interval: Annotated[
        float | None,
        typer.Option(
            metavar="0.9", help="Add low and high, which hold the true value in this share of rows."
        ),
    ] = None,
    threshold: Threshold = None,
    cost: Cost = None,
) -> None:
    """Apply a saved model to new rows, and write one row for each, in order."""
    from leastwise import workflow
    from leastwise.tables.findings import counted

    to_file = output not in (None, "-")
    found = workflow.predict(
        model,
        data,
        output=console.rows_go_to(output),
        keep=keep or (),
        interval=interval,
        threshold=threshold,
        cost=cost,
        reading=reading,
        **large,
    )
    console.remarks(found)
    if to_file:
        console.note(f"Wrote {counted(len(found), 'row')} to {output}.")
    if console.as_json:
        console.show(found)
