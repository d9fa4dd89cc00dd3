"""What the fits of a sample of tags leave over, which is all there is to calibrate from."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from optmlm._utils.arrays import Floats, Indices
from optmlm.formulations.ranging import LONG, SHORT
from optmlm.positioning.batch import TINY, Flags
from optmlm.positioning.inputs import Survey
from optmlm.positioning.multistart import multistart

SAMPLE, FEW_TAGS = 1000, 100
NEARBY = 0.02
"""Tags are at one place if their distances differ by about this share of the layout's size."""


def sample_rows(survey: Survey) -> Indices:
    """Rows with a range to spare, in no order. Up to half are surveyed, or more if others lack."""
    random, n_heard = np.random.default_rng(0), np.isfinite(survey.ranges).sum(axis=1)
    surveyed = random.permutation(np.flatnonzero(survey.surveyed & (n_heard > 0)))
    others = random.permutation(np.flatnonzero(~survey.surveyed & (n_heard > len(survey.free))))
    surveyed = surveyed[: max(SAMPLE // 2, SAMPLE - len(others))]
    return random.permutation(np.append(surveyed, others[:SAMPLE])[:SAMPLE])


@dataclass(frozen=True)
class Residuals:
    """Fitted tags, in the user's units. Each array is (N, K), unless it says otherwise."""

    survey: Survey
    sigma: Floats
    distances: Floats
    errors: Floats
    """Range minus distance, and NaN without either."""
    kept: Flags
    basis: Floats
    """(N, K, F): orthonormal, and spans the errors, in σ, that a move of the tag would absorb."""
    sharpness: Floats
    """(N,): the log determinant of the position's information."""

    @classmethod
    def of(cls, survey: Survey, sigma: Floats, loss: str = "robust") -> Self:
        """Fit the tags hastily, except those that are surveyed."""
        points, sought = survey.known.copy(), ~survey.surveyed
        kept = np.zeros(sigma.shape, bool)
        for tags, columns, batch in survey.batches(np.flatnonzero(sought), sigma):
            fit = multistart(batch, loss, rounds=1 if len(points) > FEW_TAGS else 3)[0]
            points[tags], kept[tags, columns] = survey.placed(tags, fit.points), fit.kept
        ways = points[:, None] - survey.anchors
        distances = np.sqrt(np.einsum("nks,nks->nk", ways, ways) + TINY)
        errors = survey.ranges - distances
        short, long = (SHORT, LONG) if loss == "robust" else (np.inf, np.inf)
        kept[~sought] = ((errors > -short * sigma) & (errors < long * sigma))[~sought]

        lower, upper = survey.bounds.transpose(2, 0, 1)
        movable = (np.minimum(points - lower, upper - points) > 1e-9 * survey.size).T & sought
        slopes = ways * (kept / (sigma * distances))[..., None] * movable.T[:, None]
        slopes = slopes[..., survey.free]
        sizes, axes = np.linalg.eigh(slopes.mT @ slopes)
        # The layout's size limits a position where the ranges do not.
        sizes = np.maximum(sizes, 1e-13 * sizes[:, -1:]).clip(survey.size**-2)
        basis = slopes @ axes / np.sqrt(sizes[:, None])
        return cls(survey, sigma, distances, errors, kept, basis, np.log(sizes).sum(axis=1))

    @cached_property
    def freedom(self) -> Floats:
        """The share of a range's variance that is left in its residual."""
        shares = (self.kept - np.einsum("nkf,nkf->nk", self.basis, self.basis)).clip(1e-9)
        return shares * self.kept * (shares.sum(axis=1, keepdims=True) > 0.5)

    @cached_property
    def used(self) -> Flags:
        """The kept ranges of the tags that have one to spare."""
        return self.freedom > 0

    @cached_property
    def scores(self) -> Floats:
        """The errors of the used ranges in σ, and zero for the others."""
        return np.where(self.used, self.errors / self.sigma, 0)

    @property
    def cost(self) -> float:
        """The robust loss, summed over the tags."""
        return float(np.nansum((self.errors / self.sigma).clip(-SHORT, LONG) ** 2))

    def scores_with(self, offset: Floats, slope: Floats) -> Floats:
        """The scores if the ranges were longer by so much, to first order."""
        added = (offset + slope * self.distances) * self.used / self.sigma
        return self.scores + added - (added[:, None] @ self.basis @ self.basis.mT)[:, 0]

    def nearness(self, rows: slice = slice(None)) -> Floats:
        """(N, N): from 1 for two tags at one place to 0 for two far apart, or a tag and itself."""
        reach = max(NEARBY * self.survey.size, np.median(self.sigma[rows].min(axis=1)))
        places = self.distances[rows] / (reach * np.sqrt(self.distances.shape[1]))
        places = (places - np.median(places, axis=0)).clip(-1e3, 1e3).astype(np.float32)
        lengths = np.square(places).sum(axis=1) / 2
        near = places @ places.T
        near -= lengths
        near -= lengths[:, None]
        np.exp(near.clip(-12, 0, out=near), out=near)
        np.fill_diagonal(near, 0)
        return near


def persistence(nearness: Floats, scores: Floats) -> float:
    """The share of the scores' variance that tags at one place have in common, or zero if chance
    would explain it."""
    scores = scores.clip(-1e4, 1e4).astype(np.float32)
    squares = np.square(scores)
    shared, whole = np.vdot(scores, nearness @ scores), np.vdot(squares, nearness @ (scores != 0))
    chance = np.sqrt(2 * np.vdot(squares, np.square(nearness) @ squares))
    return float(min(shared / whole, 1)) if shared > 4 * chance else 0.0


def row_weights(nearness: Floats, persisting: float) -> Floats:
    """How much each row counts. Rows that repeat one place's errors count as one between them."""
    crowds = nearness.sum(axis=1).astype(float)
    # A stray fit has no neighbours, and must not count for much more because of that.
    return 1 / (1 + persisting * np.maximum(crowds, crowds.mean() / 10))
