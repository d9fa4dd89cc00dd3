"""What compiling needs of Pyomo's private parts."""

from contextlib import suppress
from threading import Lock
from typing import Any

from pyomo.core import expr
from pyomo.core.expr import identify_variables, is_fixed, value
from pyomo.core.expr.numeric_expr import MaxExpression, MinExpression
from pyomo.core.expr.visitor import IdentifyVariableVisitor
from pyomo.repn import generate_standard_repn

# Pyomo finds variables with one walker a process, which an unfinished walk leaves broken.
_walking = Lock()
_OPAQUE = MaxExpression, MinExpression, expr.ExternalFunctionExpression


def split(expression: Any, *, keep_params: bool = False, quadratic: bool = False) -> Any:
    """The expression as constant + linear terms + the rest, with the variables of each. Safe
    across threads and interrupts."""
    settings = {"compute_values": not keep_params, "quadratic": quadratic}
    with _walking:
        try:
            parts = None
            with suppress(ValueError):  # at a node that it does not know, such as a maximum
                parts = generate_standard_repn(expression, **settings)
                if parts.nonlinear_expr is None and _are_numbers(parts):
                    return parts
            decided = _Decided().walk_expression(expression)
            if parts is not None and decided is expression:
                return parts
            return generate_standard_repn(decided, **settings)
        except BaseException:
            identify_variables.visitor = IdentifyVariableVisitor()
            raise


def _are_numbers(parts: Any) -> bool:
    """Pyomo takes an `Expr_if` on a fixed variable for a number, whatever its branches hold."""
    return all(
        not each.is_potentially_variable() or each.is_fixed()
        for each in (parts.constant, *parts.linear_coefs)
        if hasattr(each, "is_fixed")
    )


class _Decided(expr.ExpressionReplacementVisitor):
    """Conditions, exponents and maxima without a free variable, at their present values. They
    decide a model's class, and Pyomo calls them nonlinear."""

    def beforeChild(self, parent: Any, node: Any, position: int) -> tuple[bool, Any]:
        if isinstance(node, expr.Expr_ifExpression) and is_fixed(node.arg(0)):
            branch = node.arg(1 if value(node.arg(0)) else 2)
            return False, _Decided().walk_expression(branch)
        exponent = position == 1 and isinstance(parent, expr.PowExpression)
        if (exponent or isinstance(node, _OPAQUE)) and is_fixed(node):
            return False, value(node)
        return tuple(super().beforeChild(parent, node, position))

    def exitNode(self, node: Any, data: Any) -> Any:
        """An unchanged expression stays the same object, and a named one is never written to."""
        changed = data[0]
        return super().exitNode(node, data) if changed else node


def applied(node: Any, arguments: list[Any]) -> Any:
    """An expression node's operation, on other arguments than its own."""
    return node._apply_operation(arguments)


def log_of(solver: Any) -> str:
    return getattr(solver, "_log", "")


def symbols_of(results: Any) -> Any:
    """By a component's id, its name in the solver's files."""
    return results._smap.byObject
