"""Delimited text. pandas reads it, and a block that gives it trouble is read row by row."""

import csv
import re
import sys
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, MutableSequence, Set
from functools import partial
from io import BytesIO, StringIO
from itertools import chain, islice, pairwise, zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from packaging.version import Version

from optmlm.cli.flags import Dialect
from optmlm.cli.io.layout import BareNA, Block, Layout, Row, decoding
from optmlm.cli.io.numbers import are_usable, evident_mark
from optmlm.errors import InputError
from optmlm.parallel import run_tasks

SEPARATORS = "\t;|,"  # where two fit equally well, the comma is more likely part of the cells
SAMPLE_LINES, MOST_CHARACTERS = 200, 2**25
PIECE_BYTES = 2**21
# Before 3.1, pandas' default may miss a float's last digit.
EXACT_FLOATS = {"float_precision": "round_trip"} if Version(pd.__version__) < Version("3.1") else {}
MARK = "\ufeff"
"""It can stand for quotes, since no line that is read has one of its own."""


def delimited_blocks(
    path: Path, dialect: Dialect, layout: Layout, likely_separator: str | None
) -> Iterator[Block]:
    piped = str(path) == "-"
    with decoding(layout, dialect.encoding) as codec:
        target = sys.stdin.fileno() if piped else path
        file = open(target, encoding=codec, newline="", closefd=not piped)  # noqa: SIM115

    def read(size: int = 0) -> str:
        """So many characters, and then the rest of a line."""
        with decoding(layout, dialect.encoding):
            text = file.read(size)
            text += file.readline()
            if "\0" in text:
                raise UnicodeError
        return text.replace(MARK, "")

    with file:
        yield from _blocks(read, dialect, layout, likely_separator)


def _blocks(
    read: Callable[..., str], dialect: Dialect, layout: Layout, likely_separator: str | None
) -> Iterator[Block]:
    source, lines = layout.source, iter(read, "")
    sample, named = list(islice(lines, SAMPLE_LINES)), dialect.separator
    likely = _named_separator(likely_separator) if likely_separator else ""
    chosen = _best_separator(sample, likely) if named is None else _named_separator(named)
    layout.starts_with_quotes = all(line.startswith('"') for line in sample if line.strip())
    # Only a file that pads its quoted cells loses its leading spaces.
    padded = chosen == " " or any(f'{chosen} "' in line for line in sample)
    layout.separator, form = chosen, {"delimiter": chosen, "skipinitialspace": padded}
    held = deque(sample)  # the lines that are read to find the header, and are in no block yet
    yield _rows(chain(sample, _recorded(lines, held)), 1, form, source)
    line = layout.first_line
    held, quoted = deque(islice(held, line - 1, None)), _quoted_columns(sample, line, form)
    mean_length, separator = sum(map(len, held)) / max(len(held), 1), re.escape(chosen)
    quoted_na = re.compile(rf'"NA"(?<![^{separator} \r\n]"NA")(?![^{separator}\r\n])')

    def take(n_lines: int) -> str:
        """About so many. To split a file into lines takes half as long as to parse it."""
        top = [held.popleft() for _ in range(min(n_lines, len(held)))]
        size = min(int((n_lines - len(top) - 1) * mean_length), MOST_CHARACTERS)
        text = "".join(top) + (read(size) if n_lines > len(top) else "")
        return quoted_na.sub(f'"NA{MARK}"', text) if quoted else text

    while text := take(layout.n_rows):
        n_lines = text.count("\n") + (text[-1] not in "\r\n")
        n_lines += len(re.findall(r"\r(?!\n)", text)) if "\r" in text else 0
        mean_length = len(text) / n_lines
        try:
            cells = _typed(text, n_lines, form, layout, layout.numeric)
        except (ValueError, OverflowError):
            onward = chain(StringIO(text, newline=""), iter(lambda: take(1), ""))
            rows = list(islice(_rows(onward, line, form, source), n_lines))
            yield [(n, [_unmarked(c, j in quoted) for j, c in enumerate(row)]) for n, row in rows]
            line = rows[-1][0] + 1 + len(re.findall(r"\r\n?|\n", " ".join(rows[-1][1])))
        else:
            if quoted and "NA" in text:
                for j in cells.columns[cells.dtypes == "object"]:
                    cells[j] = pd.Series(
                        [_unmarked(c, j in quoted) for c in cells[j]], dtype=object
                    )
            yield cells.set_axis(cells.index + line)
            line += n_lines


def _recorded(lines: Iterable[str], record: MutableSequence[str]) -> Iterator[str]:
    for text in lines:
        record.append(text)
        yield text


