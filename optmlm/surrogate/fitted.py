"""What a surrogate's fit leaves: plain, frozen data. Its fields are also a model file's schema."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any
from warnings import warn

import numpy as np
import pandas as pd
from scipy.special import ndtri

from optmlm._utils.arrays import Floats, Indices, as_floats
from optmlm._utils.records import saved_as
from optmlm.errors import CalibrationWarning, InputError
from optmlm.preprocessing import Preprocessor
from optmlm.surrogate.classes import projected
from optmlm.surrogate.ridges import Ridges

SHOWN_VALUES = 8
MARGIN = 0.05
"""How far past its range, as a share of it, an input goes before the spread climbs steeply."""


@saved_as("input")
@dataclass(frozen=True)
class Input:
    """One column of a surrogate's training data: a number with its range, or text with its values.

    A column with neither, such as a date, can be given to a block but not decided by a solver.

    Attributes:
        name: The column's name.
        kind: One of "number", "boolean", "category", "date" or "id".
        lower: A number's least training value, and None for any other column.
        upper: Its greatest training value.
        whole: Whether every training value is a whole number.
        categories: A text column's values.
    """

    name: str
    kind: str
    lower: float | None = None
    upper: float | None = None
    whole: bool = False
    categories: tuple[str, ...] = ()

    @property
    def is_number(self) -> bool:
        """Whether the column has a range, and so may be a variable."""
        return self.lower is not None

    @property
    def extent(self) -> str:
        """The range or the values, in words."""
        if self.is_number:
            return f"{self.lower:.6g} to {self.upper:.6g}"
        return ", ".join(
            [*self.categories[:SHOWN_VALUES], *["…"] * (len(self.categories) > SHOWN_VALUES)]
        )


@saved_as("training_rows")
@dataclass(frozen=True, eq=False)
class TrainingRows:
    """The data, and the scales that put its features in the unit box and its targets near 1."""

    preprocessor: Preprocessor
    inputs: list[Input]
    table: pd.DataFrame
    targets: Floats

    @cached_property
    def _features(self) -> Floats:
        return self.preprocessor.transform(self.table)

    @cached_property
    def origin(self) -> Floats:
        return np.asarray(self._features.min(axis=0))

    @cached_property
    def width(self) -> Floats:
        width = np.ptp(self._features, axis=0)
        return np.where(width > 1e-12 * np.abs(self.origin), width, np.abs(self.origin) + 1)

    @cached_property
    def points(self) -> Floats:
        return (self._features - self.origin) / self.width

    @cached_property
    def centre(self) -> Floats:
        """Of the means, then of the spreads."""
        return np.r_[self.targets.mean(axis=0), np.zeros(self.targets.shape[1])]

    @cached_property
    def scale(self) -> Floats:
        deviations, sizes = self.targets.std(axis=0), np.abs(self.targets).max(axis=0)
        return np.tile(np.where(deviations > 1e-12 * sizes, deviations, sizes + 1), 2)

    @cached_property
    def axes(self) -> dict[int, int]:
        """For each input that is a number, by position, the feature that holds it."""
        origins = self.preprocessor.origins.tolist()
        return {j: origins.index(j) for j, each in enumerate(self.inputs) if each.is_number}

    def text_values(self, position: int) -> Any:
        """A text column's values as the table has them, which may be numbers, in their order."""
        seen = self.table.iloc[:, position].dropna().drop_duplicates()
        values = np.array(self.inputs[position].categories, dtype=object)
        values[self.preprocessor.codes(position, seen)] = seen.to_numpy(object)
        return values

    def scaled(self, X: Any) -> Floats:
        return (self.preprocessor.transform(X) - self.origin) / self.width

    def nearest(self, z: Floats, count: int) -> tuple[Indices, Floats]:
        """The training rows that are nearest to each point, and their distances."""
        from scipy.spatial import KDTree

        distances, rows = KDTree(self.points).query(z, range(1, min(count, len(self.points)) + 1))
        return rows, distances


