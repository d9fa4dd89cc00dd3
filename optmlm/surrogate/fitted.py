"""What a surrogate's fit leaves: plain, frozen data. Its fields are also a model file's schema."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any
from warnings import warn

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from optmlm._utils.arrays import Floats, Indices, as_floats
from optmlm._utils.records import saved_as
from optmlm.errors import CalibrationWarning, InputError
from optmlm.preprocessing import Preprocessor
from optmlm.surrogate.classes import projected
from optmlm.surrogate.ridges import Ridges
from optmlm.surrogate.warps import Warp, warped

SHOWN_VALUES = 8
N_LEVELS = 101
STRAIGHT = 1e-6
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
    warps: tuple[Warp, ...] = ()
    """Of the unit box, along the features that span many decades."""
    links: tuple[Warp, ...] = ()
    """Of the targets that do."""
    limits: Floats | None = None
    """(2, targets): what the followed model's predictions never pass."""
    wild: tuple[int, ...] = ()
    """The rows with a target that nothing explains."""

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
        return warped(self.warps, (self._features - self.origin) / self.width)

    @cached_property
    def usual_targets(self) -> Floats:
        return np.delete(self.targets, self.wild, axis=0)

    @cached_property
    def centre(self) -> Floats:
        """Of the linked means, then of the spreads."""
        return np.r_[self.linked(self.usual_targets).mean(axis=0), np.zeros(self.targets.shape[1])]

    @cached_property
    def scale(self) -> Floats:
        return np.tile(deviations(self.linked(self.usual_targets)), 2)

    @property
    def target_scale(self) -> Floats:
        """Of each target's mean, and of its spread alike."""
        return np.split(self.scale, 2)[0]

    @property
    def is_linked(self) -> bool:
        """Whether a prediction is a bent function of the ridges' sum."""
        return bool(self.links) or self.limits is not None

    def linked(self, targets: Floats) -> Floats:
        return warped(self.links, targets)

    def scaled_targets(self, targets: Floats) -> Floats:
        centre = np.split(self.centre, 2)[0]
        return np.asarray((self.linked(targets) - centre) / self.target_scale)

    def unlinked(self, sums: Floats, limited: bool = True) -> Floats:
        values = warped(self.links, sums, inverse=True)
        return np.clip(values, *self.limits) if limited and self.limits is not None else values

    def estimates(self, values: Floats) -> tuple[Floats, Floats]:
        """The means and the spreads in the user's units, from scaled ones."""
        sums, spreads = np.hsplit(values * self.scale + self.centre, 2)
        if self.links:
            spreads = self.unlinked(sums + spreads, False) - self.unlinked(sums, False)
        return self.unlinked(sums), spreads

    def quantiles(self, values: Floats, factors: Floats) -> Floats:
        """(rows, levels, targets), from scaled means and spreads."""
        sums, spreads = np.hsplit(values * self.scale + self.centre, 2)
        return self.unlinked(sums[:, None] + factors * spreads[:, None])

    def link_bends(self, target: int, limited: bool = True) -> Floats:
        """The sums at which `unlinked` bends."""
        bends = [each.heights for each in self.links if each.column == target]
        if limited and self.limits is not None:
            bends.append(self.linked(self.limits)[:, target])
        places = np.concatenate([[], *bends])
        return np.asarray(places[np.isfinite(places)])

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
        return warped(self.warps, (self.preprocessor.transform(X) - self.origin) / self.width)

    def unscaled(self, z: Floats) -> Floats:
        return warped(self.warps, z, inverse=True) * self.width + self.origin

    def nearest(self, z: Floats, count: int) -> tuple[Indices, Floats]:
        """The training rows that are nearest to each point, and their distances."""
        from scipy.spatial import KDTree

        distances, rows = KDTree(self.points).query(z, range(1, min(count, len(self.points)) + 1))
        return rows, distances

    def neighbours(self, count: int, rows: Any = slice(None)) -> tuple[Indices, Floats]:
        """The other rows that are nearest to these, and their distances."""
        own = np.arange(len(self.points))[rows]
        nearest, distances = self.nearest(self.points[own], count + 1)
        # Among copies, a row need not be the first of its own nearest.
        others = np.argsort(nearest == own[:, None], axis=1, kind="stable")[:, :-1]
        return np.take_along_axis(nearest, others, 1), np.take_along_axis(distances, others, 1)


def deviations(targets: Floats) -> Floats:
    """Each column's, or its size if it is constant."""
    found, sizes = targets.std(axis=0), np.abs(targets).max(axis=0)
    return np.where(found > 1e-12 * sizes, found, sizes + 1)


@saved_as("caution")
@dataclass(frozen=True, eq=False)
class Caution:
    """What the held-out rows say of how far to trust the followed model, for each target."""

    unexplained: Floats | float = 0.0
    """The share of the variance that it misses."""
    tail: Floats | float = 1.28
    """In spreads, how far its errors go one time in ten, on their shorter side."""
    saw_wild_rows: bool = False
    optimism: Floats | float = 1.0
    """How many times larger its errors are than it believes."""
    instability: Floats | float = 0.5
    """How far its predictions move when their rows are held out, as a share of its errors."""
    growth: Floats | float = 1.0
    """The power of a row's distance from the others with which its errors grow."""
    remote: float = 1.3
    """Few rows are farther from the others than this many usual distances."""


UNMEASURED = Caution()


@dataclass(frozen=True, eq=False)
class FittedSurrogate:
    preprocessor: Preprocessor
    target_names: list[str]
    flat_target: bool
    follows: str
    """The followed model's class."""
    training: TrainingRows
    ridges: Ridges
    """From scaled features to each target's scaled mean, then to each one's scaled spread, both on
    the scale of its link. For a classifier, to each class's score."""
    levels: Floats
    factors: Floats
    """(levels, targets): a quantile is the mean plus its factor times the spread."""
    fidelity: dict[str, Floats]
    points: Floats
    values: Floats
    weights: Floats
    """What a refinement must still follow. Its spreads are those for a solver's answer."""
    error_size: Floats | None = None
    """Each target's spread at a usual distance from the rows, if the followed model gives none."""
    usual_distance: float = 0.0
    caution: Caution = UNMEASURED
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
    def is_straight(self) -> bool:
        """Whether the followed model is linear, and the first fit is that model."""
        if self.classes is not None or self.ridges.n_breakpoints:
            return False
        return bool(
            np.abs(np.hsplit(self.ridges(self.points) - self.values, 2)[0]).max() < STRAIGHT
        )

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
        return self.training.estimates(self.scaled_values(X))

    def scaled_values(self, X: Any) -> Floats:
        self.require_numbers()
        return self.function(self.training.scaled(X))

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
        values, factors = self.scaled_values(X), self.factors_at(np.atleast_1d(levels))
        if factors.shape[:-2] not in ((), (len(values),)):
            raise InputError(
                f"The levels are a list, or a table with a row for each of the {len(values)} rows "
                f"of X, not an array of shape {factors.shape[:-1]}."
            )
        if crossed := (np.hsplit(values, 2)[1] < -1e-6).any(axis=1).sum():
            warn(
                f"The quantiles cross at {crossed:,} of these rows, where the pieces miss the "
                "followed model by more than its spread. Ask that model, the estimator_, there.",
                CalibrationWarning,
                stacklevel=3,
            )
        return self.training.quantiles(values, factors)


def supported_levels(n_rows: int) -> Floats:
    """A new error falls below the least of n with probability 1 / (n + 1)."""
    return np.asarray(ndtr(np.linspace(1, -1, N_LEVELS) * ndtri(1 / (n_rows + 1))))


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
