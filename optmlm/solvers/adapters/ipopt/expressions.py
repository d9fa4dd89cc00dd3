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
    """Variables become the entries of `x`. Mutable Params and fixed variables become symbols."""

    def __init__(self, variables: Sequence[Any]) -> None:
        super().__init__()
        self.x = casadi.SX.sym("x", len(variables))
        self.parameters: list[Any] = []
        self.symbols: list[Any] = []
        self._known = {id(variable): self.x[i] for i, variable in enumerate(variables)}

    def initializeWalker(self, root: Any) -> tuple[bool, Any]:
        return self.beforeChild(None, root, 0)

    def beforeChild(self, parent: Any, node: Any, position: int) -> tuple[bool, Any]:
        if not hasattr(node, "is_expression_type"):
            return False, node if isinstance(node, str) else float(node)
        if id(node) in self._known:
            return False, self._known[id(node)]
        if node.is_expression_type():
            return True, None
        if node.is_constant() or not (node.is_parameter_type() or node.is_variable_type()):
            return False, float(pyo.value(node))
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
