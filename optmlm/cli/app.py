"""The program: its verbs and its entry point."""

import gc
import signal
import sys
from collections.abc import Iterator, Mapping
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from optmlm.cli.console import guarded
from optmlm.cli.flags import with_flags
from optmlm.version import __version__

_FIT = "fit samples/houses.csv --target price -o houses.optmlm"
_INIT = "init samples/houses.csv --target price -o"
_QUERIES = "houses.optmlm samples/new_houses.csv"
EXAMPLES = {
    "demo": ["demo --output optmlm-demo"],
    "fit": ["fit samples/houses.csv --target price --accurate -o houses.optmlm"],
    "predict": [_FIT, f"predict {_QUERIES} --interval 0.9"],
    "evaluate": ["evaluate samples/houses.csv --target price --splits 3"],
    "optimize": [f"{_INIT} plan.toml", "optimize samples/houses.csv --config plan.toml"],
    "suggest": [f"{_INIT} plan.toml", "suggest samples/houses.csv --config plan.toml -n 3"],
    "show": [_FIT, f"show {_QUERIES} --row 0"],
    "explain": [_FIT, f"explain {_QUERIES} --row 0 --features"],
    "export": [_FIT, f"export {_QUERIES} --row 0 -o row0.lp"],
    "compare": [_FIT, f"compare {_QUERIES} --row 0"],
    "transduce": ["transduce samples/moons.csv --target label -o labels.csv"],
    "locate": ["locate samples/ranges.csv --anchors samples/anchors.csv -o fixes.csv"],
    "solvers": ["solvers --json"],
    "init": [f"{_INIT} houses.toml"],
}
"""The verbs, in the order of the help, each with commands that work in an empty folder once the
sample files are written."""
SETTINGS: dict[str, Any] = {"add_completion": False, "rich_markup_mode": None}


class _Verbs(Mapping[str, Any]):
    """Typer's commands by name. A verb is imported, and its flags are read, when it is called."""

    def __iter__(self) -> Iterator[str]:
        return iter(EXAMPLES)

    def __len__(self) -> int:
        return len(EXAMPLES)

    def __getitem__(self, name: str) -> Any:
        lines = [f"optmlm {line}" for line in EXAMPLES[name]]
        if "samples/" in lines[0]:
            lines.insert(0, "python -m optmlm.datasets")
        example = "\n  ".join(["\b\nExample:", *lines])  # \b keeps the lines from being wrapped
        verb = getattr(import_module(f"optmlm.cli.commands.{name}"), name)
        alone = typer.Typer(**SETTINGS)
        alone.command(epilog=example)(with_flags(guarded()(verb)))
        return typer.main.get_command(alone)


class _Program(TyperGroup):
    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.commands = _Verbs()  # type: ignore[assignment]


app = typer.Typer(cls=_Program, no_args_is_help=True, **SETTINGS)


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
    try:
        app(prog_name="optmlm")
    finally:
        gc.freeze()  # or Python would search every library for garbage on its way out
