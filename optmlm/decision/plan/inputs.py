"""From [decide.inputs] to what each input may be."""

import datetime
import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import pandas as pd

from optmlm.decision.plan.columns import Columns
from optmlm.decision.plan.keys import limits, number, table_with
from optmlm.decision.plan.parts import Range
from optmlm.errors import InputError

PLACE = "[decide.inputs]"
KEYS = ("min", "max", "integer", "values", "value")
Rule = Mapping[str, Any]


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
    integer, sides = rule.get("integer", boolean), limits(rule, ("min", "max"), place)
    if not isinstance(integer, bool):
        raise InputError(f"integer of {place} is true or false, not {integer!r}.")
    lower, upper = sides.get("min"), sides.get("max")
    if "values" not in rule:
        return Range(lower, upper, integer)
    given = [int(v) if boolean and isinstance(v, bool) else v for v in rule["values"]]
    values = sorted({number(value, f"A value of {place}") for value in given})
    for value in values:
        if not sides.get("min", value) <= value <= sides.get("max", value):
            raise InputError(f"{place} lists {value:.10g}, which its own min or max rules out.")
        if integer and value % 1:
            raise InputError(f"{place} lists {value:.10g}, and must be a whole number.")
    return Range(values[0], values[-1], integer, tuple(values))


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
    return allowed if within else replace(allowed, lower=lower, upper=upper)


def _place(name: str) -> str:
    return f"{name!r} in {PLACE}"
