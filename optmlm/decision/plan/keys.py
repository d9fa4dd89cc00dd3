"""Checks of single keys. `place` is where the user finds the key in the plan."""

from collections.abc import Mapping, Sequence
from typing import Any

from optmlm._utils.arrays import is_number
from optmlm.errors import InputError, unknown

LARGEST = 1e15
"""Solvers refuse a larger coefficient."""


def table_with(keys: Sequence[str], table: Any, place: str) -> Mapping[str, Any]:
    if not isinstance(table, Mapping):
        raise InputError(f"{place} must be a table, with keys such as {keys[0]}: not {table!r}.")
    for key in table:
        if key not in keys:
            raise unknown("key", key, keys, f" in {place}")
    return table


def number(value: Any, place: str) -> float:
    if isinstance(value, bool) or not (is_number(value) and abs(value) < LARGEST):
        raise InputError(f"{place} must be a number smaller than {LARGEST:g}, not {value!r}.")
    return float(value)


def limits(table: Mapping[str, Any], keys: Sequence[str], place: str) -> dict[str, float]:
    found = {key: number(table[key], f"{key} of {place}") for key in keys if key in table}
    if found.get("min", -LARGEST) > found.get("max", LARGEST):
        raise InputError(f"{place} has min = {table['min']}, above max = {table['max']}.")
    return found
