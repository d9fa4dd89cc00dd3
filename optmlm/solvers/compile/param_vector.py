"""Numbers that follow a Pyomo model's mutable Params."""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any

import numpy as np
from pyomo.core.expr import NegationExpression, value

from optmlm._utils.arrays import Floats
from optmlm.errors import InputError


class ParamVector:
    """A list of numbers, some of which are expressions in mutable Params."""

    def __init__(self, entries: Sequence[Any]) -> None:
        is_live = [hasattr(entry, "is_constant") for entry in entries]
        self._places = np.flatnonzero(is_live)
        self._fixed = np.array(
            [0 if a else e for a, e in zip(is_live, entries, strict=True)], float
        )
        # Most are a Param or its negative, and a bare Param is far quicker to read.
        live = [entries[place] for place in self._places.tolist()]
        negated = [isinstance(entry, NegationExpression) for entry in live]
        self._signs = np.where(negated, -1.0, 1.0)
        live = [e.arg(0) if minus else e for minus, e in zip(negated, live, strict=True)]
        addresses = np.array([id(each) for each in live])
        _, firsts, self._sources = np.unique(addresses, return_index=True, return_inverse=True)
        self.live = [live[first] for first in firsts.tolist()]
        bare = all(each.is_parameter_type() for each in self.live)
        self._read = attrgetter("value") if bare else value

    def now(self) -> Floats:
        if not self.live:
            return self._fixed
        try:
            found = np.array(list(map(self._read, self.live)), float)
        except (ArithmeticError, TypeError, ValueError) as error:
            raise InputError(f"A number in the model cannot be evaluated: {error}") from error
        values = self._fixed.copy()
        values[self._places] = self._signs * found[self._sources]
        return values
