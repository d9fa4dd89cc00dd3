"""The parts of a Pyomo model that go to a solver, and the refusal of those that cannot."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyomo.environ as pyo

from optmlm.errors import InputError, unknown
from optmlm.results import FEASIBILITY_TOLERANCE, Model

_UNDERSTOOD = {
    pyo.Block, pyo.BuildAction, pyo.BuildCheck, pyo.Constraint, pyo.Expression,
    pyo.ExternalFunction, pyo.Objective, pyo.Param, pyo.RangeSet, pyo.Set, pyo.SetOf, pyo.Suffix,
    pyo.Var,
}  # fmt: skip


def output_variables(model: Model, outputs: Any) -> list[Any]:
    """The single variables that the `outputs` of `solve` stands for."""
    if outputs is None:
        y = getattr(model, "y", None)
        return list(y.values()) if isinstance(y, pyo.Var) else []
    if isinstance(outputs, str):
        if (found := model.find_component(outputs)) is None:
            raise unknown("variable", outputs, (v.name for v in model.component_objects(pyo.Var)))
        outputs = found
    if getattr(outputs, "ctype", None) is pyo.Var:
        return list(outputs.values()) if outputs.is_indexed() else [outputs]
    if hasattr(outputs, "ctype") or not isinstance(outputs, Iterable):
        raise InputError(f"outputs must be variables or their names, and {outputs} is neither.")
    return [variable for each in outputs for variable in output_variables(model, each)]


def columns(model: Model, bodies: list[Any], outputs: list[Any]) -> list[Any]:
    """The variables in use, in the order of their declaration."""
    used = {id(variable): variable for variable in outputs}
    for body in bodies:
        used.update((id(v), v) for v in (*body.linear_vars, *body.nonlinear_vars))
    for variable in used.values():
        if not (variable.is_continuous() or variable.is_integer() or variable.fixed):
            raise InputError(f"{variable.name} must have a continuous or an integer domain.")
    declared = list(model.component_data_objects(pyo.Var))
    for variable in declared:
        if variable.fixed and variable.value is not None:
            _require_within_bounds(variable)
    return [used.pop(id(v)) for v in declared if id(v) in used] + list(used.values())


def _require_within_bounds(fixed: Any) -> None:
    lower = fixed.lb if fixed.has_lb() else -np.inf
    upper = fixed.ub if fixed.has_ub() else np.inf
    if max(lower - fixed.value, fixed.value - upper) > FEASIBILITY_TOLERANCE:
        raise InputError(f"{fixed.name} is fixed at {fixed.value:g}, outside {fixed.bounds}.")


def only_objective(model: Model) -> Any:
    objectives = list(model.component_data_objects(pyo.Objective, active=True))
    if len(objectives) > 1:
        names = ", ".join(objective.name for objective in objectives)
        raise InputError(f"The model has several active objectives ({names}). Keep one active.")
    return objectives[0] if objectives else None


def require_concrete(model: Model) -> None:
    if not isinstance(model, pyo.Block) or not model.is_constructed():
        raise InputError(f"Expected a Pyomo ConcreteModel, not {type(model).__name__}.")


def active_rows(model: Model) -> list[Any]:
    """An SOS or a disjunction that we passed over would change the answer without a sign."""
    require_concrete(model)
    for kind in model.collect_ctypes(active=True) - _UNDERSTOOD:
        if hasattr(kind, "deactivate"):
            raise InputError(
                f"The model has an active {kind.__name__}, which optmlm cannot pass to a solver. "
                "Transform it into plain constraints first."
            )
    return list(model.component_data_objects(pyo.Constraint, active=True))
