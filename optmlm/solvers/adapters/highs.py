"""`highs`: LPs, MILPs and convex QPs, by highspy."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from optmlm.results import ProblemClass, Status, StopReason
from optmlm.solvers.adapters.base import Adapter, installed_version
from optmlm.solvers.compile.linear_data import Probe
from optmlm.solvers.compile.matrix_form import MatrixForm
from optmlm.solvers.config import SolveOptions
from optmlm.solvers.highs_instance import configured, pass_model, run_highs
from optmlm.solvers.run import Run
from optmlm.solvers.session import Session

DEFAULTS = {
    "log_to_console": False,
    "primal_feasibility_tolerance": 1e-9,
    "dual_feasibility_tolerance": 1e-9,
    "mip_feasibility_tolerance": 1e-9,
    "small_matrix_value": 1e-12,
    "qp_regularization_value": 1e-12,
    "simplex_strategy": 0,  # let HiGHS choose: a tie-break starts from a feasible basis
}

WITHOUT_HEURISTICS = {
    "mip_heuristic_effort": 0.0,
    "mip_heuristic_run_rins": False,
    "mip_heuristic_run_rens": False,
    "mip_heuristic_run_root_reduced_cost": False,
    "mip_heuristic_run_feasibility_jump": False,
    "mip_allow_restart": False,
}
PLAIN_BRANCHING = {"mip_pscost_minreliable": 0, "mip_allow_cut_separation_at_nodes": False}
BRANCH_EARLY = PLAIN_BRANCHING | {
    "presolve": "off",
    "mip_allow_restart": False,
    "mip_detect_symmetry": False,
    "mip_heuristic_run_feasibility_jump": False,
    "mip_heuristic_run_root_reduced_cost": False,
    "mip_lp_age_limit": 0,  # cuts cannot be switched off, only dropped
    "mip_pool_age_limit": 0,
    "mip_pool_soft_limit": 1,
}

STATUSES = {
    "kOptimal": Status.optimal,
    "kModelEmpty": Status.optimal,
    "kInfeasible": Status.infeasible,
    "kUnbounded": Status.unbounded,
}
REASONS = {
    "kTimeLimit": StopReason.time_limit,
    "kIterationLimit": StopReason.iteration_limit,
    "kSolutionLimit": StopReason.iteration_limit,  # its word for a limit on nodes too
    "kInterrupt": StopReason.interrupted,
    "kMemoryLimit": StopReason.memory_limit,
    "kObjectiveBound": StopReason.objective_limit,
    "kObjectiveTarget": StopReason.objective_limit,
}
NO_LEVELS = {"objective_bound": np.inf, "objective_target": -np.inf}


class Highs(Adapter):
    name = "highs"
    solves = Adapter.solves | {ProblemClass.QP}
    how_to_install = "It is installed with optmlm."

    def version(self) -> str:
        return installed_version("highspy")

    def check_options(self, options: Mapping[str, Any]) -> None:
        if options:
            configured(options)

    def open(self, form: MatrixForm, request: SolveOptions) -> Session:
        return HighsSession(form, request)


def _keep_point(incumbent: list[Run], event: Any) -> None:
    found = event.data_out
    bound = found.mip_dual_bound if np.isfinite(found.mip_dual_bound) else None
    x, objective = np.array(found.mip_solution), found.objective_function_value
    incumbent[0] = Run(Status.limit_reached, x, objective, bound)


class HighsSession(Session):
    def __init__(self, form: MatrixForm, request: SolveOptions) -> None:
        super().__init__(form, request)
        self.options: dict[str, Any] = DEFAULTS | ({} if request.heuristics else WITHOUT_HEURISTICS)
        self.options |= PLAIN_BRANCHING if request.plain_branching else {}
        self.options |= BRANCH_EARLY if request.branch_early else {}
        self.options |= {
            "output_flag": request.details,
            "threads": int(request.config.threads or 0),
        }
        self.options |= self.users_options
        self._new_instance()
        thresholds = "small_matrix_value", "dual_feasibility_tolerance"
        self.smallest: tuple[float, float] = tuple(
            self.highs.getOptionValue(name)[1] for name in thresholds
        )
        self.checked: Any = None
        self.aimed_at, self.probing = 0, False
        self.integral = bool(form.integers.any())

    def _new_instance(self) -> None:
        lines: list[str] = []
        self.highs, self.log_lines = configured(self.options), lines
        if self.request.details:
            self.highs.cbLogging.subscribe(lambda event: lines.append(event.message))

    def run(self, probe: Probe | None, seconds: float | None) -> Run:
        self.log_lines.clear()
        self.probing = probe is not None
        if self.numbers.matrix is not self.checked:
            self.form.require_visible(self.numbers, *self.smallest, "HiGHS")
            self.checked = self.numbers.matrix
        codes = [pass_model(self.highs, self.numbers)] if probe is None else self._aim_at(probe)
        if any(code.value < 0 for code in codes):
            return Run(Status.failed, message="HiGHS refused the model", log=self._log())
        if (hessian := self.numbers.hessian) is not None:
            # Its QP solver cycles on a small objective, such as the variance of daily returns.
            size = max(abs(hessian).max(), np.abs(self.numbers.cost).max())
            doublings = 0 if probe else np.clip(-np.frexp(size)[1], 0, 60)
            name = "user_objective_scale"
            self.highs.setOptionValue(name, self.users_options.get(name, int(doublings)))
        incumbent = [Run(Status.limit_reached)]
        if probe is None and (start := self.mip_start()) is not None:
            given = np.flatnonzero(~np.isnan(start)).astype("i4")
            self.highs.setSolution(len(given), given, start[given])
            if len(given) == len(start):
                incumbent[0] = Run(Status.limit_reached, start, self.numbers.objective(start))
        if self.integral:  # for a search that does not stop when it is told to
            self.highs.cbMipImprovingSolution.clear()
            self.highs.cbMipImprovingSolution.subscribe(partial(_keep_point, incumbent))
        try:
            return self._read(self._optimise(seconds))
        except BaseException as error:
            self.salvaged = self.salvaged or replace(incumbent[0], log=self._log())
            self._new_instance()
            if isinstance(error, TimeoutError):
                return self.salvaged.stopped(StopReason.time_limit)
            raise

    def _salvage(self) -> None:
        self.salvaged = self._read(self.highs.getModelStatus())

    def _aim_at(self, probe: Probe) -> list[Any]:
        numbers, highs = self.numbers, self.highs
        face_row, cap = len(numbers.row_lower), probe.cap - numbers.offset
        if highs.getNumRow() == face_row:
            if numbers.hessian is not None:
                pass_model(highs, replace(numbers, hessian=None))
            columns = np.flatnonzero(numbers.cost)
            codes = [
                highs.addRow(-np.inf, cap, len(columns), columns, numbers.cost[columns]),
                highs.changeColsCost(len(columns), columns, np.zeros(len(columns))),
                highs.changeObjectiveOffset(0.0),
            ]
        else:
            codes = [
                highs.changeRowBounds(face_row, -np.inf, cap),
                highs.changeColCost(self.aimed_at, 0),
            ]
        for column in self.form.outputs if len(self.form.outputs) > 1 or probe.fixed else []:
            lower = probe.fixed.get(column, numbers.lower[column])
            upper = probe.fixed.get(column, numbers.upper[column])
            codes.append(highs.changeColBounds(column, lower, upper))
        self.aimed_at = probe.column
        return [*codes, highs.changeColCost(probe.column, probe.sign)]

    def _optimise(self, seconds: float | None) -> Any:
        highs = self.highs
        if self.integral or self.users_options:
            gaps = dict(zip(("mip_rel_gap", "mip_abs_gap"), self.gaps(self.probing), strict=True))
            native = self.native_options(self.probing)
            for name, value in (NO_LEVELS | gaps).items():
                highs.setOptionValue(name, value if self.probing else native.get(name, value))
        if seconds is not None:
            # The LP solvers count from the instance's first run, the MIP solver from this one.
            spent = 0.0 if self.integral else highs.getRunTime()
            highs.setOptionValue("time_limit", spent + seconds)
        if self.options["threads"] not in (0, highs.getThreadSchedulerNumThreads()):
            highs.resetThreadScheduler(True)  # a running pool refuses another size
        run_highs(highs, self.integral, salvage=self._salvage, seconds=seconds)
        return highs.getModelStatus()

    def _read(self, outcome: Any) -> Run:
        info, solution = self.highs.getInfo(), self.highs.getSolution()
        name = outcome.name
        status = Status.limit_reached if name in REASONS else STATUSES.get(name, Status.failed)
        objective = info.objective_function_value
        if self.integral:
            bound = info.mip_dual_bound if np.isfinite(info.mip_dual_bound) else None
        else:
            bound = objective if status is Status.optimal else None
        has_duals = not self.probing and solution.dual_valid and status is Status.optimal
        return Run(
            status,
            x=np.fromiter(solution.col_value, float) if solution.value_valid else None,
            objective=objective,
            bound=bound if status in (Status.optimal, Status.limit_reached) else None,
            duals=np.fromiter(solution.row_dual, float) if has_duals else None,
            iterations=max(info.simplex_iteration_count, 0) + max(info.ipm_iteration_count, 0),
            message=self.highs.modelStatusToString(outcome).lower(),
            log=self._log(),
            undecided=name == "kUnboundedOrInfeasible",
            nodes=max(info.mip_node_count, 0) if self.integral else None,
            reason=REASONS.get(name),
        )

    def _log(self) -> str | None:
        return "".join(self.log_lines) if self.request.details else None
