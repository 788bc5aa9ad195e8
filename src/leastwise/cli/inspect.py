from typing import Any

from leastwise.cli.options import Data


def inspect(data: Data, reading: Any) -> Any:
    """Show how a table is read: each column's type and values, and each guess."""
    from leastwise import workflow

    return workflow.inspect(data, reading=reading)
