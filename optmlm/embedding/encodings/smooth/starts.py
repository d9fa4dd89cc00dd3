"""Where the inputs start: at one point that suits the region, and at many that cover it."""

from typing import Any

import numpy as np
import pyomo.environ as pyo
from pyomo.common.collections import ComponentMap, ComponentSet
from pyomo.core.expr import identify_variables
from scipy.optimize import nnls
from scipy.stats import qmc

from optmlm._utils.arrays import Floats, require_usable
from optmlm.errors import InputError

OVERHANG = 0.1
"""Points are drawn this far beyond the box and moved back, since optima like faces and corners."""


def is_free(term: Any) -> bool:
    return getattr(term, "is_variable_type", bool)() and not term.fixed


def start_at(variable: Any, value: float) -> None:
    variable.set_value(float(np.clip(float(value), *variable.bounds)), skip_validation=True)


def start_inputs(
    labels: list[str], terms: list[Any], references: Floats, within: str | None
) -> None:
    """Give each free variable a value inside its bounds and the references' box."""
    middle, spread = references.mean(axis=0), references.std(axis=0)
    if (np.abs(references - middle) <= 1e-6 * spread).all(axis=1).any():
        # On a reference point the rounded cusp is level, and a solver would stay there.
        middle += spread / (20 + np.arange(len(spread)))
    for label, term, column, usual in zip(labels, terms, references.T, middle, strict=True):
        low, high = column.min(), column.max()
        if is_free(term):
            value = usual if term.value is None else term.value
            start_at(term, np.clip(value, low, high) if within else value)
        for variable in () if isinstance(term, float) else identify_variables(term, False):
            if variable.value is None:
                start_at(
                    variable, float(np.mean([b for b in variable.bounds if b is not None] or 1))
                )
        if (value := pyo.value(term, exception=False)) is None:
            raise InputError(f"Input {label!r} has no value to start from. Give it one.")
        require_usable(np.array([value], float), "inputs")
        outside = abs(np.clip(value, low, high) - value) > 1e-9 * (high - low or abs(high))
        if within and outside and (is_free(term) or pyo.is_fixed(term)):
            raise InputError(
                f"Input {label!r} cannot lie in the {within}: it is held at {value:g}, and the "
                f"references span {low:g} to {high:g}."
            )


def move_into_hull(terms: list[Any], references: Floats) -> Floats:
    """Move the free variables to the nearest point of the hull. Returns the references' shares."""
    centre, scale = references.mean(axis=0), references.std(axis=0)
    scale[scale <= 1e-12 * np.abs(centre)] = 1
    point = (np.array([pyo.value(term) for term in terms], float) - centre) / scale
    firmness = np.array([1.0 if is_free(term) else 1e4 for term in terms] + [1e4])
    system = np.vstack([((references - centre) / scale).T, np.ones(len(references))])
    shares = nnls(system * firmness[:, None], np.append(point, 1) * firmness)[0]
    shares /= shares.sum()
    for term, column in zip(terms, references.T, strict=True):
        if is_free(term):
            start_at(term, shares @ column)
    return np.asarray(shares)


def covering(terms: list[Any], references: Floats, within: str | None, count: int) -> Floats:
    """`count` values of the inputs: reference points, where the cusps are, and points between."""
    random, (low, high) = np.random.default_rng(0), (references.min(0), references.max(0))
    known = random.permutation(references)[: count // 2]
    count -= len(known)
    if within == "hull":
        corners = references[random.integers(len(references), size=(count, 3))]
        shares = random.dirichlet([0.5] * 3, count)
        return np.vstack([known, np.einsum("ij,ijk->ik", shares, corners)])
    for j, term in enumerate(terms):
        if is_free(term):
            lower, upper = term.bounds
            if not within:
                low[j] = low[j] if lower is None else lower
                high[j] = high[j] if upper is None else upper
            low[j], high[j] = np.clip([low[j], high[j]], lower, upper)
    places = qmc.Halton(len(terms), seed=0).random(count) * (1 + 2 * OVERHANG) - OVERHANG
    return np.vstack([known, low + (high - low) * places.clip(0, 1)])


def aim_at(terms: list[Any], wanted: Floats, table: ComponentMap) -> Floats:
    """Add to `table` the values of the terms' other variables that bring the terms nearest to
    each row of `wanted`, as if they were linear. Returns the terms' values in each row."""
    moving = [term for term in terms if not isinstance(term, float)]
    used = ComponentSet(v for term in moving for v in identify_variables(term, include_fixed=False))

    def values(variables: Any, point: Any) -> list[float]:
        for variable, value in zip(variables, point, strict=True):
            variable.set_value(float(value), skip_validation=True)
        found = [pyo.value(term, exception=False) for term in terms]
        return [each if isinstance(each, int | float) else np.nan for each in found]

    if new := [variable for variable in used if variable not in table]:
        here, scale = np.array([v.value or 0.0 for v in new]), np.ptp(wanted, axis=0) + 1e-100
        steps = 1e-4 * (np.abs(here) + 1)
        moved, now = np.array([values(new, x) for x in here + np.diag(steps)]), values(new, here)
        slopes = np.nan_to_num((moved - now) / scale)
        sizes = np.abs(slopes).max(axis=1) + 1e-100
        moves = np.nan_to_num((wanted - now) / scale) @ np.linalg.pinv(slopes / sizes[:, None])
        for variable, column in zip(new, (here + moves * steps / sizes).T, strict=True):
            table[variable] = np.clip(column, *variable.bounds)
    rows = np.reshape([table[variable] for variable in used], (len(used), len(wanted))).T
    return np.array([values(used, row) for row in rows])
