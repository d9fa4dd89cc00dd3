"""The range of each input that a block's pieces cover. A MILP needs a finite one."""

from typing import Any

import numpy as np
import pyomo.environ as pyo
from pyomo.core.base.constraint import ScalarConstraint

from optmlm.decision.piecewise.ranges import Range, Relaxation, by_bounds, when_refixed
from optmlm.errors import InputError
from optmlm.results import Model
from optmlm.surrogate.fitted import Input

GENEROUS = 100
"""Bounds within this many of the data's ranges are covered without a look at the rows."""
FARTHEST = 1e5


class Coverage(ScalarConstraint):
    """A redundant row. Every solver and writer reads it, and so meets its check: pieces that stop
    short of the inputs' present bounds would silently cut answers off."""

    def to_bounded_expression(self, evaluate_bounds: bool = False) -> Any:
        block = self.parent_block()
        if block is not None and not block.within:
            _require_covered(block)
        return super().to_bounded_expression(evaluate_bounds)


def ranges_to_cover(block: Model) -> dict[str, Range]:
    """The data's range at least, so that most changes of bounds and fixed values need no more."""
    ranges, distant = {}, {}
    for feature, term in _numbers(block).items():
        if isinstance(term, float):
            ranges[feature.name] = term, term
            if block.within and _beyond(feature, (term, term)) > 1e-9:
                raise InputError(
                    f"Input {feature.name!r} is {term:g}, and the training rows span "
                    f"{feature.lower:g} to {feature.upper:g}. Leave out within={block.within!r}."
                )
        elif block.within:
            ranges[feature.name] = _with_data(feature, (np.inf, -np.inf))
        elif _beyond(feature, bounds := when_refixed(term)) <= GENEROUS:
            ranges[feature.name] = _with_data(feature, _joined(bounds, by_bounds(term)))
        else:
            distant[feature] = term
    for feature, reach in _by_rows(block, distant).items():
        if _beyond(feature, reach) > FARTHEST:
            raise InputError(
                f"Input {feature.name!r} is unbounded: it may go from {reach[0]:g} to "
                f"{reach[1]:g}, and the training rows span {feature.lower:g} to {feature.upper:g}. "
                "Bound it before add_predictor, or pass within='box'."
            )
        ranges[feature.name] = _with_data(feature, reach)
    return ranges


def _require_covered(block: Model) -> None:
    def escapes(feature: Input, reach: Range) -> bool:
        lower, upper = block.covered[feature.name]
        return bool(max(lower - reach[0], reach[1] - upper) > 1e-7 * (upper - lower))

    terms = _numbers(block)
    doubtful = {each: term for each, term in terms.items() if escapes(each, by_bounds(term))}
    for feature, reach in _by_rows(block, doubtful).items():
        if escapes(feature, reach):
            lower, upper = block.covered[feature.name]
            raise InputError(
                f"Input {feature.name!r} may now go from {reach[0]:g} to {reach[1]:g}, and "
                f"{block.name} was built for {lower:g} to {upper:g}. Call the block's rebuild(), "
                "or solve by optimize(), which does so."
            )


def _numbers(block: Model) -> dict[Input, Any]:
    training = block.fitted.training
    return {training.inputs[j]: block.terms[j] for j in training.axes}


def _by_rows(block: Model, terms: dict[Input, Any]) -> dict[Input, Range]:
    """By the user's rows, and if need be by earlier blocks too, whose outputs may be inputs."""
    reaches: dict[Input, Range] = {}
    for newest in (-1, block.serial - 1):
        if not terms:
            break
        rows = [
            row
            for row in block.model().component_data_objects(pyo.Constraint, active=True)
            if _serial_of(row, type(block)) <= newest and not isinstance(row, Coverage)
        ]
        relaxation = Relaxation(rows, terms.values())
        reaches |= {feature: relaxation.range_of(term) for feature, term in terms.items()}
        terms = {each: t for each, t in terms.items() if _beyond(each, reaches[each]) > FARTHEST}
    return reaches


def _serial_of(row: Any, kind: type) -> int:
    """Of the surrogate's block that holds the row, or −1."""
    owner = row.parent_block()
    while owner is not None and not isinstance(owner, kind):
        owner = owner.parent_block()
    return -1 if owner is None else int(owner.serial)  # type: ignore[attr-defined]


def _joined(one: Range, other: Range) -> Range:
    return min(one[0], other[0]), max(one[1], other[1])


def _with_data(feature: Any, reach: Range) -> Range:
    return _joined((feature.lower, feature.upper), reach)


def _beyond(feature: Any, reach: Range) -> float:
    """How far the range goes past the data's, in the data's ranges."""
    width = feature.upper - feature.lower or abs(feature.upper) + 1
    return float(max(feature.lower - reach[0], reach[1] - feature.upper) / width)
