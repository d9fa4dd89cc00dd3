"""Dates as people write them, turned into ISO 8601."""

from datetime import datetime

import pandas as pd

from optmlm.cli.console import say
from optmlm.cli.io.tables import Table
from optmlm.errors import InputError
from optmlm.preprocessing.notation import (
    DATE_IN_EITHER_ORDER,
    DATE_IN_ONE_ORDER,
    ISO_DATE,
    is_missing,
)

ORDERS = {"dmy": "day first", "mdy": "month first"}


class DateReader:
    """One column's dates. Whether the day or the month is first is never guessed."""

    def __init__(self, table: Table) -> None:
        self._table, self._order = table, table.date_order

    def read(self, cells: pd.Series) -> tuple[pd.Series, str | None]:
        """ISO text, or None where there is no date, and the first fault."""
        distinct = cells.drop_duplicates().str.strip()
        is_iso = distinct.str.fullmatch(ISO_DATE)
        others = distinct[~is_iso]
        if fault := self._settle_order(others):
            raise InputError(f"{fault} Pass {self._table.flag}date-order dmy or mdy.")
        iso = distinct.where(is_iso, others.map(self._iso))
        valid = pd.to_datetime(iso, format="ISO8601", utc=True, errors="coerce").notna()
        found = dict(zip(cells[distinct.index][valid], iso[valid], strict=True))
        if bad := [line for line, cell in distinct[~valid].items() if not is_missing(cell)]:
            place = self._table.place(bad[0], str(cells.name))
            order = f" with the {ORDERS[self._order]}" if self._order else ""
            fault = f"{place}: {distinct[bad[0]]!r} is not a date{order}."
        return cells.map(found).astype(object), fault

    def _settle_order(self, cells: pd.Series) -> str | None:
        doubt = None
        for line, cell in cells.items() if self._order is None else ():
            if (parts := DATE_IN_EITHER_ORDER.fullmatch(cell)) and int(parts[1]) != int(parts[2]):
                place = f"{self._table.place(line, str(cells.name))}: {cell!r}"
                if max(int(parts[1]), int(parts[2])) > 12:
                    self._order = "dmy" if int(parts[1]) > 12 else "mdy"
                    say(f"{place} has the {ORDERS[self._order]}, so the whole column is read so.")
                    return None
                doubt = doubt or f"{place} may have the day or the month first."
        return doubt

    def _iso(self, cell: str) -> str | None:
        try:
            if parts := DATE_IN_EITHER_ORDER.fullmatch(cell):
                form = "%m %d" if self._order == "mdy" else "%d %m"
                year = "%Y" if len(parts[3]) == 4 else "%y"
                day = datetime.strptime(" ".join(parts.groups()[:3]), f"{form} {year}").date()
                cell = f"{day}{parts['time'] or ''}"
            return pd.Timestamp(cell).isoformat() if DATE_IN_ONE_ORDER.fullmatch(cell) else None
        except ValueError:
            return None
