from typing import Annotated, Any

import typer

from leastwise.cli.console import Console
from leastwise.cli.options import Cost, LabelMap, NoReport, Report, Tables, Text, Threshold, Weight
from leastwise.cli.outputs import model_and_report

_MODELS = "linear, ridge, lasso, elastic-net, descent, linear-svm, bayes, tree, knn, forest, svm, mlp"


def _option(flag: str, metavar: str | None, text: str, panel: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=text, rich_help_panel=panel, show_default=False)


def _choosing(flag: str, metavar: str | None, text: str) -> Any:
    return _option(flag, metavar, text, "Choosing the model")


def _validating(flag: str, metavar: str, text: str) -> Any:
    return _option(flag, metavar, text, "Validating it")


def train(
    data: Tables,
    console: Console,
    reading: Any,
    large: Any,
    seed: int,
    target: Annotated[str, typer.Option("--target", "-t", metavar="COL", help="The column to predict.")],
    output: Annotated[
        Text,
        typer.Option(
            "--output", "-o", metavar="FILE", help="The model file. By default, NAME.lw after DATA."
        ),
    ] = None,
    report: Report = None,
    no_report: NoReport = False,
    task: Annotated[Text, typer.Option(metavar="KIND", help="regression or classification.")] = None,
    positive: Annotated[Text, typer.Option(metavar="LABEL", help="The class of interest, of two.")] = None,
    weight: Weight = None,
    threshold: Threshold = None,
    cost: Cost = None,
    model: Annotated[list[str] | None, _choosing("--model", "A,B", f"Compare only these: {_MODELS}.")] = None,
    settings: Annotated[
        list[str] | None, _choosing("--set", "KEY=VALUE", "Fix a parameter, as in max_depth=5 or svm.C=10.")
    ] = None,
    metric: Annotated[Text, _choosing("--metric", "NAME", "Choose by this, not by rmse or log_loss.")] = None,
    log_target: Annotated[bool, _choosing("--log-target", None, "Fit the logarithm of the target.")] = False,
    use_unlabelled: Annotated[
        bool, _choosing("--use-unlabelled", None, "Learn from rows with no target too.")
    ] = False,
    budget: Annotated[Text, _choosing("--budget", "60s", "Aim to finish in this time.")] = None,
    group: Annotated[
        Text, _validating("--group", "COL", "Keep rows with the same value in one fold.")
    ] = None,
    time: Annotated[Text, _validating("--time", "COL", "Predict rows only from earlier ones.")] = None,
    valid: Annotated[Text, _validating("--valid", "FILE", "Score the finished model on this table.")] = None,
    label_map: LabelMap = None,
) -> None:
    """Choose, score and check a model of one column. Writes the model and an HTML report."""
    model_path, report_path = model_and_report([*data, valid], output, report, no_report)
    console.progress("Starting", None)
    import leastwise

    trained = leastwise.train(
        data,
        target,
        model=model,
        settings=settings or (),
        task=task,
        metric=metric,
        positive=positive,
        weight=weight,
        group=group,
        time=time,
        valid=valid,
        label_map=label_map,
        log_target=log_target,
        threshold=threshold,
        cost=cost,
        use_unlabelled=use_unlabelled,
        budget=budget,
        reading=reading,
        seed=seed,
        **large,
    )
    console.progress("Writing the model and the report", 0.98)
    leastwise.save(trained, model_path)
    if report_path is not None:
        trained.write_report(report_path)
    console.remarks(trained)
    console.show(trained)
    console.note(f"\nWrote {' and '.join(str(path) for path in (model_path, report_path) if path)}.")
