from typing import Annotated, Any

import typer

from leastwise.cli.console import Console


def warmup(
    console: Console,
    everything: Annotated[
        bool, typer.Option("--all", help="Also for float32, Fortran-ordered and sparse arrays.")
    ] = False,
) -> Any:
    """Compile the kernels ahead of time, for an image or a cluster."""
    from leastwise import workflow

    return workflow.warmup(everything=everything, progress=console.progress)
