"""The runs and the candidates as their files have them, and the next runs in the same form."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from optmlm.cli.flags import Dialect, refuse
from optmlm.cli.io import headers, totals
from optmlm.cli.io.categories import warn_of_near_duplicates
from optmlm.cli.io.output import write_table
from optmlm.cli.io.tables import NoRowsError, Role, Table
from optmlm.cli.io.typed_columns import ColumnReader
from optmlm.config import DataTable
from optmlm.decision.experiments.history import FAILED, names_in, names_runs
from optmlm.decision.plan.columns import spelling
from optmlm.errors import InputError
from optmlm.preprocessing import folded
from optmlm.preprocessing.kinds import written_kind


class Files:
    def __init__(
        self,
        runs: Path | None,
        dialect: Dialect,
        candidates: Path | None,
        own: Dialect,
        data: DataTable,
        decide: Mapping[str, Any],
    ) -> None:
        if not data.target:
            raise InputError('Name the outcome in the plan: write [data], then target = "NAME".')
        if data.weight or data.group or data.bounds:
            raise InputError("suggest takes no weight, group or bounds. Remove them from [data].")
        if candidates is None:
            refuse("needs --candidates", candidates_dialect=own)
        role = Role("--candidates-", (), dialect.separator, dialect.decimal)
        self.runs = None if runs is None else Table(runs, dialect)
        self.offered = None if candidates is None else Table(candidates, own, role)
        self.first, limited = self.runs or self.offered, names_in(decide)
        self.header = self.first.columns if self.first else limited
        if self.runs:
            self.targets = list(map(self.runs.column, data.target))
            for name in [*data.ignore, *data.id, *data.text]:
                if not (self.offered and self.offered.has(name)):
                    self.runs.column(name)
        else:
            self.targets = [spelling(name, self.header) or name for name in data.target]
            self.header = list(dict.fromkeys([*self.header, *self.targets]))
        others = [*self.targets, *data.ignore, *data.id, headers.ROW_NAMES]
        self.cells = {self.offered: pd.concat(self.offered.chunks())} if self.offered else {}
        with suppress(NoRowsError):
            self.cells |= {self.runs: pd.concat(self.runs.chunks())} if self.runs else {}
        for name in (name for name in self.header if not spelling(name, limited)):
            columns = [cells[t.column(name)] for t, cells in self.cells.items() if t.has(name)]
            others += [name] * names_runs(name, columns)
        self.inputs = [name for name in self.header if not spelling(name, others)]
        self.kinds = {name: "category" for name in self.inputs if spelling(name, data.text)}
        self.pool = self.offered and self._typed(self.offered, self.cells[self.offered], [])
        self.X, self.y = pd.DataFrame(columns=self.inputs), pd.DataFrame(columns=self.targets)
        if self.runs and self.runs in self.cells:
            self._read_runs(self.runs, self.cells[self.runs])

    def write(self, batch: pd.DataFrame, path: Path | None) -> None:
        """With the columns, the separator and the decimal mark of the runs."""
        table = batch.reindex(columns=self.header).astype(object)
        for name in (name for name in self.header if name not in (*self.inputs, *self.targets)):
            if self.offered and self.offered.has(name):
                table[name] = self.cells[self.offered][self.offered.column(name)]
        separator, decimal = self.first.notation if self.first else (",", ".")
        if path is not None and path.suffix.lower() in (".xlsx", ".parquet"):
            table = table.infer_objects()
        else:
            table = table.map(lambda cell: _written(cell, decimal))
        write_table([table], path, separator)

    def _read_runs(self, table: Table, cells: pd.DataFrame) -> None:
        failed = cells[self.targets].map(folded) == FAILED
        cells[self.targets] = cells[self.targets].mask(failed, "")
        values = self._typed(table, cells, self.targets)
        self.X, self.y = values[self.inputs], values[self.targets].astype(object)
        self.y = self.y.mask(failed.loc[values.index], FAILED)

    def _typed(self, table: Table, cells: pd.DataFrame, targets: list[str]) -> pd.DataFrame:
        table.require(self.inputs)
        for name in self.inputs:
            kind = self.kinds.setdefault(name, written_kind(cells[table.column(name)]))
            if kind in ("empty", "quantity"):
                problem = "is empty" if kind == "empty" else "has units in its cells"
                raise InputError(
                    f"{table.source}: column {name!r} {problem}. Fix it, or pass --ignore."
                )
        kinds = {name: self.kinds[name] for name in self.inputs} | dict.fromkeys(targets, "number")
        values, faults = ColumnReader(table).typed(cells, kinds)
        table.refuse(faults)
        numbers = values[[name for name, kind in kinds.items() if kind == "number"]]
        values = values.loc[
            totals.without_totals(numbers, totals.summary_rows(cells), table.source)
        ]
        for name in self.inputs:
            for line in values.index[values[name].isna()]:
                raise table.refusal(line, name, "the value is missing")
            if kinds[name] == "category":
                warn_of_near_duplicates(values[name], f"in column {name!r}")
        return values.astype({n: k for n, k in kinds.items() if k in ("category", "boolean")})


def _written(cell: Any, decimal: str) -> Any:
    if not isinstance(cell, float) or pd.isna(cell):
        return cell
    return repr(float(cell)).removesuffix(".0").replace(".", decimal)
