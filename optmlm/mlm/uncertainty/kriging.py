"""What the references say about a point."""

import numpy as np

from optmlm._utils.arrays import Floats, Indices
from optmlm.mlm.metric import Variogram
from optmlm.mlm.triangular import times_upper

MOST_LANDMARKS, N_AXES = 400, 48


class Kriging:
    """Its variance grows with the distance from the references, each of which stands for `weight`
    rows. Distances and variances are shares of `unit`."""

    def __init__(self, variogram: Variogram, references: Floats, weight: float = 1.0) -> None:
        self.measure = variogram.metric.measure_from(references)
        between = self.measure(references)
        self.unit = float(between.mean()) or 1.0
        self.noise = max(variogram.smoothing / self.unit, 1e-7)
        self.averaged_noise = self.noise / weight
        system = np.pad(between / self.unit, (0, 1), constant_values=1.0)
        np.fill_diagonal(system, -self.averaged_noise)
        system[-1, -1] = 0
        inverse = np.linalg.inv(system)
        # A quadratic form needs one triangle only.
        self.folded = np.triu(inverse) + np.tril(inverse, -1).T

    def phi(self, inputs: Floats) -> Floats:
        """The distances to the references, and a column of ones."""
        phi = np.ones((len(inputs), len(self.folded)))
        np.divide(self.measure(inputs), self.unit, out=phi[:, :-1])
        return phi

    def weights(self, phi: Floats) -> Floats:
        """(rows, references). Each row adds up to 1."""
        return np.asarray(phi @ (self.folded + self.folded.T)[:, :-1] / 2)

    def variances(self, phi: Floats) -> Floats:
        doubts = np.einsum("ij,ij->i", times_upper(phi, self.folded), phi)
        return np.asarray(np.maximum(doubts, 0) + self.noise)

    def left_out(self, phi: Floats, places: Indices) -> Floats:
        """A row that is a reference gets its variance from the other references."""
        own = (places >= 0) & (len(self.folded) > 2)
        variances = np.empty(len(phi))
        variances[own] = 1 / np.abs(self.folded.diagonal()[places[own]])
        variances[own] += self.noise - self.averaged_noise
        variances[~own] = self.variances(phi[~own])
        return variances


class Coordinates:
    """A few coordinates for any point, whose squared distances are about twice the metric's. They
    come from its distances to some of the references, by landmark multidimensional scaling."""

    def __init__(self, kriging: Kriging, references: Floats) -> None:
        self.landmarks = slice(0, len(references), -(-len(references) // MOST_LANDMARKS))
        between = kriging.phi(references[self.landmarks])[:, self.landmarks]
        self.means = between.mean(axis=0)
        sizes, axes = np.linalg.eigh(self.means + self.means[:, None] - self.means.mean() - between)
        kept = np.flatnonzero(sizes > 1e-9 * len(sizes))[-N_AXES:]
        self.axes = axes[:, kept] / np.sqrt(sizes[kept])

    def __call__(self, phi: Floats) -> Floats:
        return np.asarray((phi[:, self.landmarks] - self.means) @ self.axes)
