"""The surrogate's function: a sum of piecewise-linear functions of one variable each."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from optmlm._utils.arrays import Floats, Indices
from optmlm._utils.records import saved_as

BLOCK_ROWS = 4096


@saved_as("ridges")
@dataclass(frozen=True, eq=False)
class Ridges:
    """f(z) = [1, φ(z), |t_p − bend|] @ coefficients, with φ(z) = [z, |z_j − knot|], t = φ(z) U.

    Knot k lies on the axis `axes[k]`, and bend m on the ridge `ridges[m]`. A ridge's direction
    may weigh the knots too, so a ridge may be curved.
    """

    axes: Indices
    knots: Floats
    directions: Floats
    """U, of shape (features + knots, ridges)."""
    ridges: Indices
    bends: Floats
    coefficients: Floats

    def __post_init__(self) -> None:
        n_terms = 1 + len(self.directions) + len(self.bends)
        matched = self.axes.shape == self.knots.shape and self.ridges.shape == self.bends.shape
        if not matched or len(self.coefficients) != n_terms:
            raise ValueError("the surrogate's arrays do not fit together")

    @property
    def n_features(self) -> int:
        return len(self.directions) - len(self.knots)

    @property
    def n_breakpoints(self) -> int:
        return len(self.knots) + len(self.bends)

    def knots_on(self, axis: int) -> Floats:
        return self.knots[self.axes == axis]

    def along_axes(self, z: Floats) -> Floats:
        """φ(z)."""
        return np.hstack([z, np.abs(z[:, self.axes] - self.knots)])

    def terms(self, z: Floats) -> Floats:
        first = self.along_axes(z)
        second = np.abs((first @ self.directions)[:, self.ridges] - self.bends)
        return np.hstack([np.ones((len(z), 1)), first, second])

    def __call__(self, z: Floats) -> Floats:
        blocks = np.split(z, range(BLOCK_ROWS, len(z), BLOCK_ROWS))
        return np.vstack([self.terms(block) @ self.coefficients for block in blocks])

    def with_knots(self, axes: Indices, knots: Floats) -> Self:
        """The same function, with more knots that as yet count for nothing."""
        places = np.full(len(knots), len(self.directions))
        return replace(
            self,
            axes=np.r_[self.axes, axes].astype(np.intp),
            knots=np.r_[self.knots, knots],
            directions=np.insert(self.directions, places, 0.0, axis=0),
            coefficients=np.insert(self.coefficients, places + 1, 0.0, axis=0),
        )

    def with_ridge(self, direction: Floats, bends: Floats) -> Self:
        """The same function, with one more ridge that as yet counts for nothing."""
        return replace(
            self,
            directions=np.column_stack([self.directions, direction]),
            ridges=np.r_[self.ridges, np.full(len(bends), self.directions.shape[1])],
            bends=np.r_[self.bends, bends],
            coefficients=np.pad(self.coefficients, [(0, len(bends)), (0, 0)]),
        )

    def keeping(self, terms: Indices) -> Self:
        """With only these terms, which include the constant and z. A ridge with no bend goes."""
        first = terms[(terms > 0) & (terms <= len(self.directions))] - 1
        knots = first[self.n_features :] - self.n_features
        bends = terms[terms > len(self.directions)] - 1 - len(self.directions)
        used, ridges = np.unique(self.ridges[bends], return_inverse=True)
        return type(self)(
            self.axes[knots],
            self.knots[knots],
            self.directions[first][:, used],
            ridges,
            self.bends[bends],
            self.coefficients[terms],
        )

    @classmethod
    def linear(cls, n_features: int, n_outputs: int) -> Self:
        nowhere, nothing = np.zeros(0, np.intp), np.zeros(0)
        directions, coefficients = np.zeros((n_features, 0)), np.zeros((1 + n_features, n_outputs))
        return cls(nowhere, nothing, directions, nowhere, nothing, coefficients)
