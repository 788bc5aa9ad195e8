"""Finds the commands, gives each the shared options, and turns mistakes into messages and exit codes."""

import atexit
import contextlib
import gc
import inspect
import io
import logging
import os
import pkgutil
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from importlib import import_module
from typing import Annotated, Any

import typer

import leastwise
from leastwise import cli
from leastwise.cli.console import CompileNote, Console
from leastwise.cli.options import COMMON, LARGE, READING
from leastwise.errors import DataError, UsageError

BAD_DATA, BAD_USAGE, INTERRUPTED, PIPE_CLOSED = 1, 2, 130, 141
_LISTED_FIRST = ("train", "predict", "evaluate", "show", "inspect")
_SUPPLIED = ("console", "reading", "large", "seed")


@contextlib.contextmanager
def _explained(console: Console) -> Iterator[None]:
    """Within this, warnings and compilation become notes, and a user's mistake one message."""

    def fail(message: str, status: int) -> typer.Exit:
        console.end_progress()
        console.note(message)
        return typer.Exit(status)

    kernels, note = logging.getLogger("leastwise.compute"), CompileNote(console)
    kernels.setLevel(logging.INFO)
    kernels.addHandler(note)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: console.note(f"Warning: {message}")
            yield
            sys.stdout.flush()
    except UsageError as error:
        raise fail(f"Error: {error}", BAD_USAGE) from None
    except DataError as error:
        raise fail(f"Error: {error}", BAD_DATA) from None
    except BrokenPipeError:  # the reader, such as `head`, has all that it wants
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise typer.Exit(PIPE_CLOSED) from None
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        raise fail(f"Error: {place}{error.strerror or error}.", BAD_DATA) from None
    except MemoryError:
        raise fail("Error: There is not enough memory. Set a limit, as in --memory 1GB.", BAD_DATA) from None
    except KeyboardInterrupt:
        raise fail("Interrupted.", INTERRUPTED) from None
    finally:
        kernels.removeHandler(note)
        console.end_progress()


def _limited_to(threads: int | None) -> contextlib.AbstractContextManager[Any]:
    if threads is None:
        return contextlib.nullcontext()
    os.environ["POLARS_MAX_THREADS"] = str(threads)  # read once, when Polars is first used
    from leastwise.compute.threads import using_threads

    return using_threads(threads)


def _with_shared_options(function: Callable[..., Any]) -> Callable[..., None]:
    """The function as Typer should see it. It is given those of `_SUPPLIED` that it names.

    A result that it returns is printed, after its remarks.
    """
    own = inspect.signature(function).parameters
    hints = (READING if "reading" in own else {}) | (LARGE if "large" in own else {})
    shared = {name: (hint, None) for name, hint in hints.items()} | COMMON

    def run(**given: Any) -> None:
        flags = {name: given.pop(name) for name in shared}
        console = Console(flags["json"])
        with _explained(console), _limited_to(flags["threads"]):
            supplied = {"console": console, "seed": flags["seed"]}
            if "reading" in own:
                supplied["reading"] = leastwise.ReadOptions(**{name: flags[name] for name in READING})
            if "large" in own:
                supplied["large"] = {name: flags[name] for name in LARGE} | {"progress": console.progress}
            result = function(**given, **{name: value for name, value in supplied.items() if name in own})
            if result is not None:
                console.remarks(result)
                console.show(result)

    by_name = inspect.Parameter.KEYWORD_ONLY
    parameters = [one.replace(kind=by_name) for name, one in own.items() if name not in _SUPPLIED]
    parameters += [
        inspect.Parameter(name, by_name, default=default, annotation=hint)
        for name, (hint, default) in shared.items()
    ]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {one.name: one.annotation for one in parameters}
    run.__doc__ = function.__doc__
    return run


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"leastwise {leastwise.__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    """Classical machine learning that is right by default and fast on a CPU.

    Start with: leastwise train houses.csv --target price
    """


def application() -> typer.Typer:
    app = typer.Typer(
        callback=_root,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    names = [module.name for module in pkgutil.iter_modules(cli.__path__)]
    for name in dict.fromkeys([*(name for name in _LISTED_FIRST if name in names), *names]):
        function = getattr(import_module(f"leastwise.cli.{name}"), name, None)
        if inspect.isfunction(function):
            app.command(name)(_with_shared_options(function))
    return app


def main(arguments: Sequence[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a narrow encoding must not lose a result
    if arguments is None:  # the process is ours, and collections during its imports would free nothing
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
    application()(arguments, prog_name="leastwise")
