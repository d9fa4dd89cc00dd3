"""Ranking the points that blocks offer, by the rest of the model: its objective and its rows."""

from typing import Any

import numpy as np
import pyomo.environ as pyo
from pyomo.common.collections import ComponentMap, ComponentSet
from pyomo.core.expr import identify_variables
from scipy.spatial.distance import cdist

from optmlm._utils.arrays import Floats
from optmlm.solvers.compile.standard_form import StandardForm
from optmlm.solvers.run import Deadline

NEARLY_FEASIBLE = 0.05
"""No candidate meets an equality, so this share of them, the nearest, always counts as feasible."""
N_NEIGHBOURS = 6


def promising_starts(
    form: StandardForm, blocks: list[Any], size: int, deadline: Deadline
) -> tuple[Floats, float]:
    """The candidates that beat their neighbours, and so mostly lie in different basins, with the
    best first. Also the objective's spread over all candidates."""
    form.load(form.start().tolist())
    table, inside = ComponentMap(), ComponentSet()
    for block in blocks:
        block.add_candidates(table, size)
        inside.update(block.parent_block().component_data_objects(pyo.Constraint))
    table = ComponentMap((v, values) for v, values in table.items() if not v.fixed)
    own = [(number, row) for number, row in enumerate(form.rows) if row not in inside]
    links, moved = _links(form, own, ComponentSet(table))
    rows = [row for _, row in own if any(v in moved for v in identify_variables(row.body))]
    bounded = [v for v in moved if v.has_lb() or v.has_ub()]
    watched = [0 if form.objective is None else form.objective.expr, *(r.body for r in rows)]
    watched += bounded

    def visit(candidate: int) -> None:
        for variable, values in table.items():
            variable.set_value(float(values[candidate]), skip_validation=True)
        for row, variable, slope in links:
            if np.isfinite(step := (row.ub - _value(row.body)) / slope):
                variable.set_value(variable.value + step, skip_validation=True)

    seen = np.empty((size, len(watched)))
    for candidate in range(size):
        if deadline.seconds_left() == 0:
            raise TimeoutError
        visit(candidate)
        seen[candidate] = [_value(each) for each in watched]
    usable = np.flatnonzero(np.isfinite(seen).all(axis=1))
    if not len(usable) or not table:
        return np.empty((0, len(form.variables))), 1.0
    goals, sides = form.sign * seen[usable, 0], [(each.lb, each.ub) for each in rows + bounded]
    ranks = _ranks(goals, seen[usable, 1:], np.array(sides, float).reshape(-1, 2))
    starts = []
    for candidate in usable[_best_of_neighbours(np.transpose([*table.values()])[usable], ranks)]:
        visit(candidate)
        starts.append(form.start())
    return np.array(starts), float(np.subtract(*np.quantile(goals, [0.9, 0.1])) or np.ptp(goals))


def _value(expression: Any) -> float:
    try:
        return float(expression() if callable(expression) else expression)
    except (ArithmeticError, TypeError, ValueError):
        return np.nan


def _links(form: StandardForm, rows: list[Any], known: ComponentSet) -> tuple[list[Any], Any]:
    """Equalities that define one more variable from the known ones, such as a profit."""
    links, matrix = [], form.numbers().matrix
    column_of = ComponentMap((variable, j) for j, variable in enumerate(form.variables))
    for number, row in [pair for pair in rows if pair[1].equality] * 2:
        others = [v for v in identify_variables(row.body, include_fixed=False) if v not in known]
        if len(others) == 1 and (slope := float(matrix[number, column_of.get(others[0], 0)])):
            links.append((row, others[0], slope))
            known.add(others[0])
    return links, known


def _ranks(goals: Floats, bodies: Floats, sides: Floats) -> Floats:
    excess = np.nan_to_num(np.fmax(sides[:, 0] - bodies, bodies - sides[:, 1])).clip(0)
    violations = (excess / (bodies.std(axis=0) + 1e-9)).sum(axis=1)
    violations = violations.clip(np.quantile(violations, NEARLY_FEASIBLE))
    return np.argsort(np.lexsort([goals, violations])).astype(float)


def _best_of_neighbours(points: Floats, ranks: Floats) -> list[int]:
    order = np.argsort(ranks)
    distinct = order[np.sort(np.unique(points[order], axis=0, return_index=True)[1])]
    scaled = np.nan_to_num(points[distinct] / (np.ptp(points, axis=0) + 1e-100))
    nearest = np.argsort(cdist(scaled, scaled, "sqeuclidean"), axis=1)[:, : N_NEIGHBOURS + 1]
    return list(distinct[nearest.min(axis=1) >= np.arange(len(distinct))])
