"""Numbers as a reader wants them: few digits, thousands set apart, and an exponent only at extremes."""

import math


def figure(value: float, digits: int = 3) -> str:
    """At least `digits` significant digits, and all of those before the point. NaN is a dash."""
    if math.isnan(value):
        return "–"
    if math.isinf(value):
        return "∞" if value > 0 else "-∞"
    if value == 0:
        return "0"
    power = int(f"{value:.{digits - 1}e}".partition("e")[2])
    if not -5 < power < 12:
        return f"{value:.{digits - 1}e}"
    return f"{value:,.{max(0, digits - 1 - power)}f}"


def percent(share: float, decimals: int = 1) -> str:
    """A share that is not quite 0 or 1 gets the decimals that it needs to show this."""
    if not math.isfinite(share):
        return "–"
    while decimals < 4 and share not in (0, 1) and round(100 * share, decimals) in (0, 100):
        decimals += 1
    return f"{100 * share:,.{decimals}f}%"


def p_value(p: float) -> str:
    return "–" if math.isnan(p) else "<0.001" if p < 0.001 else f"{p:.3f}"
