"""Parquet files. The header counts as line 1."""

from collections.abc import Iterator, Set
from pathlib import Path
from typing import Any

import pandas as pd

from optmlm.cli.io.layout import Block, Layout, as_cell, reading
from optmlm.cli.io.numbers import are_usable
from optmlm.errors import require_extra

KEPT_BLOCKS = 20
"""So many are read as one, since a small block takes longer to check than to read."""


def parquet_blocks(path: Path, layout: Layout) -> Iterator[Block]:
    require_extra("pyarrow", "tables", "A Parquet file")
    from pyarrow import parquet, types

    pd.DataFrame().to_parquet()  # pandas now tells pyarrow its types: a period is no mere count
    with reading(path, "a Parquet file"), path.open("rb") as file:
        stored, line = parquet.ParquetFile(file), 2
        schema = stored.schema_arrow
        layout.categorical = {each.name for each in schema if types.is_dictionary(each.type)}
        yield [(1, ["" if name.startswith("__index_level_") else name for name in schema.names])]
        for batch in stored.iter_batches(layout.n_rows * (KEPT_BLOCKS if layout.is_kept else 1)):
            yield _block(batch, layout.numeric).set_axis(range(line, line + len(batch)))
            line += len(batch)


def _block(batch: Any, numeric: Set[int]) -> pd.DataFrame:
    """Arrow puts the numbers side by side, so that they are copied only once."""
    import pyarrow as pa

    plain = {
        str(j): column
        for j, column in enumerate(batch.columns)
        if j in numeric and (pa.types.is_floating(column.type) or pa.types.is_integer(column.type))
    }
    numbers = pa.table(plain).to_pandas().set_axis(list(map(int, plain)), axis=1)
    usable = {j for j, column in numbers.items() if are_usable(column)}
    texts = {j: _cells(each) for j, each in enumerate(batch.columns) if j not in usable}
    cells = pd.concat([numbers[sorted(usable)], pd.DataFrame(texts)], axis=1)
    return cells[list(range(batch.num_columns))]


def _cells(column: Any) -> pd.Series:
    if "pandas.period" in str(column.type):
        return column.to_pandas().dt.to_timestamp().map(as_cell).astype(object)
    if str(column.type).startswith(("string", "large_string", "int")):
        coded = column.cast("string").fill_null("").dictionary_encode()  # equal cells share a str
        return pd.Series(coded.dictionary.to_numpy(False)[coded.indices.to_numpy()], dtype=object)
    return pd.Series(map(as_cell, column.to_pylist()), dtype=object)
