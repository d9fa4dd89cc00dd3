"""Parquet files. The header counts as line 1."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from optmlm.cli.io.layout import Block, Layout, as_cell, reading
from optmlm.cli.io.numbers import are_usable
from optmlm.errors import require_extra


def parquet_blocks(path: Path, layout: Layout) -> Iterator[Block]:
    require_extra("pyarrow", "tables", "A Parquet file")
    from pyarrow import parquet, types

    pd.DataFrame().to_parquet()  # pandas now tells pyarrow its types: a period is no mere count
    with reading(path, "a Parquet file"), path.open("rb") as file:
        stored, line = parquet.ParquetFile(file), 2
        schema = stored.schema_arrow
        layout.categorical = {each.name for each in schema if types.is_dictionary(each.type)}
        yield [(1, ["" if name.startswith("__index_level_") else name for name in schema.names])]
        for batch in stored.iter_batches(layout.n_rows):
            columns = {j: _cells(each, j in layout.numeric) for j, each in enumerate(batch.columns)}
            yield pd.DataFrame(columns).set_axis(range(line, line + len(batch)))
            line += len(batch)


def _cells(column: Any, numeric: bool) -> pd.Series:
    if "pandas.period" in str(column.type):
        return column.to_pandas().dt.to_timestamp().map(as_cell).astype(object)
    if numeric and are_usable(values := column.to_pandas()):
        return values
    if str(column.type).startswith(("string", "large_string", "int")):
        return pd.Series(column.cast("string").fill_null("").to_numpy(False), dtype=object)
    return pd.Series(map(as_cell, column.to_pylist()), dtype=object)
