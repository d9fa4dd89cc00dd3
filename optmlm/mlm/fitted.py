"""What a fit leaves: plain, frozen data. Its fields are also the schema of a model file."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from optmlm._utils.arrays import Floats, Indices
from optmlm.formulations import Formulation, ProblemClass, formulation_named
from optmlm.mlm.distance_map import DistanceMap
from optmlm.mlm.mean_map import NO_LOGS, MeanMap, TargetLogs
from optmlm.mlm.metric import SAME_POINT, Variogram, nearest
from optmlm.mlm.uncertainty.calibration import Calibration
from optmlm.mlm.uncertainty.error_model import ErrorModel
from optmlm.mlm.uncertainty.error_scale import Anchoring, ErrorScale
from optmlm.mlm.uncertainty.missing_values import MissingValueCosts
from optmlm.parallel import run_tasks, single_threaded_blas
from optmlm.preprocessing import Preprocessor
from optmlm.preprocessing.columns import LeftOut
from optmlm.problem.locating.builtin import exact_points

MANY_ROWS = 1000
"""With more left-out rows, an adaptive metric's error scale keeps to so many references."""


@dataclass(frozen=True, eq=False)
class FittedMLM:
    preprocessor: Preprocessor
    target_names: list[str]
    distance_map: DistanceMap
    reference_indices: Indices
    smoothing: float
    search_counts: Indices | None
    search_errors: Floats | None

    def __post_init__(self) -> None:
        shape = *self.reference_indices.shape, len(self.preprocessor.origins)
        if self.distance_map.references.shape != shape:
            raise ValueError("the references do not match their rows or the features")

    @property
    def n_references(self) -> int:
        return len(self.reference_indices)

    def distances(self, X: Any) -> Floats:
        rows, step = self.preprocessor.rows(X), self.distance_map.block_rows
        found = np.empty((len(rows), *self.distance_map.shape))
        starts = range(0, len(rows), step)
        features = (rows[start : start + step] for start in starts)
        blocks = (run_tasks if len(starts) > 1 else map)(self.distance_map, features)
        for start, block in zip(starts, blocks, strict=True):
            found[start : start + step] = block
        return found

    def feature_weights(self) -> Floats:
        used = [not isinstance(column, LeftOut) for column in self.preprocessor.columns]
        weights = np.multiply(self.distance_map.column_weights(self.preprocessor.origins), used)
        return np.asarray(np.mean([each / (each.sum() or 1) for each in weights], axis=0))


