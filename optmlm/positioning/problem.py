"""One tag's position as a problem to print, edit, export and solve."""

from collections.abc import Mapping
from dataclasses import replace
from time import perf_counter
from warnings import warn

import numpy as np
import pyomo.environ as pyo

from optmlm._utils.arrays import Floats
from optmlm.errors import InputError, ScalingWarning
from optmlm.formulations.base import Algebra, Model
from optmlm.formulations.ranging import ALGEBRA, build_ranging
from optmlm.positioning.calibration import Calibration
from optmlm.positioning.inputs import Survey
from optmlm.positioning.solving import solve_survey
from optmlm.positioning.status import FixStatus
from optmlm.problem import Problem
from optmlm.results import Result, Status
from optmlm.solvers import SolverConfig, solve
from optmlm.solvers.registry import OWN_METHOD

MOST_SIGMAS = 1e5
"""How far from the origin a layout may lie, in units of the noise, before IPOPT begins to fail."""


class TagProblem(Problem):
    """One tag's position as a `Problem`. `Fixes.problem` makes one.

    Its Pyomo `model` has the position `y[s]`, and starts at the point that `locate` found.

    Examples:
        >>> from optmlm import datasets, locate
        >>> hall = datasets.ranging(5)
        >>> fixes = locate(hall.anchors, hall.ranges, sigma=0.1)
        >>> result = fixes.problem(0).solve()
        >>> print(result.status, result.y.round(1).tolist())
        locally_optimal [19.1, 5.5]
    """

    def __init__(self, tag: Survey, sigma: Floats, loss: str) -> None:
        if np.isnan(tag.ranges).all():
            raise InputError("This tag has no range, and so no problem to solve.")
        # σ is unknown only where no range is to spare, and there it does not move the position.
        self.sigma, self.loss, self._tag = np.where(np.isnan(sigma), 1.0, sigma), loss, tag
        self.anchors, self.ranges, self.bounds = tag.anchors, tag.ranges[0], tag.bounds[0]

    def solve(self, solver: str | SolverConfig | None = None) -> Result:
        """Find the position.

        Args:
            solver: A solver's name, or a `SolverConfig`. The default is `locate`'s own search,
                until you ask for `model`. From then on your edits count, so an outside solver
                is needed.

        Returns:
            A result whose `y` is the position. The problem is not convex, so the status from
                `locate`'s search or from IPOPT is `locally_optimal` at best.
        """
        config = SolverConfig.of(solver or "auto")
        if self.taken:
            return solve(self.model, config)
        if config.name not in ("auto", OWN_METHOD):
            return self._solve_centred(config)
        started = perf_counter()
        position, status = self._search()
        if status in (FixStatus.too_few_ranges, FixStatus.not_converged):
            return Result(Status.failed, OWN_METHOD, message=status)
        seconds, model = perf_counter() - started, self._model_at(position)
        return Result(
            Status.locally_optimal,
            OWN_METHOD,
            y=position,
            objective=float(next(model.component_data_objects(pyo.Objective))()),
            seconds=seconds,
            values={each.name: each.value for each in model.component_data_objects(pyo.Var)},
            message=f"the best of several starts; the fix's status is {status!r}",
        )

    def _solve_centred(self, config: SolverConfig) -> Result:
        """Far from the origin, a solver's tolerances ask for more digits than a position has."""
        centre = self.anchors.mean(axis=0)
        anchors, bounds = self.anchors - centre, self.bounds - centre[:, None]
        start = self._start() - centre
        result = solve(
            build_ranging(anchors, self.ranges, self.sigma, self.loss, bounds, start), config
        )
        if result.y is None or result.values is None:
            return result
        y = np.clip(result.y + centre, *self.bounds.T)
        moved = {f"y[{s}]": coordinate for s, coordinate in enumerate(y.tolist())}
        return replace(result, y=y, values=result.values | moved)

    def _warn_of_scaling(self) -> None:
        size, noise = np.abs(self.anchors).max(), self.sigma[~np.isnan(self.ranges)].min()
        if size > max(MOST_SIGMAS * noise, 10 * np.ptp(self.anchors, axis=0).max()):
            warn(
                f"This model is badly scaled: its coordinates reach {size:.3g}, beside noise of "
                f"{noise:.3g}, and a solver may fail on it. Subtract a nearby point from the "
                "anchors before you edit or export it. An unedited problem's solve() does that.",
                ScalingWarning,
                stacklevel=4,
            )

    def _search(self) -> tuple[Floats, str]:
        as_given = Calibration.of(0, self._tag.anchor_names)
        found = solve_survey(self._tag, self.sigma, as_given, self.loss, n_jobs=1)
        return found.positions[0], found.status[0]

    def _build(self) -> Model:
        return self._model_at(self._start())

    def _start(self) -> Floats:
        start = self._search()[0]
        if np.isnan(start).any():  # off the anchors, where a distance has no slope
            start = np.clip(self.anchors.mean(axis=0) + np.nanmean(self.ranges) / 2, *self.bounds.T)
        return start

    def _model_at(self, start: Floats) -> Model:
        return build_ranging(self.anchors, self.ranges, self.sigma, self.loss, self.bounds, start)

    def _title(self) -> str:
        return f"Position from {np.isfinite(self.ranges).sum()} ranges, {self.loss} loss"

    def _algebra(self) -> Mapping[str, Algebra]:
        return ALGEBRA

    def _header(self) -> list[str]:
        return [f"optmlm: {self._title()}.", "y[s] is the position, and k counts anchors from 0."]
