"""Pyomo expressions as CasADi ones."""

from collections.abc import Sequence
from typing import Any

import casadi
import pyomo.environ as pyo
from pyomo.core import expr

from optmlm.errors import InputError
from optmlm.solvers.compile.pyomo_internals import applied

FUNCTIONS = {"abs": "fabs"}


class Translator(expr.StreamBasedExpressionVisitor):
    """Variables become the entries of `x`. Each term without a free variable becomes one symbol,
    so that nothing differentiates it, or else the number 0, which removes what it multiplies."""

    def __init__(self, variables: Sequence[Any]) -> None:
        super().__init__()
        self.x = casadi.SX.sym("x", len(variables))
        self.parameters: list[Any] = []
        self.symbols: list[Any] = []
        self.zeros: list[Any] = []
        self._known = {id(variable): self.x[i] for i, variable in enumerate(variables)}

    def initializeWalker(self, root: Any) -> tuple[bool, Any]:
        return self.beforeChild(None, root, 0)

    def beforeChild(self, parent: Any, node: Any, position: int) -> tuple[bool, Any]:
        if not hasattr(node, "is_expression_type"):
            return False, node if isinstance(node, str) else float(node)
        if id(node) in self._known:
            return False, self._known[id(node)]
        if node.is_expression_type() and not _is_number(node):
            return True, None
        if node.is_constant():
            return False, float(pyo.value(node))
        if pyo.value(node) == 0:
            self.zeros.append(node)
            return False, casadi.SX(0)
        self.parameters.append(node)
        self.symbols.append(casadi.SX.sym("p"))
        self._known[id(node)] = self.symbols[-1]
        return False, self.symbols[-1]

    def exitNode(self, node: Any, arguments: list[Any]) -> Any:
        if node.is_named_expression_type():
            self._known[id(node)] = arguments[0]
            return arguments[0]
        if isinstance(node, expr.UnaryFunctionExpression):
            return getattr(casadi, FUNCTIONS.get(node.getname(), node.getname()))(arguments[0])
        if isinstance(node, expr.Expr_ifExpression):
            return casadi.if_else(*arguments)
        if isinstance(
            node,
            expr.ExternalFunctionExpression
            | expr.RangedExpression
            | expr.numeric_expr.MaxExpression
            | expr.numeric_expr.MinExpression,
        ):
            raise InputError(f"Solver 'ipopt' cannot differentiate {node}. Rewrite that term.")
        return applied(node, arguments)


def _is_number(node: Any) -> bool:
    """A fixed variable is looked for only where a derivative may not exist: it takes a walk."""
    rough = expr.UnaryFunctionExpression | expr.PowExpression | expr.DivisionExpression
    return not node.is_potentially_variable() or (isinstance(node, rough) and node.is_fixed())
