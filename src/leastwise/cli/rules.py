from typing import Annotated, Any

import typer

from leastwise.cli.console import Console
from leastwise.cli.options import NoReport, Report
from leastwise.cli.result_files import ResultFiles, TableOutput


def rules(
    data: Annotated[
        str, typer.Argument(metavar="DATA", help="One basket a line, a table of 0 and 1, or one item a row.")
    ],
    console: Console,
    reading: Any,
    basket: Annotated[
        list[str] | None, typer.Option(metavar="COLS", help="With one item a row: what names its basket.")
    ] = None,
    item: Annotated[str | None, typer.Option(metavar="COL", help="With one item a row: the item.")] = None,
    min_support: Annotated[
        float | None,
        typer.Option(
            metavar="0.01", help="The least share of baskets that hold a rule or, above 1, their count."
        ),
    ] = None,
    min_confidence: Annotated[float, typer.Option(metavar="0.5", help="The least confidence.")] = 0.0,
    max_len: Annotated[int, typer.Option(metavar="N", help="The most items in a rule.")] = 4,
    sort: Annotated[
        str, typer.Option(metavar="MEASURE", help="leverage, lift, confidence or support.")
    ] = "leverage",
    top: Annotated[int, typer.Option(metavar="N", help="Show this many. The file has all.")] = 20,
    unscreened: Annotated[
        bool, typer.Option("--all", help="Keep rules that chance, large baskets or a shorter rule explain.")
    ] = False,
    output: TableOutput = None,
    report: Report = None,
    no_report: NoReport = False,
) -> None:
    """Find the items that go together in baskets. Writes the rules and an HTML report."""
    files = ResultFiles([data], "rules", output, None, report, no_report)
    from leastwise import workflow
    from leastwise.tables.write import write_table

    found = workflow.rules(
        data,
        basket=basket,
        item=item,
        min_support=min_support,
        min_confidence=min_confidence,
        max_len=max_len,
        sort=sort,
        top=top,
        screen=not unscreened,
        reading=reading,
        progress=console.progress,
    )
    if destination := console.rows_go_to(files.table):
        console.end_progress()
        write_table(found.as_text(), destination)
    files.deliver(console, found, save=False)
