"""The rows at which the followed model is asked: wherever a solver may go."""

from typing import Any

import numpy as np
import pandas as pd

from optmlm._utils.arrays import Floats
from optmlm.surrogate.fitted import TrainingRows

WIDENING = 0.1
"""Points are drawn from a box this much larger at each end and clipped, to cover its faces."""
FEW_LEVELS = 12
NEIGHBOURS, STRANGERS, ASIDE = 8, 0.3, 0.6


def with_numbers(training: TrainingRows, table: pd.DataFrame, z: Floats) -> pd.DataFrame:
    """`table`, with the numbers that these scaled features stand for."""
    table, features = table.reset_index(drop=True), training.unscaled(z)
    for position, axis in training.axes.items():
        table.isetitem(position, features[:, axis])
    return table


def among_the_rows(training: TrainingRows, count: int, random: Any) -> pd.DataFrame:
    """Mixtures of two rows: most of them neighbours, and the others from anywhere."""
    points, rows = training.points, random.randint(len(training.points), size=count)
    neighbours, _ = training.nearest(points[rows], NEIGHBOURS)
    others = neighbours[np.arange(count), random.randint(neighbours.shape[1], size=count)]
    others = np.where(random.random(count) < STRANGERS, random.permutation(rows), others)
    shares = random.uniform(-0.25, 0.75, (count, 1))
    steps = shares * (points[others] - points[rows])
    # In many dimensions, a new row lies off every line between two old ones.
    aside = random.permutation(points[neighbours[:, -1]] - points[rows])
    steps += aside * random.uniform(-ASIDE, ASIDE, (count, 1))
    z = np.clip(points[rows] + steps, 0, points.max(axis=0))
    return with_numbers(training, training.table.iloc[rows], _at_levels(training, z))


def over_the_box(training: TrainingRows, count: int, random: Any) -> pd.DataFrame:
    """With its faces and corners."""
    spanned = training.points.max(axis=0)
    reach = WIDENING + (random.random((count, 1)) < 0.4) * random.exponential(1, (count, 1))
    z = np.clip(random.uniform(-reach, 1 + reach, (count, len(spanned))), 0, 1) * spanned
    columns = {
        name: _any_value(column, each.categories, count, random)
        for (name, column), each in zip(training.table.items(), training.inputs, strict=True)
    }
    return with_numbers(training, pd.DataFrame(columns), _at_levels(training, z))


def drawn_in(
    training: TrainingRows, table: pd.DataFrame, reach: Floats, random: Any
) -> pd.DataFrame:
    """Each row that lies farther from the data than its `reach`, moved to that distance from a
    training row. Where the data fill little of the box, these rows then surround them."""
    z, axes = training.scaled(table), list(training.axes.values())
    far = training.nearest(z, 1)[1][:, 0] > reach
    rows = training.points[random.randint(len(training.points), size=len(z))]
    lengths = np.linalg.norm((z - rows)[:, axes], axis=1)
    shares = np.where(far, reach / np.maximum(lengths, reach), 1)[:, None]
    return with_numbers(training, table, _at_levels(training, rows + shares * (z - rows)))


def _at_levels(training: TrainingRows, z: Floats) -> Floats:
    """A number with two values takes one of them. In every other row, so does one with a few."""
    for axis in training.axes.values():
        if len(levels := np.unique(training.points[:, axis])) <= FEW_LEVELS:
            rows = slice(None, None, 1 + (len(levels) > 2))
            z[rows, axis] = levels[np.abs(z[rows, axis, None] - levels).argmin(axis=1)]
    return z


def _any_value(column: pd.Series, texts: Any, count: int, random: Any) -> pd.Series:
    """A rare text is as likely as any."""
    pool = np.flatnonzero(~column.duplicated()) if texts else np.arange(len(column))
    return column.iloc[random.choice(pool, count)].reset_index(drop=True)


def around(training: TrainingRows, rows: pd.DataFrame, count: int, random: Any) -> pd.DataFrame:
    """For each of these rows, `count` more at many distances from it."""
    origins = np.arange(len(rows)).repeat(count)
    centres = training.scaled(rows)[origins]
    radii = np.tile(np.geomspace(0.02, 0.25, count), len(rows))[:, None]
    moved = centres + radii * random.standard_normal(centres.shape)
    lower, upper = np.minimum(centres, 0), np.maximum(centres, training.points.max(axis=0))
    return with_numbers(training, rows.iloc[origins], np.clip(moved, lower, upper))
