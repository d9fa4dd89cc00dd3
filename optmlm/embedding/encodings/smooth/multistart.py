"""A local solver, run from several of the points that a model's own blocks offer."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from optmlm._utils.arrays import Floats
from optmlm.embedding.encodings.smooth.screening import promising_starts
from optmlm.results import Status, StopReason
from optmlm.solvers.adapters.base import Adapter
from optmlm.solvers.compile.standard_form import StandardForm
from optmlm.solvers.config import SolveOptions
from optmlm.solvers.form_solving import Multistart
from optmlm.solvers.run import Deadline, Run, total_effort

WIDEST, NARROWEST = 1e-2, 1e-6
"""Kinks are rounded widely for the first descents, and the model rests with them narrow."""
N_CANDIDATES, N_STARTS, N_FINALISTS, MAX_FAILURES = 1000, 6, 3, 4
ENTRIES = 200_000
"""Of the matrix, over all starts: a large model gets fewer of them."""
CONTENDING, CLEARLY = 0.05, 1e-4
"""Differences of the objective, as shares of its spread over the candidates."""

FROM_AFAR = {
    # A strong barrier, or a step far off the rows, would carry the point out of its basin.
    "mu_init": 1e-4,
    "bound_push": 1e-6,
    "bound_frac": 1e-6,
    "bound_mult_init_method": "mu-based",
    "theta_max_fact": 1.0,
    "tol": 1e-8,
    "acceptable_tol": 1e-6,
    "max_iter": 100,
    "max_soc": 0,
    "watchdog_shortened_iter_trigger": 0,
}
FROM_NEARBY = FROM_AFAR | {
    "mu_init": 1e-8,
    "bound_push": 1e-9,
    "bound_frac": 1e-9,
    "theta_max_fact": 1e-2,
    "tol": 1e-6,  # on a plateau, more digits would only make it wander
    "max_iter": 50,
}


def for_spread(spread: float) -> dict[str, Any]:
    """For an objective that varies by about this much. These tolerances are in its units."""
    sizes = {"compl_inf_tol": 1e-4 * spread, "dual_inf_tol": spread}
    acceptable = {f"acceptable_{name}": size for name, size in sizes.items()}
    # IPOPT itself scales a gradient down to 100.
    return sizes | acceptable | {"obj_scaling_factor": 1 / min(spread, 100)}


class StartingBlock(Multistart):
    """A Pyomo block that also inherits from this class tells a local solver where to start."""

    serial: int
    """Blocks are asked in this order, so one's inputs may be an earlier one's outputs."""
    width: Any
    """A mutable Param, over which the block's rows round their kinks."""

    def multistart(
        self, form: StandardForm, solver: Adapter, request: SolveOptions, deadline: Deadline
    ) -> Run | None:
        return solve_from_starts(form, solver, request, deadline)

    def add_candidates(self, table: Any, size: int) -> None:
        """Add `size` values for each input and output that the ComponentMap does not yet hold."""
        raise NotImplementedError

    def settle(self) -> None:
        """Give the block's own variables the values that its inputs ask for."""
        raise NotImplementedError


def starting_blocks(form: StandardForm) -> list[Any]:
    blocks = form.model.block_data_objects(active=True)
    return sorted(
        (b for b in blocks if isinstance(b, StartingBlock)), key=lambda block: block.serial
    )


def solve_from_starts(
    form: StandardForm, solver: Adapter, request: SolveOptions, deadline: Deadline
) -> Run:
    """The best local optimum that the starts lead to. The model keeps its values."""
    search, before = _Starts(form, solver, request, deadline), [v.value for v in form.variables]
    try:
        try:
            search.run()
        except KeyboardInterrupt:
            if not request.stop_on_interrupt:
                raise
            search.stopped = StopReason.interrupted
        except TimeoutError:
            search.stopped = StopReason.time_limit
        return total_effort(search.answer(), search.runs)
    finally:
        search.round_to(NARROWEST)
        form.load(before)


