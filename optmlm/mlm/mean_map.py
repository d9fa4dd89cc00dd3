"""What a fit with the adaptive metric learns: each target's mean, and from it the distances."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.polynomial.polynomial import polyval

from optmlm._utils.arrays import Floats, Indices
from optmlm._utils.records import saved_as
from optmlm.mlm.distance_map import DistanceMap
from optmlm.mlm.kernel import Kernel
from optmlm.mlm.metric import Measure, Variogram, WeightedSum, summed_differences

PROBED_ROWS = 250


@saved_as("mean_term")
@dataclass(frozen=True, eq=False)
class MeanTerm:
    """link(φ(x) · coefficients + intercept), as one estimate of a target's mean."""

    target: int
    share: float
    """The shares of one target's terms add up to 1."""
    metric: Kernel
    smoothing: float
    coefficients: Floats
    """0 for a reference that the term does without."""
    intercept: float
    link: Floats
    """A cubic's coefficients, the constant first. It undoes the target's transform."""


@saved_as("mean_map")
@dataclass(frozen=True, eq=False, kw_only=True)
class MeanMap(DistanceMap):
    """d_k is the distance from the means ŷ(x) to anchor k. So a term keeps K numbers and not
    K × K, and a query costs O(K)."""

    terms: list[MeanTerm]  # type: ignore[assignment]
    anchors: Floats
    joint: bool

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
        return means

    def distances_from(self, means: Floats) -> Floats:
        if self.joint:
            return np.sqrt(summed_differences(means, self.anchors, 2))[:, None]
        differences = means[:, :, None] - self.anchors.T
        return np.abs(differences, out=differences)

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
        others, means = np.random.default_rng(0).permutation(rows), self.means(rows)
        shuffled = (np.where(origins == j, others, rows) for j in np.unique(origins))
        return list(np.transpose([np.mean((self.means(x) - means) ** 2, axis=0) for x in shuffled]))

    def _block(self, features: Floats) -> Floats:
        return self.distances_from(self.means(features))


@dataclass(frozen=True)
class OutermostDistances:
    """The distances to each target's least and greatest anchor. Where all distances are those of
    one point, these two decide the LP's optima, and the others need not be computed."""

    learned: MeanMap
    block_rows = 1000

    @cached_property
    def anchors(self) -> Floats:
        return np.array([self.learned.anchors.min(axis=0), self.learned.anchors.max(axis=0)])

    def __call__(self, features: Floats) -> Floats:
        return np.abs(self.learned.means(features)[:, :, None] - self.anchors.T)
