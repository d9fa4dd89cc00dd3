"""`scip`: LPs, MILPs and their convex quadratic kin, by PySCIPOpt."""

from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from optmlm.errors import InputError, unknown
from optmlm.results import ProblemClass, Status, StopReason
from optmlm.solvers.adapters.base import Adapter, package_version
from optmlm.solvers.compile.linear_data import LinearData, Probe
from optmlm.solvers.compile.matrix_form import MatrixForm
from optmlm.solvers.config import SolveOptions
from optmlm.solvers.interrupts import run_interruptibly
from optmlm.solvers.run import Run
from optmlm.solvers.session import Session

DEFAULTS = {
    "numerics/feastol": 1e-9,
    "numerics/epsilon": 1e-11,
    "numerics/sumepsilon": 1e-9,
    "constraints/nonlinear/tightenlpfeastol": False,  # its LP solver refuses, aloud, at each node
}
# SCIP finds a QP's optimum early, and may never close the gap. The audit then does.
QP_STALL_NODES = 50
STATUSES = {"optimal": Status.optimal, "infeasible": Status.infeasible}
REASONS = {
    "timelimit": StopReason.time_limit,
    "gaplimit": StopReason.gap_limit,
    "memlimit": StopReason.memory_limit,
    "primallimit": StopReason.objective_limit,
    "duallimit": StopReason.objective_limit,
    "userinterrupt": StopReason.interrupted,
}


class Scip(Adapter):
    name = "scip"
    solves = Adapter.solves | {ProblemClass.QP, ProblemClass.MIQP}
    how_to_install = "Install optmlm's 'scip' extra (pip install pyscipopt)."

    def version(self) -> str | None:
        return package_version("pyscipopt")

    def check_options(self, options: Mapping[str, Any]) -> None:
        if options:
            _configured(options)

    def open(self, form: MatrixForm, request: SolveOptions) -> Session:
        return ScipSession(form, request)


def _configured(options: Mapping[str, Any], scip: Any = None) -> Any:
    import pyscipopt

    scip = scip or pyscipopt.Model()
    for name, value in options.items():
        try:
            scip.setParam(name, value)
        except KeyError as error:
            raise unknown("option", name, scip.getParams(), " for solver 'scip'") from error
        except (TypeError, ValueError, OverflowError) as error:
            raise InputError(f"Solver 'scip' refuses {value!r} for option {name!r}.") from error
    return scip


class ScipSession(Session):
    def run(self, probe: Probe | None, seconds: float | None) -> Run:
        numbers, config = self.numbers.posed(probe), self.request.config
        self.form.require_visible(self.numbers, DEFAULTS["numerics/epsilon"], 1e-9, "SCIP")
        scip, x, rows = self._model(numbers)
        limits = {"limits/time": seconds, "lp/threads": config.threads}
        relative, absolute = self.gaps(probe is not None)
        gap = min(relative, 0.999)  # SCIP's is relative to the smaller side
        limits |= {"limits/gap": gap / (1 - gap), "limits/absgap": absolute}
        if self.form.problem_class is ProblemClass.QP:
            limits["limits/stallnodes"] = QP_STALL_NODES
        given = {name: value for name, value in limits.items() if value is not None}
        _configured(given | self.native_options(probe is not None), scip)
        if probe is None and (start := self.mip_start()) is not None:
            known = np.flatnonzero(~np.isnan(start))
            point = scip.createSol() if len(known) == scip.getNVars() else scip.createPartialSol()
            for column in known:
                scip.setSolVal(point, x[column], start[column])
            scip.addSol(point)
        runs: list[Run] = []

        def work() -> None:
            with TemporaryDirectory() as folder:
                path = Path(folder, "scip.log")
                scip.setLogfile(str(path))
                try:
                    scip.optimizeNogil()
                except Exception as error:  # PySCIPOpt has no class for numerical trouble
                    return runs.append(Run(Status.failed, message=str(error)))
                finally:
                    scip.setLogfile(None)
                log = path.read_text(encoding="utf-8")
            return runs.append(self._read(scip, x, rows if probe is None else None, log))

        def salvage() -> None:
            self.salvaged = runs[0]

        # SCIP's derivatives serve only so many threads in a process's life, so a quadratic stays
        # in this one and takes Ctrl-C for itself.
        scip.setParam("misc/catchctrlc", numbers.hessian is not None)
        if numbers.hessian is None:
            patient = self.request.stop_on_interrupt and self.form.problem_class.integral
            run_interruptibly(work, scip.interruptSolve, salvage, patient=patient)
        else:
            work()
        if runs[0].reason is StopReason.interrupted:
            salvage()
            raise KeyboardInterrupt
        return runs[0]

    def _read(self, scip: Any, x: list[Any], rows: list[Any] | None, log: str) -> Run:
        outcome = scip.getStatus()
        stopped = outcome.endswith(("limit", "interrupt"))
        fallback = Status.limit_reached if stopped else Status.failed
        status, bound = STATUSES.get(outcome, fallback), scip.getDualbound()
        has_point = status is not Status.failed and scip.getNSols() > 0
        priced = status is Status.optimal and self.form.problem_class is ProblemClass.LP
        duals = [scip.getDualSolVal(row) for row in rows] if priced and rows is not None else None
        return Run(
            status,
            x=np.array([scip.getVal(variable) for variable in x]) if has_point else None,
            objective=scip.getObjVal() if has_point else None,
            bound=None if scip.isInfinity(abs(bound)) else bound,
            duals=None if duals is None else np.array(duals),
            iterations=scip.getNLPIterations(),
            message=outcome.replace("limit", " limit reached"),
            log=log,
            undecided=outcome in ("unbounded", "inforunbd"),
            nodes=scip.getNTotalNodes() if self.form.integers.any() else None,
            reason=REASONS.get(outcome, StopReason.iteration_limit),
        )

    def _model(self, numbers: LinearData) -> tuple[Any, list[Any], list[Any]]:
        from pyscipopt import SCIP_PARAMSETTING, ExprCons, quicksum

        scip = _configured(DEFAULTS)
        scip.hideOutput()
        if self.form.problem_class is ProblemClass.LP:  # duals need the LP as it was given
            scip.setPresolve(SCIP_PARAMSETTING.OFF)
            scip.setHeuristics(SCIP_PARAMSETTING.OFF)
            scip.disablePropagation()

        def side(value: float) -> float:
            return float(np.clip(value, -scip.infinity(), scip.infinity()))

        columns = zip(self.form.integers, numbers.lower, numbers.upper, numbers.cost, strict=True)
        x = [
            scip.addVar(vtype="I" if whole else "C", lb=side(lower), ub=side(upper), obj=cost)
            for whole, lower, upper, cost in columns
        ]
        scip.addObjoffset(numbers.offset)
        if numbers.hessian is not None:  # SCIP's objective is linear, so a row holds the rest
            half = numbers.hessian.tocoo() / 2
            pairs = zip(half.data.tolist(), half.row, half.col, strict=True)
            scip.addCons(quicksum(q * x[i] * x[j] for q, i, j in pairs) <= scip.addVar(obj=1))
        matrix, rows = numbers.matrix, []
        for row, sides in enumerate(zip(numbers.row_lower, numbers.row_upper, strict=True)):
            entries = slice(matrix.indptr[row], matrix.indptr[row + 1])
            terms = zip(matrix.data[entries].tolist(), matrix.indices[entries], strict=True)
            body = quicksum(coefficient * x[column] for coefficient, column in terms)
            rows.append(scip.addCons(ExprCons(body, *map(side, sides))))
        return scip, x, rows
