"""The Pyomo view of a linear encoding, which is written when it is read.

Writers, solvers and `pprint` all walk a model by two methods. So they find complete rows that suit
the inputs' bounds and constraints as they then stand, while `optimize`, which works from arrays,
builds none.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np
import pyomo.environ as pyo
from pyomo.core.base.block import ScalarBlock

from optmlm._utils.arrays import Floats
from optmlm.embedding.bounds import Domain, domain_under
from optmlm.embedding.milp import Milp
from optmlm.results import Model
from optmlm.solvers.compile.pyomo_internals import split
from optmlm.solvers.interrupts import kept_interrupts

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


class MilpBlock(DeferredBlock):
    """A child of the predictor's block."""

    written: Domain | None = None
    limits: list[Any]
    """The user's constraints that `written` rests on."""
    columns: list[Any]

    tabulated = False
    """Whether what is written holds cells."""
    exact_at: tuple[Floats, ...] = ()
    """Values of the shared columns, at which the cells have corners."""

    def erase(self) -> None:
        super().erase()
        self.written, self.limits, self.columns, self.tabulated = None, [], [], False

    def pin_cells(self) -> bool:
        """From now on, cells get corners at the present values. Whether any had been written."""
        block, tabulated = self.parent_block(), self.tabulated
        self.exact_at += (np.array([each.value for each in block.coordinates + block.results]),)
        if tabulated:
            self.erase()
        return tabulated

    def forget_points(self) -> None:
        self.exact_at = ()
        if self.tabulated:
            self.erase()

    def refresh(self) -> None:
        block = self.parent_block()
        if self.written is not None:
            limits = [row for row in self.limits if _is_in_force(row, block.model())]
            if self.written.serves(domain_under(block, limits)):
                return
        domain, limits = domain_of(block, block.encoded.needs_bounds)
        if block.encoded.needs_bounds:
            domain.require_bounded()
        if self.written is not None and self.written.serves(domain):
            return
        milp = self._milp(domain)
        with kept_interrupts(at_once=False):  # half of the rows would be silently wrong
            self.erase()
            self.columns = milp.write(self, block.coordinates + block.results)
            self.del_component("not_written")
            self.written, self.limits, self.tabulated = domain, limits, bool(milp.tables)
        self.settle(milp)

    def settle(self, milp: Milp | None = None) -> None:
        """Give the variables the values that go with the inputs', if those have values."""
        block = self.parent_block()
        if self.written is None or any(each.value is None for each in block.coordinates):
            return
        milp, shared = milp or self._milp(self.written), block.coordinates + block.results
        values = milp.completed(np.array([each.value or 0.0 for each in shared]))[len(shared) :]
        for variable, value in zip(self.columns, values.tolist(), strict=True):
            variable.set_value(value, skip_validation=True)

    def _milp(self, domain: Domain) -> Milp:
        milp: Milp = self.parent_block().encoded.milp(domain)
        points = [
            milp.completed(np.resize(shared, milp.n_shared))
            for shared in self.exact_at
            if milp.tables
        ]
        for table in milp.tables:
            table.write(milp, points)
        return milp


def domain_of(block: Model, bounded: bool) -> tuple[Domain, list[Any]]:
    """By the constraints on the inputs' own variables, beside the block, which it also returns.
    If that must be `bounded` and is not, by the whole model, where an earlier block's output may be
    an input of this one."""
    own = {id(v) for row in block.tie.values() for v in _variables(row)}
    own |= set(map(id, block.coordinates))
    with deferred_rows_hidden():
        beside = block.parent_block().component_data_objects(pyo.Constraint, active=True)
        limits = [row for row in beside if any(id(v) in own for v in _variables(row))]
        domain, model = domain_under(block, limits), block.model()
        if not (bounded and domain.unbounded.any()):
            return domain, limits
        rows = list(model.component_data_objects(pyo.Constraint, active=True))
    for other in list(model.block_data_objects(active=True)):
        if isinstance(other, MilpBlock) and other.parent_block().serial < block.serial:
            with deferred_rows_hidden(False):
                rows += other.component_data_objects(pyo.Constraint)
    return domain_under(block, rows), []


def _variables(row: Any) -> tuple[Any, ...]:
    return tuple(split(row.body, keep_params=True).linear_vars)


def _is_in_force(row: Any, model: Any) -> bool:
    while row is not None and row.active and row is not model:
        row = row.parent_block()
    return row is model
