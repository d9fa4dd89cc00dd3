"""An outcome is its prediction plus s(x) times a scaled error of one of the left-out rows."""

import warnings

import numpy as np
from numpy.typing import NDArray

from optmlm._utils.arrays import Floats
from optmlm.errors import CalibrationWarning
from optmlm.mlm.uncertainty.calibration import Calibration
from optmlm.mlm.uncertainty.error_scale import ErrorScale
from optmlm.mlm.uncertainty.missing_values import MissingValueCosts

FEWEST_ROWS = 9
"""So many support an 80% interval."""


class ErrorModel:
    """Each target's s(x), and the (rows, targets) scaled errors with each row's share."""

    def __init__(
        self, rows: Calibration, error_scales: list[ErrorScale], missing_values: MissingValueCosts
    ) -> None:
        self.error_scales, self.missing_values = error_scales, missing_values
        self.errors = rows.widening * np.column_stack([s.scaled_errors for s in self.error_scales])
        self.shares = rows.weights / rows.weights.sum()
        self.n_rows = float(1 / (self.shares @ self.shares))
        self.n_independent = self.n_rows / rows.design_effect
        self.sizes = np.sqrt(self.shares @ self.errors**2)

    def scales(
        self,
        inputs: Floats,
        predictions: Floats,
        unknown: NDArray[np.bool_],
        variances: Floats | None = None,
    ) -> Floats:
        """s(x), raised by the cost of the cells that are `unknown`. Any `variances` stand in for
        the kriging variances."""
        added = self.missing_values.added(unknown)
        given = [None] * len(self.error_scales) if variances is None else variances.T
        by_target = zip(self.error_scales, predictions.T, given, strict=True)
        own = np.column_stack([scale(inputs, own, v) for scale, own, v in by_target])
        return np.asarray(np.hypot(own, np.sqrt(added) / np.where(self.sizes, self.sizes, 1)))

    def warn_if_few(self) -> None:
        if round(self.n_rows) < FEWEST_ROWS:
            warnings.warn(
                f"Deviations and scenarios need {FEWEST_ROWS} rows or more to calibrate them, and "
                f"this model has {self.n_rows:.0f}. They may be far too narrow. Fit on more rows.",
                CalibrationWarning,
                stacklevel=5,
            )

    def warn_if_extreme(self, levels: Floats) -> None:
        tail = float(np.minimum(levels, 1 - levels).min())
        if tail * (self.n_rows + 1) < 1 - 1e-9:
            least = 1 / (self.n_rows + 1)
            warnings.warn(
                f"The {self.n_rows:,.0f} rows that calibrate this model support quantiles from "
                f"{least:.3g} to {1 - least:.4g}, and intervals up to {1 - 2 * least:.2%}. A tail "
                f"of {tail:.3g} is extrapolated, and may not cover as stated. Ask for a less "
                "extreme level, or fit on more rows.",
                CalibrationWarning,
                stacklevel=5,
            )

    def drawn(self, uniforms: Floats) -> Floats:
        """A row of scaled errors for each of these numbers between 0 and 1."""
        below = self.shares.cumsum()
        return np.asarray(self.errors[(below / below[-1]).searchsorted(uniforms, side="right")])

    def quantiles(self, levels: Floats, values: Floats | None = None) -> Floats:
        """Of the scaled errors, or of values that they lead to. The last axis has the targets."""
        by_target = (self.errors if values is None else values).T
        return np.stack([self._quantiles(errors, levels) for errors in by_target], axis=-1)

    def _quantiles(self, errors: Floats, levels: Floats) -> Floats:
        """A new error falls below the i-th of n with probability i / (n + 1). Past the last one,
        the tail is exponential."""
        order, count = np.argsort(errors, kind="stable"), self.n_independent
        rising, shares = errors[order], self.shares[order]
        below = ((shares.cumsum() - shares / 2) * count + 0.5) / (count + 1)
        decay = np.abs(rising - np.median(rising)) @ shares
        above_all = np.maximum(np.log((1 - below[-1]) / (1 - levels)), 0)
        below_all = np.maximum(np.log(below[0]) - np.log(levels), 0)
        return np.asarray(np.interp(levels, below, rising) + decay * (above_all - below_all))
