"""`scip`: linear and quadratic models, with or without integers, by PySCIPOpt."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from optmlm.errors import InputError, unknown
from optmlm.results import ProblemClass, Status, StopReason
from optmlm.solvers.adapters.base import Adapter, package_version
from optmlm.solvers.compile.linear_data import LinearData, Probe, Products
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
BRANCH_EARLY = {
    "separating/maxrounds": 0,
    "separating/maxroundsroot": 0,
    "branching/relpscost/initcand": 8,
    "branching/relpscost/inititer": 30,
    "branching/relpscost/maxreliable": 1.0,
    "branching/relpscost/sbiterofs": 1000,
}
LATE_HEURISTICS = ("rins", "crossover", "completesol", "trysol")
"""They may run at the root, but cost nothing until there is a point to work on."""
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
    solves = frozenset(kind for kind in ProblemClass if kind.at_most_quadratic)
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
    is_global = True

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
            if len(x) > len(start):
                curved = numbers.objective(start) - numbers.cost @ start - numbers.offset
                start = np.append(start, curved)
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
            return runs.append(
                self._read(scip, x[: len(numbers.cost)], None if probe else rows, log)
            )

        def salvage() -> None:
            self.salvaged = runs[0]

        # SCIP's derivatives serve only so many threads in a process's life, so a quadratic stays
        # in this one and takes Ctrl-C for itself.
        scip.setParam("misc/catchctrlc", not numbers.is_linear)
        with suppress(KeyError):  # a SCIP without IPOPT
            scip.setParam("nlpi/ipopt/optfile", str(Path(__file__).with_name("scip_ipopt.opt")))
        if numbers.is_linear:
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
        elif self.request.branch_early:
            scip.setPresolve(SCIP_PARAMSETTING.FAST)
            scip.setParams(BRANCH_EARLY)
            for name, depth in scip.getParams().items():
                at_root = name.startswith("heuristics/") and name.endswith("/freqofs") and not depth
                if at_root and name.split("/")[1] not in LATE_HEURISTICS:
                    scip.setParam(name.removesuffix("ofs"), -1)

        def side(value: float) -> float:
            return float(np.clip(value, -scip.infinity(), scip.infinity()))

        columns = zip(self.form.integers, numbers.lower, numbers.upper, numbers.cost, strict=True)
        x = [
            scip.addVar(vtype="I" if whole else "C", lb=side(lower), ub=side(upper), obj=cost)
            for whole, lower, upper, cost in columns
        ]
        scip.addObjoffset(numbers.offset)
        products = (numbers.without_hessian().products or Products.none()).by_row()

        def curved(row: int) -> Any:
            return quicksum(weight * x[i] * x[j] for weight, i, j in products.get(row, ()))

        if -1 in products:  # SCIP's objective is linear, so a last column and a row hold the rest
            x.append(scip.addVar(obj=1, lb=0 if numbers.products is None else None))
            scip.addCons(curved(-1) <= x[-1])
        matrix, rows = numbers.matrix, []
        for row, sides in enumerate(zip(numbers.row_lower, numbers.row_upper, strict=True)):
            entries = slice(matrix.indptr[row], matrix.indptr[row + 1])
            terms = zip(matrix.data[entries].tolist(), matrix.indices[entries], strict=True)
            body = quicksum(coefficient * x[column] for coefficient, column in terms)
            body = body + curved(row) if row in products else body
            rows.append(scip.addCons(ExprCons(body, *map(side, sides))))
        return scip, x, rows
