from leastwise.cli.console import Console
from leastwise.cli.options import ModelFile, Report


def show(model: ModelFile, console: Console, report: Report = None) -> None:
    """Describe a saved model in full."""
    from leastwise import workflow
    from leastwise.tables.write import check_destination

    check_destination(report, [model])
    found = workflow.show(model)
    if report:
        found.write_report(report)
    console.show(found, full=True)
