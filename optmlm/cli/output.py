"""The one way out for tables."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from optmlm.errors import InputError
from optmlm.files import replacing


def require_writable(output: Path | None, *inputs: Path | None) -> None:
    """Find out before the work, and never write over an input."""
    if output is None:
        return
    if not output.absolute().parent.is_dir():
        raise InputError(f"Cannot write {output}: the folder {output.parent} does not exist.")
    if output.is_file() and any(
        each and each.exists() and output.samefile(each) for each in inputs
    ):
        raise InputError(f"{output} is also an input. Write to another file.")


def records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """For JSON, which has neither NaN nor infinity: both become null."""
    plain = table.astype(object).where(table.notna() & ~table.isin([-np.inf, np.inf]), None)
    return list(plain.to_dict("records"))


def write_table(chunks: Iterable[pd.DataFrame], path: Path | None) -> None:
    """CSV, to standard output or to a file that appears only when it is whole."""
    if path is None or str(path) == "-":
        _write_csv(chunks, sys.stdout)
        return
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        _write_csv(chunks, file)


def _write_csv(chunks: Iterable[pd.DataFrame], file: IO[str]) -> None:
    for number, chunk in enumerate(chunks):
        chunk.to_csv(file, header=number == 0, index=False, lineterminator="\n")
