"""The decorators that compile Python to machine code, with a disk cache that is never stale."""

import contextlib
import functools
import gc
import hashlib
import logging
import re
import signal
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile

Function = TypeVar("Function", bound=Callable[..., Any])

_SOURCE_ROOT = Path(__file__).parents[2]
_IMPORT = re.compile(r"^from (leastwise[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


@functools.cache
def _digest_and_imports(path: Path) -> tuple[bytes, list[Path]]:
    source = path.read_text(encoding="utf-8")
    imported = []
    for module, names in _IMPORT.findall(source):
        place = _SOURCE_ROOT.joinpath(*module.split("."))
        if place.is_dir():
            imported += [place / "__init__.py", *(place / f"{name}.py" for name in re.findall(r"\w+", names))]
        else:
            imported.append(place.with_suffix(".py"))
    return hashlib.sha256(source.encode()).digest(), [file for file in imported if file.exists()]


@functools.cache
def _source_stamp(path: Path) -> bytes:
    """A hash of a module and of all that it imports from this package, directly or not.

    Numba hashes the defining file alone, and so would go on running a callee that was edited elsewhere.
    """
    reached = [path]
    for file in reached:
        reached += [other for other in dict.fromkeys(_digest_and_imports(file)[1]) if other not in reached]
    digests = b"".join(_digest_and_imports(file)[0] for file in reached)
    return hashlib.sha256(digests + bytes([bool(numba.config.BOUNDSCHECK)])).digest()


class _CacheFiles(IndexDataCacheFile):
    def save(self, key: Any, data: Any) -> None:
        # Numba numbers its data files, so two processes that compile different signatures at once
        # can claim one number, and later run each other's code. A name made from the key cannot clash.
        name = self._data_name(int(hashlib.sha256(repr(key).encode()).hexdigest()[:15], 16))
        with contextlib.suppress(OSError):  # a full disk costs a later compilation, not this fit
            self._save_data(name, data)
            self._save_index({**self._load_index(), key: name})


class _Cache(FunctionCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = _source_stamp(Path(function.__code__.co_filename))
        self._cache_file = _CacheFiles(self._cache_path, self._impl.filename_base, stamp)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        found = super().load_overload(sig, target_context)
        if found is None:
            logging.getLogger("leastwise.compute").info("Compiling %s", self._py_func.__qualname__)
        return found


def _compiled(function: Function, *, reorder: bool, **options: bool) -> Any:
    # Fast-math is always stated, because a callee otherwise inherits that of its first caller.
    fastmath = {"reassoc", "contract"} if reorder else False
    return numba.njit(
        function, nogil=True, error_model="numpy", fastmath=fastmath, no_cfunc_wrapper=True, **options
    )


@contextlib.contextmanager
def _undisturbed() -> Iterator[None]:
    """Hold back the garbage collector and Ctrl-C while a kernel compiles.

    Collections would take a tenth of the time. An interrupt that lands in one of LLVM's callbacks is
    swallowed there, and leaves the kernel without its code.
    """
    with contextlib.ExitStack() as after:
        if gc.isenabled():
            after.callback(gc.enable)
            gc.disable()
        if threading.current_thread() is threading.main_thread() and callable(
            signal.getsignal(signal.SIGINT)
        ):
            pressed: list[int] = []
            after.callback(lambda: signal.raise_signal(signal.SIGINT) if pressed else None)
            usual = signal.signal(signal.SIGINT, lambda number, _: pressed.append(number))
            after.callback(signal.signal, signal.SIGINT, usual)
        yield


def _cached(dispatcher: Any) -> Any:
    dispatcher.compile = _undisturbed()(dispatcher.compile)
    if "<" not in dispatcher.__qualname__:
        # Pickle by name. Numba would send the bytecode, which another process then compiles, uncached.
        dispatcher.__reduce_ex__ = lambda protocol: dispatcher.__qualname__
    with contextlib.suppress(RuntimeError, OSError):  # no writable folder: compile in each process
        dispatcher._cache = _Cache(dispatcher.py_func)
    return dispatcher


def kernel(function: Function) -> Function:
    """Compile on first call, with IEEE arithmetic as written. Releases the GIL and checks no bounds."""
    return cast(Function, _cached(_compiled(function, reorder=False)))


def summing_kernel(function: Function) -> Function:
    """A kernel whose sums may be reordered and fused, so that they vectorise. NaN keeps its meaning."""
    return cast(Function, _cached(_compiled(function, reorder=True)))


def inline(function: Function) -> Function:
    """A helper that only kernels can call, and that is always inlined. It may take and return tiles."""
    return cast(Function, _compiled(function, reorder=False, forceinline=True, no_cpython_wrapper=True))
