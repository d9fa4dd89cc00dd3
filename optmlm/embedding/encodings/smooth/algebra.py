"""The fitted metrics as Pyomo expressions, with each kink rounded over a width."""

from typing import Any

import numpy as np
import pyomo.environ as pyo
from pyomo.core.expr import LinearExpression

from optmlm._utils.arrays import Floats
from optmlm.mlm.kernel import N_WAVES, Kernel
from optmlm.mlm.metric import Metric
from optmlm.results import Model


def define(block: Model, name: str, formulas: list[Any]) -> list[Any]:
    """Variables that equal the formulas, and start at their values."""
    indices = range(len(formulas))
    block.add_component(name, variables := pyo.Var(indices))
    rows = {i: variables[i] == formulas[i] for i in indices}
    block.add_component(f"define_{name}", pyo.Constraint(indices, rule=rows))
    for pair in zip(variables.values(), formulas, strict=True):
        pair[0].set_value(pyo.value(pair[1]))
        block.definitions.append(pair)
    return list(variables.values())


def define_moving(block: Model, name: str, formulas: list[Any]) -> list[Any]:
    """As `define`, but numbers stay numbers."""
    variables = iter(define(block, name, [f for f in formulas if not isinstance(f, float)]))
    return [each if isinstance(each, float) else next(variables) for each in formulas]


def dot(weights: Floats, variables: list[Any], constant: float = 0.0) -> Any:
    return LinearExpression(constant=constant, linear_coefs=weights.tolist(), linear_vars=variables)


def magnitude(term: Any, width: Any) -> Any:
    """|term|, and at most `width` more."""
    return pyo.sqrt(term**2 + width**2)


def clipped(term: Any, low: float, high: float, width: Any) -> Any:
    if isinstance(term, float):
        return min(max(term, low), high)
    rising = term if low == -np.inf else magnitude(term - low, width) + low
    falling = term if high == np.inf else high - magnitude(term - high, width)
    return (rising + falling) / 2


def distances(metric: Metric, point: list[Any], references: Floats, width: Any) -> list[Any]:
    """φ, from the point to each reference."""
    still = np.array([isinstance(each, float) for each in point])
    gaps = references[:, still] - [each for each in point if isinstance(each, float)]
    sums = (np.abs(gaps) ** metric.power @ metric.weights[still]).tolist()
    moving = np.flatnonzero(~still & (metric.weights > 0))
    for j in moving:
        weight, places = float(metric.weights[j]), references[:, j].tolist()
        if metric.power == 2:
            parts = [weight * (point[j] - at) ** 2 for at in places]
        else:
            parts = [weight * magnitude(point[j] - at, width) for at in places]
        sums = [total + part for total, part in zip(sums, parts, strict=True)]
    exponent, softening = float(metric.exponent), float(metric.softening)
    if not len(moving):
        shift = 0.0
    elif metric.power == 2:
        shift = 0.0 if softening else width**2
    else:  # a reference stays at distance 0 from itself, where φ is steepest
        shift = -float(metric.weights[moving].sum()) * width
    if softening:
        floor, shift = softening**exponent, shift + softening
        return [((total + shift) ** exponent - floor) / exponent for total in sums]
    return [total + shift if exponent == 1 else (total + shift) ** exponent for total in sums]


def weighted_distances(
    weights: Floats, metric: Metric, point: list[Any], references: Floats, width: Any
) -> Any:
    """weights · φ. A sum of squared distances is one square for each coordinate."""
    if (metric.power, metric.exponent) == (2, 1):
        moments = np.array([weights @ references**n for n in range(3)]) * metric.weights
        parts = zip(point, moments.T.tolist(), metric.weights, strict=True)
        return sum(a * x**2 - 2 * b * x + c for x, (a, b, c), used in parts if used)
    phi = distances(metric, point, references, width)
    return sum(weight * each for weight, each in zip(weights.tolist(), phi, strict=True))


def embedded(block: Model, name: str, kernel: Kernel, x: list[Any]) -> list[Any]:
    """`Kernel.embedded`: the warped inputs, their projections and the waves."""
    warp, waves, width = kernel.warp, kernel.waves, block.width
    x, hats = list(x), kernel.hats
    if logs := kernel.logs:
        ratios = zip(logs.columns, logs.zeros.tolist(), logs.units.tolist(), strict=True)
        logged = [pyo.asinh((x[j] - zero) / unit) for j, zero, unit in ratios]
        for j, each in zip(logs.columns, define_moving(block, f"log_{name}", logged), strict=True):
            x[j] = each
    shapes = np.column_stack([hats.peaks, hats.rises, hats.falls]).tolist()
    for j, (peak, rise, fall) in zip(hats.columns, shapes, strict=True):
        above, below = clipped(x[j], peak, np.inf, width), clipped(x[j], -np.inf, peak, width)
        x.append(clipped(1 - fall * (above - peak) + rise * (below - peak), 0.0, np.inf, width))
    warped = (-warp.centre).tolist()
    segments = np.column_stack([warp.lows, warp.highs, warp.slopes]).tolist()
    for j, (low, high, slope) in zip(warp.columns, segments, strict=True):
        warped[j] = warped[j] + slope * clipped(x[j], low, high, width)
    u = define_moving(block, f"warped_{name}", warped)
    along = [
        sum(w * each for w, each in zip(d, u, strict=True)) for d in kernel.directions.T.tolist()
    ]
    ranges = zip(waves.columns, waves.lows.tolist(), waves.highs.tolist(), strict=True)
    places = [(clipped(x[j], low, high, width) - low) / (high - low) for j, low, high in ranges]
    cosines = [
        pyo.cos(np.pi * m * place)
        for place in define_moving(block, f"place_{name}", places)
        for m in range(1, N_WAVES + 1)
    ]
    return [*u, *define_moving(block, f"along_{name}", along), *cosines]
