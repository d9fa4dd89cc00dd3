"""What stands around a table's rows: titles, the header, notes and empty rows."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from optmlm.cli.io.layout import Layout, Row
from optmlm.preprocessing.notation import is_numeral

ROW_NAMES = "row.names"
CREDIT = re.compile(r"\s*(# |(sources?|notes?|quelle|fonte|fuente) ?:\s)", re.IGNORECASE)
REMARK = re.compile(r"\s*(```|[*#©†]\s*[^\W\d]|[^\W\d][\w ]*:\s|(\S+\s+){3}\S)")


def find_header(sample: list[Row], layout: Layout, is_first: bool) -> tuple[int, list[str]]:
    """The header's position in the sample, and its names."""
    n_comments = next((i for i, (_, cells) in enumerate(sample) if not is_comment(cells[0])), 0)
    if n_comments and layout.separator == " " and not is_first:
        last = [cell for cell in sample[n_comments - 1][1] if cell not in ("#", "%", "")]
        if len(last) == _width(first := sample[n_comments][1]) and is_numeral(first[0]):
            return n_comments - 1, last  # as NumPy writes it
        return n_comments, first
    if _has_row_names(sample, layout):
        return 0, [ROW_NAMES, *sample[0][1]]
    position = 0 if is_first else _header_position(sample)
    return position, sample[position][1]


def is_comment(text: str) -> bool:
    return text.startswith(("#", "%"))


def _width(cells: list[str]) -> int:
    return 1 + max(position for position, cell in enumerate(cells) if cell.strip())


def _has_row_names(sample: list[Row], layout: Layout) -> bool:
    """R's write.table gives their column no name. Among commas, an extra cell is more likely a
    decimal comma, so there the row names must be in quotes."""
    names, *rows = (cells for _, cells in sample)
    return (
        layout.separator != ""
        and (layout.starts_with_quotes or (layout.separator != "," and len(names) > 1))
        and {len(cells) for cells in rows} == {_width(names) + 1} == {len(names) + 1}
        and any(cells[-1].strip() for cells in rows)
        and len({cells[0] for cells in rows}) == len(rows)
        and (layout.starts_with_quotes or any(map(is_numeral, rows[0])))
    )


def _header_position(sample: list[Row]) -> int:
    """The first row that is as wide as most are. What stands above it is a title."""
    widths = [_width(cells) - 1 for _, cells in sample]
    counts = Counter(widths)
    usual = max(counts, key=lambda width: (counts[width], width))

    def could_be_header(position: int) -> bool:
        cells = sample[position][1]
        n_named = sum(1 for cell in cells if cell.strip())
        return widths[position] >= usual or (len(cells) > usual and 2 * n_named > usual + 1)

    position = next(filter(could_be_header, range(len(sample))))
    # Numbers are no header: the row above is one, and the rows are too wide for it.
    numbers = sum(map(is_numeral, sample[position][1]))
    return position - 1 if position and numbers > usual and widths[position - 1] else position


def empty_rows(cells: pd.DataFrame) -> pd.Index:
    rows = np.arange(len(cells))
    is_text = cells.dtypes == np.dtype(object)
    for position in is_text.sort_values().index:  # numbers rule rows out fastest
        column = cells[position].to_numpy()[rows]
        empty = [not cell.strip() for cell in column] if is_text[position] else np.isnan(column)
        rows = rows[empty]
        if not len(rows):
            break
    return cells.index[rows]


def remarks(cells: pd.DataFrame, header: Sequence[str]) -> dict[int, str]:
    """By line, what each row is that holds a note, or the header again."""
    if cells.shape[1] < 2 or cells[0].dtype != object:
        return {}
    first = cells[0]
    alone = first[empty_rows(cells.iloc[:, 1:])]
    notes = [line for line, cell in alone.items() if REMARK.match(cell) or CREDIT.match(cell)]
    if CREDIT.match(first.iloc[-1]) and len(empty_rows(cells.iloc[-1:, -1:])):
        notes.append(first.index[-1])
    again = cells[first.to_numpy() == header[0]]
    repeats = again.index[(again == list(header)).all(axis=1)]
    return dict.fromkeys(notes, "a note") | dict.fromkeys(repeats, "the header again")
