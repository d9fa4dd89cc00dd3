"""Ridges as linear rows and binaries, by the incremental formulation, which needs no big-M.

A quantity t with breakpoints b_0 < … < b_n gets a fill in [0, 1] for each segment, and a binary
for each inner breakpoint, which lets a segment start only once the one before it is full:

    t = b_0 + Σ (b_k − b_{k−1}) fill_k,        fill_{k+1} ≤ full_k ≤ fill_k.

Any function that is linear between the breakpoints is then linear in the fills.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyomo.environ as pyo
from pyomo.core.expr import LinearExpression

from optmlm._utils.arrays import Floats
from optmlm.decision.piecewise.ranges import Range
from optmlm.results import Model
from optmlm.surrogate.ridges import Ridges

NEGLIGIBLE = 1e-9
SHORTEST_SEGMENT = 1e-8


@dataclass(frozen=True)
class Axis:
    """A numeric input: the feature that holds it, and that feature's scaled range."""

    feature: int
    value: Any
    span: Range


@dataclass(frozen=True)
class Options:
    """A text input: a binary for each value, and a row of what each adds to the features."""

    binaries: list[Any]
    features: Floats


def encode(
    block: Model, function: Ridges, given: Floats, axes: dict[str, Axis], texts: list[Options]
) -> list[Any]:
    """Add `axis` and `ridge` to the block, and return the function's values as expressions.

    `given` holds the features that are constants, and 0 for the rest.
    """
    start = given.copy()
    start[[axis.feature for axis in axes.values()]] = [axis.span[0] for axis in axes.values()]
    [at_start] = function.along_axes(start[None])

    # φ is `at_start` plus each variable times its row of `steps`.
    variables, steps = [], [np.zeros((0, len(at_start)))]
    t_start = at_start @ function.directions
    lowest, highest = t_start.copy(), t_start.copy()
    block.axis = pyo.Block(list(axes))
    for name, axis in axes.items():
        places = _breakpoints(function.knots[function.axes == axis.feature], axis.span)
        variables += _add_segments(block.axis[name], axis.value, places)
        z = np.tile(start, (len(places), 1))
        z[:, axis.feature] = places
        moves = function.along_axes(z) - at_start
        steps.append(np.diff(moves, axis=0))
        lowest += (moves @ function.directions).min(axis=0)
        highest += (moves @ function.directions).max(axis=0)
    for text in texts:
        variables += text.binaries
        steps.append(np.pad(text.features, [(0, 0), (0, len(function.knots))]))
        lowest += (steps[-1] @ function.directions).min(axis=0)
        highest += (steps[-1] @ function.directions).max(axis=0)
    first_steps = np.vstack(steps)

    first, second = np.split(function.coefficients[1:], [len(at_start)])
    constants, rises = function.coefficients[0] + at_start @ first, [first_steps @ first]
    block.ridge = pyo.Block(range(len(t_start)))
    fills = []
    for p, weights in enumerate((first_steps @ function.directions).T):
        own = function.ridges == p
        places = _breakpoints(function.bends[own], (lowest[p], highest[p]))
        if len(places) > 1:
            fills += _add_segments(block.ridge[p], dot(weights, variables, t_start[p]), places)
        heights = np.abs(places[:, None] - function.bends[own]) @ second[own]
        constants = constants + heights[0]
        rises.append(np.diff(heights, axis=0))
    pairs = zip(np.vstack(rises).T, constants, strict=True)
    return [dot(weights, variables + fills, constant) for weights, constant in pairs]


def fill_in(block: Model, function: Ridges, z: Floats, features: dict[str, int]) -> None:
    """Give the fills and binaries the values that they have at the features z."""
    for name, feature in features.items():
        _fill_to(block.axis[name], z[feature])
    for p, t in enumerate(function.along_axes(z[None])[0] @ function.directions):
        if block.ridge[p].component("fill") is not None:
            _fill_to(block.ridge[p], t)


def dot(weights: Floats, variables: list[Any], constant: float = 0.0) -> Any:
    used = np.flatnonzero(np.abs(weights) > NEGLIGIBLE)
    return LinearExpression(
        constant=float(constant),
        linear_coefs=weights[used].tolist(),
        linear_vars=[variables[index] for index in used],
    )


def _breakpoints(inner: Floats, span: Range) -> Floats:
    lower, upper = span
    places = np.unique(np.r_[lower, inner[(inner > lower) & (inner < upper)], upper])
    return np.asarray(places[np.diff(places, prepend=-np.inf) > SHORTEST_SEGMENT])


def _add_segments(block: Model, position: Any, places: Floats) -> list[Any]:
    block.breakpoints = places
    block.fill = pyo.Var(range(len(places) - 1), bounds=(0, 1))
    block.full = pyo.Var(range(len(places) - 2), within=pyo.Binary)
    fills, inner = list(block.fill.values()), list(block.full)
    block.position = pyo.Constraint(expr=position == dot(np.diff(places), fills, places[0]))
    block.is_full = pyo.Constraint(inner, rule={k: block.full[k] <= fills[k] for k in inner})
    block.may_start = pyo.Constraint(inner, rule={k: fills[k + 1] <= block.full[k] for k in inner})
    return fills


def _fill_to(block: Model, position: float) -> None:
    places = block.breakpoints
    shares = np.clip((position - places[:-1]) / np.diff(places), 0, 1).tolist()
    block.fill.set_values(dict(enumerate(shares)))
    block.full.set_values({k: int(share > 0) for k, share in enumerate(shares[1:])})