def _typed(text: str, n_lines: int, form: Any, layout: Layout, numeric: Set[int]) -> pd.DataFrame:
    if not layout.usual_mark and ("." in text or "," in text):
        numeric = set()  # the cells must show which mark is the decimal one
    if form["skipinitialspace"]:  # pandas would not skip it after a lone carriage return
        text = text.replace("\r ", "\n ")
    parse = partial(
        pd.read_csv,
        header=None,
        decimal=layout.decimal or ".",
        dtype={j: object for j in range(layout.width) if j not in numeric},
        na_values={j: [""] for j in numeric},
        keep_default_na=False,
        skip_blank_lines=False,
        low_memory=False,
        **form | EXACT_FLOATS,
    )
    pieces = _pieces(text.encode())
    parts = list(run_tasks(parse, pieces, 1)) if len(pieces) > 1 else [parse(pieces[0])]
    if sum(map(len, parts)) != n_lines or any(part.shape[1] != layout.width for part in parts):
        raise ValueError("A row has another width, or several lines.")
    cells = pd.concat(parts, ignore_index=True) if len(parts) > 1 else parts[0]
    if words := {j for j in numeric if not are_usable(cells[j])}:
        cells = _typed(text, n_lines, form, layout, numeric - words)
        if not layout.decimal and evident_mark(cells[list(words)].to_numpy().flat):
            raise ValueError("These numbers may show another decimal mark, for every column.")
    return cells


def _pieces(data: bytes) -> list[BytesIO]:
    """Of whole lines, to be parsed on several cores."""
    places = np.linspace(0, len(data), 2 * (len(data) // (2 * PIECE_BYTES)) + 1, dtype=int)[1:-1]
    ends = sorted({0, len(data), *(data.find(b"\n", place) + 1 for place in places)})
    return [BytesIO(data[start:end]) for start, end in pairwise(ends)]


def _rows(lines: Iterable[str], line: int, form: Any, source: str) -> Iterator[Row]:
    record: list[str] = []

    def recorded() -> Iterator[str]:
        yield from _recorded(lines, record)
        record.append("")

    try:
        for cells in csv.reader(recorded(), **form):
            if len(record) > 1:  # a stray quote would swallow the next lines, or all the rest
                list(csv.reader(record, strict=True, **form))
            yield line, cells
            line += len(record)
            record.clear()
    except csv.Error as error:
        problem = str(error).replace("unexpected end of data", "a quote is never closed")
        raise InputError(f"{source}, line {line}: {problem}. Check the quotes there.") from error


def _quoted_columns(sample: list[str], first_line: int, form: Any) -> set[int]:
    """Those with all their text in quotes, as R writes it. There a bare NA is a missing value."""
    header, rows = "".join(sample[: first_line - 1][-1:]), "".join(sample[first_line - 1 :])
    if '"' not in header + rows:
        return set()
    skeleton = re.sub(r'("[^"]*(?:"|$))+', MARK, rows).splitlines()
    columns = zip_longest(*csv.reader(skeleton, **form), fillvalue="")
    usual = {MARK} if header.startswith('"') else set()  # for a column with only NA so far
    return {j for j, cells in enumerate(columns) if {*cells, *usual} - {"", "NA"} == {MARK}}


def _unmarked(cell: str, is_quoted_column: bool) -> str:
    return BareNA(cell) if cell == "NA" and is_quoted_column else cell.removesuffix(MARK)


def _named_separator(name: str) -> str:
    separator = {"tab": "\t", r"\t": "\t", "space": " "}.get(name, name)
    if len(separator) != 1 or separator in '"\r\n':
        raise InputError(f"A separator must be one character, 'tab' or 'space', not {name!r}.")
    return separator


def _best_separator(sample: list[str], likely: str) -> str:
    """The one that splits the most lines into the same number of cells."""

    def agreeing_lines(separator: str) -> int:
        try:
            widths = Counter(len(row) for row in csv.reader(sample, delimiter=separator) if row)
        except csv.Error:
            return 0
        split = [count for width, count in widths.items() if width > 1]
        return max(split) if 2 * sum(split) >= widths[1] and split else 0

    best = max(likely.strip(" ") + SEPARATORS, key=agreeing_lines)
    data = [line.strip() for line in sample if line.strip() and line[0] not in "#%"]
    text = "\n".join(data)
    decimal_commas = best == "," and not re.search(r"(?<!\d),|,(?!\d)|^.*,", text)
    if (not agreeing_lines(best) or decimal_commas) and _are_spaced(data):
        return " "
    return best if agreeing_lines(best) else ","


def _are_spaced(lines: list[str]) -> bool:
    """Text has spaces too, so the first line must have some, and nearly all the rest as many."""
    try:
        first, *rest = map(len, csv.reader(lines, delimiter=" ", skipinitialspace=True))
    except (csv.Error, ValueError):
        return False
    usual, count = Counter(rest or [first]).most_common(1)[0]
    return usual > 1 and (first > 1 or lines[0][0] == '"') and count >= 0.8 * len(rest)
