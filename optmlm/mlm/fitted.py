"""What a fit leaves: plain, frozen data. Its fields are also the schema of a model file."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from optmlm._utils.arrays import Floats, Indices
from optmlm.formulations import Formulation, ProblemClass, formulation_named
from optmlm.mlm.distance_map import DistanceMap
from optmlm.mlm.mean_map import MeanMap, OutermostDistances
from optmlm.mlm.uncertainty.calibration import Calibration
from optmlm.mlm.uncertainty.error_model import ErrorModel
from optmlm.mlm.uncertainty.missing_values import MissingValueCosts
from optmlm.parallel import run_tasks
from optmlm.preprocessing import Preprocessor
from optmlm.preprocessing.columns import LeftOut
from optmlm.problem.locating.builtin import exact_points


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
        if (rows := self.calibration) and (
            (rows.inputs.shape[1:], rows.targets.shape[1:])
            != (self.distance_map.centre.shape, (n_targets,))
            or rows.places.max() >= self.n_references
        ):
            raise ValueError("the calibration does not match the model")

    def deciding(self, formulation: Formulation) -> tuple[DistanceMap | OutermostDistances, Floats]:
        """The distances that a closed form needs to find its point, and their anchors."""
        if isinstance(self.distance_map, MeanMap) and formulation.problem_class is ProblemClass.LP:
            outermost = OutermostDistances(self.distance_map)
            return outermost, outermost.anchors
        return self.distance_map, self.reference_targets

    def centres(self, features: Floats) -> Floats:
        """The predictions that the calibration's errors are measured from: those of the fit's
        formulation, whatever the present setting."""
        return self._centres(features)

    @cached_property
    def _centres(self) -> Callable[[Floats], Floats]:
        assert self.calibration is not None
        formulation = formulation_named(self.calibration.formulation)
        return partial(_points, formulation, *self.deciding(formulation))

    @cached_property
    def missing_value_costs(self) -> MissingValueCosts:
        rows = self.calibration
        assert rows is not None
        features = rows.inputs * self.distance_map.scale + self.distance_map.centre
        return MissingValueCosts(rows, features, self.preprocessor, self._centres)

    @cached_property
    def error_model(self) -> ErrorModel:
        """Built on first use, so that a model costs no more if nobody asks for intervals."""
        variograms = self.distance_map.variograms(self.smoothing, len(self.target_names))
        # A copy of a reference must leave with it.
        references, rows = self.distance_map.references, self.missing_value_costs.complete_rows()
        table = np.hstack([references, self.reference_targets])
        _, kept, places = np.unique(table, axis=0, return_index=True, return_inverse=True)
        rows = replace(rows, places=np.where(rows.places < 0, -1, places.ravel()[rows.places]))
        return ErrorModel(rows, variograms, references[kept])


def _points(
    formulation: Formulation, learned: Callable[[Floats], Floats], anchors: Floats, features: Floats
) -> Floats:
    return exact_points(formulation, anchors, learned(features))
