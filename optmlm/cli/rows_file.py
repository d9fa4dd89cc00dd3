"""The rows of `optmlm optimize --rows`, whose cells stay as typed."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from optmlm.cli.flags import Dialect
from optmlm.cli.io.tables import Role, Table
from optmlm.cli.io.totals import summary_rows, without_totals
from optmlm.cli.io.typed_columns import ColumnReader
from optmlm.decision.plan.rows import Rows


class RowsFile(Rows):
    def __init__(self, path: Path, own: Dialect, shared: Dialect, X: pd.DataFrame) -> None:
        """The training table's separator and decimal mark apply here too, where they fit."""
        own = replace(own, date_order=own.date_order or shared.date_order)
        self.file = Table(path, own, Role("--rows-", (), shared.separator, shared.decimal))
        self.source, self.reader = self.file.source, ColumnReader(self.file)
        cells = pd.concat(self.file.chunks())
        numeric = list(filter(self.file.has, X.select_dtypes("number")))
        numbers = self.file.numbers(cells, numeric, lenient=True)
        super().__init__(cells.loc[without_totals(numbers, summary_rows(cells), self.source)])

    def typed(self, name: str, kind: str) -> pd.Series:
        cells = self.cells(name)
        values, faults = self.reader.typed(cells.to_frame(), {str(cells.name): kind})
        self.file.refuse(faults)
        return values.iloc[:, 0]

    def place(self, row: int, name: str) -> str:
        return str(self.file.place(self.table.index[row], str(self.cells(name).name)))

    def as_written(self, decisions: pd.DataFrame, path: Path | None) -> pd.DataFrame:
        """In a format that has types, what was read as numbers is written as numbers."""
        if path is None or path.suffix.lower() not in (".xlsx", ".parquet"):
            return decisions
        numbers = {self.cells(n).name: v for n, v in self.known.items() if v.dtype.kind == "f"}
        return decisions.assign(**numbers)
