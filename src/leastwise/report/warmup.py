"""The view of `warmup`'s result."""

from leastwise.report.document import Document
from leastwise.workflow.warming import Warmup


def document(done: Warmup) -> Document:
    took = f"{len(done.seconds)} steps took {sum(done.seconds.values()):.0f} s."
    return Document("The kernels are compiled and cached", took, [])
