"""`ipopt`: LPs and NLPs, by CasADi's build of IPOPT or else by an `ipopt` executable."""

import re
from collections.abc import Mapping
from importlib.metadata import version
from importlib.util import find_spec
from typing import Any

from optmlm.errors import InputError, unknown
from optmlm.results import ProblemClass
from optmlm.solvers.adapters.base import Adapter, ask, version_of
from optmlm.solvers.compile.matrix_form import MatrixForm
from optmlm.solvers.config import SolveOptions
from optmlm.solvers.session import Session


class Ipopt(Adapter):
    name = "ipopt"
    solves = frozenset({ProblemClass.LP, ProblemClass.QP, ProblemClass.QCP, ProblemClass.NLP})
    local = True
    how_to_install = (
        "Install optmlm's 'ipopt' extra (pip install casadi), or put an 'ipopt' executable on "
        "the PATH."
    )

    def version(self) -> str | None:
        if has_casadi():
            return f"casadi {version('casadi')}"
        return version_of("ipopt", "-v")

    def check_options(self, options: Mapping[str, Any]) -> None:
        if not options:
            return
        if has_casadi():
            from optmlm.solvers.adapters.ipopt import in_process

            manual = in_process.option_manual()
        else:
            manual = ask("ipopt", "--print-options")
        names = {"sb", *re.findall(r"^(\w+) +.*\(.*\)", manual, re.MULTILINE)}
        for name, value in options.items():
            if name not in names:
                raise unknown("option", name, sorted(names), " for solver 'ipopt'")
            if isinstance(value, bool) or not isinstance(value, str | int | float):
                raise InputError(
                    f"Solver 'ipopt' refuses {value!r} for option {name!r}. Give a number or a "
                    "word, such as 'yes'."
                )
            if has_casadi():
                in_process.check_value(name, value)

    def open(self, form: MatrixForm, request: SolveOptions) -> Session:
        if has_casadi():
            from optmlm.solvers.adapters.ipopt.in_process import CasadiSession

            return CasadiSession(form, request)
        from optmlm.solvers.adapters.ipopt.executable import ExecutableSession

        return ExecutableSession(form, request)


def has_casadi() -> bool:
    return find_spec("casadi") is not None
