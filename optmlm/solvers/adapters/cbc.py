"""`cbc`: LPs and MILPs, by the `cbc` executable."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from optmlm._utils.arrays import Floats
from optmlm.errors import InputError, unknown
from optmlm.results import Model, Status, StopReason
from optmlm.solvers.adapters.base import Adapter, ask, printed_bound, version_of
from optmlm.solvers.adapters.pyomo_session import PyomoSession
from optmlm.solvers.compile.matrix_form import MatrixForm
from optmlm.solvers.config import SolveOptions
from optmlm.solvers.run import Run
from optmlm.solvers.session import Session

DEFAULTS = {
    "primalTolerance": 1e-9,
    "dualTolerance": 1e-9,
    "integerTolerance": 1e-9,
    "increment": 1e-10,
    "preprocess": "off",  # with it, some builds call a worse point optimal
    "timeMode": "elapsed",
}
REASONS = {"time": StopReason.time_limit, "gap": StopReason.gap_limit}


class Cbc(Adapter):
    name = "cbc"
    how_to_install = "Put 'cbc' on the PATH: on Debian, apt install coinor-cbc."

    def version(self) -> str | None:
        return version_of("cbc", "-quit")

    def check_options(self, options: Mapping[str, Any]) -> None:
        for name, value in options.items():
            listing = ask("cbc", "-allCommands", "all", "-?", "-quit").partition("Double param")[2]
            # Each is listed as its shortest form and the rest, as in sec(onds).
            spellings = re.findall(r"(\w+)(?:\((\w+)\))?", listing.partition("Actions or")[0])
            typed = str(name).lower()
            if not any(
                typed.startswith(short.lower()) and (short + rest).lower().startswith(typed)
                for short, rest in spellings
            ):
                raise unknown("option", name, map("".join, spellings), " for solver 'cbc'")
            answer = ask("cbc", f"-{name}", str(value), "-quit")
            if re.search("illegal|valid range|Possible options|No match", answer):
                raise InputError(f"Solver 'cbc' refuses {value!r} for option {name!r}.")

    def open(self, form: MatrixForm, request: SolveOptions) -> Session:
        return CbcSession(form, request)


def _refine(entries: Mapping[str, Any], key: str, exact: Floats) -> None:
    printed = [entry.get(key, np.nan) for entry in entries.values()]
    if len(exact) == len(printed) and np.allclose(exact, printed, rtol=1e-7):
        for entry, value in zip(entries.values(), exact.tolist(), strict=True):
            entry[key] = value


class CbcSession(PyomoSession):
    factory_name = "cbc"

    def options(self, probing: bool, seconds: float | None) -> dict[str, Any]:
        config, (relative, absolute) = self.request.config, self.gaps(probing)
        limits = {
            "seconds": seconds,
            "threads": config.threads,
            "ratioGap": relative,
            "allowableGap": absolute,
        }
        given = {name: value for name, value in limits.items() if value is not None}
        return DEFAULTS | given | self.native_options(probing)

    def call(self, solver: Any, model: Model, **arguments: Any) -> Any:
        """Pyomo reads CBC's text solution, which has 8 digits. Its binary one has them all."""
        with TemporaryDirectory() as folder:
            path, create = Path(folder, "solution"), solver.create_command_line

            def also_save(*given: Any) -> Any:
                command = create(*given)
                command.cmd += ["-saveSolution", str(path)]
                return command

            solver.create_command_line = also_save
            results = super().call(solver, model, **arguments)
            if len(results.solution) and path.exists():
                n_rows, n_columns = np.fromfile(path, "i4", 2)
                saved, solution = np.fromfile(path, offset=8)[1:], results.solution(0)
                _refine(solution.variable, "Value", saved[-2 * n_columns : -n_columns])
                _refine(solution.constraint, "Dual", saved[n_rows : 2 * n_rows])
        return results

    def interpret(self, run: Run, results: Any) -> Run:
        log = run.log or ""
        if nodes := re.search(r"Enumerated nodes: +(\d+)", log):
            run = replace(run, nodes=int(nodes[1]))
        if re.search("Problem (is|proven) infeasible|Integer infeasible", log):
            return replace(run, status=Status.infeasible, message="infeasible", undecided=False)
        if run.status is Status.unbounded or "infeasible or unbounded" in log:
            return replace(run, status=Status.failed, undecided=True)
        if stop := re.search(r"Result - (Stopped on .*|.*within gap tolerance.*)", log):
            words = stop[1].lower()
            reasons = (reason for word, reason in REASONS.items() if word in words)
            run = replace(run, bound=_bound(log, run.objective))
            return run.stopped(next(reasons, StopReason.iteration_limit), words)
        return run


def _bound(log: str, objective: float | None) -> float | None:
    """The summary has three decimals, so the search's last words may say more."""
    number = r"(-?\d[\d.]*(?:e[-+]\d+)?)"
    bounds = [printed_bound(text) for text in re.findall(f"Lower bound: +{number}", log)]
    for text in re.findall(f"Partial search.*best possible {number}", log):
        bounds.append(float(text) - 1e-7 * abs(float(text)))  # of eight digits
    if objective is not None:
        gaps = re.findall(f"Exiting as integer gap of {number}", log)
        bounds += [objective - float(text) * (1 + 1e-7) for text in gaps[-1:]]
    return max(bounds, default=None)
