"""What a fit keeps for its intervals."""

from dataclasses import dataclass

import numpy as np

from optmlm._utils.arrays import Floats, Indices
from optmlm._utils.records import saved_as


@saved_as("calibration")
@dataclass(frozen=True, eq=False)
class Calibration:
    """Some training rows, each with the prediction that it gets from a fit without it."""

    formulation: str
    """The one that made these predictions."""
    inputs: Floats
    """Standardized, as the references are."""
    targets: Floats
    predictions: Floats
    weights: Floats
    places: Indices
    """Each row's place among the references, or -1."""
    widening: float
    """A metric that was tuned on these rows flatters them, and this factor makes up for it."""
    groups: Indices | None = None
    """Each row's group, if whole groups were left out, and not single rows."""
    reference_groups: Indices | None = None
    """Each reference's group, or -1."""
    n_folds: int = 0
    """The groups whose numbers are equal modulo this were left out together."""

    def __post_init__(self) -> None:
        arrays = self.inputs, self.targets, self.predictions, self.weights, self.places
        if self.targets.shape != self.predictions.shape or not all(
            len(array) == len(self.inputs) and np.isfinite(array).all() for array in arrays
        ):
            raise ValueError("the calibration's arrays do not fit together")

    @property
    def design_effect(self) -> float:
        """How many rows are worth one, where those of a group err alike."""
        if self.groups is None:
            return 1.0
        errors = (self.targets - self.predictions).T
        effects = [np.sum(np.bincount(self.groups, e) ** 2) / (e @ e) for e in errors if e @ e]
        return float(max([1.0, *effects]))
