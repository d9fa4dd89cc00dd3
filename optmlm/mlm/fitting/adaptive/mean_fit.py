"""The fit of a map that estimates each target's mean, with the adaptive metric."""

from dataclasses import replace
from itertools import groupby

import numpy as np

from optmlm._utils.arrays import Indices
from optmlm.mlm.fitting import tuning
from optmlm.mlm.fitting.adaptive.blend import Blend
from optmlm.mlm.fitting.adaptive.blocks import Rows
from optmlm.mlm.fitting.adaptive.terms import fit_term
from optmlm.mlm.fitting.adaptive.transforms import TargetScale
from optmlm.mlm.fitting.adaptive.tuner import Candidate, Tuner
from optmlm.mlm.fitting.distance_regression import require_room
from optmlm.mlm.fitting.least_squares import Sample
from optmlm.mlm.fitting.map_fit import FitData, MapFit
from optmlm.mlm.fitting.output_distances import OutputDistances
from optmlm.mlm.fitting.selection import Setting
from optmlm.mlm.mean_map import MeanMap
from optmlm.mlm.metric import Metric
from optmlm.preprocessing import Preprocessor

TUNING_ROWS = 2000
DRAFT_REFERENCES = 400
LEAST_GAIN = 0.015
"""If the second half of a draft's references lowers its error by less, the draft is the model."""
LEAST_OPTIMISM = 1.02
MOST_FREEDOM = 0.6
"""As a share of the rows."""


class MeanMapFit:
    """It tunes on `rows`, and fits to all of the sample. A smoothing of None is tuned too.
    If `sparing`, a target that is simple enough does without most of the references."""

    def __init__(
        self,
        sample: Sample,
        rows: Sample,
        preprocessor: Preprocessor,
        smoothing: float | None,
        sparing: bool,
        n_jobs: int | None,
    ) -> None:
        self.smoothing, self.sparing = smoothing, sparing
        rows = rows if len(rows) > 1 else rows[np.zeros(2, np.intp)]  # a likelihood needs a pair
        scales = [TargetScale.of(y, sample.weights) for y in sample.targets.T]
        self.tuner = Tuner(
            Rows(rows, preprocessor.quantities, preprocessor.origins), scales, n_jobs
        )
        # The references are chosen first, so the Euclidean metric stands in for the tuned ones.
        metric = Metric.euclidean(rows.inputs.shape[1])
        self.settings = [
            Setting(metric, tuning.best_smoothing(rows[:: 1 + len(rows) // 200], metric))
        ]

    def revised(self, chosen: Indices, sample: Sample) -> Indices:
        """With each target's least and greatest value, since `lp` stays within its anchors."""
        y, anchors = sample.targets, sample.targets[chosen]
        ends = np.r_[y.argmin(axis=0), y.argmax(axis=0)]
        held = np.r_[anchors.min(axis=0) == y.min(axis=0), anchors.max(axis=0) == y.max(axis=0)]
        own_ends = chosen[np.r_[anchors.argmin(axis=0), anchors.argmax(axis=0)]]
        wanted = np.unique(np.where(held, own_ends, ends))
        return np.sort(np.r_[wanted, np.setdiff1d(chosen, wanted)][: len(chosen)])

    def fit(self, data: FitData, outputs: OutputDistances) -> MapFit:
        require_room(len(data.references), 1)
        blends = self._best_blends(data)
        shared = [pair for each in blends for pair in zip(each.shares, each.fits, strict=True)]
        learned = MeanMap(
            data.centre,
            data.scale,
            data.references.inputs,
            terms=[replace(fit.term, share=float(share)) for share, fit in shared],
            anchors=outputs.anchors,
            joint=outputs.joint,
        )
        smoothing = sum(term.share * term.smoothing for term in learned.terms) / len(blends)
        freedom = float(sum(share * fit.candidate.freedom for share, fit in shared)) / len(blends)
        optimism = LEAST_OPTIMISM / (1 - min(freedom / len(data.sample), MOST_FREEDOM))
        means = np.column_stack([blend.left_out for blend in blends])
        return MapFit(learned, smoothing, learned.distances_from(means), optimism)

    def _best_blends(self, data: FitData) -> list[Blend]:
        """One for each target, in their order."""
        every, candidates, blends = np.arange(len(data.references)), self.tuner.drafts(), {}
        if self.tuner.rows.whole:
            # So few rows would choose among the terms by chance, and none is trimmed.
            return list(self._blends(candidates, data, every).values())
        if self.sparing and len(every) < len(data.sample):
            few = np.random.default_rng(0).permutation(every)[:DRAFT_REFERENCES]
            drafts = self._blends(candidates, data, few)
            blends = {target: draft for target, draft in drafts.items() if draft.gain < LEAST_GAIN}
            candidates = [each for each in candidates if each.target not in blends]
        blends |= self._blends(self.tuner.refined(candidates), data, every)
        return [blends[target].trimmed() for target in sorted(blends)]

    def _blends(self, found: list[Candidate], data: FitData, used: Indices) -> dict[int, Blend]:
        """By target, with terms that use these of the references."""
        return {
            target: Blend.of(
                [fit_term(candidate, data, used, self.smoothing) for candidate in rivals],
                data.calibration.targets[:, target],
                data.calibration.weights,
            )
            for target, rivals in groupby(found, lambda candidate: candidate.target)
        }
