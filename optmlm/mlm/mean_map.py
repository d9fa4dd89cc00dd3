"""What a fit with the adaptive metric learns: each target's mean, and from it the distances."""

from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np
from numpy.polynomial.polynomial import polyval

from optmlm._utils.arrays import Floats, Indices
from optmlm._utils.records import saved_as
from optmlm.mlm.distance_map import DistanceMap
from optmlm.mlm.kernel import Kernel
from optmlm.mlm.metric import Measure, Variogram, WeightedSum, summed_differences

PROBED_ROWS = 250
LARGEST_LOG = 230
"""So that a far query's prediction and its square stay finite."""


@saved_as("mean_term")
@dataclass(frozen=True, eq=False)
class MeanTerm:
    """link(φ(x) · coefficients + intercept), as one estimate of a target's mean."""

    target: int
    share: float
    """The shares of one target's terms add up to 1. A line that they leave out has 1 too."""
    metric: Kernel
    smoothing: float
    coefficients: Floats
    """0 for a reference that the term does without."""
    intercept: float
    link: Floats
    """A cubic's coefficients, the constant first. It undoes the target's transform."""


@saved_as("target_logs")
@dataclass(frozen=True, eq=False)
class TargetLogs:
    """sign · log(sign · y + shift), for the targets that span many decades. It rises with y. The
    last axis has the targets."""

    targets: Indices
    shifts: Floats
    signs: Floats
    """−1 for a target whose decades lie below zero."""

    def forward(self, y: Floats) -> Floats:
        z = np.array(y, float)
        sizes = np.maximum(self.signs * z[..., self.targets] + self.shifts, 1e-300)
        z[..., self.targets] = self.signs * np.log(sizes)
        return z

    def inverse(self, z: Floats) -> Floats:
        y = np.array(z, float)
        sizes = np.exp(np.minimum(self.signs * y[..., self.targets], LARGEST_LOG))
        y[..., self.targets] = self.signs * (sizes - self.shifts)
        return y

    def by_target(self) -> dict[int, tuple[float, float]]:
        """The sign and the shift."""
        pairs = zip(self.signs.tolist(), self.shifts.tolist(), strict=True)
        return dict(zip(self.targets.tolist(), pairs, strict=True))


NO_LOGS = TargetLogs(np.zeros(0, np.intp), np.zeros(0), np.zeros(0))


@saved_as("mean_map")
@dataclass(frozen=True, eq=False, kw_only=True)
class MeanMap(DistanceMap):
    """d_k is the distance from the means ŷ(x) to anchor k. So a term keeps K numbers and not
    K × K, and a query costs O(K)."""

    terms: list[MeanTerm]  # type: ignore[assignment]
    anchors: Floats
    joint: bool
    logs: TargetLogs = NO_LOGS
    """For these targets, the terms estimate the logarithm of the mean."""
    limits: Floats | None = None
    """(targets, 2): what a target never passes, such as a floor of 0. Format 2 has None, and there
    the LP stays within its anchors."""

    def __post_init__(self) -> None:
        if not self.centre.shape == self.scale.shape == self.references.shape[1:]:
            raise ValueError("the mean map's scales do not match its references")
        vectors = [self.anchors[:, 0], *(term.coefficients for term in self.terms)]
        if {term.target for term in self.terms} != set(range(self.anchors.shape[1])) or not all(
            each.shape == (len(self.references),) and np.isfinite(each).all() for each in vectors
        ):
            raise ValueError("the mean map's arrays do not fit together")

    @property
    def shape(self) -> tuple[int, int]:
        return 1 if self.joint else self.anchors.shape[1], len(self.anchors)

    @cached_property
    def _estimates(self) -> list[Measure]:
        return [term.metric.sum_from(self.references, term.coefficients) for term in self.terms]

    def means(self, features: Floats) -> Floats:
        """ŷ, (rows, targets), before any formulation."""
        inputs, means = self.standardized(features), np.zeros((len(features), len(self.anchors.T)))
        for term, estimate in zip(self.terms, self._estimates, strict=True):
            transformed = term.intercept + estimate(inputs)
            means[:, term.target] += term.share * polyval(transformed, term.link)
        return self.from_blend(means)

    def from_blend(self, blended: Floats) -> Floats:
        means = self.logs.inverse(blended)
        return means if self.limits is None else np.clip(means, *self.limits.T)

    def outer_anchors(self, means: Floats) -> Floats:
        """The LP has one optimum only between two anchors, so a mean beyond them all needs one
        more. It lies 2, 4, 8, ... ranges out, so that many queries share it. NaN means none."""
        low, high = self.anchors.min(axis=0), self.anchors.max(axis=0)
        spans, beyond = high - low, np.maximum(means - high, low - means)
        outside = (beyond > 0) & (spans > 0)
        reach = spans * 2 ** np.ceil(np.log2(1 + outside * beyond / np.where(spans, spans, 1)))
        anchors = np.where(means < low, low - outside * reach, high + outside * reach)
        return np.where(outside.any(axis=1, keepdims=True), anchors, np.nan)

    def distances_from(self, means: Floats) -> Floats:
        if self.joint:
            return np.sqrt(summed_differences(means, self.anchors, 2))[:, None]
        differences = means[:, :, None] - self.anchors.T
        return np.abs(differences, out=differences)

    def used_references(self, target: int) -> Indices:
        """The places of those that the target's terms have a coefficient for."""
        used = np.any([term.coefficients for term in self.terms if term.target == target], axis=0)
        return np.flatnonzero(used) if used.any() else np.arange(len(used))

    def variograms(self, smoothing: float, n_targets: int) -> list[Variogram]:
        """Each target has the mean of its own terms' metrics, and of their smoothing."""
        found = []
        for target in range(n_targets):
            terms = [term for term in self.terms if term.target == target]
            shares = np.array([term.share for term in terms])
            mean = WeightedSum([term.metric for term in terms], shares)
            found.append(Variogram(mean, float(shares @ [term.smoothing for term in terms])))
        return found

    def column_weights(self, origins: Indices) -> list[Floats]:
        """For each target, the mean squared change of ŷ when one column alone is shuffled."""
        rows = (
            self.references[:: -(-len(self.references) // PROBED_ROWS)] * self.scale + self.centre
        )
        others = np.random.default_rng(0).permutation(rows)
        shuffled = (np.where(origins == j, others, rows) for j in np.unique(origins))
        means, *changed = (self.logs.forward(self.means(x)) for x in chain([rows], shuffled))
        return list(np.mean((changed - means) ** 2, axis=1).T)

    def _block(self, features: Floats) -> Floats:
        return self.distances_from(self.means(features))
