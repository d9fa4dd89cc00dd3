"""The program: its verbs and its entry point."""

import signal
import sys
from importlib import import_module
from typing import Annotated

import typer

from optmlm.cli.console import guarded
from optmlm.cli.settings import with_flags
from optmlm.version import __version__

VERBS = (
    "demo fit predict evaluate optimize show explain export compare transduce locate solvers init"
)

app = typer.Typer(no_args_is_help=True, add_completion=False, rich_markup_mode=None)


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"optmlm {__version__}")
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Predictions as optimization problems that you can read, edit, export and solve.

    Tables go to standard output as CSV, and messages to standard error. The exit status is 0 for
    success, 1 for a failed solve and 2 for bad input.
    """


def run() -> None:
    """The entry point. A request to stop unwinds as an interrupt does, so drafts are removed."""
    for request in (each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP")):
        if signal.getsignal(request) is signal.SIG_DFL:  # nohup keeps its say
            signal.signal(request, signal.default_int_handler)
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    app(prog_name="optmlm")


for name in VERBS.split():
    verb = getattr(import_module(f"optmlm.cli.commands.{name}"), name)
    app.command()(with_flags(guarded()(verb)))
