"""The fit of a map with a column of coefficients for every anchor."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from optmlm._utils.arrays import Floats, Indices
from optmlm.mlm.distance_map import DistanceMap, Term, floored
from optmlm.mlm.fitting.distance_regression import DistanceRegression, require_room
from optmlm.mlm.fitting.groups import GroupFolds
from optmlm.mlm.fitting.least_squares import Sample
from optmlm.mlm.fitting.output_distances import OutputDistances
from optmlm.mlm.fitting.selection import Setting
from optmlm.mlm.fitting.smoothed_regression import SmoothedRegression
from optmlm.mlm.metric import Metric

LEARNED_OPTIMISM = 1.05


class FitData(NamedTuple):
    centre: Floats
    scale: Floats
    sample: Sample
    references: Sample
    calibration: Sample
    """The rows to leave out, one at a time."""
    places: Indices
    """Each calibration row's place among the references, or -1."""
    folds: GroupFolds | None
    """If rows come in groups, the way to leave those out."""
    is_square: bool
    """Whether every row is a reference, once, and is left out alone."""


class MapFit(NamedTuple):
    distance_map: DistanceMap
    smoothing: float
    left_out: Floats
    """The calibration rows' distances or, from a `MeanMap`, their means."""
    held_out: Floats | None
    """The same for the rows of the groups that were left out."""
    optimism: float
    """New rows' errors are larger by about this factor, since the metric has seen these."""


@dataclass(frozen=True)
class DistanceMapFit:
    settings: list[Setting]
    learned: bool
    n_groups: int
    n_jobs: int | None

    def revised(self, chosen: Indices, sample: Sample) -> Indices:
        """Any references will do."""
        return chosen

    def fit(self, data: FitData, outputs: OutputDistances) -> MapFit:
        inputs = data.references.inputs
        require_room(len(inputs), self.n_groups * len(self.settings))
        # A setting may be listed twice, so that it counts twice in the mean.
        fits = {each: self._fit_one(data, outputs, *each) for each in dict.fromkeys(self.settings)}
        terms, left_out = zip(*(fits[each] for each in self.settings), strict=True)
        floor = outputs.anchors.T if self.learned and not outputs.joint else None

        def distances(mixtures: Sequence[Floats]) -> Floats:
            found = outputs.expand(np.mean(mixtures, axis=0))
            return found if floor is None else floored(found, floor)

        held_out = None
        if data.folds:
            refits = {each: self._by_folds(data.folds, inputs, outputs, *each) for each in fits}
            held_out = distances([refits[each] for each in self.settings])
        return MapFit(
            DistanceMap(data.centre, data.scale, inputs, list(terms), floor),
            float(np.mean([setting.smoothing for setting in self.settings])),
            distances(left_out),
            held_out,
            LEARNED_OPTIMISM if self.learned else 1.0,
        )

    def _by_folds(
        self,
        folds: GroupFolds,
        references: Floats,
        outputs: OutputDistances,
        metric: Metric,
        smoothing: float,
    ) -> Floats:
        def mixtures(training: Sample, kept: Indices, queries: Floats) -> Floats:
            if smoothing:
                fit = SmoothedRegression(training, references[kept], metric, smoothing, outputs)
                return fit.mixtures(queries)
            plain = DistanceRegression(training, references[kept], metric, outputs)
            return next(plain.nested_mixtures(queries, [len(kept)]))

        return folds.predicted(mixtures)

    def _fit_one(
        self, data: FitData, outputs: OutputDistances, metric: Metric, smoothing: float
    ) -> tuple[Term, Floats]:
        inputs = data.references.inputs
        if smoothing:
            fit = SmoothedRegression(data.sample, inputs, metric, smoothing, outputs, self.n_jobs)
            return fit.term(), fit.left_out_mixtures(data.calibration, data.places)
        plain = DistanceRegression(data.sample, inputs, metric, outputs, self.n_jobs)
        term = Term(metric, plain.coefficients())
        return term, plain.left_out_mixtures(data.calibration, data.places)
