"""One fit: choosing the metric and the references, then fitting the map."""

from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from optmlm._utils import progress
from optmlm._utils.arrays import Floats, Indices, is_number, require_flag
from optmlm.errors import InputError, unknown
from optmlm.mlm.fitted import FittedMLM
from optmlm.mlm.fitting import references, tuning
from optmlm.mlm.fitting.adaptive.mean_fit import TUNING_ROWS, MeanMapFit
from optmlm.mlm.fitting.distance_regression import require_room
from optmlm.mlm.fitting.groups import GroupFolds, Groups
from optmlm.mlm.fitting.least_squares import Sample
from optmlm.mlm.fitting.leave_one_out import calibration_rows
from optmlm.mlm.fitting.map_fit import DistanceMapFit, FitData, MapFit
from optmlm.mlm.fitting.selection import Setting, fold_losses, paper_plan, quick_plan
from optmlm.mlm.fitting.tasks import Regression, Task
from optmlm.mlm.metric import Metric
from optmlm.mlm.validation import random_source, read_groups, read_weights
from optmlm.parallel import run_tasks, single_threaded_blas
from optmlm.preprocessing import Preprocessor

METRICS = ("euclidean", "cityblock", "learned", "adaptive")
SMOOTHED_MAX_REFERENCES = 2000
FEW_ROWS = 500


class SearchCurve(NamedTuple):
    counts: Indices | None = None
    errors: Floats | None = None


class Fit(NamedTuple):
    fitted: FittedMLM
    data: FitData
    found: MapFit


