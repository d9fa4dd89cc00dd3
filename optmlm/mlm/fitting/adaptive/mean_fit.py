"""The fit of a map that estimates each target's mean, with the adaptive metric."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from functools import partial
from itertools import groupby, repeat

import numpy as np
from numpy.polynomial.polynomial import polyadd
from scipy import special

from optmlm._utils import progress
from optmlm._utils.arrays import Floats, Indices
from optmlm.mlm.fitting import tuning
from optmlm.mlm.fitting.adaptive.blend import Blend
from optmlm.mlm.fitting.adaptive.blocks import TuningRows
from optmlm.mlm.fitting.adaptive.decades import choose_logs
from optmlm.mlm.fitting.adaptive.few_rows import with_untuned
from optmlm.mlm.fitting.adaptive.guided import guided
from optmlm.mlm.fitting.adaptive.terms import MANY_ROWS, fit_term
from optmlm.mlm.fitting.adaptive.transforms import TargetScale
from optmlm.mlm.fitting.adaptive.trend import ALLOWANCE, Line, with_trend
from optmlm.mlm.fitting.adaptive.tuner import THREADED_ROWS, Candidate, Tuner
from optmlm.mlm.fitting.distance_regression import require_room
from optmlm.mlm.fitting.least_squares import BLOCK_ROWS, Sample
from optmlm.mlm.fitting.map_fit import FitData, MapFit
from optmlm.mlm.fitting.output_distances import OutputDistances
from optmlm.mlm.fitting.selection import Setting
from optmlm.mlm.mean_map import MeanMap, TargetLogs
from optmlm.mlm.metric import Metric
from optmlm.parallel import run_tasks
from optmlm.preprocessing import Preprocessor

TUNING_ROWS = 2000
DRAFT_REFERENCES = 400
LEAST_GAIN = 0.015
"""If the second half of a draft's references lowers its error by less, the draft is the model."""
LEAST_OPTIMISM = 1.02
MOST_EXCESS = 1.5
PILE = 5
"""So many different rows with one outcome are no chance."""
MOST_FREEDOM = 0.6
"""As a share of the rows."""