@dataclass(frozen=True, eq=False)
class FittedRegressor(FittedMLM):
    reference_targets: Floats
    flat_target: bool
    coverage: Floats | None = None
    """What format 1 kept for its quantiles. A fit now leaves `calibration` instead."""
    calibration: Calibration | None = None
    repeats: Calibration | None = None
    """If training rows repeat, `calibration` is for new settings, and this for the known ones."""
    known_radius: float = SAME_POINT
    """So near to a training row, a query repeats it."""
    outcomes_follow_prediction: bool = False
    """Whether intervals hold the prediction, and outcomes meet the constraints. Not in format 2."""

    def __post_init__(self) -> None:
        super().__post_init__()
        anchors, n_targets = self.reference_targets, len(self.target_names)
        shapes = [(1, self.n_references), (n_targets, self.n_references)]
        if anchors.shape[::-1] != shapes[1] or self.distance_map.shape not in shapes:
            raise ValueError("the reference outputs do not match the distance map")
        if not np.isfinite(anchors).all() or not isinstance(self.flat_target, bool):
            raise ValueError("the reference outputs are not usable")
        if self.coverage is not None and len(self.coverage) != n_targets:
            raise ValueError("the calibration does not match the targets")
        for rows in filter(None, (self.calibration, self.repeats)):
            widths = rows.inputs.shape[1:], rows.targets.shape[1:]
            expected = self.distance_map.centre.shape, (n_targets,)
            if widths != expected or rows.places.max() >= self.n_references:
                raise ValueError("the calibration does not match the model")

    @property
    def mean_map(self) -> MeanMap | None:
        """The map, if every formulation's free optimum is its mean."""
        learned = self.distance_map
        return learned if isinstance(learned, MeanMap) and learned.limits is not None else None

    @property
    def logs(self) -> TargetLogs:
        return self.mean_map.logs if self.mean_map else NO_LOGS

    @property
    def natural_limits(self) -> Floats:
        """(targets, 2): what the training rows show that a target never passes."""
        limits = self.mean_map.limits if self.mean_map else None
        return np.tile([-np.inf, np.inf], (len(self.target_names), 1)) if limits is None else limits

    def problems(
        self, formulation: Formulation, features: Floats
    ) -> Iterator[tuple[Indices, Floats, Floats]]:
        """Some of the rows, their anchors and their distances, until each row has had its turn."""
        anchors, learned = self.reference_targets, self.mean_map
        if learned is None or formulation.problem_class is not ProblemClass.LP:
            yield np.arange(len(features)), anchors, self.distance_map(features)
            return
        means = learned.means(features)
        outer = learned.outer_anchors(means)
        if (rows := np.flatnonzero(np.isnan(outer[:, 0]))).size:
            yield rows, anchors, learned.distances_from(means[rows])
        for anchor in np.unique(np.delete(outer, rows, axis=0), axis=0):
            rows, extended = np.flatnonzero((outer == anchor).all(axis=1)), np.r_[anchors, [anchor]]
            yield rows, extended, np.abs(means[rows, :, None] - extended.T)

    def points(self, formulation: Formulation, features: Floats) -> Floats:
        """The predictions, without bounds or constraints."""
        if self.mean_map:
            return self.mean_map.means(features)
        return exact_points(formulation, self.reference_targets, self.distance_map(features))

    def calibrated_points(self, features: Floats) -> Floats:
        """What the calibration's errors are measured from: the predictions of the fit's
        formulation, whatever the present setting."""
        assert self.calibration is not None
        return self.points(formulation_named(self.calibration.formulation), features)

    def centres(self, features: Floats) -> Floats:
        """Those on the scale of `logs`."""
        return self.logs.forward(self.calibrated_points(features))

    def are_repeats(self, inputs: Floats) -> NDArray[np.bool_]:
        if self.repeats is None:
            return np.zeros(len(inputs), bool)
        known = np.vstack([self.repeats.inputs, self.distance_map.references])
        return nearest(inputs, known)[1] <= self.known_radius

    @cached_property
    def error_models(self) -> list[ErrorModel]:
        """For a new setting, then any for a repeated one. They are built on first use, so that a
        model costs no more if nobody asks for intervals."""
        return [self._error_model(rows) for rows in (self.calibration, self.repeats) if rows]

    @single_threaded_blas()
    def _error_model(self, rows: Calibration) -> ErrorModel:
        learned, logged = self.distance_map, self.logs.forward
        rows = replace(rows, targets=logged(rows.targets), predictions=logged(rows.predictions))
        features = rows.inputs * learned.scale + learned.centre
        costs = MissingValueCosts(rows, features, self.preprocessor, self.centres)
        rows = costs.complete_rows()
        variograms = learned.variograms(self.smoothing, len(self.target_names))
        scales = [self._error_scale(rows, *each) for each in enumerate(variograms)]
        return ErrorModel(rows, scales, costs)

    def _error_scale(self, rows: Calibration, target: int, variogram: Variogram) -> ErrorScale:
        """A query should cost a few times its prediction. So this uses the references that the
        target does, and spares the adaptive metric where the left-out rows are many more."""
        learned, every = self.distance_map, np.arange(self.n_references)
        used = self.mean_map.used_references(target) if self.mean_map else every
        quickly = self.mean_map is not None and len(rows.inputs) > min(2 * len(used), MANY_ROWS)
        if quickly:
            used = used[:: -(-len(used) // MANY_ROWS)]
        # A copy of a reference must leave with it.
        table = np.hstack([learned.references, self.reference_targets])
        kinds = np.unique(table, axis=0, return_inverse=True)[1].ravel()
        kept = used[np.unique(kinds[used], return_index=True)[1]]
        places = np.full(self.n_references, -1)
        places[kinds[kept]] = np.arange(len(kept))
        rows = replace(
            rows,
            places=np.where(rows.places < 0, -1, places[kinds[rows.places]]),
            reference_groups=None if rows.reference_groups is None else rows.reference_groups[kept],
        )
        anchoring = Anchoring(variogram, learned.references[kept], len(every) / len(used), quickly)
        return ErrorScale(rows, target, anchoring)
