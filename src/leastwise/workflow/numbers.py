"""Numbers in messages: few digits, thousands set apart, and an exponent only at extremes."""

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
