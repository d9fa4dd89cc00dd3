"""`ipopt`: LPs and NLPs, by CasADi's build of IPOPT or else by an `ipopt` executable."""

import re
from collections.abc import Mapping
from importlib.metadata import version
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from optmlm.errors import InputError, unknown
from optmlm.formulations import ProblemClass
from optmlm.results import Status
from optmlm.solvers.base import Request
from optmlm.solvers.outside import OutsideSolver
from optmlm.solvers.programs import ask, version_of
from optmlm.solvers.session import Session

if TYPE_CHECKING:
    from optmlm.solvers.standard_form import StandardForm

DEFAULTS = {
    "sb": "yes",
    "tol": 1e-11,
    "constr_viol_tol": 1e-9,
    "bound_relax_factor": 0.0,
    # "Acceptable" is then as strict as IPOPT's usual "solved".
    "acceptable_tol": 1e-8,
    "acceptable_iter": 5,
    "acceptable_constr_viol_tol": 1e-7,
    "acceptable_compl_inf_tol": 1e-4,
    "acceptable_dual_inf_tol": 1.0,
}

FOR_AN_LP = {
    "hessian_constant": "yes",
    "jac_c_constant": "yes",
    "jac_d_constant": "yes",
    "tol": 1e-10,
    "mu_strategy": "adaptive",
    "mu_oracle": "probing",
    "min_refinement_steps": 0,
    "mumps_pivot_order": 6,  # the ordering for a dense column, such as y's
    "mumps_mem_percent": 100,
}


class Ipopt(OutsideSolver):
    name = "ipopt"
    solves = frozenset({ProblemClass.LP, ProblemClass.NLP})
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
            from optmlm.solvers import ipopt_casadi

            manual = ipopt_casadi.option_manual()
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
                ipopt_casadi.check_value(name, value)

    def open(self, form: "StandardForm", request: Request) -> Session:
        if has_casadi():
            from optmlm.solvers.ipopt_casadi import CasadiSession

            return CasadiSession(form, request)
        from optmlm.solvers.ipopt_executable import ExecutableSession

        return ExecutableSession(form, request)


def has_casadi() -> bool:
    return find_spec("casadi") is not None


def options_for(form: "StandardForm", request: Request) -> dict[str, Any]:
    options = dict(DEFAULTS)
    if form.problem_class is ProblemClass.LP:
        options |= FOR_AN_LP
    return options | request.config.options_for("ipopt")


def proven(claim: Status, form: "StandardForm") -> Status:
    """What IPOPT's claim is worth: it is a local solver, so only convexity makes it a proof."""
    if form.problem_class is ProblemClass.LP:
        return claim
    if claim is Status.optimal:
        return Status.locally_optimal
    if claim is Status.unbounded or (claim is Status.infeasible and form.nonlinear_rows):
        return Status.failed
    return claim
