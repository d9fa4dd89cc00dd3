"""A Pyomo block that writes its contents when they are read.

Writers, solvers and `pprint` all walk a model by the two methods below. So they find complete rows
that suit the model as it then stands, while `optimize`, which works from arrays, builds none.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import pyomo.environ as pyo
from pyomo.core.base.block import ScalarBlock

_hidden = ContextVar("hidden", default=False)


@contextmanager
def deferred_rows_hidden(hidden: bool = True) -> Iterator[None]:
    """In this thread, every deferred block looks empty."""
    token = _hidden.set(hidden)
    try:
        yield
    finally:
        _hidden.reset(token)


class DeferredBlock(ScalarBlock):
    def refresh(self) -> None:
        """Write the contents, unless they still hold."""
        raise NotImplementedError

    def erase(self) -> None:
        self._ctypes: dict[Any, Any] = dict(self._ctypes)  # a walk may be going through the old one
        with deferred_rows_hidden():
            for component in list(super().component_map().values()):
                self.del_component(component)
        # Should a later Pyomo walk in another way, it must not find a model without our rows.
        self.not_written = pyo.Constraint(expr=pyo.Constraint.Infeasible)

    def component_map(self, ctype: Any = None, *arguments: Any, **keywords: Any) -> Any:
        return super().component_map(self._readable(ctype), *arguments, **keywords)

    def _component_data_itervalues(self, ctype: Any, *arguments: Any) -> Any:
        return super()._component_data_itervalues(self._readable(ctype), *arguments)

    def _component_data_iteritems(self, ctype: Any, *arguments: Any) -> Any:
        return super()._component_data_iteritems(self._readable(ctype), *arguments)

    def _readable(self, ctype: Any) -> Any:
        """The kinds of component to walk, once those are up to date."""
        if _hidden.get():
            return pyo.Block  # of which there are none
        if self.parent_block() is None:
            return ctype
        kinds = [ctype] if isinstance(ctype, type) else ctype
        if kinds is None or pyo.Var in kinds or pyo.Constraint in kinds:
            with deferred_rows_hidden():
                self.refresh()
        return ctype
