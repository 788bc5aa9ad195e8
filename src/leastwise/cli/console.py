"""Results go to standard output; progress, notes and errors to standard error."""

import json
import logging
import sys
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from leastwise.workflow.result import Result

_WIDTH_IN_A_PIPE = 120


class Console:
    """One run's output. A command asks for it by having a parameter named `console`."""

    def __init__(self, as_json: bool = False) -> None:
        self.as_json = as_json
        self._bar: Any = None
        self._said: set[str] = set()
        self._is_printing_rows = False

    def rows_go_to(self, output: str | None) -> str | None:
        """Where a command should write its rows: to a file, to "-", or nowhere if JSON takes their place."""
        if output not in (None, "-"):
            return output
        self._is_printing_rows = sys.stdout.isatty() and not self.as_json  # a bar would overwrite them
        return None if self.as_json else "-"

    def note(self, text: str) -> None:
        """Say something on standard error, once."""
        from leastwise.tables.write import printable

        if text not in self._said:
            self._said.add(text)
            print("\n".join(map(printable, text.split("\n"))), file=sys.stderr, flush=True)

    def progress(self, doing: str, done: float | None) -> None:
        """The workflow's `Progress`. Only a terminal shows it, and it leaves no trace there."""
        if not sys.stderr.isatty() or self._is_printing_rows:
            return
        from leastwise.tables.write import printable

        if self._bar is None:
            self._bar = _progress_bar()
        total = None if done is None else 1.0
        self._bar.update(self._bar.task_ids[0], description=printable(doing), completed=done, total=total)

    def end_progress(self) -> None:
        if self._bar is not None:
            self._bar.stop()
            self._bar = None

    def remarks(self, result: "Result") -> None:
        self.end_progress()
        for remark in result.remarks():
            self.note(remark)

    def show(self, result: "Result", full: bool = False) -> None:
        """Print a result as text or JSON. With `full`, text includes the sections of detail."""
        self.end_progress()
        if self.as_json:
            print(json.dumps(result.to_dict(), indent=2, allow_nan=False))
            return
        import rich.console

        from leastwise.report import terminal

        screen = rich.console.Console(
            width=None if sys.stdout.isatty() else _WIDTH_IN_A_PIPE, highlight=False
        )
        terminal.write(screen, result.document(), full)


class CompileNote(logging.Handler):
    """Explains the wait when the compute layer logs that a kernel was not in the cache."""

    def __init__(self, console: Console) -> None:
        super().__init__()
        self.console = console

    def emit(self, record: logging.LogRecord) -> None:
        self.console.note(
            "Compiling kernels for this processor. This happens once; later runs start quickly."
        )


def _progress_bar() -> Any:
    import rich.console
    from rich import progress

    bar = progress.Progress(
        progress.SpinnerColumn(),
        progress.BarColumn(24),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.description}", markup=False),
        console=rich.console.Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        refresh_per_second=5,
    )
    bar.add_task("", total=None)
    bar.start()
    return bar
