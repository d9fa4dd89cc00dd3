"""The one module that touches Pyomo's private parts."""

from threading import Lock
from typing import Any

from pyomo.core.expr import identify_variables
from pyomo.core.expr.visitor import IdentifyVariableVisitor
from pyomo.repn import generate_standard_repn

# Pyomo finds variables with one walker a process, which an unfinished walk leaves broken.
_walking = Lock()


def split(expression: Any, *, keep_params: bool = False, quadratic: bool = False) -> Any:
    """The expression as constant + linear terms + the rest, with the variables of each. Safe
    across threads and interrupts."""
    with _walking:
        try:
            return generate_standard_repn(
                expression, compute_values=not keep_params, quadratic=quadratic
            )
        except BaseException:
            identify_variables.visitor = IdentifyVariableVisitor()
            raise


def applied(node: Any, arguments: list[Any]) -> Any:
    """An expression node's operation, on other arguments than its own."""
    return node._apply_operation(arguments)


def log_of(solver: Any) -> str:
    return getattr(solver, "_log", "")


def symbols_of(results: Any) -> Any:
    """By a component's id, its name in the solver's files."""
    return results._smap.byObject
