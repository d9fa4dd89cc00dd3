"""What all outside solvers share: predictions through one scaled Pyomo model, reused."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from time import perf_counter
from typing import TYPE_CHECKING, Any

import numpy as np

from optmlm.arrays import Floats
from optmlm.formulations import Formulation, ProblemClass
from optmlm.results import Result, Status
from optmlm.solvers.base import Locations, Locator, Request
from optmlm.solvers.session import Deadline, Run, Session, total_effort
from optmlm.solvers.ties import break_ties

if TYPE_CHECKING:
    from optmlm.solvers.standard_form import StandardForm

MAX_RESTARTS = 4


class OutsideSolver(ABC):
    name: str
    solves: frozenset[ProblemClass]
    how_to_install: str

    @abstractmethod
    def version(self) -> str | None: ...

    @abstractmethod
    def check_options(self, options: Mapping[str, Any]) -> None: ...

    @abstractmethod
    def open(self, form: "StandardForm", request: Request) -> Session: ...

    def locator(self, formulation: Formulation, anchors: Floats, request: Request) -> Locator:
        slices = formulation.groups(anchors.shape[1])
        if request.config.abs_gap is not None:
            share = request.config.abs_gap / len(slices)
            request = replace(request, config=replace(request.config, abs_gap=share))
        groups = [_ScaledGroup(self, formulation, anchors[:, each], request) for each in slices]

        def locate(distances: Floats) -> Locations:
            y = np.full((len(distances), anchors.shape[1]), np.nan)
            intervals = np.full((*y.shape, 2), np.nan)
            reports = []
            for query, estimates in enumerate(distances):
                sessions = [group.prepare(d) for group, d in zip(groups, estimates, strict=True)]
                started, deadline = perf_counter(), Deadline(request.config.time_limit)
                runs = [
                    group.solve(session, deadline, y[query, outputs], intervals[query, outputs])
                    for group, session, outputs in zip(groups, sessions, slices, strict=True)
                ]
                reports.append(report(self.name, _together(runs), perf_counter() - started))
            return Locations(y, intervals, reports)

        return locate


def solve_and_break_ties(
    session: Session, deadline: Deadline, *, bounded: bool
) -> tuple[Run, Floats | None]:
    run = session.solve(deadline)
    linear = session.form.problem_class.linear
    if linear and session.request.break_ties and run.status is Status.optimal:
        return break_ties(session, run, deadline, bounded)
    return run, None


def report(solver: str, run: Run, seconds: float) -> Result:
    return Result(
        run.status,
        solver,
        bound=run.bound,
        iterations=run.iterations,
        seconds=seconds,
        message="" if run.status is Status.optimal else run.message,
        log=run.log,
    )


def _together(runs: list[Run]) -> Run:
    """Independent groups as one problem: the worst status, and the sum of the bounds."""
    worst = max(runs, key=lambda run: list(Status).index(run.status))
    bounds = [run.bound for run in runs if run.bound is not None]
    bound = sum(bounds) if len(bounds) == len(runs) else None
    return total_effort(replace(worst, bound=bound), runs)


class _ScaledGroup:
    """One group of outputs, centred and scaled, because solvers have absolute tolerances."""

    def __init__(
        self, solver: OutsideSolver, formulation: Formulation, anchors: Floats, request: Request
    ) -> None:
        self.solver, self.formulation, self.request = solver, formulation, request
        self.centre = anchors.mean(axis=0)
        self.offsets = anchors - self.centre
        self.radius = float(np.abs(self.offsets).max())
        self.sessions: dict[float, Session] = {}

    def prepare(self, distances: Floats) -> Session:
        """The session for this query, with the query's distances in its model."""
        from optmlm.solvers.standard_form import StandardForm

        # Only a query far beyond the anchors needs another scale, and so another model.
        reach = max(self.radius, np.abs(distances).max()) or 1.0
        unit = self.radius or 1.0
        self.scale = float(unit * 4 ** np.floor(np.log2(reach / unit) / 2))
        self.anchors, self.distances = self.offsets / self.scale, distances / self.scale
        if self.scale not in self.sessions:
            model = self.formulation.build(self.anchors, self.distances[None])
            request, config = self.request, self.request.config
            if config.abs_gap is not None:
                gap = config.abs_gap / self.scale**self.formulation.degree
                request = replace(request, config=replace(config, abs_gap=gap))
            form = StandardForm(model, model.y.values())
            self.sessions[self.scale] = self.solver.open(form, request)
        session = self.sessions[self.scale]
        self.formulation.update(session.form.model, self.anchors, self.distances[None])
        return session

    def solve(self, session: Session, deadline: Deadline, y: Floats, interval: Floats) -> Run:
        """Fills `y` and `interval`. They and the run's bound are in the user's units."""
        run, ranges = solve_and_break_ties(session, deadline, bounded=True)
        if self.formulation.restart:
            run = self._certified(session, run, deadline)
        if run.x is not None:
            y[:] = self.centre + self.scale * run.x[session.form.outputs]
        if ranges is not None:
            interval[:] = self.centre[:, None] + self.scale * ranges
        if run.bound is None:
            return run
        return replace(run, bound=run.bound * self.scale**self.formulation.degree)

    def _certified(self, session: Session, run: Run, deadline: Deadline) -> Run:
        """Restart a local solver until its point meets the conditions for a global optimum."""
        assert self.formulation.restart
        runs = [run]
        while run.status is Status.locally_optimal and run.x is not None:
            start = self.formulation.restart(self.anchors, self.distances, run.x)
            if start is None:
                return total_effort(replace(run, status=Status.optimal), runs)
            if len(runs) > MAX_RESTARTS:
                break
            session.form.load(start.tolist())
            run = session.solve(deadline)
            runs.append(run)
        found = [each for each in runs if each.objective is not None]
        best = min(found, key=lambda each: each.objective or 0.0, default=run)
        return total_effort(best, runs)
