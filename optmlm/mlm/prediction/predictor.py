"""A fitted regressor with the settings that apply at prediction. It needs no scikit-learn."""

from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from optmlm._utils.arrays import Floats
from optmlm.errors import InputError
from optmlm.formulations import Formulation
from optmlm.formulations.restriction_input import read_bounds, read_restrictions
from optmlm.formulations.restrictions import Restrictions, intersection
from optmlm.mlm.fitted import FittedRegressor
from optmlm.mlm.prediction.batches import Batch, SolvedBlock
from optmlm.mlm.prediction.distribution import PredictiveDistribution, within
from optmlm.mlm.prediction.quantiles import read_levels, uncalibrated_quantiles
from optmlm.mlm.prediction.solutions import points, solution_table
from optmlm.preprocessing.preprocessor import FeatureRows
from optmlm.problem.locating import LocateOptions, solver_for

if TYPE_CHECKING:
    from optmlm.problem.locating import Multilateration


@dataclass(frozen=True)
class Predictor:
    fitted: FittedRegressor
    formulation: Formulation
    request: LocateOptions
    n_jobs: int | None = None

    def predict(self, X: Any, bounds: Any = None) -> Floats:
        with closing(self._blocks(X, bounds, details=False)) as blocks:
            predictions = points((found for found, _ in blocks), X)
        return predictions[:, 0] if self.fitted.flat_target else predictions

    def solve(self, X: Any, bounds: Any = None) -> pd.DataFrame:
        table = solution_table(self._blocks(X, bounds, details=True), self.fitted.target_names)
        return table.set_axis(X.index) if isinstance(X, pd.DataFrame) else table

    def problem(self, row: Any, bounds: Any = None) -> "Multilateration":
        from optmlm.problem.locating import Multilateration  # it brings every solver

        self.require_suitable_distances()
        fitted, request, names = self.fitted, self.request, self.fitted.target_names
        if bounds is not None:
            own = read_bounds(bounds, names)[0]
            request = replace(request, restrictions=self._limits().within(own))
        data = fitted.reference_targets.copy(), fitted.distances(row)[0]
        return Multilateration(self.formulation, *data, request, names, fitted.reference_indices)

    def quantiles(self, X: Any, quantiles: Any, bounds: Any = None) -> Floats:
        queries, limits = self._queries_and_limits(X, bounds)
        levels = read_levels(quantiles, len(queries))
        if self.fitted.calibration is None:
            found = within(uncalibrated_quantiles(self.fitted, queries[:], levels), limits)
        else:
            found = PredictiveDistribution.of(self.fitted, queries, limits).quantiles(levels)
        return found[:, :, 0] if found.shape[2] == 1 else found

    def deviations(self, X: Any, bounds: Any = None) -> Floats:
        found = PredictiveDistribution.of(
            self.fitted, *self._queries_and_limits(X, bounds)
        ).deviations()
        return found[:, 0] if self.fitted.flat_target else found

    def sample(self, X: Any, count: int, random_state: Any = None, bounds: Any = None) -> Floats:
        distribution = PredictiveDistribution.of(self.fitted, *self._queries_and_limits(X, bounds))
        found = distribution.scenarios(count, random_state)
        return found[:, :, 0] if found.shape[2] == 1 else found

    def require_suitable_distances(self) -> None:
        """The formulation may change after the fit, if it needs the same distances."""
        groups = self.formulation.groups(len(self.fitted.target_names))
        if len(groups) != self.fitted.distance_map.shape[0]:
            raise InputError(
                f"With several targets, formulation {self.formulation.name!r} needs other "
                "distances than this model has learned. Fit it again with that formulation."
            )

    def _blocks(self, X: Any, bounds: Any, details: bool) -> Generator[SolvedBlock]:
        self.require_suitable_distances()
        fitted, request, by_row = self.fitted, replace(self.request, details=details), None
        queries = fitted.preprocessor.rows(X)
        if bounds is not None:
            request = replace(request, restrictions=self._limits())
            by_row = self._row_bounds(bounds, X, len(queries))
        solver = solver_for(self.formulation, request)
        whole = fitted.distance_map, fitted.reference_targets
        only_points = solver.has_closed_forms and not details
        learned, anchors = fitted.deciding(self.formulation) if only_points else whole
        batch = Batch(learned, self.formulation, anchors, solver, request)
        return batch.solve(queries, by_row, self.n_jobs)

    def _queries_and_limits(self, X: Any, bounds: Any) -> tuple[FeatureRows, Floats]:
        queries = self.fitted.preprocessor.rows(X)
        limits = intersection(self._limits().bounds, self._row_bounds(bounds, X, len(queries)))
        return queries, np.broadcast_to(limits, (len(queries), *limits.shape[1:]))

    def _limits(self) -> Restrictions:
        return self.request.restrictions or read_restrictions(None, None, self.fitted.target_names)

    def _row_bounds(self, bounds: Any, X: Any, n_rows: int) -> Floats:
        rows = X.index if isinstance(X, pd.DataFrame) else range(n_rows)
        return read_bounds(bounds, self.fitted.target_names, rows)
