"""Array types, and the limits that every number and every job must meet."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from optmlm._utils.numbers import is_number as is_number, is_whole as is_whole
from optmlm.errors import InputError

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]

SOLVER_INFINITY = 1e20


def unmasked(values: Any) -> Any:
    """A masked array, or a list of them, with NaN in its masked cells. Anything else as it is."""
    if isinstance(values, list | tuple) and any(map(np.ma.isMaskedArray, values)):
        return [unmasked(each) for each in values]
    if not np.ma.isMaskedArray(values):
        return values
    if not np.ma.is_masked(values):
        return values.data
    cells = values.data if values.dtype.kind in "biufc" else values.data.astype(object)
    return np.where(values.mask, np.nan, cells)


def as_floats(values: ArrayLike, name: str) -> Floats:
    """A float64 copy: small integer types would wrap round when subtracted. Masked is NaN."""
    values = unmasked(values)
    try:
        if np.iscomplexobj(np.asarray(values)):
            raise TypeError("found complex ones")
        return np.array(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of real numbers: {error}.") from None


def require_usable(values: Floats, name: str, columns: Sequence[str] | None = None) -> None:
    """Refuse NaN, infinity and what solvers take for infinity, naming the first such cell."""
    if not values.size or (values.min() > -SOLVER_INFINITY and values.max() < SOLVER_INFINITY):
        return
    row, *column = np.argwhere(~(np.abs(values) < SOLVER_INFINITY))[0].tolist()
    value = values[(row, *column)]
    place = f"{name}, row {row}"
    if column:
        place += f", column {column[0] if columns is None else columns[column[0]]!r}"
    raise InputError(
        f"{place}: {'NaN' if np.isnan(value) else f'{value:g}'} is not usable. "
        f"Values must be finite and below {SOLVER_INFINITY:g} in size."
    )


def require_memory(n_floats: float, job: str, remedy: str) -> None:
    """Refuse a job at once, before the operating system has to."""
    from optmlm._utils.memory import available_bytes

    needed, available = 8 * n_floats / 1e9, available_bytes() / 1e9
    if needed > available:
        raise InputError(
            f"{job} needs about {needed:,.1f} GB of memory, and {available:,.1f} GB are "
            f"available. {remedy}"
        )


def require_flag(name: str, value: Any) -> None:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be true or false, not {value!r}.")


def distinct(rows: Floats | Indices) -> tuple[Indices, Indices]:
    """The first of each distinct row, and every row's place among those, without a sort."""
    import pandas as pd

    places = pd.DataFrame(rows).groupby(list(range(rows.shape[1])), sort=False).ngroup().to_numpy()
    return np.flatnonzero(np.diff(np.maximum.accumulate(places), prepend=-1)), places
