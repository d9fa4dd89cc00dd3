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
from optmlm.results import Status
from optmlm.solvers.adapters.base import Adapter
from optmlm.solvers.adapters.programs import ask, version_of
from optmlm.solvers.adapters.pyomo_session import PyomoSession
from optmlm.solvers.compile.standard_form import StandardForm
from optmlm.solvers.config import SolveOptions
from optmlm.solvers.session import Run, Session

DEFAULTS = {
    "primalTolerance": 1e-9,
    "dualTolerance": 1e-9,
    "integerTolerance": 1e-9,
    "increment": 1e-10,
    "preprocess": "off",  # with it, some builds call a worse point optimal
    "timeMode": "elapsed",
}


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

    def open(self, form: StandardForm, request: SolveOptions) -> Session:
        return CbcSession(form, request)


def _refine(entries: Mapping[str, Any], key: str, exact: Floats) -> None:
    printed = [entry.get(key, np.nan) for entry in entries.values()]
    if len(exact) == len(printed) and np.allclose(exact, printed, rtol=1e-7):
        for entry, value in zip(entries.values(), exact.tolist(), strict=True):
            entry[key] = value


class CbcSession(PyomoSession):
    factory_name = "cbc"

    def options(self, probing: bool, seconds: float | None) -> dict[str, Any]:
        config = self.request.config
        limits = {
            "seconds": seconds,
            "threads": config.threads,
            "ratioGap": 0 if probing else config.rel_gap,
            "allowableGap": 0 if probing else config.abs_gap,
        }
        given = {name: value for name, value in limits.items() if value is not None}
        return DEFAULTS | given | config.options_for("cbc")

    def call(self, solver: Any, **arguments: Any) -> Any:
        """Pyomo reads CBC's text solution, which has 8 digits. Its binary one has them all."""
        with TemporaryDirectory() as folder:
            path, create = Path(folder, "solution"), solver.create_command_line

            def also_save(*given: Any) -> Any:
                command = create(*given)
                command.cmd += ["-saveSolution", str(path)]
                return command

            solver.create_command_line = also_save
            results = super().call(solver, **arguments)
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
            found = re.search(r"(?:Lower|Upper) bound: +(\S+)", log)
            bound = self.form.sign * float(found[1]) if found else None
            return replace(run, status=Status.limit_reached, message=stop[1].lower(), bound=bound)
        return run
