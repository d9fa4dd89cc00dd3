"""The runs that a plan allows. A *point* has each number, and then an indicator for each value of
each text."""

from collections.abc import Mapping
from itertools import product
from math import prod
from typing import Any

import numpy as np
import pandas as pd

from optmlm._utils.arrays import Floats
from optmlm.decision.plan.parts import Factor, Plan, Term
from optmlm.decision.plan.rows import Rows
from optmlm.preprocessing.categories import categories_of, codes_among

MOST_LISTED = 20_000
DIGITS = 4
"""A free number is given to so many digits of its range."""


class Space:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.ranges, table = plan, list(plan.numbers.values()), plan.data[0]
        self.levels = {name: categories_of(table[name]) for name in plan.texts}
        """With those that only past runs may have."""
        indicators = [Factor(name, value) for name, own in self.levels.items() for value in own]
        self.factors = [*map(Factor, plan.numbers), *indicators]
        self.origins = pd.factorize(np.array([factor.name for factor in self.factors]))[0]
        ends = [np.ravel(each.ends(plan.known[:1])) for each in self.ranges]
        ends += [np.array([0, value in plan.texts[name]]) for name, value in indicators]
        self.lower, self.upper = np.array(ends, float).T
        self.numbers = slice(len(self.ranges))
        self.is_free = np.array([not (each.values or each.integer) for each in self.ranges], bool)
        self.is_free = np.pad(self.is_free, (0, len(indicators)))
        seen = table[list(plan.numbers)].astype(float)
        self.zeros = np.pad(seen.min().to_numpy(float), (0, len(indicators)))
        spans = np.r_[seen.max().to_numpy(float), np.ones(len(indicators))] - self.zeros
        self.spans = np.where(spans > 0, spans, 1)

    def scaled(self, points: Floats) -> Floats:
        return np.asarray((points - self.zeros) / self.spans)

    def points(self, rows: Rows) -> Floats:
        columns = [rows.read(name).to_numpy(float) for name in self.plan.numbers]
        for name, levels in self.levels.items():
            codes = codes_among(levels, rows.filled(name, rows.texts(name)))
            columns += [codes == code for code in range(len(levels))]
        return np.array(columns, float).T

    def table(self, points: Floats) -> pd.DataFrame:
        table, seen = pd.DataFrame(index=range(len(points))), self.plan.data[0]
        for j, (name, allowed) in enumerate(self.plan.numbers.items()):
            whole = allowed.integer or (allowed.values and not np.mod(allowed.values, 1).any())
            is_boolean = pd.api.types.infer_dtype(seen[name]) == "boolean"
            table[name] = points[:, j].astype(bool if is_boolean else int if whole else float)
        for name, own in self._indicators().items():
            spelt = {str(value): value for value in seen[name].unique()}
            table[name] = [spelt[self.levels[name][k]] for k in points[:, own].argmax(axis=1)]
        return table.assign(**self.plan.given)

    def cells(self, points: Floats) -> dict[Factor, Floats]:
        return dict(zip(self.factors, points.T, strict=True))

    def snapped(self, points: Floats) -> Floats:
        """With the nearest allowed value of each input. Of a text's, the largest wins."""
        points = np.clip(points, self.lower, self.upper)
        for j, allowed in enumerate(self.ranges):
            if allowed.values:
                nearest = np.abs(points[:, j, None] - allowed.values).argmin(axis=1)
                points[:, j] = np.take(allowed.values, nearest)
            elif allowed.integer:
                points[:, j] = points[:, j].round()
        for own in self._indicators().values():
            points[:, own] = np.eye(len(own))[(points + self.upper)[:, own].argmax(axis=1)]
        return np.asarray(points + 0.0)

    def rounded(self, points: Floats, digits: int = DIGITS) -> Floats:
        places = digits - np.ceil(np.log10(self.spans * 1.000001))
        up, down = 10 ** np.maximum(places, 0), 10 ** np.maximum(-places, 0)
        short = (points * up / down).round() * down / up
        inside = self.is_free & (self.lower < points) & (points < self.upper)
        return self.snapped(np.where(inside, short, points))

    def allows(self, points: Floats) -> Any:
        return (np.abs(self.snapped(points) - points) <= 1e-9 * self.spans).all(axis=1)

    def drawn(self, count: int, random: np.random.Generator) -> Floats:
        half = np.pad([0.5 * each.integer for each in self.ranges], (0, len(self.lower)))
        half = half[: len(self.lower)]
        points = random.uniform(self.lower - half, self.upper + half, (count, len(half)))
        for j, allowed in enumerate(self.ranges):
            if allowed.values:
                points[:, j] = random.choice(allowed.values, count)
        return self.snapped(points)

    def listed(self) -> Floats | None:
        """All the points, if they are few."""
        options: list[Any] = []
        for j, allowed in enumerate(self.ranges):
            low, high = self.lower[j], self.upper[j]
            if not allowed.values and high - low > (MOST_LISTED if allowed.integer else 0):
                return None
            options.append(np.reshape(allowed.values or low + np.arange(high - low + 1), (-1, 1)))
        options += [np.eye(len(own))[self.upper[own] > 0] for own in self._indicators().values()]
        if prod(map(len, options)) > MOST_LISTED:
            return None
        return np.array([np.concatenate(parts) for parts in product(*options)], float)

    def _indicators(self) -> dict[str, Any]:
        first = len(self.ranges)
        return {n: np.flatnonzero(self.origins == j) for j, n in enumerate(self.levels, first)}


def total(terms: tuple[Term, ...], cells: Mapping[Factor, Any]) -> Any:
    """Of arrays, or of Pyomo variables."""
    return sum(prod((cells[each] for each in term.factors), start=term.weight) for term in terms)
