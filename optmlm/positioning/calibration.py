"""What is known of the ranges' errors, and its form as a table."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from optmlm._utils.arrays import SOLVER_INFINITY, Floats
from optmlm.errors import InputError, unknown
from optmlm.positioning.batch import TINY, Flags
from optmlm.positioning.inputs import Survey, by_anchor

DEFAULTS = {
    "offset": 0.0,
    "std": 0.0,
    "slope": 0.0,
    "sigma": np.nan,
    "growth": 0.0,
    "widening": 1.0,
}
LOWEST = {"std": 0, "slope": -0.9, "sigma": 1e-300, "growth": 0, "widening": 1e-300}
CORRELATED = 4.0
"""A table does not say how the offsets' errors go together, so their variances count this often."""


@dataclass(frozen=True, eq=False)
class Calibration:
    """A range is (1 + slope) · distance + offset, with noise of deviation hypot(sigma, growth ·
    range). Each array has a value for each anchor."""

    offset: Floats
    slope: Floats
    covariance: Floats
    """(K + 1, K + 1): that of the offsets, and of a slope that all share."""
    sigma: Floats
    """NaN where it is unknown."""
    growth: Floats
    widening: float
    """The factor on the positions' covariances."""

    @classmethod
    def of(cls, offsets: Any, anchors: pd.Index) -> Self:
        """From a table like that of `to_frame`, or from the offsets alone."""
        if isinstance(offsets, cls):
            return offsets
        given = offsets if isinstance(offsets, pd.DataFrame) else {"offset": offsets}
        if strangers := [name for name in given if name not in DEFAULTS]:
            raise unknown("column", strangers[0], DEFAULTS, " in offsets")
        columns = {}
        for name, default in DEFAULTS.items():
            values = by_anchor(given.get(name, default), anchors, "offsets")
            if values.shape not in ((), anchors.shape):
                raise InputError(
                    f"offsets has shape {values.shape}. Give 'auto', a number, one an anchor "
                    f"({len(anchors)},), or the offsets of an earlier result."
                )
            bad = (values < LOWEST.get(name, -np.inf)) | (abs(values) >= SOLVER_INFINITY)
            if bad.any():
                raise InputError(f"offsets has {name} = {values[bad][0]:g}, which cannot be.")
            columns[name] = np.where(np.isnan(values), np.full(len(anchors), default), values)
        covariance = np.diag(np.append(CORRELATED * columns.pop("std") ** 2, 0))
        return cls(widening=columns.pop("widening").max(), covariance=covariance, **columns)

    def to_frame(self, anchors: pd.Index) -> pd.DataFrame:
        columns = vars(self) | {"std": np.sqrt(self.covariance.diagonal()[:-1].clip(0))}
        return pd.DataFrame({name: columns[name] for name in DEFAULTS}, anchors.rename("anchor"))

    def corrected(self, survey: Survey) -> Survey:
        return replace(survey, ranges=(survey.ranges - self.offset) / (1 + self.slope))

    def noise(self, ranges: Floats) -> Floats:
        """Each range's σ, in a shape that broadcasts to theirs."""
        if not self.growth.any():
            return self.sigma
        return np.hypot(self.sigma, self.growth * np.nan_to_num(ranges))

    def completed(self, sigma: Floats, ranges: Floats) -> Floats:
        """The σ that the user gave, and this one where that is NaN."""
        missing = np.isnan(sigma)
        return np.where(missing, self.noise(ranges), sigma) if missing.any() else sigma

    def doubt(self, survey: Survey, positions: Floats, kept: Flags, sigma: Floats) -> Floats:
        """(N, S, S): what the errors of the offsets add to each position's covariance."""
        ways = np.nan_to_num(positions[:, None] - survey.anchors)
        distances = np.sqrt(np.einsum("nks,nks->nk", ways, ways) + TINY)[..., None]
        directions = ways / distances * np.isin(range(len(survey.centre)), survey.free)
        weighted = (directions * np.where(kept, sigma**-2.0, 0)[..., None]).mT
        information = weighted @ directions
        least = survey.size**-2 + 1e-12 * information.trace(axis1=1, axis2=2)[:, None, None]
        moves = np.linalg.inv(information + least * np.eye(len(survey.centre))) @ weighted
        moves = np.concatenate([moves, moves @ distances], axis=2)
        added = moves @ self.covariance @ moves.mT
        return (added + added.mT) / 2
