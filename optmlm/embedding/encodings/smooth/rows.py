"""The rows that lead from the standardized inputs to the prediction."""

from math import log
from typing import Any

import numpy as np
import pyomo.environ as pyo

from optmlm._utils.arrays import Floats
from optmlm.embedding.encodings.smooth.algebra import (
    clipped,
    define,
    distances,
    dot,
    embedded,
    magnitude,
    weighted_distances,
)
from optmlm.formulations.nlp import Quartic
from optmlm.mlm.distance_map import DistanceMap
from optmlm.mlm.mean_map import MeanMap
from optmlm.results import Model


def add_means(block: Model, learned: MeanMap, x: list[Any], within_anchors: bool) -> list[Any]:
    """The adaptive metric's distances are those of one point ŷ, so ŷ is the prediction. In a
    model of format 2, `lp` holds it within the anchors."""
    estimates = []
    for number, term in enumerate(learned.terms):
        kernel = term.metric
        point = embedded(block, str(number), kernel, x)
        used = term.coefficients != 0
        weights, references = term.coefficients[used], kernel.embedded(learned.references)[used]
        parts = [
            weighted_distances(amplitude * weights, each, point, references, block.width)
            for each, amplitude in zip(kernel.metrics, kernel.amplitudes, strict=True)
        ]
        estimates.append(sum(parts) + float(term.intercept))
    scaled = learned.logs.forward(learned.anchors)
    centres = scaled.mean(axis=0).tolist()
    units = np.where(np.ptp(scaled, axis=0) > 0, scaled.std(axis=0), 1.0).tolist()
    means = [-centre / unit for centre, unit in zip(centres, units, strict=True)]
    for term, z in zip(learned.terms, define(block, "estimate", estimates), strict=True):
        link = (term.share * term.link / units[term.target]).tolist()
        means[term.target] += link[0] + sum(c * z**n for n, c in enumerate(link) if n and c)
    limits = learned.limits
    if limits is None:
        ends = learned.anchors.min(axis=0), learned.anchors.max(axis=0)
        limits = (
            np.transpose(ends) if within_anchors else np.tile([-np.inf, np.inf], (len(means), 1))
        )
    logs, outputs = learned.logs.by_target(), []
    for s, mean in enumerate(define(block, "mean", means)):
        (low, high), width = limits[s].tolist(), units[s] * block.width
        mean = centres[s] + units[s] * mean
        if s in logs:  # clipped as a logarithm, so that the rounding is small beside any value
            sign, shift = logs[s]
            sizes = sorted(sign * end + shift for end in (low, high))
            low, high = (log(size) if size else -np.inf for size in sizes)
            outputs.append(sign * (pyo.exp(clipped(sign * mean, low, high, width)) - shift))
        else:
            outputs.append(clipped(mean, low, high, width))
    return outputs


def add_distances(block: Model, learned: DistanceMap, x: list[Any]) -> list[Any]:
    """φ and d stay variables: written out, every d would repeat every φ."""
    terms, unit = learned.terms, float(block.units[0])
    formulas = [distances(term.metric, x, learned.references, block.width) for term in terms]
    phi = define(block, "phi", [each for own in formulas for each in own])
    columns = np.vstack([term.coefficients[:, 0] for term in terms]).T / (unit * len(terms))
    intercepts = np.zeros(len(columns))
    for term in terms:
        intercepts += 0 if term.intercept is None else term.intercept[0] / (unit * len(terms))
    pairs = zip(columns, intercepts.tolist(), strict=True)
    d = define(block, "d", [dot(column, phi, intercept) for column, intercept in pairs])
    if learned.floor_anchors is None:
        return d
    anchors = learned.floor_anchors[0] / unit
    mean = (d[anchors.argmin()] - d[anchors.argmax()]) / 2
    offsets = (anchors - (anchors.min() + anchors.max()) / 2).tolist()
    floors = [magnitude(mean - offset, block.width) for offset in offsets]
    floored = [(a + b + magnitude(a - b, block.width)) / 2 for a, b in zip(d, floors, strict=True)]
    return define(block, "floored", floored)


def add_optimality(block: Model, anchors: Floats, d: list[Any]) -> list[Any]:
    """There is no inner optimisation. y is the global minimum of `nlp` exactly when
    (‖v‖² I + A) v = g and ‖v‖² + λ_min(A) ≥ 0, here in the anchors' principal axes."""
    centre, unit = anchors.mean(axis=0), float(block.units[0])
    quartic, outputs = Quartic((anchors - centre) / unit), range(len(centre))
    moments = [
        float(constant) - sum(w * each**2 for w, each in zip(weights.tolist(), d, strict=True))
        for constant, weights in zip(quartic.anchor_moments, quartic.weights.T, strict=True)
    ]
    mean_c, *g = define(block, "moment", moments)

    block.v = pyo.Var(outputs, initialize=0.0)
    block.quartic, block.distances, v = quartic, d, list(block.v.values())
    shift = sum(each**2 for each in v) + mean_c + float(quartic.least_spread)
    gaps = quartic.gaps.tolist()
    stationary = {i: (shift + gaps[i]) * v[i] == g[i] for i in outputs}
    block.stationary = pyo.Constraint(outputs, rule=stationary)
    block.globally_optimal = pyo.Constraint(expr=shift >= 0)
    return [dot(unit * quartic.axes[s], v, float(centre[s])) for s in outputs]


def settle_optimality(block: Model) -> None:
    """Give v the value that the present distances ask for."""
    [y] = block.quartic(np.array([[each.value for each in block.distances]]), None).y
    block.v.set_values(dict(enumerate((y @ block.quartic.axes).tolist())))