class _Starts:
    def __init__(
        self, form: StandardForm, solver: Adapter, request: SolveOptions, deadline: Deadline
    ) -> None:
        self.form, self.deadline = form, deadline
        self.blocks, self.numbers = starting_blocks(form), form.numbers()
        self.stopped: StopReason | None = None
        self.session: Any = solver.open(form, request)
        self.spread = 1.0
        self.runs: list[Run] = []
        self.optima: list[Run] = []
        self.reached: list[Floats] = []
        """Points to fall back on."""

    def run(self) -> None:
        own = self.form.start()
        points, spread = promising_starts(self.form, self.blocks, N_CANDIDATES, self.deadline)
        count = min(N_STARTS, ENTRIES // max(self.numbers.matrix.nnz, 1))
        starts, self.spread = [*points[:1], own, *points[1:count]], spread or 1.0
        self.reached += starts[:2]
        self.session.retune(FROM_AFAR | for_spread(self.spread))
        rough = [self._descend(start, WIDEST) for start in starts]
        self.session.retune(FROM_NEARBY | for_spread(self.spread))
        for run in self._finalists(rough):
            self._narrow(np.asarray(run.x), WIDEST)
        if better := self._better_point():  # a peak that the rounding hid
            self._narrow(np.asarray(better.x), WIDEST / 100)
        if not self.optima:  # it may need more steps, or a demand may be in reach only unrounded
            self.session.retune({})
            if (run := self._descend(own, NARROWEST)).status is Status.locally_optimal:
                self.optima.append(run)

    def _finalists(self, runs: list[Run]) -> list[Run]:
        """Those of different objectives that may yet prove the best."""
        found: list[Run] = []
        for run in sorted((run for run in runs if run.x is not None), key=_merit):
            if not found or (
                _merit(run) > _merit(found[-1]) + 1e-7 * self.spread
                and _merit(run) < _merit(found[0]) + CONTENDING * self.spread
            ):
                found.append(run)
        return found[:N_FINALISTS]

    def _narrow(self, x: Floats, width: float) -> None:
        """Follow an optimum as the kinks narrow. Near a kink it moves in proportion to the width,
        and Newton's method converges only from within a width of it, so each start is a forecast.
        """
        slope, ratio, failures = np.zeros_like(x), 2.0, 0
        if width < WIDEST and (run := self._descend(x, width)).x is not None:
            x = run.x
        while width > NARROWEST and failures < MAX_FAILURES:
            narrower = max(width / ratio, NARROWEST)
            run = self._descend(x + slope * (narrower - width), narrower)
            if run.status is not Status.locally_optimal and not failures:
                # On a plateau only the rounding has a slope, so the narrowest is the easiest.
                narrower, run = NARROWEST, self._descend(x, NARROWEST)
            if run.status is Status.locally_optimal and run.x is not None:
                x, width, slope = run.x, narrower, (run.x - x) / (narrower - width)
                ratio = min(ratio**2, 30)
            else:
                ratio, failures = max(ratio**0.25, 1.2), failures + 1
        if width == NARROWEST:
            self.optima.append(run)

    def _descend(self, start: Floats, width: float) -> Run:
        self._settled(start, width)
        run: Run = self.session.solve(self.deadline)
        self.runs.append(run)
        if run.reason is StopReason.interrupted:
            raise KeyboardInterrupt
        if run.status is Status.limit_reached and self.deadline.seconds_left() == 0:
            raise TimeoutError
        return run

    def round_to(self, width: float) -> None:
        for block in self.blocks:
            block.width.set_value(width)

    def _settled(self, x: Floats, width: float) -> Floats:
        self.form.load(x.clip(self.numbers.lower, self.numbers.upper).tolist())
        self.round_to(width)
        with suppress(ArithmeticError, ValueError):  # an input is outside a function's domain
            for block in self.blocks:
                block.settle()
        return self.form.start()

    def _better_point(self) -> Run | None:
        """A feasible point, with the narrowest kinks, that clearly beats every optimum so far."""
        bar = min(map(_merit, self.optima), default=np.inf) - CLEARLY * self.spread
        ends = sorted((run for run in self.runs if _merit(run) < bar), key=_merit)[:2]
        best = None
        for point in [*self.reached, *(np.asarray(run.x) for run in ends)]:
            x = self._settled(point, NARROWEST)
            objective = self.form.objective_at(self.numbers, x)
            if objective < bar and not self.form.violation(self.numbers, x):
                best, bar = Run(Status.limit_reached, x, objective), objective
        return best

    def answer(self) -> Run:
        best = min(self.optima, key=_merit, default=None)
        better = self._better_point()
        if self.stopped:
            found = better or best or Run(Status.limit_reached)
            return replace(found.stopped(self.stopped), duals=None)
        if better:
            return replace(
                better, message="the solver did not converge near this point, the best found"
            )
        return best or self.runs[-1]


def _merit(run: Run) -> float:
    return np.inf if run.objective is None else run.objective