@dataclass(frozen=True)
class FitSettings:
    """The estimators' arguments that concern the fit."""

    n_references: Any
    references: Any
    standardize: bool
    metric: str
    smoothing: Any
    n_jobs: int | None
    random_state: Any

    def learn(
        self,
        preprocessor: Preprocessor,
        features: Floats,
        targets: Floats,
        names: list[str],
        sample_weight: Any,
        groups: Any,
        task: Task,
    ) -> Fit:
        require_flag("standardize", self.standardize)
        random, weights = random_source(self.random_state), read_weights(sample_weight, features)
        counted = slice(None) if weights.all() else np.flatnonzero(weights)
        centre, scale = preprocessor.standardization(features[counted], weights[counted])
        scale = scale if self.standardize else np.ones_like(scale)
        table = Sample((features - centre) / scale, targets, weights)
        sample = table[counted]
        # Threads within one product pay only for a large map. Elsewhere they spin.
        has_map = str(self.metric) != "adaptive" or not isinstance(task, Regression)
        blas = nullcontext() if has_map and len(features) > FEW_ROWS else single_threaded_blas()
        with blas, progress.fitting("Fitting the model", 3) as advance:
            given, repeats = read_groups(groups, weights), Groups.found(sample)
            open_ended = repeats is not None and repeats.are_open_ended(preprocessor.origins)
            merged = repeats.means() if repeats and open_ended else None
            zeros = -centre / scale
            learner = self._learner(sample, merged or sample, zeros, preprocessor, task, random)
            advance(1)

            if isinstance(self.references, str):
                numbers = None if given is None else given[counted]
                chosen, search = self._choose(sample, task, learner.settings, random, numbers)
                indices = np.flatnonzero(weights)[learner.revised(chosen, sample)]
            else:
                indices = references.given(self.references, self.n_references, len(table))
                search = SearchCurve()
            advance(1)
            merge_copies = isinstance(task, Regression)  # a class may repeat by chance
            calibration, places = calibration_rows(table, indices, merge_copies, random)
            folds = None
            if given is not None:
                folds = GroupFolds(Groups.given(sample, given[counted]), given[indices], True)
            elif repeats:
                folds = GroupFolds(repeats, repeats.of(table.inputs[indices]), open_ended)
                if repeats.are_exact:  # a reference's place would go to its twin
                    _, kinds, counts = np.unique(
                        calibration.inputs, axis=0, return_inverse=True, return_counts=True
                    )
                    places = np.where(counts[kinds.ravel()] > 1, -1, places)
            square = _is_square(weights, indices, calibration, places)
            parts = sample, table[indices], calibration, places, folds, square
            data = FitData(centre, scale, *parts)
            found = learner.fit(data, task.outputs(targets, indices))
            advance(1)
            learned = found.distance_map, indices, found.smoothing
            return Fit(FittedMLM(preprocessor, names, *learned, *search), data, found)

    def _learner(
        self,
        sample: Sample,
        tuned_on: Sample,
        zeros: Floats,
        preprocessor: Preprocessor,
        task: Task,
        random: np.random.RandomState,
    ) -> DistanceMapFit | MeanMapFit:
        if not isinstance(self.metric, str) or self.metric not in METRICS:
            raise unknown("metric", self.metric, METRICS)
        automatic = _is_auto(self.smoothing)
        if not automatic and not (is_number(self.smoothing) and 0 <= self.smoothing < np.inf):
            raise InputError(
                f"smoothing must be a number, 0 or more, or 'auto', not {self.smoothing!r}."
            )
        smoothing = None if automatic else float(self.smoothing)
        if self.metric != "adaptive" or not isinstance(task, Regression):
            settings = self._tune(tuned_on, smoothing, random)
            return DistanceMapFit(settings, self.metric == "learned", task.n_groups, self.n_jobs)
        rows = tuning.tuning_rows(tuned_on, random, TUNING_ROWS)
        sparing = automatic and _is_auto(self.n_references) and isinstance(self.references, str)
        return MeanMapFit(
            sample, rows, len(tuned_on), zeros, preprocessor, smoothing, sparing, self.n_jobs
        )

    def _tune(
        self, sample: Sample, smoothing: float | None, random: np.random.RandomState
    ) -> list[Setting]:
        if self.metric in ("learned", "adaptive"):
            # The mean of two fits is better than either: one suits steps, and one smooth trends.
            rows = tuning.tuning_rows(sample, random)
            tasks = run_tasks(partial(tuning.best_metric, rows), (1, 2), self.n_jobs)
            found = list(progress.track(tasks, "Learning the metric", 2))
            if self.metric == "adaptive":
                # A class tells little, so weights overfit. Half of the mean does without them.
                even = Metric(2, 0.5, np.full(rows.inputs.shape[1], 1 / rows.inputs.shape[1]))
                found = [(even, tuning.best_smoothing(rows, even))] * len(found) + found
            return [Setting(m, best if smoothing is None else smoothing) for m, best in found]
        metric = getattr(Metric, self.metric)(sample.inputs.shape[1])
        if smoothing is None:
            smoothing = tuning.best_smoothing(tuning.tuning_rows(sample, random), metric)
        return [Setting(metric, smoothing)]

    def _choose(
        self,
        sample: Sample,
        task: Task,
        settings: list[Setting],
        random: np.random.RandomState,
        groups: Indices | None,
    ) -> tuple[Indices, SearchCurve]:
        if self.references not in references.METHODS:
            raise unknown("references", self.references, references.METHODS)
        rule = self.n_references if isinstance(self.n_references, str) else None
        if rule == "auto" and (distinct := references.all_of_a_tiny_table(sample)) is not None:
            return distinct, SearchCurve()
        points, search = settings[-1].metric.stretched(sample.inputs), SearchCurve()
        if rule not in references.RULES:
            count = references.count(self.n_references, len(sample))
        elif len(sample) == 1 or (rule == "auto" and settings[0].smoothing):
            count = min(len(sample), SMOOTHED_MAX_REFERENCES)  # smoothing stops them overfitting
        else:
            if rule == "cv":  # it tries every row as a reference
                require_room(len(sample), task.n_groups)
            plan = (quick_plan if rule == "auto" else paper_plan)(len(sample), random, groups)
            if self.references == "maximin":
                plan = plan.reordered(lambda rows, k: references.maximin(points[rows], k))
            errors = plan.errors(partial(fold_losses, sample, task, settings), self.n_jobs)
            count, search = int(plan.counts[np.argmin(errors)]), SearchCurve(plan.counts, errors)
        require_room(count, task.n_groups)
        return references.pick(self.references, points, count, random), search


def _is_square(weights: Floats, indices: Indices, calibration: Sample, places: Indices) -> bool:
    every_row = len(indices) > 1 and np.array_equal(np.sort(indices), np.flatnonzero(weights))
    return every_row and all((places >= 0) & (calibration.weights == weights[indices[places]]))


def _is_auto(argument: Any) -> bool:
    return isinstance(argument, str) and argument == "auto"
