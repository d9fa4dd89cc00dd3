"""Messages, progress bars and exit statuses."""

import gc
import json
import sys
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import typer

from optmlm._utils import progress
from optmlm.errors import OptmlmError, SolveError

FAILED_SOLVE, BAD_INPUT = 1, 2
SOLVED = {"optimal", "locally_optimal"}


def printable(text: object) -> str:
    """Control characters spelt out, so that a cell cannot steer the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in str(text))


def say(message: str) -> None:
    if progress.bars.cache_info().currsize:
        progress.bars().console.print(printable(message))  # above the bars
    else:
        typer.echo(printable(message), err=True)


def show(text: str = "") -> None:
    typer.echo(printable(text))


def show_json(report: Any) -> None:
    typer.echo(json.dumps(report, indent=2, allow_nan=False))


def show_table(headings: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    from rich.table import Column, Table

    table = Table(*(Column(each, overflow="fold") for each in headings), box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(f"{v:.6g}" if isinstance(v, float) else printable(v) for v in row))
    console = progress.rich_console(stderr=False)
    console.width = console.width if console.is_terminal else 200
    console.print(table)


def require_solved(statuses: Iterable[str]) -> None:
    """Called once the statuses are written, to set the exit status."""
    counts = Counter(statuses)
    if counts.keys() - SOLVED:
        tally = ", ".join(f"{count} {status}" for status, count in counts.items())
        raise SolveError(f"Not everything was solved: {tally}. See the status.")


def _failure(message: str, status: int = BAD_INPUT) -> typer.Exit:
    say(f"Error: {message}")
    return typer.Exit(status)


@contextmanager
def importing() -> Iterator[None]:
    """Modules last as long as the process, so the garbage collector need never search them."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


@contextmanager
def guarded() -> Iterator[None]:
    """Progress bars, and one plain message for each warning and error."""
    try:
        with warnings.catch_warnings(), progress.reporting_to(progress.bar):
            warnings.showwarning = lambda message, *_, **__: say(f"Warning: {message}")
            yield
            sys.stdout.flush()
    except OptmlmError as error:
        status = FAILED_SOLVE if isinstance(error, SolveError) else BAD_INPUT
        raise _failure(str(error), status) from error
    except BrokenPipeError:
        raise  # Typer ends quietly
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        raise _failure(f"{place}{error.strerror or error}.") from error
    except MemoryError as error:
        raise _failure("There is not enough memory. Use fewer rows or reference points.") from error
