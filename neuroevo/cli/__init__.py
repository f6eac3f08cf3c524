"""The `neuroevo` command. Commands import what they need when run, so that help is instant."""

import functools
import io
import logging
import os
import signal
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import typer

from neuroevo.cli import checking, comparing, inspecting, reproducing, training, watching
from neuroevo.errors import summary_of

app = typer.Typer(
    help="Evolve neural controllers on Gymnasium envs, and compare them fairly with deep RL.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _without_traceback(command: Callable[..., None]) -> Callable[..., None]:
    """Typer would take an env's EOFError for the user's giving up, and its BrokenPipeError for a closed pager."""

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        try:
            command(**arguments)
        except typer.Exit:
            raise
        except Exception as error:
            if os.environ.get("NEUROEVO_TRACEBACK") or (isinstance(error, BrokenPipeError) and _was_printing(error)):
                raise
            is_about_a_file = isinstance(error, OSError) and error.filename and not hasattr(error, "__notes__")
            print(f"Error: {error if is_about_a_file else summary_of(error)}", file=sys.stderr)
            raise typer.Exit(2) from None

    return run


def _was_printing(error: BaseException) -> bool:
    *_, (frame, _) = traceback.walk_tb(error.__traceback__)
    return frame.f_globals.get("__name__", "").startswith(("neuroevo.cli", "rich."))


_COMMANDS: dict[str, Callable[..., None]] = {
    "train": training.train,
    "evaluate": inspecting.evaluate,
    "compare": comparing.compare,
    "reproduce": reproducing.reproduce,
    "watch": watching.watch,
    "play": watching.play,
    "draw": watching.draw,
    "plot": watching.plot,
    "export": inspecting.export,
    "check": checking.check,
    "list": inspecting.list_choices,
}
for _name, _command in _COMMANDS.items():
    app.command(_name)(_without_traceback(_command))


class _CompileNotice(logging.Handler):
    """Says once why nothing seems to be happening."""

    def emit(self, record: logging.LogRecord) -> None:
        print("Compiling. This takes some seconds, and is kept for next time.", file=sys.stderr)
        self.setLevel(logging.CRITICAL)


def main() -> None:
    sys.path.append(str(Path.cwd()))  # So that `module:Id` finds a module in this folder.
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # A scheduler's stop saves, like Ctrl-C.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A label may not fit the terminal's encoding.
    compiler_log = logging.getLogger("gym_compiled.jit")
    compiler_log.setLevel(logging.INFO)
    compiler_log.addHandler(_CompileNotice())
    compiler_log.propagate = False
    app()
