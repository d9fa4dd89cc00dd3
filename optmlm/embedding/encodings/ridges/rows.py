"""A sum of piecewise-linear functions of an input or of a ridge:

    ŷ(x) = a + Σ_j f_j(x_j) + Σ_p g_p(t_p),        t_p = Σ_j h_pj(x_j).

The f_j and h_pj are linear in the fills of input j, and each g_p in those of its ridge. A category
adds to each sum through its indicators. The ends of a ridge are its exact least and greatest values
over the inputs' ranges. A target with limits or a logarithm passes through one more such function,
its link.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy import sparse

from optmlm._utils.arrays import Floats
from optmlm.embedding.bounds import Domain
from optmlm.embedding.encodings.base import each_row
from optmlm.embedding.encodings.links import Bounded
from optmlm.embedding.encodings.piecewise import add_segments, breakpoints_between
from optmlm.embedding.milp import Affine, Milp, dot, sums
from optmlm.surrogate.fitted import TrainingRows
from optmlm.surrogate.ridges import Ridges

NEGLIGIBLE = 1e-9
SHORT, MOST_STRETCH = 1e-2, 1e5
"""A warped input's row is stretched, so that a solver's tolerance suits its shortest segment."""


def add_ridges(
    milp: Milp, function: Ridges, training: TrainingRows, x: Affine, domain: Domain
) -> Bounded:
    found = (
        _add_row(milp, function, training, own, domain, k) for k, own in each_row(milp, x, domain)
    )
    return Bounded.of_rows(found)


def _add_row(
    milp: Milp, function: Ridges, training: TrainingRows, x: Affine, domain: Domain, row: int
) -> tuple[Affine, Floats, Floats]:
    """The function's values, and bounds on them."""
    rows, n = domain.rows, len(domain.rows.numbers)
    axes = [training.axes[j] for j in rows.numbers]
    origin, width = training.origin[axes], training.width[axes]
    lower, upper = ((side[row, :n] - origin) / width for side in (domain.lower, domain.upper))
    warps, units = {each.column: each for each in training.warps}, np.ones(n)

    # The features at the lowest corner, with no category, and what each category adds to them.
    options = np.eye(len(x) - n + 1, len(x) - n)
    points = np.c_[np.tile(domain.lower[row, :n], (len(options), 1)), options]
    z = training.scaled(rows.table(points, np.full(len(points), row)))
    owned = [training.preprocessor.origins == j for j in rows.categories]
    corner = np.where(np.any(owned, axis=0), 0, z[-1])

    # φ is its value at that corner, plus each variable times its row of `steps`.
    [at_corner] = function.along_axes(corner[None])
    reaches, steps, breakpoints = [], [np.zeros((0, len(at_corner)))], {}
    for j, (name, axis) in enumerate(zip(rows.names, axes, strict=False)):
        ends, knots = np.array([lower[j], upper[j]]), function.knots_on(axis)
        if warp := warps.get(axis):
            places = breakpoints_between(warp(ends), np.r_[knots, warp.heights[1:-1]])
            units[j] = np.clip(SHORT / np.diff(warp.places).min(), 1, MOST_STRETCH)
            breakpoints[name] = warp.inverse(places) * units[j]
        else:
            places = breakpoints[name] = breakpoints_between(ends, knots)
        along = np.tile(corner, (len(places), 1))
        along[:, axis] = places
        reaches.append(function.along_axes(along) - at_corner)
        steps.append(np.diff(reaches[-1], axis=0))
    for own, indicators in zip(owned, rows.indicators.values(), strict=True):
        added = z[indicators.start - n : indicators.stop - n] * own
        steps.append(np.pad(added, [(0, 0), (0, len(function.knots))]))
        allowed = domain.upper[row, indicators] > 0
        reaches.append(steps[-1][allowed] if allowed.any() else steps[-1])
    fills = add_segments(milp, "input", (x[:n] - origin) * (units / width), breakpoints)
    variables, moves = Affine.joined([fills, x[n:]]), np.vstack(steps)

    directions, t_corner = function.directions, at_corner @ function.directions
    lowest = t_corner + sum((each @ directions).min(axis=0) for each in reaches)
    highest = t_corner + sum((each @ directions).max(axis=0) for each in reaches)
    first, second = np.split(function.coefficients[1:], [len(at_corner)])
    constants, rises = function.coefficients[0] + at_corner @ first, [moves @ first]
    by_ridge, terms = {}, [constants[None], *(each @ first for each in reaches)]
    for p, (low, high) in enumerate(zip(lowest, highest, strict=True)):
        bends = function.bends[own := function.ridges == p]
        places = by_ridge[p] = breakpoints_between(np.array([low, high]), bends)
        heights = np.abs(places[:, None] - bends) @ second[own]
        constants = constants + heights[0]
        rises.append(np.diff(heights, axis=0))
        terms.append(heights)
    t = _sums(moves @ directions, variables) + t_corner
    variables = Affine.joined([variables, add_segments(milp, "ridge", t, by_ridge)])
    least, most = np.sum([(each.min(axis=0), each.max(axis=0)) for each in terms], axis=0)
    return _sums(np.vstack(rises), variables) + constants, least, most


def add_quantiles(
    milp: Milp,
    scaled: Bounded,
    training: TrainingRows,
    factors: Floats,
    keys: Iterable[Any],
    limited: bool = True,
) -> Affine:
    """The link of each mean plus its factor times its spread. `factors` is (levels, targets)."""
    n_rows, n_targets = len(scaled.lower), factors.shape[1]
    weights = np.vstack([np.c_[np.eye(n_targets), np.diag(each)] for each in factors])
    centre, weights = weights @ training.centre, weights * training.scale
    values = dot(sparse.kron(sparse.eye_array(n_rows), weights), scaled.values)
    values = values + np.tile(centre, n_rows)
    if not training.is_linked:
        return values
    terms = np.array([scaled.lower, scaled.upper])[:, :, None] * weights
    ends = (np.sort(terms, axis=0).sum(axis=3) + centre).reshape(2, -1).T
    units, breakpoints, heights = np.resize(training.scale, len(values)), {}, []
    for k, key in enumerate(keys):
        bends = training.link_bends(target := k % n_targets, limited)
        places = breakpoints[key] = breakpoints_between(ends[k] / units[k], bends / units[k])
        totals = np.tile(places[:, None] * units[k], n_targets)
        heights.append(training.unlinked(totals, limited)[:, target])
    fills = add_segments(milp, "link", values / units, breakpoints)
    owners = np.repeat(np.arange(len(heights)), [len(each) - 1 for each in heights])
    rises = np.concatenate([np.diff(each) for each in heights])
    return sums(owners, len(heights), fills * rises) + np.array([each[0] for each in heights])


def _sums(weights: Floats, variables: Affine) -> Affine:
    """One for each column of weights."""
    return dot(np.where(np.abs(weights) > NEGLIGIBLE, weights, 0).T, variables)
