"""Our options for IPOPT, and what its claims are worth."""

from typing import Any

from optmlm.results import ProblemClass, Status
from optmlm.solvers.compile.matrix_form import MatrixForm
from optmlm.solvers.config import SolveOptions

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


def options_for(
    form: MatrixForm, request: SolveOptions, tuning: dict[str, Any] | None = None
) -> dict[str, Any]:
    options = DEFAULTS | (tuning or {})
    if form.problem_class is ProblemClass.LP:
        options |= FOR_AN_LP
    return options | request.config.options_for("ipopt")


def proven(claim: Status, form: MatrixForm) -> Status:
    """What IPOPT's claim is worth: it is a local solver, so only convexity makes it a proof."""
    if form.problem_class.convex:
        return claim
    if claim is Status.optimal:
        return Status.locally_optimal
    curved = form.nonlinear_rows or len(form.numbers().quadratic_rows)
    if claim is Status.unbounded or (claim is Status.infeasible and curved):
        return Status.failed
    return claim
