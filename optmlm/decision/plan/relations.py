"""Linear equations that every row of the data meets, such as shares that add up to 1.

A model has seen nothing off them, so it cannot say what happens there.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from optmlm._utils.arrays import Floats
from optmlm.decision.plan.parts import Factor, Requirement, Term

NAME = "as in every row of the data"
SPARE_ROWS = 4
"""So many more distinct rows than an equation has numbers show that it is no accident."""
CLOSE = 0.05
"""The most that rounding may explain of a column's deviation."""


def relations_in(table: pd.DataFrame) -> Iterator[Requirement]:
    """Among these complete columns of numbers. Each ties a column to some that vary less, since
    their rounding would drown a smaller one."""
    names, rows = np.array(table.columns), np.unique(table.to_numpy(float), axis=0)
    centred, roundings = rows - rows.mean(axis=0), np.array([_rounding(each) for each in rows.T])
    sizes = centred.std(axis=0)
    varying = np.flatnonzero(sizes > 1e-12 * np.abs(rows).max(axis=0))
    standard = centred / np.where(sizes > 0, sizes, 1)
    correlations, count = standard.T @ standard / len(rows), 0
    free: list[int] = []

    def fitted(j: int, others: list[int]) -> Floats:
        return np.linalg.lstsq(correlations[np.ix_(others, others)], correlations[others, j])[0]

    for j in sorted(varying.tolist(), key=sizes.__getitem__):
        weights = fitted(j, free)
        if 1 - weights @ correlations[free, j] < CLOSE**2 and len(rows) > len(free) + SPARE_ROWS:
            noise = 3 * np.sqrt(max(1 - weights @ correlations[free, j], 0) / len(rows)) + 1e-6
            used = [k for k, weight in zip(free, weights, strict=True) if abs(weight) > noise]
            weights, used = np.r_[-fitted(j, used) * sizes[j] / sizes[used], 1], [*used, j]
            weights, used = weights[np.argsort(used)], sorted(used)
            if equation := _simplest(
                rows[:, used],
                weights / weights[-1] * np.sign(weights[0] / weights[-1]),
                roundings[used],
            ):
                terms = (
                    Term(w, (Factor(n),))
                    for w, n in zip(equation[0], names[used], strict=True)
                    if w
                )
                count += 1
                name = NAME if count == 1 else f"{NAME} ({count})"
                yield Requirement(name, tuple(terms), {"equals": equation[1]})
                continue
        free.append(j)


def _rounding(column: Floats) -> float:
    """Half of the last digit, or the error of single precision."""
    exact = (digits for digits in range(10) if np.allclose(column.round(digits), column, 1e-12, 0))
    return max(0.5 * 10.0 ** -next(exact, 99), 1e-7 * float(np.abs(column).max()))


def _simplest(rows: Floats, weights: Floats, roundings: Floats) -> tuple[list[float], float] | None:
    """The weights and the total with the fewest digits that fit about as well as any, if rounding
    explains what they miss."""
    totals = rows @ weights
    allowed, sizes = np.abs(weights) @ roundings, np.abs(weights) * rows.std(axis=0)
    if np.ptp(totals) > 2.2 * allowed:
        return None
    room = 2 * np.ptp(totals) + 1e-12 * np.abs(rows * weights).max()
    for digits in range(1, 16):
        short = [
            float(f"{weight:.{digits}g}") * (size > room / 4)
            for weight, size in zip(weights, sizes, strict=True)
        ]
        if np.ptp(own := rows @ short) <= room:
            middle, slack = float(np.median(own)), np.ptp(own) / 2 + 1e-12 * sizes.max()
            ends = (0.0, *(float(f"{middle:.{k}g}") for k in range(1, 18)))
            return short, next(each for each in ends if abs(each - middle) <= slack)
    return None