class MeanMapFit:
    """It tunes on `rows`, and fits to all of the sample. A smoothing of None is tuned too.
    If `sparing`, a target that is simple enough does without most of the references."""

    def __init__(
        self,
        sample: Sample,
        rows: Sample,
        n_independent: int,
        zeros: Floats,
        preprocessor: Preprocessor,
        smoothing: float | None,
        sparing: bool,
        n_jobs: int | None,
    ) -> None:
        self.smoothing, self.sparing, self.n_independent = smoothing, sparing, n_independent
        rows = rows if len(rows) > 1 else rows[np.zeros(2, np.intp)]  # a likelihood needs a pair
        columns = preprocessor.quantities, preprocessor.origins
        inputs, self.logs = choose_logs(sample.targets, rows, zeros, *columns)
        rows = self._logged(rows)
        scales = [TargetScale.of(y, sample.weights) for y in self.logs.forward(sample.targets).T]
        by_logs = {logs: TuningRows(rows, *columns, logs) for logs in set(inputs)}
        self.tuner = guided(Tuner([by_logs[logs] for logs in inputs], scales, n_jobs))
        # The references are chosen first, so the Euclidean metric stands in for the tuned ones.
        metric = Metric.euclidean(rows.inputs.shape[1])
        self.settings = [
            Setting(metric, tuning.best_smoothing(rows[:: 1 + len(rows) // 200], metric))
        ]

    def revised(self, chosen: Indices, sample: Sample) -> Indices:
        """With each target's least and greatest value, so that few queries need an outer anchor."""
        y, anchors = sample.targets, sample.targets[chosen]
        ends = np.r_[y.argmin(axis=0), y.argmax(axis=0)]
        held = np.r_[anchors.min(axis=0) == y.min(axis=0), anchors.max(axis=0) == y.max(axis=0)]
        own_ends = chosen[np.r_[anchors.argmin(axis=0), anchors.argmax(axis=0)]]
        wanted = np.unique(np.where(held, own_ends, ends))
        return np.sort(np.r_[wanted, np.setdiff1d(chosen, wanted)][: len(chosen)])

    def fit(self, data: FitData, outputs: OutputDistances) -> MapFit:
        require_room(len(data.references), 1)
        tuned = self._best_blends(self.tuner, _with_rows(data, self._logged))
        blends, lines = zip(*map(self._with_trend, tuned), strict=True)
        blends = tuple(map(with_untuned, blends, self.tuner.rows, repeat(self.smoothing)))
        shared = [pair for each in blends for pair in zip(each.shares, each.fits, strict=True)]
        lifts = np.zeros(len(blends))
        for target, (sign, _) in self.logs.by_target().items():
            lifts[target] = _lift(blends[target], sign)
        terms = [
            replace(
                fit.term, share=float(share), link=polyadd(fit.term.link, lifts[fit.term.target])
            )
            for share, fit in shared
        ]
        learned = MeanMap(
            data.centre,
            data.scale,
            data.references.inputs,
            terms=terms + [line.term(data.references.inputs) for line in lines if line],
            anchors=outputs.anchors,
            joint=outputs.joint,
            logs=self.logs,
            limits=natural_limits(data.sample, self.logs),
        )
        smoothing = sum(term.share * term.smoothing for term in terms) / len(blends)
        freedom = float(sum(share * fit.candidate.freedom for share, fit in shared)) / len(blends)
        optimism = LEAST_OPTIMISM / (1 - min(freedom / self.n_independent, MOST_FREEDOM))
        left_out = learned.from_blend(np.transpose([blend.left_out for blend in blends]) + lifts)
        held_out = None
        if data.folds:
            held_out = learned.from_blend(np.array([each.held_out for each in blends]).T + lifts)
        return MapFit(learned, smoothing, left_out, held_out, optimism)

    def _logged(self, rows: Sample) -> Sample:
        return replace(rows, targets=self.logs.forward(rows.targets))

    def _with_trend(self, blend: Blend) -> tuple[Blend, Line | None]:
        """If there is a line, the blend's terms leave it out, and its estimates have it."""
        led = with_trend(blend, self.n_independent, self.smoothing)
        target = blend.fits[0].candidate.target
        line = Line.of(rows := copy(self.tuner.rows[target]), target) if led is blend else None
        if line is None or not np.ptp(line(blend.data.references.inputs)):
            return led, None
        rows.sample = line._replace(logs=None).removed(rows.sample)  # they have their logarithms
        scale = TargetScale.of(rows.sample.targets[:, 0], rows.sample.weights)
        tuner = replace(self.tuner, rows=[rows], scales=[scale])
        [rest] = self._best_blends(tuner, _with_rows(blend.data, line.removed))
        rest, tolerance = line.restored(rest, blend), max(ALLOWANCE / self.n_independent, 0.02)
        return (rest, line) if rest.loss < blend.loss + tolerance else (blend, None)

    def _best_blends(self, tuner: Tuner, data: FitData) -> list[Blend]:
        """One for each target, in their order."""
        every, candidates, blends = np.arange(len(data.references)), tuner.drafts(), {}
        if tuner.exact:
            # So few rows would choose among the terms by chance, and none is trimmed.
            return list(self._blends(candidates, data, every).values())
        if self.sparing and len(every) < len(data.sample):
            few = np.random.default_rng(0).permutation(every)[:DRAFT_REFERENCES]
            drafts = self._blends(candidates, data, few)
            blends = {target: draft for target, draft in drafts.items() if draft.gain < LEAST_GAIN}
            candidates = [each for each in candidates if each.target not in blends]
            if len(data.sample) >= MANY_ROWS:
                rest = (draft for target, draft in drafts.items() if target not in blends)
                candidates = [fit.candidate for draft in rest for fit in draft.contenders]
        blends |= self._blends(tuner.refined(candidates), data, every)
        return [blends[target].trimmed() for target in sorted(blends)]

    def _blends(self, found: list[Candidate], data: FitData, used: Indices) -> dict[int, Blend]:
        """By target, with terms that use these of the references."""
        work = partial(fit_term, data=data, used=used, given_smoothing=self.smoothing)
        # The threads go to the terms or to each term's blocks of rows, whichever are more.
        threads = THREADED_ROWS <= len(data.sample) < len(found) * BLOCK_ROWS
        fits = run_tasks(work, found, 1, threads=threads)
        tracked = progress.track(fits, "Fitting the terms", len(found))
        by_target = groupby(tracked, lambda fit: fit.candidate.target)
        return {target: Blend.of(list(rivals), data) for target, rivals in by_target}


def _with_rows(data: FitData, changed: Callable[[Sample], Sample]) -> FitData:
    if folds := data.folds:
        folds = replace(folds, groups=replace(folds.groups, rows=changed(folds.groups.rows)))
    sample, calibration = changed(data.sample), changed(data.calibration)
    references = changed(data.references)
    return data._replace(sample=sample, references=references, calibration=calibration, folds=folds)


def _lift(blend: Blend, sign: float) -> float:
    """From the mean of the logarithm to the logarithm of the mean, as for lognormal errors. For
    large errors of another kind that is far too much, so the rows' total sets a limit."""
    errors, weights = blend.errors(blend.left_out, blend.held_out)
    rows = blend.data.calibration
    both = rows.targets[:, blend.fits[0].candidate.target], blend.left_out
    true, estimated = special.logsumexp(sign * np.array(both), axis=1, b=rows.weights)
    lognormal = np.pi / 4 * np.average(np.abs(errors), weights=weights) ** 2
    return sign * float(min(lognormal, max(true - estimated, 0) + np.log(MOST_EXCESS)))


def natural_limits(sample: Sample, logs: TargetLogs) -> Floats:
    """(targets, 2). Where rows pile up at a target's least or greatest value, as at a full house or
    at no sales, the target stops there. A trend is followed past any other end."""
    limits = np.tile([-np.inf, np.inf], (sample.targets.shape[1], 1))
    for target, (sign, shift) in logs.by_target().items():
        crosses = (sign * sample.targets[:, target]).min() < 0
        limits[target, int(sign < 0)] = -sign * shift if crosses else 0
    for target, y in enumerate(sample.targets.T):
        values, counts = np.unique(y, return_counts=True)
        for end, inner in ((0, counts[1:4]), (-1, counts[-4:-1])):
            piled = counts[end] > 3 * inner.max(initial=0) or len(values) == 2 or values[end] == 0
            piled = piled and len(np.unique(sample.inputs[y == values[end]][:1000], axis=0)) >= PILE
            if piled and not _trend_ends_there(sample.inputs, np.abs(y - values[end])):
                limits[target, end] = values[end]
    return limits


def _trend_ends_there(inputs: Floats, heights: Floats) -> bool:
    """Whether the other rows' trend, straight or quadratic, comes down to the rows of height 0 and
    takes none past it, even by its scatter. A grid's last setting makes such a pile by itself."""
    pile, others = (np.flatnonzero(each) for each in (heights == 0, heights > 0))
    if not others.size:
        return False
    step = heights[others].min()
    pile, others = (rows[:: 1 + len(rows) // TUNING_ROWS] for rows in (pile, others))
    x = inputs[np.r_[pile, others]] - inputs[others].mean(axis=0)
    x = np.c_[x, np.ones(len(x))]
    designs = [x]
    if x.shape[1] ** 2 < len(others):
        first, second = np.triu_indices(x.shape[1])
        designs.append(x[:, first] * x[:, second])
    for design in designs:
        slopes, _, rank, _ = np.linalg.lstsq(design[len(pile) :], heights[others], rcond=1e-9)
        reached, fitted = np.split(design @ slopes / step, [len(pile)])
        scatter = np.std(fitted - heights[others] / step)
        if rank < len(others) and reached.min() - scatter > -0.1 and reached.max() < 0.5:
            return True
    return False
