"""One group of outputs, centred and scaled, because solvers have absolute tolerances."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from optmlm._utils.arrays import Floats
from optmlm.formulations import Formulation
from optmlm.formulations.restrictions import Restrictions
from optmlm.problem.locating.duals import distance_duals
from optmlm.problem.locating.protocol import LocateOptions
from optmlm.problem.locating.restarts import best_under_constraints, certified
from optmlm.results import Status
from optmlm.solvers.compile.standard_form import StandardForm
from optmlm.solvers.conflict import conflict_among
from optmlm.solvers.session import Deadline, Run, Session
from optmlm.solvers.ties import solve_and_break_ties


@dataclass(frozen=True)
class Part:
    """One group's answer, in the user's units. NaN stands for "not available"."""

    run: Run
    y: Floats
    interval: Floats
    duals: Floats | None
    conflict: tuple[str, ...]


class ScaledGroup:
    def __init__(
        self,
        open_session: Callable[[StandardForm, LocateOptions], Session],
        formulation: Formulation,
        anchors: Floats,
        outputs: slice,
        request: LocateOptions,
    ) -> None:
        self.open, self.formulation, self.request = open_session, formulation, request
        self.outputs = outputs
        self.centre = anchors[:, outputs].mean(axis=0)
        self.offsets = anchors[:, outputs] - self.centre
        self.radius = float(np.abs(self.offsets).max())
        self.missing = np.full((len(self.centre), 2), np.nan)
        self.sessions: dict[Any, Session] = {}

    def prepare(self, distances: Floats, restrictions: Restrictions | None) -> None:
        """Put one query's numbers into a model, which is built only if no earlier one fits."""
        distances = distances if self.formulation.joint else distances[self.outputs]
        # Only a query far beyond the anchors needs another scale.
        reach = max(self.radius, np.abs(distances).max()) or 1.0
        unit = self.radius or 1.0
        self.scale = float(unit * 4 ** np.floor(np.log2(reach / unit) / 2))
        self.anchors, self.distances = self.offsets / self.scale, distances / self.scale
        self.limits = restrictions and restrictions.scaled(self.outputs, self.centre, self.scale)

        key = self.scale, self.limits and np.isfinite(self.limits.bounds).tobytes()
        if key not in self.sessions:
            self.sessions[key] = self._new_session()
        self.session = self.sessions[key]
        model = self.session.form.model
        self.formulation.update(model, self.anchors, self.distances)
        if self.limits:
            self.limits.update(model, self.formulation, self.anchors, self.distances)

    def _new_session(self) -> Session:
        model = self.formulation.build(self.anchors, self.distances)
        if self.limits:
            self.limits.add_rows(model)
        request, config = self.request, self.request.config
        if config.abs_gap is not None:
            gap = config.abs_gap / self.scale**self.formulation.degree
            request = replace(request, config=replace(config, abs_gap=gap))
        return self.open(StandardForm(model, model.y.values()), request)

    def solve(self, deadline: Deadline) -> Part:
        session, formulation, limits = self.session, self.formulation, self.limits
        run, ranges = solve_and_break_ties(session, deadline, bounded=True)
        if formulation.certificate:
            test = formulation.certificate(self.anchors, self.distances[0])
            if limits and limits.exist:
                run = best_under_constraints(session, run, test, limits.free_directions(), deadline)
            else:
                run = certified(session, run, test, deadline)

        missing = self.missing
        point = missing[:, 0] if run.x is None else run.x[session.form.outputs]
        stuck = run.status in (Status.infeasible, Status.failed)
        conflict = conflict_among(*limits.as_rows()) if limits and stuck else ()
        if conflict:
            run = replace(run, status=Status.infeasible)
        if run.bound is not None:
            run = replace(run, bound=run.bound * self.scale**formulation.degree)
        return Part(
            run,
            self.centre + self.scale * point,
            self.centre[:, None] + self.scale * (missing if ranges is None else ranges),
            distance_duals(session.form, formulation, run) if self.request.details else None,
            conflict,
        )
