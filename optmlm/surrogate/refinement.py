"""Ridges that equal the followed model at chosen rows, and follow it closely near them."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from optmlm._utils.arrays import Floats
from optmlm.surrogate.fitted import FittedSurrogate
from optmlm.surrogate.fitting import Sample, aimed, pruned, turned
from optmlm.surrogate.followed import Followed
from optmlm.surrogate.ridges import Ridges
from optmlm.surrogate.sampling import around

POINTS_A_ROW = 100
NEARBY_WEIGHT = 0.5
RIVALS_WEIGHT = 2.0
"""Each is of a group of points together, where those over the whole box weigh 1."""
PIN_WEIGHT_FOR_TURNING, PIN_WEIGHT = 0.05, 1e3
KNOT_GAP = 0.01
TURNING_STEPS = 20
PINNED_AT_ZERO = 1e-4
"""A pin with a smaller probability allows any score that gives 0."""


@dataclass(frozen=True, eq=False)
class Refinement:
    ridges: Ridges
    samples: tuple[Sample, ...]
    pins: tuple[Sample, ...]
    """Where the ridges must agree with the followed model."""
    random: np.random.RandomState
    of_classes: bool

    @classmethod
    def of(cls, fitted: FittedSurrogate) -> Self:
        """From the first fit, so that no answer depends on earlier optimisations."""
        sample = Sample(fitted.points, fitted.values, fitted.weights)
        return cls(
            fitted.ridges, (sample,), (), np.random.RandomState(0), fitted.classes is not None
        )

    def around(
        self,
        followed: Followed,
        candidates: pd.DataFrame,
        answers: pd.DataFrame,
        rivals: pd.DataFrame,
    ) -> Self:
        """Pinned at the candidates and the answers. Knots go through the candidates, since a
        solver's answer lies where pieces meet."""
        training, ridges, random = followed.training, self.ridges, deepcopy(self.random)
        samples, pins = self.samples, self.pins
        for rows in filter(len, (candidates, answers)):
            pins += (_sample(followed, rows, PIN_WEIGHT_FOR_TURNING * len(rows)),)
            nearby = around(training, rows, max(POINTS_A_ROW // len(rows), 4), random)
            samples += (_sample(followed, followed.askable(nearby), NEARBY_WEIGHT),)
        if len(rivals):
            samples += (_sample(followed, followed.askable(rivals), RIVALS_WEIGHT),)
        for z in training.scaled(candidates) if len(candidates) else ():
            for axis in training.axes.values():
                if np.abs(np.r_[0, 1, ridges.knots_on(axis)] - z[axis]).min() > KNOT_GAP:
                    ridges = ridges.with_knots(np.array([axis]), z[[axis]])
        ridges = turned(ridges, self._to_fit(ridges, samples, pins), TURNING_STEPS)
        return replace(self, ridges=ridges, samples=samples, pins=pins, random=random)

    def pinned_ridges(self) -> Ridges:
        held = [replace(each, weights=self._pin_weights(each)) for each in self.pins]
        return pruned(self.ridges, self._to_fit(self.ridges, self.samples, held), 0)

    def _pin_weights(self, pins: Sample) -> Floats:
        """Probabilities are steep, so pieces that met a whole table's would swing between them."""
        weight = PIN_WEIGHT / len(pins.weights) ** 4 if self.of_classes else PIN_WEIGHT
        return np.maximum(pins.weights, weight)

    def _to_fit(self, ridges: Ridges, samples: Sequence[Sample], pins: Sequence[Sample]) -> Sample:
        joined = _joined((*samples, *pins))
        if not self.of_classes:
            return joined
        is_pin = np.arange(len(joined.points)) >= sum(len(each.points) for each in samples)
        return aimed(ridges, joined, np.where(is_pin, PINNED_AT_ZERO, 1)[:, None])


def _sample(followed: Followed, rows: pd.DataFrame, weight: float) -> Sample:
    points = followed.training.scaled(rows)
    return Sample(points, followed(rows), np.full(len(rows), weight / len(rows)))


def _joined(samples: tuple[Sample, ...]) -> Sample:
    parts: list[tuple[Floats, ...]] = [tuple(vars(sample).values()) for sample in samples]
    return Sample(*(np.concatenate(each) for each in zip(*parts, strict=True)))
