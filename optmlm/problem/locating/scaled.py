"""One group of outputs, centred and scaled, because solvers have absolute tolerances."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from optmlm._utils.arrays import Floats
from optmlm.formulations import Formulation
from optmlm.formulations.base import usual_spread
from optmlm.formulations.restriction_input import read_restrictions
from optmlm.formulations.restrictions import Restrictions
from optmlm.problem.locating.builtin import Builtin
from optmlm.problem.locating.duals import distance_duals
from optmlm.problem.locating.protocol import LocateOptions
from optmlm.problem.locating.restarts import best_under_constraints, certified
from optmlm.problem.locating.window import FAR, drawn_in, window_round
from optmlm.results import Status
from optmlm.solvers.adapters.base import Adapter
from optmlm.solvers.compile.standard_form import StandardForm
from optmlm.solvers.conflict import conflict_among
from optmlm.solvers.run import Deadline, Run
from optmlm.solvers.session import Session
from optmlm.solvers.ties import solve_and_break_ties

MOST_MODELS, ZOOM = 32, 1e3
Frame = tuple[Floats, Floats, float]


def _frame(anchors: Floats) -> Frame:
    """The centre, the anchors about it, and their radius."""
    centre = anchors.mean(axis=0)
    return centre, anchors - centre, float(np.abs(anchors - centre).max())


@dataclass(frozen=True)
class GroupAnswer:
    """One group's answer, in the user's units. NaN stands for "not available"."""

    run: Run
    y: Floats
    interval: Floats
    duals: Floats | None
    conflict: tuple[str, ...]


class ScaledGroup:
    def __init__(
        self,
        adapter: Adapter,
        formulation: Formulation,
        anchors: Floats,
        outputs: slice,
        request: LocateOptions,
    ) -> None:
        self.adapter, self.formulation, self.request = adapter, formulation, request
        self.outputs = outputs
        self.given = anchors[:, outputs]
        self.frame = _frame(self.given)
        spreads = np.array([usual_spread(np.sort(column)) for column in self.given.T])
        self.spreads = np.where(spreads > 0, spreads, spreads.max())
        self.far = np.inf if formulation.joint else FAR * self.spreads.max() or np.inf
        self.missing = np.full((len(spreads), 2), np.nan)
        self.sessions: dict[Any, tuple[StandardForm, Session]] = {}

    def prepare(self, distances: Floats, restrictions: Restrictions | None) -> None:
        """Put one query's numbers into a model, which is built only if no earlier one fits."""
        distances = distances if self.formulation.joint else distances[self.outputs]
        self.query = distances, restrictions and restrictions.only(self.outputs)
        self.reach = max(self.frame[2], np.abs(distances).max())
        limits = self.query[1]
        if self.reach > self.far and not (limits and limits.couple):
            request = LocateOptions(self.request.config, restrictions=limits)
            exact = Builtin().locator(self.formulation, self.given, request)(distances[None])
            if np.isfinite(exact.intervals).all():
                return self._zoom(window_round(exact.intervals[0], self.spreads))
        self.constant = 0.0
        return self._pose(self.frame, *self.query, None)

    def _zoom(self, window: Floats) -> None:
        distances, limits = self.query
        anchors, near = drawn_in(self.given, distances, window)
        middle, objective = window.mean(axis=1)[None], self.formulation.objective
        given, drawn = (
            objective(self.given, distances[None], middle),
            objective(anchors, near[None], middle),
        )
        self.constant = float(given[0] - drawn[0])
        limits = limits or read_restrictions(None, None, [f"y{s}" for s in range(len(window))])
        if len(self.sessions) >= MOST_MODELS:
            self.sessions.clear()
        frame = middle[0], anchors - middle, float(np.ptp(window, axis=1).max())
        self._pose(frame, near, limits.within(window), window.tobytes())

    def _pose(
        self, frame: Frame, distances: Floats, limits: Restrictions | None, window: bytes | None
    ) -> None:
        self.centre, offsets, radius = frame
        # Only a query far beyond the anchors needs another scale.
        reach = max(radius, np.abs(distances).max()) or 1.0
        unit = radius or 1.0
        self.scale = float(unit * 4 ** np.floor(np.log2(reach / unit) / 2))
        self.anchors, self.distances = offsets / self.scale, distances / self.scale
        self.limits = limits and limits.scaled(self.centre, self.scale)

        key = window, self.scale, self.limits and np.isfinite(self.limits.bounds).tobytes()
        if key not in self.sessions:
            self.sessions[key] = self._new_session()
        self.form, self.session = self.sessions[key]
        self.session.unit, self.session.shift = self.scale**self.formulation.degree, self.constant
        model = self.form.model
        self.formulation.update(model, self.anchors, self.distances)
        if self.limits:
            self.limits.update(model, self.formulation, self.anchors, self.distances)

    def _new_session(self) -> tuple[StandardForm, Session]:
        model = self.formulation.build(self.anchors, self.distances)
        if self.limits:
            self.limits.add_rows(model)
        form = StandardForm(model, model.y.values())
        return form, self.adapter.open(form, self.request)

    def solve(self, deadline: Deadline) -> GroupAnswer:
        part, limits = self._solve(deadline), self.query[1]
        if self.reach <= self.far or not (limits and limits.couple):
            return part
        # No closed form says where to look, so each solve says where to look more closely.
        margin, inside = self.reach, True
        while margin > self.far and part.run.status is Status.optimal:
            margin /= ZOOM
            around = np.where(np.isnan(part.interval), part.y[:, None], part.interval)
            window = window_round(around, np.maximum(self.spreads, margin))
            self._zoom(window)
            part = self._solve(deadline)
            inside = (np.abs(part.y - window.mean(axis=1)) < 0.49 * np.ptp(window, axis=1)).all()
        if part.run.status is not Status.optimal or (inside and not self.formulation.big_m_rows):
            return part
        message = "a far value hides small differences, so a better point may lie elsewhere"
        return replace(
            part, run=replace(part.run, status=Status.locally_optimal, bound=None, message=message)
        )

    def _solve(self, deadline: Deadline) -> GroupAnswer:
        session, formulation, limits = self.session, self.formulation, self.limits
        run, ranges = solve_and_break_ties(session, deadline, bounded=True)
        if formulation.certificate:
            test = formulation.certificate(self.anchors, self.distances[0])
            if limits and limits.exist:
                run = best_under_constraints(session, run, test, limits.free_directions(), deadline)
            else:
                run = certified(session, run, test, deadline)

        missing = self.missing
        point = missing[:, 0] if run.x is None else run.x[self.form.outputs]
        stuck = run.status in (Status.infeasible, Status.failed)
        conflict = conflict_among(*limits.as_rows()) if limits and stuck else ()
        if conflict:
            run = replace(run, status=Status.infeasible)
        if run.bound is not None:
            run = replace(run, bound=session.unit * run.bound + session.shift)
        return GroupAnswer(
            run,
            self.centre + self.scale * point,
            self.centre[:, None] + self.scale * (missing if ranges is None else ranges),
            distance_duals(self.form, formulation, run) if self.request.details else None,
            conflict,
        )
