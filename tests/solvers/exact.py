"""Small, badly scaled LPs and MILPs, and their optima in exact arithmetic."""

import itertools
import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np
import pyomo.environ as pyo


class Instance(NamedTuple):
    """Minimise cost·x with matrix x ≤ sides and 0 ≤ x ≤ upper. The first columns are integers."""

    cost: np.ndarray
    matrix: np.ndarray
    sides: np.ndarray
    upper: np.ndarray
    n_integers: int

    def model(self):
        m = pyo.ConcreteModel()
        m.x = pyo.Var(
            range(len(self.cost)),
            bounds=lambda m, j: (0, float(self.upper[j])),
            domain=lambda m, j: pyo.Integers if j < self.n_integers else pyo.Reals,
        )

        def total(row):
            return sum(a * m.x[j] for j, a in enumerate(row.tolist()) if a) + 0 * m.x[0]

        m.cost = pyo.Objective(expr=total(self.cost))
        m.rows = pyo.Constraint(
            range(len(self.sides)), rule=lambda m, i: total(self.matrix[i]) <= float(self.sides[i])
        )
        return m

    def optimum(self):
        """By enumeration and a rational simplex: ∞ if infeasible, and -∞ if unbounded."""
        k, best = self.n_integers, math.inf
        cost = [*map(Fraction, self.cost)]
        rows = [[*map(Fraction, row)] for row in np.column_stack([self.matrix, self.sides])]
        for j in np.flatnonzero(np.isfinite(self.upper[k:])) + k:
            rows.append(
                [Fraction(int(i == j)) for i in range(len(cost))] + [Fraction(self.upper[j])]
            )
        for whole in itertools.product(*(range(int(most) + 1) for most in self.upper[:k])):
            rest = [[*row[k:-1], row[-1] - _dot(row, whole)] for row in rows]
            best = min(best, _dot(cost, whole) + _simplex(cost[k:], rest))
        return float(best)


def _dot(numbers, whole):
    return sum(a * n for a, n in zip(numbers, whole, strict=False))


def _simplex(cost, rows):
    """Two phases, with one artificial column and Bland's rule."""
    n, m = len(cost), len(rows)
    table = [
        [*row[:-1], *(Fraction(int(i == r)) for i in range(m)), Fraction(-1), row[-1]]
        for r, row in enumerate(rows)
    ]
    goal, artificial = (
        [*cost, *[Fraction(0)] * (m + 2)],
        [*[Fraction(0)] * (n + m), Fraction(1), Fraction(0)],
    )
    basis = list(range(n, n + m))

    def pivot(r, j):
        table[r][:] = [a / table[r][j] for a in table[r]]
        for row in (*table, goal, artificial):
            if row is not table[r] and (factor := row[j]):
                row[:] = [a - factor * b if b else a for a, b in zip(row, table[r], strict=True)]
        basis[r] = j

    def bounded(costs, width):
        while (j := next((j for j in range(width) if costs[j] < 0), None)) is not None:
            steps = [(row[-1] / row[j], basis[r], r) for r, row in enumerate(table) if row[j] > 0]
            if not steps:
                return False
            pivot(min(steps)[2], j)
        return True

    if min(row[-1] for row in table) < 0:
        pivot(min(range(m), key=lambda r: table[r][-1]), n + m)
        bounded(artificial, n + m + 1)
        if artificial[-1]:
            return math.inf
        if n + m in basis:
            r = basis.index(n + m)
            pivot(r, next(j for j in range(n + m) if table[r][j]))
    return -goal[-1] if bounded(goal, n + m) else -math.inf


def badly_scaled(seed, integers, orders=8):
    """The seed walks through the kinds: other units, big-Ms, wild entries, and far bounds."""
    random, kind = np.random.default_rng(seed), seed % 4
    k, n, m = integers * random.integers(2, 5), random.integers(2, 5), random.integers(2, 5)

    def powers(*shape):
        return 10.0 ** random.integers(-orders // 2, orders // 2 + 1, shape)

    def digits(*shape):
        return random.uniform(-9, 9, shape).round(3)

    cost, matrix = digits(k + n), digits(m, k + n) * (random.random((m, k + n)) < 0.75)
    upper = np.r_[random.choice([1, 1, 2], k), random.choice([1.5, 7.0, np.inf], n)]
    if kind == 2:
        cost, matrix = cost * powers(k + n), matrix * powers(m, k + n)
    inside = np.r_[random.integers(2, size=k), random.random(n)]
    sides = matrix @ inside + np.abs(matrix).max(axis=1) * random.uniform(-0.2, 0.6, m)
    if kind == 0:
        units, row_units = np.r_[np.ones(k), powers(n)], powers(m)
        cost, upper = cost * units * powers(1) / 10, upper / units
        matrix, sides = matrix * units * row_units[:, None], sides * row_units
    elif kind == 1 and k:
        big = 10.0 ** random.integers(orders - 2, orders + 3)
        switches = np.hstack([-big * np.eye(k)[random.integers(k, size=n)], np.eye(n)])
        matrix[0, 0], sides[0] = big, sides[0] + big
        matrix, sides = np.vstack([matrix, switches]), np.r_[sides, np.zeros(n)]
        cost[:k], upper[:k] = 100 * np.abs(cost[:k]), 1
    elif kind != 2:
        upper[k:] = 10.0 ** random.integers(orders - 3, orders + 5, n)
        cost[-1] *= 10.0**-orders
        matrix[:, -1] = -np.abs(matrix[:, -1]) * random.choice([1, 10.0**-orders])
    return Instance(cost, matrix, sides, upper, k)
