"""How long the command line takes to read a table, beside pandas in the same run."""

from functools import partial
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from timing import Figures, race, ratio

from optmlm.cli.flags import Dialect
from optmlm.cli.io.tables import Table
from optmlm.cli.io.training_data import training_data
from optmlm.cli.io.typed_columns import ColumnReader
from optmlm.config import DataTable


def read_as_fit_does(path: Path) -> None:
    training_data(ColumnReader(Table(path, Dialect())), DataTable(target=["y"]))


def every_figure(rows: int, folder: Path) -> Figures:
    random = np.random.default_rng(0)
    numbers = pd.DataFrame(random.normal(size=(rows, 20))).add_prefix("x").assign(y=1.5)
    mixed = numbers.assign(site=random.choice(["north", "south", "east"], rows))
    european = {"sep": ";", "decimal": ","}
    cases = [
        ("a CSV of numbers", numbers, "csv", {}),
        ("a CSV with a text column", mixed, "csv", {}),
        ("a CSV with decimal commas", numbers, "csv", european),
    ]
    if find_spec("pyarrow"):
        cases.append(("a Parquet file", numbers, "parquet", {}))
        cases.append(("a Parquet file with a text column", mixed, "parquet", {}))
    with TemporaryDirectory(dir=folder) as scratch:
        for name, table, kind, options in cases:
            path = Path(scratch, f"table.{kind}")
            getattr(table, f"to_{kind}")(path, index=False, **options)
            by_pandas = partial(getattr(pd, f"read_{kind}"), path, **options)
            times = race(7, partial(read_as_fit_does, path), by_pandas)
            yield f"reading {name}, {rows:,} rows, against pandas", ratio(*times)
