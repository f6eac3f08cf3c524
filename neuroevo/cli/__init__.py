"""The `neuroevo` command. Commands import what they need when run, so that help is instant."""

import io
import logging
import signal
import sys
from pathlib import Path

import typer

from neuroevo.cli import comparing, inspecting, reproducing, training, watching
from neuroevo.errors import UsageError

app = typer.Typer(
    help="Evolve neural controllers on Gymnasium envs, and compare them fairly with deep RL.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(training.train)
app.command()(inspecting.evaluate)
app.command()(comparing.compare)
app.command()(reproducing.reproduce)
app.command()(watching.watch)
app.command()(watching.play)
app.command()(watching.draw)
app.command()(inspecting.export)
app.command("list")(inspecting.list_choices)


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
    try:
        app()
    except (UsageError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
