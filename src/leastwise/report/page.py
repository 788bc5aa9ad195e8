"""A document as one HTML page that loads nothing and runs nothing."""

import functools
import html
from collections.abc import Sequence
from itertools import groupby
from typing import Any

import jinja2

import leastwise
from leastwise.report.document import Block, Document, Picture
from leastwise.tables.write import printable


def _runs(blocks: Sequence[Block]) -> list[tuple[str, list[Block]]]:
    """Neighbouring blocks of one kind, which the page lays out together."""

    def kind(block: Block) -> str:
        return block.size if isinstance(block, Picture) else type(block).__name__

    return [(name, list(run)) for name, run in groupby(blocks, kind)]


def _image(picture: Picture) -> str:
    from leastwise.report.pictures import image_address

    return image_address(picture)


def _spelled_out(value: Any) -> Any:
    """Marks that reorder text could disguise a name, so they are shown as codes, like all control codes."""
    return "\n".join(map(printable, value.split("\n"))) if type(value) is str else value


@functools.cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("leastwise.report"),
        autoescape=True,
        finalize=_spelled_out,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"runs": _runs, "image": _image, "zip": zip}
    return environment.get_template("page.html")


def page(document: Document) -> str:
    sections = [section for section in document.sections if section.blocks]
    return _template().render(document=document, sections=sections, version=leastwise.__version__)


def framed(whole_page: str) -> str:
    """A page for a notebook, in a frame that keeps its styles apart from the notebook's."""
    frame = 'sandbox title="leastwise report" style="width:100%;height:38rem;border:0"'
    return f'<iframe {frame} srcdoc="{html.escape(whole_page)}"></iframe>'
