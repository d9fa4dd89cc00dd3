"""The Pyomo view of a linear encoding, which follows the bounds and constraints of its inputs."""

from typing import Any

import numpy as np
import pyomo.environ as pyo

from optmlm.embedding.bounds import Domain, domain_under
from optmlm.embedding.deferred import DeferredBlock, deferred_rows_hidden
from optmlm.solvers.compile.pyomo_internals import split
from optmlm.solvers.interrupts import kept_interrupts


class MilpBlock(DeferredBlock):
    """A child of the predictor's block."""

    written: Domain | None = None
    limits: list[Any]
    """The user's constraints that `written` rests on."""
    columns: list[Any]

    def erase(self) -> None:
        super().erase()
        self.written, self.limits, self.columns = None, [], []

    def require_bounded(self) -> None:
        if domain_under(self.parent_block(), []).unbounded.any():
            with deferred_rows_hidden():
                self._domain()

    def refresh(self) -> None:
        block = self.parent_block()
        if self.written is not None:
            limits = [row for row in self.limits if _is_in_force(row, block.model())]
            if self.written.serves(domain_under(block, limits)):
                return
        domain, limits = self._domain()
        if self.written is not None and self.written.serves(domain):
            return
        with kept_interrupts(at_once=False):  # half of the rows would be silently wrong
            self.erase()
            self.columns = block.encoded.milp(domain).write(self, block.coordinates + block.results)
            self.del_component("not_written")
            self.written, self.limits = domain, limits
        self.settle()

    def settle(self) -> None:
        """Give the variables the values that go with the inputs', if those have values."""
        block = self.parent_block()
        shared = [variable.value for variable in block.coordinates]
        if self.written is not None and None not in shared:
            milp = block.encoded.milp(self.written)
            values = milp.completed(np.r_[shared, np.zeros(len(block.results))])[milp.n_shared :]
            for variable, value in zip(self.columns, values.tolist(), strict=True):
                variable.set_value(value, skip_validation=True)

    def _domain(self) -> tuple[Domain, list[Any]]:
        """By the constraints on the inputs' own variables, beside the block. Failing that, by the
        whole model, where an earlier block's output may be an input of this one."""
        block = self.parent_block()
        own = {id(v) for row in block.tie.values() for v in _variables(row)}
        own |= set(map(id, block.coordinates))
        beside = block.parent_block().component_data_objects(pyo.Constraint, active=True)
        limits = [row for row in beside if any(id(v) in own for v in _variables(row))]
        domain = domain_under(block, limits)
        if not (block.encoded.needs_bounds and domain.unbounded.any()):
            return domain, limits
        model = block.model()
        rows = list(model.component_data_objects(pyo.Constraint, active=True))
        for other in list(model.block_data_objects(active=True)):
            if isinstance(other, MilpBlock) and other.parent_block().serial < block.serial:
                with deferred_rows_hidden(False):
                    rows += other.component_data_objects(pyo.Constraint)
        return domain_under(block, rows).require_bounded(), []


def _variables(row: Any) -> tuple[Any, ...]:
    return tuple(split(row.body, keep_params=True).linear_vars)


def _is_in_force(row: Any, model: Any) -> bool:
    while row is not None and row.active and row is not model:
        row = row.parent_block()
    return row is model
