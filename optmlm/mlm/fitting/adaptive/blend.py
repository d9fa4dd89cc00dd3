"""One target's terms, and the share that each has in its estimate."""

from dataclasses import dataclass

import numpy as np

from optmlm._utils.arrays import Floats
from optmlm.mlm.fitting.adaptive.terms import TermFit
from optmlm.mlm.fitting.map_fit import FitData

ERROR_POWER = 4
"""A share is in proportion to 1 / (left-out squared error) ** this."""
LEAST_SHARE = 0.1
"""Of the greatest. A term below it would cost more time than it adds accuracy."""


@dataclass(frozen=True)
class Blend:
    fits: list[TermFit]
    """The best comes first."""
    data: FitData
    given_shares: Floats | None = None

    @classmethod
    def of(cls, fits: list[TermFit], data: FitData) -> "Blend":
        merits = cls(fits, data).shares
        order = np.argsort(-merits, kind="stable")
        kept = [i for i in order if merits[i] >= LEAST_SHARE * merits.max()]
        return cls([fits[i] for i in kept], data)

    @property
    def shares(self) -> Floats:
        if self.given_shares is not None:
            return self.given_shares
        losses = np.array(
            [self._loss(fit.left_out, fit.held_out) + fit.charge for fit in self.fits]
        )
        merits = np.exp(ERROR_POWER * (losses.min() - losses))
        return np.asarray(merits / merits.sum())

    @property
    def left_out(self) -> Floats:
        return self.shares @ np.array([fit.left_out for fit in self.fits])

    @property
    def held_out(self) -> Floats | None:
        return (
            self.shares @ np.array([fit.held_out for fit in self.fits]) if self.data.folds else None
        )

    @property
    def loss(self) -> float:
        """The log of the left-out squared error."""
        return self._loss(self.left_out, self.held_out)

    @property
    def gain(self) -> float:
        """By how much the second half of the references lowers the loss."""
        coarser = self.shares @ np.array([fit.coarser for fit in self.fits])
        return self._loss(coarser) - self._loss(self.left_out)

    @property
    def contenders(self) -> list[TermFit]:
        """Those that lower the error, and at least two, since more references may turn the lead."""
        return self.fits[: max(len(self.trimmed().fits), 2)]

    def trimmed(self) -> "Blend":
        """Without its worst terms, for as long as that lowers the error."""
        if len(self.fits) == 1:
            return self
        shorter = Blend(self.fits[:-1], self.data)
        return shorter.trimmed() if shorter.loss < self.loss else self

    def errors(self, left_out: Floats, held_out: Floats | None) -> tuple[Floats, Floats]:
        """Those most like the errors on new rows, and their weights."""
        rows, folds, estimates = self.data.calibration, self.data.folds, left_out
        if held_out is not None and folds and folds.open_ended:
            rows, estimates = folds.held_out.rows, held_out
        return rows.targets[:, self.fits[0].candidate.target] - estimates, rows.weights

    def _loss(self, left_out: Floats, held_out: Floats | None = None) -> float:
        errors, weights = self.errors(left_out, held_out)
        errors /= self.fits[0].candidate.scale.unit
        return float(np.log(np.average(errors**2, weights=weights) + 1e-30))
