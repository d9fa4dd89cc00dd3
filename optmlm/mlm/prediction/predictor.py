"""A fitted regressor with the settings that apply at prediction. It needs no scikit-learn."""

from collections.abc import Generator, Mapping
from contextlib import closing
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from optmlm._utils.arrays import Floats, require_flag
from optmlm.errors import InputError
from optmlm.formulations import Formulation, formulation_named
from optmlm.formulations.restriction_input import read_bounds, read_restrictions
from optmlm.formulations.restrictions import Restrictions, intersection
from optmlm.mlm.fitted import FittedRegressor
from optmlm.mlm.prediction.batches import Batch, SolvedBlock
from optmlm.mlm.prediction.distribution import PredictiveDistribution, within
from optmlm.mlm.prediction.quantiles import read_levels, uncalibrated_quantiles
from optmlm.mlm.prediction.solutions import points, solution_table
from optmlm.preprocessing.preprocessor import FeatureRows
from optmlm.problem.locating import LocateOptions, solver_for
from optmlm.solvers import SolverConfig

if TYPE_CHECKING:
    from optmlm.problem.locating import Multilateration

NO_ROW = -1
"""The training row of an anchor beyond the training targets."""


@dataclass(frozen=True)
class Predictor:
    fitted: FittedRegressor
    formulation: Formulation
    request: LocateOptions
    n_jobs: int | None = None

    def predict(self, X: Any, bounds: Any = None) -> Floats:
        with closing(self._blocks(*self._read(X, bounds), details=False)) as blocks:
            predictions = points((found for found, _ in blocks), X)
        return predictions[:, 0] if self.fitted.flat_target else predictions

    def solve(self, X: Any, bounds: Any = None) -> pd.DataFrame:
        blocks = self._blocks(*self._read(X, bounds), details=True)
        table = solution_table(blocks, self.fitted.target_names)
        return table.set_axis(X.index) if isinstance(X, pd.DataFrame) else table

    def problem(self, row: Any, bounds: Any = None) -> "Multilateration":
        from optmlm.problem.locating import Multilateration  # it brings every solver

        self.require_suitable_distances()
        fitted, request, names = self.fitted, self.request, self.fitted.target_names
        if bounds is not None:
            own = read_bounds(bounds, names)[0]
            request = replace(request, restrictions=self._limits().within(own))
        [(_, anchors, distances)] = fitted.problems(
            self.formulation, fitted.preprocessor.transform(row)
        )
        rows = np.append(fitted.reference_indices, NO_ROW)[: len(anchors)]
        return Multilateration(self.formulation, anchors.copy(), distances[0], request, names, rows)

    def quantiles(self, X: Any, quantiles: Any, bounds: Any = None, n_intervals: int = 0) -> Floats:
        """The last levels may be the two ends of so many intervals, which hold the prediction."""
        queries, by_row = self._read(X, bounds)
        levels = read_levels(quantiles, len(queries))
        if self.fitted.calibration is None:
            found = uncalibrated_quantiles(self.fitted, queries[:], levels)
            found = within(found, self._all_bounds(by_row, len(queries)))
        else:
            distribution = self._distribution(queries, by_row)
            found = distribution.quantiles(levels)
            if n_intervals and self.fitted.outcomes_follow_prediction:
                limited = by_row is not None or self.request.restrictions is not None
                changed = self.formulation.name != self.fitted.calibration.formulation
                known = distribution.constraints or not (limited or changed)
                points = distribution.predictions if known else self._optima(queries, by_row)
                lower, upper = found[:, -2 * n_intervals :: 2], found[:, 1 - 2 * n_intervals :: 2]
                np.minimum(lower, points[:, None], out=lower)
                np.maximum(upper, points[:, None], out=upper)
        return found[:, :, 0] if found.shape[2] == 1 else found

    def deviations(self, X: Any, bounds: Any = None) -> Floats:
        found = self._distribution(*self._read(X, bounds)).deviations()
        return found[:, 0] if self.fitted.flat_target else found

    def sample(self, X: Any, count: int, random_state: Any = None, bounds: Any = None) -> Floats:
        found = self._distribution(*self._read(X, bounds)).scenarios(count, random_state)
        return found[:, :, 0] if found.shape[2] == 1 else found

    def require_suitable_distances(self) -> None:
        """The formulation may change after the fit, if it needs the same distances."""
        groups = self.formulation.groups(len(self.fitted.target_names))
        if len(groups) != self.fitted.distance_map.shape[0]:
            raise InputError(
                f"With several targets, formulation {self.formulation.name!r} needs other "
                "distances than this model has learned. Fit it again with that formulation."
            )

    def _blocks(
        self, queries: FeatureRows, by_row: Floats | None, **changes: Any
    ) -> Generator[SolvedBlock]:
        self.require_suitable_distances()
        request = replace(self.request, **changes)
        if by_row is not None:
            request = replace(request, restrictions=self._limits())
        batch = Batch(self.fitted, self.formulation, solver_for(self.formulation, request), request)
        return batch.solve(queries, by_row, self.n_jobs)

    def _optima(self, queries: FeatureRows, by_row: Floats | None) -> Floats:
        """The predictions, by the quickest solver, and NaN where a row has none."""
        blocks = self._blocks(queries, by_row, details=False, config=SolverConfig())
        return np.concatenate([found.y for found, _ in blocks])

    def _distribution(self, queries: FeatureRows, by_row: Floats | None) -> PredictiveDistribution:
        limits, fitted = self._limits(), self.fitted
        free = PredictiveDistribution.of(fitted, queries, self._all_bounds(by_row, len(queries)))
        if not (limits.couple and fitted.outcomes_follow_prediction):
            return free
        return free.around(self._optima(queries, by_row), limits)

    def _read(self, X: Any, bounds: Any) -> tuple[FeatureRows, Floats | None]:
        """The queries, and their own bounds if they have any."""
        queries = self.fitted.preprocessor.rows(X)
        rows = X.index if isinstance(X, pd.DataFrame) else range(len(queries))
        return queries, None if bounds is None else read_bounds(
            bounds, self.fitted.target_names, rows
        )

    def _all_bounds(self, by_row: Floats | None, n_rows: int) -> Floats:
        shared = self._limits().bounds
        both = shared if by_row is None else intersection(shared, by_row)
        return np.broadcast_to(both, (n_rows, *shared.shape))

    def _limits(self) -> Restrictions:
        return self.request.restrictions or read_restrictions(None, None, self.fitted.target_names)


@dataclass(frozen=True)
class PredictionSettings:
    """The regressor's settings that apply at prediction, from an estimator or a model file."""

    formulation: str = "lp"
    solver: str | SolverConfig = "auto"
    break_ties: bool = True
    bounds: Any = None
    constraints: Any = None
    n_jobs: int | None = None

    @classmethod
    def among(cls, settings: Mapping[str, Any]) -> Self:
        return cls(**{f.name: settings[f.name] for f in fields(cls) if f.name in settings})

    def options(self, targets: list[str]) -> LocateOptions:
        require_flag("break_ties", self.break_ties)
        limits = read_restrictions(self.bounds, self.constraints, targets)
        config = SolverConfig.of(self.solver)
        return LocateOptions(config, self.break_ties, restrictions=limits if limits.exist else None)

    def predictor(self, fitted: FittedRegressor) -> Predictor:
        formulation = formulation_named(self.formulation)
        return Predictor(fitted, formulation, self.options(fitted.target_names), self.n_jobs)
