"""From [decide.inputs] to what each input may be. `place` is where the user finds a key."""

import datetime
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import pandas as pd

from optmlm._utils.arrays import is_number
from optmlm.decision.plan.columns import Columns
from optmlm.decision.plan.parts import Range
from optmlm.decision.plan.rows import LARGEST
from optmlm.errors import InputError, unknown

PLACE = "[decide.inputs]"
KEYS = ("min", "max", "integer", "values", "value")
Rule = Mapping[str, Any]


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


def limits(
    table: Rule, keys: Sequence[str], place: str, columns: Columns
) -> tuple[dict[str, float], dict[str, str]]:
    """The limits that are numbers, and those that are columns of the rows."""
    named = {
        key: columns.row_numbers(table[key], f"{key} of {place}")
        for key in keys
        if columns.rows and isinstance(table.get(key), str)
    }
    given = (key for key in keys if key in table and key not in named)
    found = {key: number(table[key], f"{key} of {place}") for key in given}
    if found.get("min", -LARGEST) > found.get("max", LARGEST):
        raise InputError(f"{place} has min = {table['min']}, above max = {table['max']}.")
    return found, named


def rules_by_name(table: Any, columns: Columns) -> dict[str, Rule]:
    """With a fixed value, and a bare value or list, turned into `values`."""
    if not isinstance(table, Mapping):
        raise InputError(f"inputs in [decide] must be a table, written {PLACE}.")
    rules: dict[str, Rule] = {}
    for written, rule in table.items():
        name = columns.named(written, PLACE)
        place = _place(name)
        if name in columns.targets:
            raise InputError(f"{place} is a target. Limit it in a [[decide.require]].")
        if name not in columns.table:
            raise InputError(f"{place} is no input of the model. Remove it.")
        if name in rules:
            raise InputError(f"{place} is there twice. Keep one.")
        if not isinstance(rule, Mapping):
            rule = {"values" if isinstance(rule, list | tuple) else "value": rule}
        rule = dict(table_with(KEYS, rule, place))
        if "value" in rule:
            if "values" in rule:
                raise InputError(f"{place} has both value and values. Keep one.")
            rule["values"] = [rule.pop("value")]
        if "values" in rule and not (isinstance(rule["values"], list | tuple) and rule["values"]):
            raise InputError(f"values of {place} must be a list of one value or more.")
        rules[name] = rule
    return rules


def allowed_texts(name: str, rule: Rule, columns: Columns) -> tuple[str, ...]:
    if numeric := rule.keys() - {"values"}:
        raise InputError(f"{_place(name)} is text, so it takes values, and no {min(numeric)}.")
    values = rule.get("values", columns.texts[name])
    return tuple(dict.fromkeys(columns.text_value(name, value, PLACE) for value in values))


def given_time(name: str, rule: Rule, columns: Columns) -> Any:
    is_date = name in columns.dates
    [value, *others] = rule.get("values", [None])
    if not others and len(rule) == 1 and isinstance(value, str | datetime.date):
        with suppress(ValueError):
            time = pd.to_datetime(value, format="ISO8601") if is_date else pd.Timedelta(value)
            if not pd.isna(time):
                return time
    kind, example = ("date", "2024-01-31") if is_date else ("duration", "1:30:00")
    raise InputError(
        f"{name!r} is a {kind}, which cannot be decided. Give it one value in {PLACE}, as "
        f'"{example}", or list it under ignore in [data].'
    )


def allowed_numbers(name: str, rule: Rule, columns: Columns) -> Range:
    place, boolean = _place(name), name in columns.booleans
    integer = rule.get("integer", boolean)
    sides, named = limits(rule, ("min", "max"), place, columns)
    if not isinstance(integer, bool):
        raise InputError(f"integer of {place} is true or false, not {integer!r}.")
    lower, upper = sides.get("min"), sides.get("max")
    if "values" not in rule:
        return Range(lower, upper, integer, (), named)
    given = [int(v) if boolean and isinstance(v, bool) else v for v in rule["values"]]
    values = sorted({number(value, f"A value of {place}") for value in given})
    for value in values:
        if not sides.get("min", value) <= value <= sides.get("max", value):
            raise InputError(f"{place} lists {value:.10g}, which its own min or max rules out.")
        if integer and value % 1:
            raise InputError(f"{place} lists {value:.10g}, and must be a whole number.")
    return Range(values[0], values[-1], integer, tuple(values), named)


def leaves_the_data(name: str, allowed: Range, columns: Columns) -> bool:
    low, high = columns.span(name)
    return any(not low <= end <= high for end in (allowed.lower, allowed.upper) if end is not None)


def held_to(within: str | None, name: str, allowed: Range, columns: Columns) -> Range:
    """Without a region, the data's range gives the sides that the plan leaves open."""
    low, high = columns.span(name)
    lower = low if allowed.lower is None else allowed.lower
    upper = high if allowed.upper is None else allowed.upper
    if within:
        lower, upper = max(lower, low), min(upper, high)
    if lower > upper or (allowed.values and not any(lower <= v <= upper for v in allowed.values)):
        remedy = f"Remove within = {within!r}" if within else "Give it both min and max"
        raise InputError(
            f"{_place(name)} allows nothing in the data's range, {low:.10g} to {high:.10g}. "
            f"{remedy}, to go beyond the data."
        )
    if allowed.integer and math.ceil(lower) > upper:
        raise InputError(f"{_place(name)} has no whole number from {lower:.10g} to {upper:.10g}.")
    held = replace(allowed, lower=lower, upper=upper)
    if columns.rows and allowed.columns:
        least, most = held.ends(pd.DataFrame(columns.rows.known))
        problem = f"{{!r}} leaves no value for {name!r}, which must be {held.asks()}."
        for side, column in allowed.columns.items():
            alone = replace(held, columns={side: column}).ends(pd.DataFrame(columns.rows.known))
            columns.rows.refuse(column, alone[0] > alone[1], problem)
        columns.rows.refuse(column, least > most, problem)
    return allowed if within else held


def _place(name: str) -> str:
    return f"{name!r} in {PLACE}"
