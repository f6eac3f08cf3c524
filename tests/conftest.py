import gc
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

os.environ["SDL_VIDEODRIVER"] = "dummy"
os.environ["PYTHONPATH"] = str(Path(__file__).parent)  # Lets subprocesses import `toy_envs`.
# A shell's background job ignores Ctrl-C, as would its subprocesses, and the tests that send it would never end.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_finish():
    """Numba makes many objects as it compiles, and each full collection would go through all of torch's too."""
    gc.freeze()
    gc.set_threshold(50_000)


@pytest.fixture(autouse=True)
def jobs_in_this_process(request, monkeypatch):
    """A comparison's workers take seconds to import and load what this process already has."""
    if not request.node.get_closest_marker("workers"):
        monkeypatch.setattr("neuroevo.experiments.workers.can_start_workers", lambda: False)


@pytest.fixture(autouse=True)
def unrendered_reports(request, monkeypatch):
    """A comparison's figures are still built. Rendering them takes half a second each."""
    if not request.node.get_closest_marker("figures"):
        monkeypatch.setattr("neuroevo.reports.report.save_figure", lambda figure, stem: "")


@pytest.fixture
def python(tmp_path):
    """Run a new Python in the test's folder, and return the finished process."""

    def run(*arguments, check=True, **environment):
        result = subprocess.run(
            [sys.executable, *map(str, arguments)],
            cwd=tmp_path,
            env=os.environ | environment,
            capture_output=True,
            text=True,
        )
        assert not check or result.returncode == 0, result.stderr
        return result

    return run


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Run `neuroevo ...` in this process, and return its exit code, output and errors."""
    import logging
    import shlex

    from neuroevo.cli import main

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    monkeypatch.setattr(logging.getLogger("gym_compiled.jit"), "handlers", [])

    def run(command):
        monkeypatch.setattr(sys, "argv", ["neuroevo", *shlex.split(command)])
        with pytest.raises(SystemExit) as exit:
            main()
        return exit.value.code, *capsys.readouterr()

    return run
