"""One target's terms, and the share that each has in its estimate."""

from dataclasses import dataclass

import numpy as np

from optmlm._utils.arrays import Floats
from optmlm.mlm.fitting.adaptive.terms import TermFit

ERROR_POWER = 4
"""A share is in proportion to 1 / (left-out squared error) ** this."""
LEAST_SHARE = 0.1
"""Of the greatest. A term below it would cost more time than it adds accuracy."""


@dataclass(frozen=True)
class Blend:
    fits: list[TermFit]
    """The best comes first."""
    y: Floats
    """The calibration rows' targets."""
    weights: Floats

    @classmethod
    def of(cls, fits: list[TermFit], y: Floats, weights: Floats) -> "Blend":
        merits = cls(fits, y, weights).shares
        kept = [i for i in np.argsort(-merits) if merits[i] >= LEAST_SHARE * merits.max()]
        return cls([fits[i] for i in kept], y, weights)

    @property
    def shares(self) -> Floats:
        losses = np.array([self._loss(fit.left_out) + fit.charge for fit in self.fits])
        merits = np.exp(ERROR_POWER * (losses.min() - losses))
        return np.asarray(merits / merits.sum())

    @property
    def left_out(self) -> Floats:
        return self.shares @ np.array([fit.left_out for fit in self.fits])

    @property
    def loss(self) -> float:
        """The log of the left-out squared error."""
        return self._loss(self.left_out)

    @property
    def gain(self) -> float:
        """By how much the second half of the references lowers the loss."""
        return self._loss(self.shares @ np.array([fit.coarser for fit in self.fits])) - self.loss

    def trimmed(self) -> "Blend":
        """Without its worst terms, for as long as that lowers the error."""
        if len(self.fits) == 1:
            return self
        shorter = Blend(self.fits[:-1], self.y, self.weights)
        return shorter.trimmed() if shorter.loss < self.loss else self

    def _loss(self, left_out: Floats) -> float:
        errors = (left_out - self.y) / self.fits[0].candidate.scale.unit
        return float(np.log(np.average(errors**2, weights=self.weights) + 1e-30))
