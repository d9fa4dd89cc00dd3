"""Pyomo expressions taken apart, safely across threads and interrupts."""

from threading import Lock
from typing import Any

from pyomo.core.expr import identify_variables
from pyomo.core.expr.visitor import IdentifyVariableVisitor
from pyomo.repn import generate_standard_repn

# Pyomo finds variables with one walker a process, which an unfinished walk leaves broken.
_walking = Lock()


def split(expression: Any, *, keep_params: bool = False) -> Any:
    """The expression as constant + linear terms + the rest, with the variables of each."""
    with _walking:
        try:
            return generate_standard_repn(
                expression, compute_values=not keep_params, quadratic=False
            )
        except BaseException:
            identify_variables.visitor = IdentifyVariableVisitor()
            raise
