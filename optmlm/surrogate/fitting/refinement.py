"""Ridges that equal the followed model at chosen rows, and follow it closely near them."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from optmlm._utils.arrays import Floats, Indices
from optmlm.surrogate.fitted import FittedSurrogate
from optmlm.surrogate.fitting.least_squares import Sample, aimed, pruned, stiffness_for, turned
from optmlm.surrogate.followed import Followed
from optmlm.surrogate.ridges import Ridges
from optmlm.surrogate.sampling import around

POINTS_A_ROW = 100
NEARBY_WEIGHT = 0.5
RIVALS_WEIGHT = 2.0
"""Each is of a group of points together, where those over the whole box weigh 1."""
PIN_WEIGHT_FOR_TURNING, PIN_WEIGHT = 0.05, 1e3
LAST_PIN = 30
KNOT_GAP = 0.01
TURNING_STEPS = 20
UNUSED_STRESS = 0.05
PESSIMISM = 1.5
"""As a multiple of the first fit's misfit."""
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
    stress: Floats | float = 1.0
    """How much each of the ridges' functions counts when the directions turn."""
    pessimism: Floats | float = 0.0
    """How far each is held back around the pins. A solver goes where the pieces err in its favour,
    and would else prefer any such place to the best one, where they are exact."""

    @classmethod
    def of(cls, fitted: FittedSurrogate, pushes: Floats) -> Self:
        """From the first fit, so that no answer depends on earlier optimisations. `pushes` is the
        monotonicity of the user's model in each of the ridges' functions."""
        sample, random = (
            Sample(fitted.points, fitted.values, fitted.weights),
            np.random.RandomState(0),
        )
        if fitted.classes is not None:
            return cls(fitted.ridges, (sample,), (), random, True)
        usual = np.median(np.hsplit(fitted.values, 2)[1], axis=0)
        sample = replace(sample, stiffness=stiffness_for(usual))
        misses = pruned(fitted.ridges, sample, 0)(sample.points) - sample.values
        pessimism = PESSIMISM * np.nan_to_num(pushes) * np.sqrt(sample.weights @ misses**2)
        stress = np.where(pushes == 0, UNUSED_STRESS, 1)
        return cls(fitted.ridges, (sample,), (), random, False, stress, pessimism)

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
        nearby, pins = [(rivals, RIVALS_WEIGHT)] * bool(len(rivals)), self.pins
        for rows in filter(len, (candidates, answers)):
            pins += (_sample(followed, rows, PIN_WEIGHT_FOR_TURNING * len(rows)),)
            count = max(POINTS_A_ROW // len(rows), 4)
            nearby.append((around(training, rows, count, random), NEARBY_WEIGHT))
        found = (_sample(followed, followed.askable(rows), weight) for rows, weight in nearby)
        samples = (*self.samples, *(replace(s, values=s.values - self.pessimism) for s in found))
        axes = np.array([*training.axes.values()], np.intp)
        for z in training.scaled(candidates) if len(candidates) else ():
            new = axes[_gaps(ridges, axes, z) > KNOT_GAP]
            ridges = ridges.with_knots(new, z[new])
        # One more knot lets the pieces part an answer from the pins beside it, as at a jump.
        for z in training.scaled(answers[:1]) if len(answers) and len(axes) else ():
            if (gaps := _gaps(ridges, axes, z)).max() > KNOT_GAP / 10:
                ridges = ridges.with_knots(new := axes[[gaps.argmax()]], z[new])
        sample = self._to_fit(ridges, samples, pins).stressed(self.stress)
        ridges = turned(ridges, sample, TURNING_STEPS)
        return replace(self, ridges=ridges, samples=samples, pins=pins, random=random)

    def pinned_ridges(self) -> Ridges:
        held = [replace(each, weights=self._pin_weights(each)) for each in self.pins]
        if held and not self.of_classes:  # where not all can be met, the solver would stay put
            held[-1] = replace(held[-1], weights=LAST_PIN * held[-1].weights)
        return pruned(self.ridges, self._to_fit(self.ridges, self.samples, held), 0)

    def _pin_weights(self, pins: Sample) -> Floats:
        """Probabilities are steep, so pieces that met a whole table's would swing between them."""
        weight = PIN_WEIGHT / len(pins.weights) ** 4 if self.of_classes else PIN_WEIGHT
        return np.maximum(pins.weights, weight)

    def _to_fit(self, ridges: Ridges, samples: Sequence[Sample], pins: Sequence[Sample]) -> Sample:
        joined = Sample.joined((*samples, *pins))
        if not self.of_classes:
            return joined
        is_pin = np.arange(len(joined.points)) >= sum(len(each.points) for each in samples)
        return aimed(ridges, joined, np.where(is_pin, PINNED_AT_ZERO, 1)[:, None])


def _gaps(ridges: Ridges, axes: Indices, z: Floats) -> Floats:
    """From the point to the nearest knot or end, on each of these axes."""
    return np.array([np.abs(np.r_[0, 1, ridges.knots_on(j)] - z[j]).min() for j in axes])


def _sample(followed: Followed, rows: pd.DataFrame, weight: float) -> Sample:
    points = followed.training.scaled(rows)
    return Sample(points, followed(rows), np.full(len(rows), weight / len(rows)))
