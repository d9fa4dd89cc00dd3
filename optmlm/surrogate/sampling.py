"""The rows at which the followed model is asked: wherever a solver may go."""

from typing import Any

import numpy as np
import pandas as pd

from optmlm._utils.arrays import Floats
from optmlm.surrogate.fitted import TrainingRows

WIDENING = 0.1
"""Points are drawn from a box this much larger at each end and clipped, to cover its faces."""
NEIGHBOURS = 8


def with_numbers(training: TrainingRows, table: pd.DataFrame, z: Floats) -> pd.DataFrame:
    """`table`, with the numbers that these scaled features stand for."""
    table, features = table.reset_index(drop=True), z * training.width + training.origin
    for position, axis in training.axes.items():
        table.isetitem(position, features[:, axis])
    return table


def over_the_box(training: TrainingRows, count: int, random: Any) -> pd.DataFrame:
    """Half of the rows fill the box, with its faces and corners. Half lie among the data."""
    points, half = training.points, count // 2
    spanned = points.max(axis=0)
    reach = WIDENING + (random.random((half, 1)) < 0.4) * random.exponential(1, (half, 1))
    filling = np.clip(random.uniform(-reach, 1 + reach, (half, len(spanned))), 0, 1) * spanned

    rows = random.randint(len(points), size=count - half)
    neighbours, _ = training.nearest(points[rows], NEIGHBOURS)
    others = neighbours[np.arange(len(rows)), random.randint(neighbours.shape[1], size=len(rows))]
    shares = random.uniform(-0.25, 0.75, (len(rows), 1))
    among = np.clip(points[rows] + shares * (points[others] - points[rows]), 0, spanned)

    z = np.vstack([filling, among])
    for axis in training.axes.values():
        if len(levels := np.unique(points[:, axis])) == 2:
            z[:, axis] = levels[(z[:, axis] > 0.5).astype(int)]
    columns = {
        name: _any_value(column, each.categories, rows, half, random)
        for (name, column), each in zip(training.table.items(), training.inputs, strict=True)
    }
    return with_numbers(training, pd.DataFrame(columns), z)


def _any_value(column: pd.Series, texts: Any, rows: Any, count: int, random: Any) -> pd.Series:
    """`count` values, where a rare text is as likely as any, and then those of `rows`."""
    pool = np.flatnonzero(~column.duplicated()) if texts else np.arange(len(column))
    return column.iloc[np.r_[random.choice(pool, count), rows]].reset_index(drop=True)


def around(training: TrainingRows, rows: pd.DataFrame, count: int, random: Any) -> pd.DataFrame:
    """For each of these rows, `count` more at many distances from it."""
    origins = np.arange(len(rows)).repeat(count)
    centres = training.scaled(rows)[origins]
    radii = np.tile(np.geomspace(0.02, 0.25, count), len(rows))[:, None]
    moved = centres + radii * random.standard_normal(centres.shape)
    lower, upper = np.minimum(centres, 0), np.maximum(centres, training.points.max(axis=0))
    return with_numbers(training, rows.iloc[origins], np.clip(moved, lower, upper))