@dataclass(frozen=True, eq=False)
class FittedSurrogate:
    preprocessor: Preprocessor
    target_names: list[str]
    flat_target: bool
    follows: str
    """The followed model's class."""
    training: TrainingRows
    ridges: Ridges
    """From scaled features to each target's scaled mean, then to each one's scaled spread. For a
    classifier, to each class's score."""
    levels: Floats
    factors: Floats
    """(levels, targets): a quantile is the mean plus its factor times the spread."""
    fidelity: dict[str, Floats]
    points: Floats
    values: Floats
    weights: Floats
    """What `ridges` was fitted to, which a refinement must still follow."""
    error_size: Floats | None = None
    """Each target's spread at a usual distance from the rows, if the followed model gives none."""
    usual_distance: float = 0.0
    sharpened: Ridges | None = None
    """The ridges as `optimize` has refined them for one block."""
    classes: Any = None
    offsets: Floats | None = None
    """The predicted class has the greatest score plus offset."""

    def __post_init__(self) -> None:
        n_targets = len(self.target_names)
        shape = self.ridges.n_features, self.ridges.coefficients.shape[1]
        n_outputs = 2 * n_targets if self.classes is None else len(self.classes)
        if self.classes is not None and getattr(self.offsets, "shape", None) != (n_outputs,):
            raise ValueError("the offsets do not match the classes")
        if shape != (len(self.preprocessor.origins), n_outputs):
            raise ValueError("the surrogate does not match its features or its targets")
        if self.factors.shape != (len(self.levels), n_targets):
            raise ValueError("the quantiles do not match the targets")

    def __repr__(self) -> str:
        return f"<FittedSurrogate of {self.follows}: {self.inside.n_breakpoints:,} breakpoint(s)>"

    @property
    def inside(self) -> Ridges:
        """The function within the inputs' ranges."""
        return self.sharpened or self.ridges

    @cached_property
    def function(self) -> Ridges:
        """`inside`, with a spread that climbs where an input leaves its range."""
        if self.classes is not None:
            return self.inside
        axes, n_targets = np.array([*self.training.axes.values()], np.intp), len(self.target_names)
        ends = np.repeat([-MARGIN, 1 + MARGIN], len(axes))
        model = self.inside.with_knots(np.tile(axes, 2), ends)
        slope = 1 + 2 * self.values[:, n_targets:].max(axis=0)
        coefficients, first = model.coefficients.copy(), 1 + len(self.inside.directions)
        coefficients[first : first + len(ends), n_targets:] = slope / 2
        coefficients[0, n_targets:] -= slope * len(axes) * (0.5 + MARGIN)
        return replace(model, coefficients=coefficients)

    def estimate(self, X: Any) -> tuple[Floats, Floats]:
        """The means and the spreads, each of shape (rows, targets)."""
        self.require_numbers()
        training = self.training
        scaled = self.function(training.scaled(X))
        means, spreads = np.hsplit(scaled * training.scale + training.centre, 2)
        return means, spreads

    def require_numbers(self) -> None:
        if self.classes is not None:
            raise InputError(
                f"This surrogate follows the classifier {self.follows}, and classes have no "
                "spread, quantiles or intervals. Use predict_proba."
            )

    def classify(self, X: Any) -> tuple[Floats, Indices]:
        """The probabilities, and the position of each row's class."""
        assert self.offsets is not None
        scores = self.function(self.training.scaled(X))
        return projected(scores), (scores + self.offsets).argmax(axis=1)

    def factors_at(self, levels: Any) -> Floats:
        """With one more axis than `levels`, for the targets."""
        return quantile_factors(levels, self.levels, self.factors, len(self.training.targets))

    def quantiles(self, X: Any, levels: Any) -> Floats:
        """(rows, levels, targets)."""
        (means, spreads), factors = self.estimate(X), self.factors_at(np.atleast_1d(levels))
        if factors.shape[:-2] not in ((), (len(means),)):
            raise InputError(
                f"The levels are a list, or a table with a row for each of the {len(means)} rows "
                f"of X, not an array of shape {factors.shape[:-1]}."
            )
        if crossed := (spreads < -1e-6 * np.split(self.training.scale, 2)[1]).any(axis=1).sum():
            warn(
                f"The quantiles cross at {crossed:,} of these rows, where the pieces miss the "
                "followed model by more than its spread. Ask that model, the estimator_, there.",
                CalibrationWarning,
                stacklevel=3,
            )
        return np.asarray(means[:, None] + factors * spreads[:, None])


def quantile_factors(levels: Any, supported: Floats, factors: Floats, n_rows: int) -> Floats:
    """Between those at the levels that the rows support."""
    levels = as_floats(levels, "The level")
    if not ((levels > 0) & (levels < 1)).all():
        raise InputError(f"A level must lie strictly between 0 and 1, not {levels.tolist()}.")
    known, scores = ndtri(supported), ndtri(levels)
    beyond = scores - np.clip(scores, known[0], known[-1])
    if np.abs(beyond).max(initial=0) > 1e-9:
        warn(
            f"{n_rows:,} training rows support levels from "
            f"{supported[0]:.2g} to {supported[-1]:.4g}. Beyond them, a quantile assumes "
            "a normal tail.",
            CalibrationWarning,
            stacklevel=4,
        )
    inside = np.stack([np.interp(scores, known, each) for each in factors.T], axis=-1)
    return np.asarray(inside + beyond[..., None])
