"""A plan that runs as it stands, with a table's own columns and ranges."""

import json
import re
from typing import Any

import pandas as pd

from optmlm.config import DataTable
from optmlm.decision.plan.columns import Columns
from optmlm.decision.plan.rows import Rows
from optmlm.embedding.regions import MOST_ROWS
from optmlm.errors import InputError

FEW_NUMBERS, FEW_TEXTS = 8, 20

PLAN = """\
# A plan: pass it to `optmlm optimize` with --config.

[data]
{data}

[decide]
# Minimize or maximize. Any input or target may have a weight, and a text input has one by value.
{sense} = {{ {target} = 1 }}
# The inputs stay within the data: "box" (its ranges), "hull" (mixtures of its rows) or "near".
within = "{within}"

# An input takes min and max, integer = true, a list of values, or one fixed value.
[decide.inputs]
{inputs}

# As many requirements as you need, each with min, max or both.
# With a chance, it holds so often despite the model's errors.
# [[decide.require]]
# terms = {{ {other} = 1 }}
# max = {usual:.4g}
{chance}# With --rows, it holds in each row, unless it has over = "total" or a column's name.

[solver]
name = "auto"
# time_limit = 60.0      # seconds for all the solves together
"""


def starting_plan(
    X: pd.DataFrame, y: Any, data: DataTable, label: str | None = None, rows: Rows | None = None
) -> str:
    """It maximizes the probability of the class `label`, and decides what `rows` do not have."""
    columns = Columns(X, y, rows)
    keys = data.model_dump(exclude_defaults=True) | {"target": columns.targets}
    known = [name for name in X if rows and name in rows.names and rows.texts(name).notna().any()]
    inputs = [name for name in X if name not in (*columns.left_out, *known)]
    if not inputs and rows:
        raise InputError(f"{rows.source} has every input. Remove those that are to be decided.")
    first, last = columns.targets[0], columns.targets[-1]
    if label is not None:
        first = last = f"{first} = {columns.text_value(first, label, '--class')}"
    return PLAN.format(
        data="\n".join(f"{key} = {_toml(value)}" for key, value in keys.items()),
        sense="minimize" if label is None else "maximize",
        target=_key(first),
        within="hull" if len(X) <= MOST_ROWS and not rows else "box",
        inputs="\n".join(f"{_key(name)} = {_rule(name, columns)}" for name in inputs),
        other=_key(last),
        usual=columns.outcomes.iloc[:, -1].median() if label is None else 0.5,
        chance="# chance = 0.9\n" * (label is None),
    )


def _rule(name: str, columns: Columns) -> str:
    if name in columns.texts:
        texts = columns.texts[name]
        if len(texts) > FEW_TEXTS:
            return f"{{}}   # any of its {len(texts):,} values, such as {_toml(texts[0])}"
        return f"{{ values = {_toml(texts)} }}"
    if name in columns.booleans:
        return f"{{ values = {_toml([bool(value) for value in columns.numbers[name]])} }}"
    if name not in columns.numbers:
        return f"{{ value = {_toml(str(columns.table[name].max()))} }}   # a time is given"
    whole = columns.is_whole(name)
    values = [int(value) if whole else value for value in columns.numbers[name].tolist()]
    if len(values) <= min(FEW_NUMBERS, len(columns.table) / 3):
        return f"{{ values = {_toml(values)} }}"
    integer = ", integer = true" * whole
    return f"{{ min = {values[0]}, max = {values[-1]}{integer} }}"


def _key(name: str) -> str:
    return name if re.fullmatch(r"[\w-]+", name, re.ASCII) else _toml(name)


def _toml(value: Any) -> str:
    """TOML writes text, numbers and lists as JSON does, but allows no raw control character."""
    text = json.dumps(value, ensure_ascii=False)
    return "".join(c if c.isprintable() else f"\\U{ord(c):08x}" for c in text)
