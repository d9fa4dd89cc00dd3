"""Reading a table, and a column's cells as numbers, whatever their dtype. NaN is missing."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from optmlm._utils.arrays import Floats, Indices, unmasked
from optmlm.errors import InputError
from optmlm.preprocessing.notation import BOOLEANS, MISSING_MARKS

OFFSET = r"[T ]\d.*(?:Z|[+-]\d\d(?::?\d\d)?)$"
DAY = np.timedelta64(1, "D")


def as_table(X: Any) -> Floats | pd.DataFrame:
    """A DataFrame if X is one or holds more than numbers, and otherwise floats."""
    X = unmasked(X)
    if hasattr(X, "to_pandas") and len(X.shape) == 2:
        X = X.to_pandas()
    if isinstance(X, pd.DataFrame) and X.size:
        return X
    if type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind in "biuf":
        return np.asarray(X, dtype=float)
    if isinstance(X, np.ndarray) and X.ndim == 2 and X.size and X.dtype.kind in "mM":
        return pd.DataFrame(X)
    from sklearn.utils import check_array  # slow to load, so only where it is needed

    try:
        return np.asarray(check_array(X, dtype=float, ensure_all_finite=False, input_name="X"))
    except (TypeError, ValueError):
        cells = np.asarray(X, dtype=object)
        scalars = cells.ndim == 2 and cells.size and all(map(pd.api.types.is_scalar, cells.flat))
        if not scalars or any(isinstance(cell, complex) for cell in cells.flat):
            raise
        return pd.DataFrame(cells)


def only_numbers(table: Floats | pd.DataFrame) -> bool:
    """Whether NumPy can convert the whole table at once."""
    types = set(table.dtypes) if isinstance(table, pd.DataFrame) else {table.dtype}
    return all(isinstance(each, np.dtype) and each.kind in "biuf" for each in types)


def distinct_texts(column: pd.Series) -> tuple[Indices, list[str]]:
    """Each row's position among the distinct texts, or -1 if it is missing, and those texts."""
    if column.dtype == object and pd.api.types.infer_dtype(column) != "string":
        column = column.map(str, na_action="ignore")  # or True and 1 would be one value
    rows, distinct = pd.factorize(column)
    return rows, [str(value) for value in distinct.astype(object)]


def numbers(column: pd.Series) -> Floats:
    if column.dtype.kind in "biuf":
        return np.asarray(column.to_numpy(float, na_value=np.nan))
    return _parsed(column, "a number", _numerals)


def are_words(column: pd.Series) -> NDArray[np.bool_]:
    """The cells that are neither missing nor numbers."""
    rows, distinct = distinct_texts(column)
    texts = pd.Series([*distinct, ""], dtype=object).str.strip().str.lower()
    known = texts.isin(MISSING_MARKS) | _numerals(texts).notna()
    return np.asarray(~known)[rows]


def durations(column: pd.Series) -> Floats:
    """In days."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind == "m":
        return np.asarray(column.to_numpy() / DAY)

    def parse(texts: pd.Series) -> Any:
        with_units = texts.where(_numerals(texts).isna())  # pandas would take 5 for nanoseconds
        return pd.to_timedelta(with_units, errors="coerce") / DAY

    return _parsed(column, "a duration", parse)


def days(column: pd.Series, zone: str) -> Floats:
    """Since 1970, on the clocks of `zone`. A time without a zone is taken to be on those."""
    if column.dtype.kind == "M" and not isinstance(column.dtype, pd.ArrowDtype):
        return _days(column if column.dt.tz is None else _local(column, zone))
    if isinstance(column.dtype, pd.PeriodDtype):
        return _days(column.dt.to_timestamp())

    def parse(texts: pd.Series) -> Floats:
        dates = texts.where(texts.str.match(r"\d{4}-\d\d"))
        times = pd.to_datetime(dates, format="ISO8601", utc=True, errors="coerce")
        local, as_written = _days(_local(times, zone)), _days(_local(times, "UTC"))
        return np.where(texts.str.contains(OFFSET), local, as_written)

    return _parsed(column, "a date like 2024-12-31", parse)


def _local(times: pd.Series, zone: str) -> pd.Series:
    return times.dt.tz_convert(zone).dt.tz_localize(None)


def _days(times: pd.Series) -> Floats:
    return np.asarray((times.to_numpy("datetime64[us]") - np.datetime64(0, "us")) / DAY)


def _numerals(texts: pd.Series) -> pd.Series:
    texts = texts.map(lambda text: BOOLEANS.get(text.lower(), text))
    # Python rounds to the nearest float, and pandas' own parser may not.
    return texts.where(pd.to_numeric(texts, errors="coerce").notna()).astype(float)


def _parsed(column: pd.Series, meaning: str, parse: Any) -> Floats:
    rows, distinct = distinct_texts(column)
    texts = pd.Series([*map(str.strip, distinct), ""], dtype=object)
    values = np.asarray(parse(texts), dtype=float)
    unread = np.isnan(values) & ~texts.str.lower().isin(MISSING_MARKS).to_numpy()
    if unread.any():
        row = int(unread[rows].argmax())
        raise InputError(
            f"X, row {row}, column {column.name!r}: {distinct[rows[row]]!r} is not {meaning}. "
            "Fix the cell, or leave it empty."
        )
    return values[rows]
