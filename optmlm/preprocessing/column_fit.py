"""From the training table to a record for each of its columns."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from optmlm._utils.arrays import Floats, require_usable
from optmlm.preprocessing import cells
from optmlm.preprocessing.categories import categories_of, codes_among
from optmlm.preprocessing.columns import (
    MAX_INDICATORS,
    AnyColumn,
    Category,
    Date,
    Encoded,
    LeftOut,
    Number,
    cycles_in,
)
from optmlm.preprocessing.kinds import are_few, kind_of, named_like_id, zone_of
from optmlm.preprocessing.sentinels import warn_of_missing_codes
from optmlm.preprocessing.target_encoding import Target


class Learned(NamedTuple):
    columns: list[AnyColumn]
    categories: dict[int, list[str]]
    values: Floats
    """A number for each cell, and NaN for a missing one."""
    cross_fitted: dict[int, Floats]
    """The training rows' own points, for each `Encoded` column."""


def learn_columns(table: Floats | pd.DataFrame, target: Target) -> Learned:
    frame = pd.DataFrame(table, copy=False)
    labels, categories, zones = list(frame.columns), {}, {}
    if cells.only_numbers(table) and not any(map(named_like_id, labels)):
        kinds = ["boolean" if dtype.kind == "b" else "number" for dtype in frame.dtypes]
        values = np.asarray(table, dtype=float)
    else:
        kinds, values = [], np.zeros(frame.shape, order="F")
        for j, (_, column) in enumerate(frame.items()):
            kinds.append(kind := kind_of(column))
            if column.isna().all():
                values[:, j] = np.nan
            elif kind == "category":
                categories[j] = categories_of(column)
                values[:, j] = np.where(column.isna(), np.nan, codes_among(categories[j], column))
            elif kind in ("date", "duration"):
                zones[j] = zone_of(column) if kind == "date" else None
                values[:, j] = Date(zone=zones[j]).read(column)
            elif kind != "id":
                values[:, j] = cells.numbers(column)

    missing = np.isnan(values)
    filled = np.where(missing, 0, values) if missing.any() else values
    require_usable(filled, "X", labels)
    numeric = [j for j, kind in enumerate(kinds) if kind == "number"]
    shown = values if len(numeric) == len(kinds) else values[:, numeric]
    warn_of_missing_codes(shown, "X", [labels[j] for j in numeric])

    weights = target.weights(len(values)) + 1e-100  # only weightless rows may have a value
    means = weights @ filled / np.maximum(np.einsum("i,ij->j", weights, ~missing), 1e-200)
    statistics = zip(means, np.fmin.reduce(values), np.fmax.reduce(values), strict=True)
    as_objects = [dtype.kind not in "biuf" for dtype in frame.dtypes]
    learned = Learned([], categories, values, {})
    for j, (n_gaps, each) in enumerate(zip(missing.sum(axis=0).tolist(), statistics, strict=True)):
        mean, low, high = map(float, each)
        record: AnyColumn
        if kinds[j] == "id" or n_gaps == len(values):
            record = LeftOut(kind="id" if kinds[j] == "id" else "number")
        elif len(categories.get(j, ())) > MAX_INDICATORS:
            record, points = Encoded.learn(values[:, j], len(categories[j]), target)
            learned.cross_fitted[j] = points
        elif j in categories:
            record = Category(n_gaps, len(categories[j]))
        elif j in zones:
            cycles = cycles_in(values[:, j]) if zones[j] else ()
            record = Date(n_gaps, mean, low, high, zone=zones[j], cycles=cycles)
        else:
            few = as_objects[j] and are_few(pd.Series(values[:, j]).nunique(), frame.iloc[:, j])
            record = Number(n_gaps, mean, low, high, kinds[j], few)
        learned.columns.append(record)
    return learned
