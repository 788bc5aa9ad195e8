import gc
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import leastwise
from leastwise.compute.kernel import _undisturbed

CALLEE = "from leastwise.compute.kernel import kernel\n\n@kernel\ndef inner():\n    return {}\n"
CALLER = """\
from leastwise.compute.callee import inner
from leastwise.compute.kernel import kernel

@kernel
def outer():
    return inner()
"""
REPORT = "from leastwise.compute.caller import outer; print(outer(), sum(outer.stats.cache_hits.values()))"


@pytest.fixture
def package(tmp_path):
    """A copy of the package with two more kernels, of which one calls the other across files."""
    copy = tmp_path / "leastwise"
    shutil.copytree(Path(leastwise.__file__).parent, copy, ignore=shutil.ignore_patterns("__pycache__"))
    (copy / "compute" / "callee.py").write_text(CALLEE.format(1))
    (copy / "compute" / "caller.py").write_text(CALLER)
    return copy


def run(package, code=REPORT, **variables):
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"} | variables
    command = [sys.executable, "-B", "-c", code]
    return subprocess.check_output(command, cwd=package.parent, env=environment, text=True).split()


def test_the_cache_is_used_until_a_callee_in_another_file_changes(package):
    assert run(package) == ["1", "0"]
    assert run(package) == ["1", "1"]
    (package / "compute" / "callee.py").write_text(CALLEE.format(2))
    assert run(package) == ["2", "0"]


@pytest.mark.skipif(sys.platform != "linux", reason="sets the user's cache by its Linux name")
def test_a_read_only_install_caches_elsewhere_or_not_at_all(package, tmp_path):
    blocked = package / "compute" / "__pycache__"
    blocked.touch()  # a file in place of the folder stops even root
    assert run(package, XDG_CACHE_HOME=str(blocked)) == ["1", "0"]
    assert [run(package, XDG_CACHE_HOME=str(tmp_path / "home"))[1] for _ in range(2)] == ["0", "1"]


def test_importing_the_package_loads_no_heavy_library(package):
    code = "import sys, leastwise; print(*{'numba', 'numpy', 'polars', 'sklearn'} & set(sys.modules))"
    assert run(package, code) == []


def test_ctrl_c_waits_for_the_compiler_and_is_then_delivered():
    usual, steps = signal.signal(signal.SIGINT, signal.default_int_handler), []
    try:
        with pytest.raises(KeyboardInterrupt), _undisturbed():
            signal.raise_signal(signal.SIGINT)
            steps.append("compiled")
        assert steps == ["compiled"]
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
        assert gc.isenabled()
    finally:
        signal.signal(signal.SIGINT, usual)
