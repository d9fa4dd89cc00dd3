"""A row that lacks a value is less certain, by as much as the model leans on that column."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from optmlm._utils.arrays import Floats
from optmlm.mlm.uncertainty.calibration import Calibration
from optmlm.preprocessing import Preprocessor

PROBED_ROWS, ROUNDS = 300, 10
LEAST_SHARE = 0.02
"""Of all rows' squared error, the least that is left to a complete row."""


class MissingValueCosts:
    """A row's variance grows by v: for each column that it lacks, what hiding that column adds to
    the squared error of the calibration rows.

    `features` are those rows', and `predict` maps features to (rows, targets).
    """

    def __init__(
        self,
        rows: Calibration,
        features: Floats,
        preprocessor: Preprocessor,
        predict: Callable[[Floats], Floats],
    ) -> None:
        self.rows, self.features = rows, features
        self.preprocessor, self.predict = preprocessor, predict
        self.errors, self.missing = (
            rows.targets - rows.predictions,
            preprocessor.missing_in(features),
        )
        self._costs: dict[int, Floats] = {}

    def complete_rows(self) -> Calibration:
        """The calibration, with the errors that its rows would have if complete: each is
        divided by √(1 + v / σ²), where σ² is a complete row's squared error."""
        squares, added, weights = self.errors**2, self.added(self.missing), self.rows.weights
        overall = np.average(squares, 0, weights)
        variance = overall = np.where(overall > 0, overall, 1)
        for _ in range(ROUNDS):
            # A metric that was tuned on incomplete rows may show only a part of their cost.
            excess = weights @ ((squares - variance) * (added > 0))
            shown = np.clip(excess / np.maximum(weights @ added, 1e-9 * overall), 0, 1)
            ratios = 1 + shown * added / variance
            variance = np.maximum(np.average(squares / ratios, 0, weights), LEAST_SHARE * overall)
        return replace(self.rows, targets=self.rows.targets - self.errors * (1 - ratios**-0.5))

    def added(self, unknown: NDArray[np.bool_]) -> Floats:
        """v, (rows, targets), from a flag for each cell. It is 0 for a complete row."""
        added = np.zeros((len(unknown), self.errors.shape[1]))
        for column in np.flatnonzero(unknown.any(axis=0)).tolist():
            if column not in self._costs:
                self._costs[column] = self._cost(column)
            added[unknown[:, column]] += self._costs[column]
        return added

    def _cost(self, column: int) -> Floats:
        known = np.flatnonzero(~self.missing[:, column])[:PROBED_ROWS]
        if not known.size:
            return np.zeros(self.errors.shape[1])
        hidden = self.predict(self.preprocessor.without(column, self.features[known]))
        errors, weights = self.rows.targets[known] - hidden, self.rows.weights[known]
        # A shift of all rows is what the lack itself tells, and no error.
        errors -= np.average(errors, 0, weights)
        return np.maximum(np.average(errors**2 - self.errors[known] ** 2, 0, weights), 0)
