"""Many queries, solved a block at a time on threads, processes or a cluster."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from math import ceil

import numpy as np

from optmlm._utils import progress
from optmlm._utils.arrays import Floats, Indices
from optmlm.formulations import Formulation, ProblemClass
from optmlm.formulations.restrictions import intersection
from optmlm.mlm.fitted import FittedRegressor
from optmlm.parallel import n_workers, run_tasks
from optmlm.preprocessing.preprocessor import FeatureRows
from optmlm.problem.locating.builtin import EXACT
from optmlm.problem.locating.protocol import BatchResult, LocateOptions, Locator, Solver

TASKS_PER_WORKER = 4
MAX_BLOCKS_PER_TASK = 200
SMALL_LP, SMALL_LP_ROWS = 300, 10
"""Up to so many references, an LP costs little more than the work around it, so rows share that."""

Queries = tuple[Floats, Floats | None]
"""Queries, and their own bounds if they have any."""
SolvedBlock = tuple[BatchResult, Floats | None]
"""A block's locations and, where details were asked for, their objectives."""


@dataclass(frozen=True)
class Batch:
    fitted: FittedRegressor
    formulation: Formulation
    solver: Solver
    request: LocateOptions

    @property
    def block_rows(self) -> int:
        if self.solver.has_closed_forms:
            return self.fitted.distance_map.block_rows
        is_lp = self.formulation.problem_class is ProblemClass.LP
        return SMALL_LP_ROWS if is_lp and self.fitted.n_references <= SMALL_LP else 1

    def solve(
        self, queries: FeatureRows, bounds: Floats | None, n_jobs: int | None
    ) -> Generator[SolvedBlock]:
        step, workers = self.block_rows, n_workers(n_jobs)
        if workers > 1:
            # A worker must be sent the model and set up a solver, so it gets several blocks.
            step *= min(ceil(len(queries) / step / workers / TASKS_PER_WORKER), MAX_BLOCKS_PER_TASK)
        work = partial(self._solve, locators=None if workers > 1 else {})
        tasks = _parts((queries, bounds), step)
        # An outside solver's model holds one query at a time, so threads cannot share it.
        threads = self.solver.has_closed_forms and len(queries) > step
        with progress.task("Solving", len(queries)) as advance:
            for blocks in run_tasks(work, tasks, n_jobs, threads=threads):
                for answers in blocks:
                    yield answers
                    advance(len(answers[0].y))

    def _solve(self, rows: Queries, locators: dict[bytes, Locator] | None) -> list[SolvedBlock]:
        locators = {} if locators is None else locators
        blocks = _parts(rows, self.block_rows)
        return [self._from_means(*block) or self._located(*block, locators) for block in blocks]

    def _from_means(self, queries: Floats, bounds: Floats | None) -> SolvedBlock | None:
        """Where the optimum is known to be the mean, the K distances would only add rounding."""
        learned, limits = self.fitted.mean_map, self.request.restrictions
        if learned is None or self.request.details or not self.solver.has_closed_forms:
            return None
        if limits is None:
            y = learned.means(queries)
        else:
            both = limits.bounds if bounds is None else intersection(limits.bounds, bounds)
            lower, upper = both[..., 0], both[..., 1]
            if self.formulation.problem_class is not ProblemClass.LP or (lower > upper).any():
                return None
            y = np.clip(learned.means(queries), lower, upper)
        return BatchResult(y, np.stack([y, y], axis=2), [EXACT] * len(y)), None

    def _located(
        self, queries: Floats, bounds: Floats | None, locators: dict[bytes, Locator]
    ) -> SolvedBlock:
        """`locators` keeps a solver's model for each set of anchors."""
        shape = len(queries), len(self.fitted.target_names)
        y, intervals, objectives = np.empty(shape), np.empty((*shape, 2)), np.empty(len(queries))
        reports = np.empty(len(queries), object)
        for rows, anchors, distances in self._problems(queries):
            if (key := anchors[self.fitted.n_references :].tobytes()) not in locators:
                locators[key] = self.solver.locator(self.formulation, anchors, self.request)
            found = locators[key](distances, None if bounds is None else bounds[rows]).brief()
            y[rows], intervals[rows] = found.y, found.intervals
            reports[rows] = np.fromiter(found.reports, object)
            if self.request.details:
                objectives[rows] = self.formulation.objective(anchors, distances, found.y)
        found = BatchResult(y, intervals, reports.tolist())
        return found, objectives if self.request.details else None

    def _problems(self, queries: Floats) -> Iterator[tuple[Indices, Floats, Floats]]:
        if self.solver.has_closed_forms:
            yield from self.fitted.problems(self.formulation, queries)
            return
        # A product's rounding depends on the rows beside it, and could change a solver's vertex.
        alone = [next(self.fitted.problems(self.formulation, query[None])) for query in queries]
        for _, run in groupby(enumerate(alone), lambda each: each[1][1].tobytes()):
            rows, problems = zip(*run, strict=True)
            yield np.array(rows), problems[0][1], np.concatenate([each[2] for each in problems])


def _parts(rows: tuple[FeatureRows | Floats, Floats | None], step: int) -> Iterator[Queries]:
    queries, bounds = rows
    for start in range(0, len(queries), step):
        part = slice(start, start + step)
        yield queries[part], None if bounds is None else bounds[part]
