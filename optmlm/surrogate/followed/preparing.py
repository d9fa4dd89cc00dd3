"""From the user's estimator and table to a followed model, in the scales that suit it."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import _safe_indexing

from optmlm._utils.arrays import Floats, Indices
from optmlm.errors import InputError
from optmlm.preprocessing.columns import LeftOut
from optmlm.surrogate.fitted import TrainingRows
from optmlm.surrogate.followed.fits import fit_afresh, is_fitted
from optmlm.surrogate.followed.held_out import Folds, HeldOut, measured, usual_distance, with_links
from optmlm.surrogate.followed.model import Followed, FollowedClassifier
from optmlm.surrogate.followed.wild import wild_rows
from optmlm.surrogate.sampling import with_numbers
from optmlm.surrogate.training import indicators
from optmlm.surrogate.warps import INPUT_SEGMENTS, Warp

SOME_ROWS, PROBED_ROWS, PROBES_A_SEGMENT = 2000, 12, 3
CROWDED = 0.02
"""An input may need a warp if a quarter of its scale lies in so little of its range."""
LEAST_GAIN = 0.03
"""In the targets' deviations."""


def follow_regressor(
    estimator: Any, training: TrainingRows, X: Any, y: Any, folds: Folds
) -> tuple[Followed, HeldOut]:
    """A model that is not yet fitted is fitted again without the wild rows, if there are any."""
    rows, given = np.arange(len(training.targets)), is_fitted(estimator)
    model = estimator if given else fit_afresh(estimator, X, y, folds.groups)
    held_out = HeldOut.of(model, training, folds, rows)
    predictions = Followed(model, training).predictions(training.table)
    if (wild := wild_rows(with_links(training, model, held_out), held_out, predictions)).size:
        training, held_out = replace(training, wild=tuple(wild.tolist())), held_out.without(wild)
        if not given:
            rows = np.delete(rows, wild)
            groups = None if folds.groups is None else folds.groups[rows]
            model = fit_afresh(estimator, _safe_indexing(X, rows), _safe_indexing(y, rows), groups)
            held_out = HeldOut.of(model, training, folds, rows)
            predictions = Followed(model, training).predictions(training.table)
    training = _in_its_scales(Followed(model, with_links(training, model, held_out)))
    return measured(
        Followed(model, training), held_out, predictions, given and bool(wild.size), folds
    )


def follow_classifier(
    estimator: Any, training: TrainingRows, X: Any, labels: Any, groups: Indices | None
) -> FollowedClassifier:
    model = estimator if is_fitted(estimator) else fit_afresh(estimator, X, labels, groups)
    training = replace(training, targets=indicators(labels, np.asarray(model.classes_)))
    training = _in_its_scales(FollowedClassifier(model, training))
    rows = np.arange(0, len(labels), len(labels) // SOME_ROWS + 1)
    return FollowedClassifier(model, training, None, usual_distance(training, rows)[0])


def _in_its_scales(followed: Followed) -> TrainingRows:
    training = replace(followed.training, table=_without_unused_columns(followed))
    axes = [axis for j, axis in training.axes.items() if j not in followed.codes]
    warps = (
        Warp.by_quantiles(axis, training.points[:, axis])
        for axis in axes
        if _varies(training, axis)
    )
    return replace(training, warps=tuple(each for each in warps if _gains_by(followed, each)))


def _varies(training: TrainingRows, axis: int) -> bool:
    return len(np.unique(training.points[:, axis])) > 3


def _gains_by(followed: Followed, warp: Warp) -> bool:
    """Whether lines between its breakpoints follow the model far better than even ones."""
    training, quarter = followed.training, INPUT_SEGMENTS // 4
    if (warp.places[quarter:] - warp.places[:-quarter]).min() > CROWDED:
        return False
    probes = warp.inverse(np.linspace(0, 1, PROBES_A_SEGMENT * INPUT_SEGMENTS + 1))
    places = np.union1d(probes, warp.heights)
    rows = np.linspace(0, len(training.table) - 1, PROBED_ROWS).astype(np.intp).repeat(len(places))
    z = training.points[rows]
    z[:, warp.column] = np.tile(places, PROBED_ROWS)
    table = followed.askable(with_numbers(training, training.table.iloc[rows], z))
    curves = followed.means(table).reshape(PROBED_ROWS, len(places), -1).swapaxes(1, 2)

    def misfit(knots: Floats) -> float:
        lines = (
            np.interp(probes, knots, np.interp(knots, places, curve))
            - np.interp(probes, places, curve)
            for curve in curves.reshape(-1, len(places))
        )
        return float(np.sqrt(np.mean(np.square(list(lines)))))

    return misfit(warp.heights) > 2 * misfit(warp.places) + LEAST_GAIN


def _without_unused_columns(followed: Followed) -> pd.DataFrame:
    """A column that the fit left out may hold names or addresses, which no file should keep."""
    table, columns = followed.training.table, followed.training.preprocessor.columns
    for j in (j for j, column in enumerate(columns) if isinstance(column, LeftOut)):
        blank = table.copy()
        blank.isetitem(j, np.full(len(table), 0 if table.dtypes.iloc[j].kind in "iuf" else ""))
        # Another library's model may need the column after all.
        with suppress(InputError, LookupError, TypeError):
            if np.allclose(followed.means(blank[:100]), followed.means(table[:100])):
                table = blank
    return table
