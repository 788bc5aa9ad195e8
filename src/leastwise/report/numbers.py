"""Numbers as a reader wants them."""

import math

from leastwise.workflow.numbers import figure as figure


def percent(share: float, decimals: int = 1) -> str:
    """A share that is not quite 0 or 1 gets the decimals that it needs to show this."""
    if not math.isfinite(share):
        return "–"
    while decimals < 4 and share not in (0, 1) and round(100 * share, decimals) in (0, 100):
        decimals += 1
    return f"{100 * share:,.{decimals}f}%"


def p_value(p: float) -> str:
    return "–" if math.isnan(p) else "<0.001" if p < 0.001 else f"{p:.3f}"
