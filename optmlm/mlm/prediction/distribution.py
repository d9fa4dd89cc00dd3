"""The distribution of each query's outcome: its quantiles, its deviation and its scenarios."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from optmlm._utils import progress
from optmlm._utils.arrays import Floats, Indices, is_whole, require_memory
from optmlm.errors import InputError
from optmlm.formulations.restrictions import Restrictions
from optmlm.mlm.fitted import FittedRegressor
from optmlm.mlm.mean_map import TargetLogs
from optmlm.mlm.prediction.projection import projected
from optmlm.mlm.uncertainty.error_model import ErrorModel
from optmlm.parallel import run_tasks
from optmlm.preprocessing.preprocessor import FeatureRows

BLOCK_ROWS = 256


@dataclass(frozen=True)
class PredictiveDistribution:
    """Outcomes are centres + scales × errors, on the scale of `logs`, and are then held to the
    limits and the constraints. The arrays have a row a query and a column a target, and the limits
    have a lower and an upper side."""

    models: list[ErrorModel]
    chosen: Indices
    """Each query's place in `models`."""
    logs: TargetLogs
    centres: Floats
    scales: Floats
    limits: Floats
    predictions: Floats
    """The fit's own formulation's or, with constraints, the optima under them."""
    constraints: Restrictions | None = None

    @classmethod
    def of(cls, fitted: FittedRegressor, queries: FeatureRows, limits: Floats) -> Self:
        if fitted.calibration is None:
            raise InputError(
                "This model was fitted by an earlier optmlm, which kept no record of its errors. "
                "Fit it again to get deviations and scenarios."
            )
        models, step = fitted.error_models, fitted.distance_map.block_rows

        def block(start: int) -> tuple[Floats, Indices, Floats]:
            rows = slice(start, start + step)
            features, unknown = queries[rows], queries.unknown(rows)
            inputs = fitted.distance_map.standardized(features)
            points, chosen = fitted.calibrated_points(features), fitted.are_repeats(inputs) * 1
            centres, scales = fitted.logs.forward(points), np.empty_like(points)
            for place in np.unique(chosen):
                own = chosen == place
                scales[own] = models[place].scales(inputs[own], centres[own], unknown[own])
            return points, chosen, scales

        starts = range(0, len(queries), step)
        blocks = run_tasks(block, starts, 1, threads=len(starts) > 1)
        tracked = progress.track(blocks, "Sizing the errors", len(starts))
        points, chosen, scales = map(np.concatenate, zip(*tracked, strict=True))
        limits = within(fitted.natural_limits.T[None], limits).swapaxes(1, 2)
        return cls(models, chosen, fitted.logs, fitted.logs.forward(points), scales, limits, points)

    def around(self, predictions: Floats, constraints: Restrictions) -> Self:
        """The same errors, round predictions that meet these constraints."""
        held = (
            np.minimum(self.limits[..., 0], predictions),
            np.maximum(self.limits[..., 1], predictions),
        )
        return replace(
            self,
            centres=self.logs.forward(predictions),
            limits=np.stack(held, axis=-1),
            constraints=constraints,
            predictions=predictions,
        )

    def quantiles(self, levels: Floats) -> Floats:
        """(rows, levels, targets), from levels with one row or with a row a query."""
        found = np.empty((len(self.centres), levels.shape[1], self.centres.shape[1]))
        for model in self._used():
            model.warn_if_extreme(levels)
        shared = {model: model.quantiles(levels) for model in self._used() if len(levels) == 1}
        levels = np.broadcast_to(levels, found.shape[:2])
        for model, rows in self._blocks():
            errors = shared[model] if shared else model.quantiles(levels[rows])
            found[rows] = self._free(errors, rows)
            if self.constraints:
                free = self._free(model.errors, rows)
                held = self._constrained(free, model, rows)
                for i in np.flatnonzero((held != free).any(axis=(1, 2))):
                    own = model.quantiles(levels[rows[i]], self.logs.forward(held[i]))
                    found[rows[i]] = self.logs.inverse(own)
        if self.constraints:  # a tail that is extrapolated could pass what they allow
            found = np.clip(found, *self.constraints.ranges().T)
        return within(found, self.limits)

    def deviations(self) -> Floats:
        found = np.empty_like(self.centres)
        for model in self._used():
            model.warn_if_few()
        for model, rows in self._blocks():
            shares, outcomes = model.shares, self._outcomes(model.errors, model, rows)
            found[rows] = np.sqrt(shares @ (outcomes - (shares @ outcomes)[:, None]) ** 2)
        return found

    def scenarios(self, count: int, random_state: Any) -> Floats:
        """(count, rows, targets). Whole rows of errors keep the targets' correlation."""
        if not is_whole(count) or count < 1:
            raise InputError(f"n_scenarios must be a whole number, 1 or more, not {count!r}.")
        require_memory(
            4 * count * self.centres.size,
            f"Drawing {count:,} scenarios for {len(self.centres):,} rows",
            "Draw fewer, or pass fewer rows at a time.",
        )
        try:
            random = np.random.default_rng(random_state)
        except (TypeError, ValueError):
            raise InputError(
                f"random_state must be a seed, 0 or more, or a generator, not {random_state!r}."
            ) from None
        for model in self._used():
            model.warn_if_few()
        draws = random.random((len(self.centres), count))
        found = np.empty((*draws.shape, self.centres.shape[1]))
        for model, rows in self._blocks():
            found[rows] = self._outcomes(model.drawn(draws[rows]), model, rows)
        return found.swapaxes(0, 1)

    def _used(self) -> list[ErrorModel]:
        return [self.models[place] for place in np.unique(self.chosen)]

    def _blocks(self) -> Iterator[tuple[ErrorModel, Indices]]:
        for place, model in enumerate(self.models):
            rows = np.flatnonzero(self.chosen == place)
            for start in range(0, len(rows), BLOCK_ROWS):
                yield model, rows[start : start + BLOCK_ROWS]

    def _free(self, errors: Floats, rows: Indices) -> Floats:
        return self.logs.inverse(self.centres[rows, None] + self.scales[rows, None] * errors)

    def _constrained(self, outcomes: Floats, model: ErrorModel, rows: Indices) -> Floats:
        if self.constraints is None:
            return outcomes
        centres = self.predictions[rows]
        sizes = np.abs(self._free(model.sizes[None], rows)[:, 0] - centres)
        return projected(outcomes, centres, sizes, self.constraints, self.limits[rows])

    def _outcomes(self, errors: Floats, model: ErrorModel, rows: Indices) -> Floats:
        return within(self._constrained(self._free(errors, rows), model, rows), self.limits[rows])


def within(outcomes: Floats, limits: Floats) -> Floats:
    """(rows, n, targets) outcomes, moved inside each row's limits, or NaN where those cross."""
    lower, upper = limits[:, None, :, 0], limits[:, None, :, 1]
    return np.where(lower <= upper, np.clip(outcomes, lower, upper), np.nan)
