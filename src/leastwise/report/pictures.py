"""Pictures for a page, as images that carry their own data."""

import base64
import io
import threading
import warnings
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.text import Text

from leastwise.report.document import Picture
from leastwise.tables.write import printable

INCHES = {"third": (3.3, 2.4), "half": (4.5, 3.4), "whole": (9.0, 4.5)}
_INK, _MUTED, _RULE = "#1c2430", "#566173", "#e3e7ed"
_SERIES = ["#2563b0", "#d9731a", "#23896b", "#b83d5b", "#7a5cc0", "#8a6d3b", "#3aa6c4", "#6b7686"]
_STYLE: Any = {
    "axes.edgecolor": "#b9c0cb",
    "axes.axisbelow": True,
    "axes.grid": True,
    "axes.labelcolor": _MUTED,
    "axes.prop_cycle": matplotlib.cycler(color=_SERIES),  # type: ignore[attr-defined]
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.family": "sans-serif",
    # Text is measured in the widest of these, which Matplotlib ships, so no label is cut off in another.
    "font.sans-serif": ["DejaVu Sans"],
    "font.size": 9,
    "grid.color": _RULE,
    "legend.frameon": False,
    "svg.fonttype": "none",  # the browser has glyphs for every script
    "svg.hashsalt": "leastwise",
    "text.color": _INK,
    "text.parse_math": False,  # "$" in a column's name is a dollar
    "text.usetex": False,
    "xtick.color": _MUTED,
    "xtick.major.size": 0,
    "ytick.color": _MUTED,
    "ytick.major.size": 0,
}
_PAGE_FONTS = b"Inter, system-ui, 'Segoe UI', Helvetica, Arial, 'DejaVu Sans'"
_drawing = threading.Lock()  # Matplotlib's settings are shared by all threads


def image_address(picture: Picture) -> str:
    """The picture as a data: address. A browser runs no script in an image, and loads nothing for it."""
    out = io.BytesIO()
    with _drawing, matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings(
            "ignore", "Glyph .* missing|Matplotlib currently does not support|constrained_layout"
        )
        figure = Figure(INCHES[picture.size], layout="constrained")
        picture.draw(figure.add_subplot(projection=picture.projection))
        for label in figure.findobj(Text):  # a control code would make the file invalid XML
            label.set_text("\n".join(map(printable, label.get_text().split("\n"))))
        figure.savefig(out, format="svg", dpi=170, transparent=True, metadata={"Date": None, "Creator": None})
    svg = out.getvalue().replace(b"'DejaVu Sans'", _PAGE_FONTS)
    return f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}"
