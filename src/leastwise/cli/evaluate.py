from typing import Any

from leastwise.cli.options import Cost, LabelMap, ModelFile, Report, Tables, Threshold, Weight


def evaluate(
    model: ModelFile,
    data: Tables,
    reading: Any,
    large: Any,
    label_map: LabelMap = None,
    weight: Weight = None,
    threshold: Threshold = None,
    cost: Cost = None,
    report: Report = None,
) -> Any:
    """Score a saved model on labelled rows."""
    from leastwise import workflow
    from leastwise.tables.write import check_destination

    check_destination(report, [model, data])
    found = workflow.evaluate(
        model,
        data,
        label_map=label_map,
        weight=weight,
        threshold=threshold,
        cost=cost,
        reading=reading,
        **large,
    )
    if report:
        found.write_report(report)
    return found
