"""The distribution of each query's outcome: its quantiles, its deviation and its scenarios."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from optmlm._utils.arrays import Floats, is_whole, require_memory
from optmlm.errors import InputError
from optmlm.formulations import formulation_named
from optmlm.mlm.fitted import FittedRegressor
from optmlm.mlm.uncertainty.outcomes import ErrorModel
from optmlm.preprocessing.preprocessor import FeatureRows
from optmlm.problem.locating.builtin import exact_points

BLOCK_ROWS = 256


@dataclass(frozen=True)
class Forecast:
    """Outcomes are centres + scales × errors, held to the limits. The arrays have a row a query
    and a column a target, and the limits have a lower and an upper side."""

    model: ErrorModel
    centres: Floats
    scales: Floats
    limits: Floats

    @classmethod
    def of(cls, fitted: FittedRegressor, queries: FeatureRows, limits: Floats) -> Self:
        if fitted.calibration is None:
            raise InputError(
                "This model was fitted by an earlier optmlm, which kept no record of its errors. "
                "Fit it again to get deviations and scenarios."
            )
        # The errors are those of the fit's formulation, whatever the present setting.
        formulation, learned = (
            formulation_named(fitted.calibration.formulation),
            fitted.distance_map,
        )
        model, centres, scales = fitted.error_model, [], []
        for start in range(0, len(queries), BLOCK_ROWS):
            block = queries[start : start + BLOCK_ROWS]
            centres.append(exact_points(formulation, fitted.reference_targets, learned(block)))
            scales.append(model.scales(learned.standardized(block), centres[-1]))
        return cls(model, np.concatenate(centres), np.concatenate(scales), limits)

    def quantiles(self, levels: Floats) -> Floats:
        """(rows, levels, targets), from levels with one row or with a row a query."""
        return self._outcomes(self.model.quantiles(levels))

    def deviations(self) -> Floats:
        shares, found = self.model.shares, []
        for start in range(0, len(self.centres), BLOCK_ROWS):
            outcomes = self._outcomes(self.model.errors, slice(start, start + BLOCK_ROWS))
            found.append(shares @ (outcomes - (shares @ outcomes)[:, None]) ** 2)
        return np.sqrt(np.concatenate(found))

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
        shares = self.model.shares
        drawn = random.choice(len(shares), (len(self.centres), count), p=shares)
        return self._outcomes(self.model.errors[drawn]).swapaxes(0, 1)

    def _outcomes(self, errors: Floats, rows: slice = slice(None)) -> Floats:
        return within(
            self.centres[rows, None] + self.scales[rows, None] * errors, self.limits[rows]
        )


def within(outcomes: Floats, limits: Floats) -> Floats:
    """(rows, n, targets) outcomes, moved inside each row's limits, or NaN where those cross."""
    lower, upper = limits[:, None, :, 0], limits[:, None, :, 1]
    return np.where(lower <= upper, np.clip(outcomes, lower, upper), np.nan)
