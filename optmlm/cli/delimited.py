"""Delimited text as rows of cells, each with its line number."""

import csv
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain, islice
from pathlib import Path

from optmlm.errors import InputError

Row = tuple[int, list[str]]

SEPARATORS = "\t;|,"  # where two fit equally well, the comma is more likely part of the cells
SAMPLE_LINES = 200


@contextmanager
def delimited_rows(
    path: Path, source: str, separator: str | None, encoding: str | None
) -> Iterator[tuple[str, Iterator[Row]]]:
    """The separator, and the rows."""
    piped = str(path) == "-"
    try:
        file = open(  # noqa: SIM115 (it may be a file descriptor)
            sys.stdin.fileno() if piped else path,
            encoding=encoding or "utf-8",
            newline="",
            closefd=not piped,
        )
    except LookupError as error:
        raise InputError(f"Unknown --encoding {encoding!r}. Try cp1252 or utf-16.") from error
    with file:
        lines = _decoded(file, source, encoding or "UTF-8")
        sample = list(islice(lines, SAMPLE_LINES))
        chosen = _best_separator(sample) if separator is None else _named_separator(separator)
        # Only a file that pads its quoted cells loses its leading spaces.
        padded = chosen == " " or any(f'{chosen} "' in line for line in sample)
        yield chosen, _rows(chain(sample, lines), chosen, padded, source)


def _decoded(file: Iterable[str], source: str, encoding: str) -> Iterator[str]:
    advice = "Save it as UTF-8, or pass its --encoding, such as cp1252 or utf-16."
    try:
        for line in file:
            if "\0" in line:
                raise UnicodeError
            yield line.removeprefix("\ufeff")
    except UnicodeError as error:
        raise InputError(f"{source} is not {encoding} text. {advice}") from error


def _named_separator(name: str) -> str:
    separator = "\t" if name in ("tab", r"\t") else name
    if len(separator) != 1 or separator in '"\r\n':
        raise InputError(f"--separator must be one character, or 'tab', not {name!r}.")
    return separator


def _best_separator(sample: list[str]) -> str:
    """The one that splits the most lines into the same number of cells."""

    def agreeing_lines(separator: str) -> int:
        try:
            widths = Counter(len(row) for row in csv.reader(sample, delimiter=separator) if row)
        except csv.Error:
            return 0
        split = [count for width, count in widths.items() if width > 1]
        return max(split) if 2 * sum(split) >= widths[1] and split else 0

    best = max(SEPARATORS, key=agreeing_lines)
    return best if agreeing_lines(best) else ","


def _rows(lines: Iterable[str], separator: str, padded: bool, source: str) -> Iterator[Row]:
    record: list[str] = []

    def recorded() -> Iterator[str]:
        for text in lines:
            record.append(text)
            yield text
        record.append("")

    read = partial(csv.reader, delimiter=separator, skipinitialspace=padded)
    line = 1
    try:
        for cells in read(recorded()):
            if len(record) > 1:  # a stray quote would swallow the next lines, or all the rest
                list(read(record, strict=True))
            yield line, cells
            line += len(record)
            record.clear()
    except csv.Error as error:
        problem = str(error).replace("unexpected end of data", "a quote is never closed")
        raise InputError(f"{source}, line {line}: {problem}. Check the quotes there.") from error
