"""The runs and the candidates as their files have them, and the next runs in the same form."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from optmlm.cli.console import say
from optmlm.cli.flags import Dialect, refuse
from optmlm.cli.io import headers, totals
from optmlm.cli.io.categories import warn_of_near_duplicates
from optmlm.cli.io.output import is_file, write_table
from optmlm.cli.io.tables import NoRowsError, Notation, Role, Table
from optmlm.cli.io.typed_columns import ColumnReader
from optmlm.config import DataTable
from optmlm.decision.experiments.history import FAILED, forecasts_among, names_in, names_runs
from optmlm.decision.experiments.space import Space
from optmlm.decision.plan.columns import spelling
from optmlm.decision.plan.rows import Rows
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
        self.first, self.listed = self.runs or self.offered, names_in(decide)
        self.encoding = (dialect if self.runs else own).encoding or "utf-8"
        self.header = self.first.columns if self.first else self.listed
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
        unlisted = [name for name in self.header if not spelling(name, [*self.listed, *others])]
        others += forecasts_among(unlisted, self.targets)
        for name in unlisted:
            columns = [cells[t.column(name)] for t, cells in self.cells.items() if t.has(name)]
            is_empty = bool(columns) and all(written_kind(each) == "empty" for each in columns)
            others += [name] * (is_empty or names_runs(name, columns))
        self.inputs = [name for name in self.header if not spelling(name, others)]
        self.kinds = {name: "category" for name in self.inputs if spelling(name, data.text)}
        self.pool: Any = self.offered and self._typed(self.offered, self.cells[self.offered], [])
        self.X, self.y = pd.DataFrame(columns=self.inputs), pd.DataFrame(columns=self.targets)
        if self.runs and self.runs in self.cells:
            self._read_runs(self.runs, self.cells[self.runs])

    def mention_doubts(self, space: Space) -> None:
        # A column of notes, or of another outcome, would be chosen like an input.
        if self.listed and (names := [n for n in self.inputs if not spelling(n, self.listed)]):
            say(
                f"Inputs that the plan does not list: {', '.join(map(repr, names))}. Pass --ignore "
                "for any that you cannot choose."
            )
        for name, levels in space.levels.items():
            warn_of_near_duplicates(pd.Index(levels), f"in column {name!r}")
        if self.pool is not None:
            lines = self.pool.index[~space.allows(space.points(Rows(self.pool)))]
            for first in lines[:1]:
                say(f"The plan rules out {len(lines):,} candidate(s), the first at line {first}.")

    def require_no_results_in(self, path: Path | None) -> None:
        """An earlier output may have been filled in since, and not be among the runs."""
        if not (is_file(path) and path.is_file()):
            return
        found, known = np.empty(0), self.y.apply(pd.to_numeric, errors="coerce").to_numpy(float)
        with suppress(InputError):  # then it is no table of runs
            table = Table(path, Dialect(encoding=self.encoding))
            cells, names = pd.concat(table.chunks()), list(filter(table.has, self.targets))
            found = table.numbers(cells, names, lenient=True).to_numpy()
        if not all(np.isclose(value, known).any() for value in found[np.isfinite(found)]):
            raise InputError(
                f"{path} holds outcomes that are not among the runs. Add them to the runs, or "
                "write to another file."
            )

    def labels(self, batch: pd.DataFrame) -> pd.DataFrame:
        """What else the candidates' file says of these runs, such as their names."""
        if not self.offered:
            return batch[[]]
        cells = self.cells[self.offered].loc[batch.index]
        return cells.loc[:, [not spelling(name, [*batch, *self.targets]) for name in cells]]

    def write(self, batch: pd.DataFrame, path: Path | None) -> None:
        """With the columns and the notation of the runs."""
        table, labels = batch.reindex(columns=self.header).astype(object), self.labels(batch)
        for name in self.header:
            if own := spelling(name, list(labels)):
                table[name] = labels[own]
        notation = self.first.notation if self.first else Notation(self.header)
        suffix = path.suffix.lower() if path else ""
        if suffix in (".xlsx", ".parquet"):
            table = table.infer_objects()
        else:
            for name in self.inputs:
                form = notation.decimal, name in notation.percentages
                table[name] = [_written(cell, *form) for cell in table[name]]
        if suffix != ".parquet":  # a column without a name keeps its place
            table = table.reindex(
                columns=[*notation.header, *table.columns.difference(notation.header, sort=False)]
            )
        try:
            write_table([table], path, notation.separator, self.encoding)
        except UnicodeEncodeError as error:
            text = error.object[error.start : error.end]
            raise InputError(f"{self.encoding} has no {text!r}. Save the runs as UTF-8.") from error

    def _read_runs(self, table: Table, cells: pd.DataFrame) -> None:
        cells = cells.drop(headers.empty_rows(cells[self.inputs + self.targets]))  # only numbered
        if cells.empty:
            return
        failed = cells[self.targets].map(folded) == FAILED
        cells[self.targets] = cells[self.targets].mask(failed, "")
        values = self._typed(table, cells, self.targets)
        self.X, self.y = values[self.inputs], values[self.targets].astype(object)
        self.y = self.y.mask(failed.loc[values.index], FAILED)

    def _typed(self, table: Table, cells: pd.DataFrame, targets: list[str]) -> pd.DataFrame:
        for name in (n for n in self.inputs if not (table.has(n) or spelling(n, self.listed))):
            raise InputError(f"{table.source} has no column {name!r}. Add it, or pass --ignore.")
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
        remedy = f"Fix the cell. For a run that gave no result, write {FAILED}."
        table.refuse(faults, remedy if faults.keys() & set(targets) else None)
        numbers = values[[name for name, kind in kinds.items() if kind == "number"]]
        values = values.loc[
            totals.without_totals(numbers, totals.summary_rows(cells), table.source)
        ]
        for name in self.inputs:
            for line in values.index[values[name].isna()]:
                remedy = (
                    "" if spelling(name, self.listed) else ", or pass --ignore if it is no input"
                )
                raise InputError(
                    f"{table.place(line, name)}: the value is missing. Fill it in{remedy}."
                )
        return values.astype({n: k for n, k in kinds.items() if k in ("category", "boolean")})


def _written(cell: Any, decimal: str, as_percentage: bool) -> Any:
    if as_percentage:
        return f"{100 * cell:.14g}%".replace(".", decimal)
    if not isinstance(cell, float) or pd.isna(cell):
        return cell
    return repr(float(cell)).removesuffix(".0").replace(".", decimal)
