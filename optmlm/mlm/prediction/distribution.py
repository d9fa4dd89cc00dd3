"""The distribution of each query's outcome: its quantiles, its deviation and its scenarios."""

import warnings
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from optmlm._utils.arrays import Floats, is_whole, require_memory
from optmlm.errors import CalibrationWarning, InputError
from optmlm.mlm.fitted import FittedRegressor
from optmlm.mlm.mean_map import MeanMap
from optmlm.mlm.uncertainty.error_model import ErrorModel
from optmlm.preprocessing.preprocessor import FeatureRows

BLOCK_ROWS = 256
OVERSHOOT = 0.05
"""A mean within this share of the targets' range from its prediction is no sign of a trend."""
USUAL_SHARE = 0.1
"""A few of any new rows pass the training targets, and the calibration allows for those."""


@dataclass(frozen=True)
class PredictiveDistribution:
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
        learned, model, centres, scales, means = fitted.distance_map, fitted.error_model, [], [], []
        for start in range(0, len(queries), BLOCK_ROWS):
            rows = slice(start, start + BLOCK_ROWS)
            block, added = queries[rows], fitted.missing_value_costs.added(queries.unknown(rows))
            centres.append(found := fitted.centres(block))
            scales.append(model.scales(learned.standardized(block), found, added))
            means.append(_unheld(fitted, block, found))
        distribution = cls(model, np.concatenate(centres), np.concatenate(scales), limits)
        distribution._warn_of_trends(
            np.concatenate(means), np.ptp(fitted.reference_targets, axis=0)
        )
        return distribution

    def quantiles(self, levels: Floats) -> Floats:
        """(rows, levels, targets), from levels with one row or with a row a query."""
        return self._outcomes(self.model.quantiles(levels))

    def deviations(self) -> Floats:
        self.model.warn_if_few()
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
        self.model.warn_if_few()
        shares = self.model.shares
        drawn = random.choice(len(shares), (len(self.centres), count), p=shares)
        return self._outcomes(self.model.errors[drawn]).swapaxes(0, 1)

    def _warn_of_trends(self, means: Floats, spans: Floats) -> None:
        """Outcomes lie round a prediction that may have stopped short of the model's own mean."""
        held = within(np.stack([means, self.centres], axis=1), self.limits)
        usual = self.scales * self.model.sizes
        beyond = np.abs(held[:, 0] - held[:, 1]) > np.maximum(2 * usual, OVERSHOOT * spans)
        beyond &= spans > 0
        if beyond.any(axis=1).mean() > USUAL_SHARE:
            first = tuple(np.argwhere(beyond)[0])
            warnings.warn(
                f"For {beyond.any(axis=1).sum():,} of {len(means):,} rows the model's trend leaves "
                f"the range of the training targets: one prediction stops at "
                f"{self.centres[first]:.4g}, where the trend gives {means[first]:.4g}. Their "
                "outcomes may not be covered as stated. Fit with formulation='nlp' to follow the "
                "trend, or give bounds if the target cannot go there.",
                CalibrationWarning,
                stacklevel=5,
            )

    def _outcomes(self, errors: Floats, rows: slice = slice(None)) -> Floats:
        return within(
            self.centres[rows, None] + self.scales[rows, None] * errors, self.limits[rows]
        )


def _unheld(fitted: FittedRegressor, features: Floats, centres: Floats) -> Floats:
    """The centres, but the model's own means where a formulation holds them to the anchors."""
    anchors, found = fitted.reference_targets, centres.copy()
    slack = OVERSHOOT * np.ptp(anchors, axis=0)
    edge = ((centres < anchors.min(0) + slack) | (centres > anchors.max(0) - slack)).any(axis=1)
    if isinstance(fitted.distance_map, MeanMap) and edge.any():
        found[edge] = fitted.distance_map.means(features[edge])
    return found


def within(outcomes: Floats, limits: Floats) -> Floats:
    """(rows, n, targets) outcomes, moved inside each row's limits, or NaN where those cross."""
    lower, upper = limits[:, None, :, 0], limits[:, None, :, 1]
    return np.where(lower <= upper, np.clip(outcomes, lower, upper), np.nan)
