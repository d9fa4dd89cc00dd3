"""The fit of a map that estimates each target's mean, with the adaptive metric."""

import numpy as np

from optmlm._utils.arrays import Indices
from optmlm.mlm.fitting import tuning
from optmlm.mlm.fitting.adaptive.pairs import Rows
from optmlm.mlm.fitting.adaptive.search import candidates
from optmlm.mlm.fitting.adaptive.terms import fit_term
from optmlm.mlm.fitting.adaptive.transforms import TargetScale
from optmlm.mlm.fitting.distance_regression import require_room
from optmlm.mlm.fitting.least_squares import Sample
from optmlm.mlm.fitting.map_fit import FitData, MapFit
from optmlm.mlm.fitting.output_distances import OutputDistances
from optmlm.mlm.fitting.selection import Setting
from optmlm.mlm.mean_map import MeanMap
from optmlm.mlm.metric import Metric
from optmlm.preprocessing import Preprocessor

LEAST_OPTIMISM = 1.02
MOST_FREEDOM = 0.6
"""As a share of the rows."""


class MeanMapFit:
    """It tunes on `rows`, and fits to all of the sample. A smoothing of None is tuned too."""

    def __init__(
        self,
        sample: Sample,
        rows: Sample,
        preprocessor: Preprocessor,
        smoothing: float | None,
        n_jobs: int | None,
    ) -> None:
        self.smoothing, self.n_jobs = smoothing, n_jobs
        rows = rows if len(rows) > 1 else rows[np.zeros(2, np.intp)]  # a likelihood needs a pair
        self.rows = Rows(rows, preprocessor.quantities, preprocessor.origins)
        self.scales = [TargetScale.of(y, sample.weights) for y in sample.targets.T]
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
        inputs, terms = data.references.inputs, []
        require_room(len(inputs), 1)
        means = np.zeros(data.checked.targets.shape)
        found = candidates(self.rows, self.scales, self.n_jobs)
        for each in found:
            term, left_out = fit_term(each, data.sample, inputs, data.checked, self.smoothing)
            terms.append(term)
            means[:, term.target] += term.share * left_out
        learned = MeanMap(
            data.centre,
            data.scale,
            inputs,
            terms=terms,
            anchors=outputs.anchors,
            joint=outputs.joint,
        )
        smoothing = sum(term.share * term.smoothing for term in terms) / len(self.scales)
        freedom = sum(each.share * each.freedom for each in found) / len(self.scales)
        optimism = LEAST_OPTIMISM / (1 - min(freedom / len(data.sample), MOST_FREEDOM))
        return MapFit(learned, smoothing, learned.distances_from(means), optimism)
