"""What a table and the reader of its format tell each other."""

from collections.abc import Iterable, Iterator, Set
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime, time
from decimal import Decimal
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from optmlm.errors import InputError

Row = tuple[int, list[str]]
"""A line's number and its cells."""
Block: TypeAlias = Iterable[Row] | pd.DataFrame


@dataclass
class Layout:
    """What is known of a table so far. A format's reader yields the rows from the top, in which
    to find the header, and then blocks as this describes them: by position, indexed by line."""

    source: str
    flag: str = "--"
    """How the flags for this file start, so that a message names one that reaches it."""
    separator: str = ""
    sheet: str | None = None
    starts_with_quotes: bool = False
    """Whether the sampled lines all do."""
    decimal: str | None = None
    first_line: int = 0
    width: int = 0
    n_rows: int = 0
    is_kept: bool = False
    """Whether all the rows stay in memory, so that small blocks would save none."""
    numeric: Set[int] = frozenset()
    """The columns that may come as numbers. The others are text."""
    categorical: Set[str] = frozenset()
    """The columns that the file declares to hold categories."""
    uncomputed: dict[int, int] = field(default_factory=dict)
    """By column, the first line with a formula that has no stored value."""

    @property
    def usual_mark(self) -> str | None:
        return self.decimal or ("." if self.separator in (",", " ") else None)

    def place(self, line: int, column: str) -> str:
        return f"{self.source}, line {line}, column {column!r}"


class StoredNumber(str):
    """A cell that its file holds as a number, so that no decimal mark applies to it."""


class BareNA(str):
    """R's missing value: NA without quotes, in a column whose text has them."""


def as_cell(value: Any) -> str:
    """A stored value as a CSV file would have it."""
    if value is None or value != value:
        return ""
    if isinstance(value, float | Decimal):
        return StoredNumber(str(value).removesuffix(".0"))
    if isinstance(value, datetime) and value.tzinfo is None and value.time() == time():
        return str(value.date())
    return value.decode() if isinstance(value, bytes) else str(value)


@contextmanager
def reading(path: Path, kind: str) -> Iterator[None]:
    """One plain error for whatever a library raises about a file."""
    try:
        yield
    except (InputError, FileNotFoundError, PermissionError, MemoryError):
        raise
    except Exception as error:  # the libraries raise a dozen kinds for a damaged file
        raise InputError(f"{path} is not {kind}, or it is damaged ({error}).") from error


@contextmanager
def decoding(layout: Layout, encoding: str | None) -> Iterator[str]:
    """The codec to read the file with, and an error that names the flag for another."""
    try:
        yield encoding or "utf-8-sig"
    except LookupError as error:
        raise InputError(f"Unknown encoding {encoding!r}. Try cp1252 or utf-16.") from error
    except UnicodeError as error:
        raise InputError(
            f"{layout.source} is not {encoding or 'UTF-8'} text. Save it as UTF-8, or pass its "
            f"{layout.flag}encoding, such as cp1252 or utf-16."
        ) from error
