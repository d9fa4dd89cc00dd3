"""Which inputs, and whether the target, to take the logarithm of."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from optmlm._utils import progress
from optmlm._utils.arrays import Floats, Indices
from optmlm.mlm.fitting.adaptive.blocks import SCATTERED_ROWS, TuningRows
from optmlm.mlm.fitting.adaptive.tuner import trial_cost
from optmlm.mlm.fitting.least_squares import Sample
from optmlm.mlm.kernel import InputLogs
from optmlm.mlm.mean_map import TargetLogs

LEAST_RATIO = 100
"""Of the large values to the small ones, without the outermost 2.5% of each."""
SKEW, SKEW_WITH_ZEROS = 5, 20
"""The least ratio of the large values to the median."""
LEAST_EVIDENCE = 5.0
"""The gain in log likelihood for which logarithms are taken."""
MOST_SINGLY = 12
"""With more candidates than this, all are taken or none."""


def choose_logs(
    targets: Floats, rows: Sample, zeros: Floats, quantities: NDArray[np.bool_], origins: Indices
) -> tuple[list[InputLogs | None], TargetLogs]:
    """Each target's logarithms of the inputs, and the targets' own. What spans many decades is a
    candidate, and the likelihood of a quick fit to some of the tuning `rows` decides."""
    inputs = input_candidates(rows.inputs, zeros, quantities)
    signs = np.where(targets.max(axis=0) < -targets.min(axis=0), -1.0, 1.0)
    shifts = list(map(target_shift, (signs * targets).T))
    few = rows[np.random.default_rng(0).permutation(len(rows))[:SCATTERED_ROWS]]

    def of_inputs(flags: NDArray[np.bool_]) -> InputLogs | None:
        own = np.flatnonzero(flags[: len(inputs.columns)])
        return (
            InputLogs(inputs.columns[own], inputs.zeros[own], inputs.units[own])
            if own.size
            else None
        )

    def cost(target: int, flags: NDArray[np.bool_]) -> float:
        y, jacobian = few.targets[:, [target]], 0.0
        if flags[len(inputs.columns) :].any():
            y = np.log(signs[target] * y + shifts[target])
            jacobian = (len(y) - 1) * float(y.mean())
        trial = TuningRows(replace(few, targets=y), quantities, origins, of_inputs(flags))
        return trial_cost(trial, 0) + jacobian

    chosen = [
        likeliest(len(inputs.columns) + int(np.isfinite(shift)), partial(cost, target))
        for target, shift in progress.track(enumerate(shifts), "Choosing scales", len(shifts))
    ]
    logged = np.flatnonzero([flags[len(inputs.columns) :].any() for flags in chosen])
    return list(map(of_inputs, chosen)), TargetLogs(logged, np.array(shifts)[logged], signs[logged])


def spans_decades(sizes: Floats, skew: float = SKEW) -> bool:
    """Whether these positive numbers lie far apart, and most of them far below the largest."""
    if len(sizes) < 5:
        return False
    low, middle, high = np.quantile(sizes, [0.025, 0.5, 0.975], method="nearest")
    return bool(high >= LEAST_RATIO * low and high > skew * middle)


def input_candidates(inputs: Floats, zeros: Floats, quantities: NDArray[np.bool_]) -> InputLogs:
    """`zeros` has the place of each column's own 0 among the standardized inputs."""
    columns, units = [], []
    for j in np.flatnonzero(quantities):
        sizes = np.abs(inputs[:, j] - zeros[j])
        sizes = sizes[sizes > 1e-14 * abs(zeros[j])]
        if spans_decades(sizes):
            columns.append(j)
            units.append(sizes.min() / 4)
    return InputLogs(np.array(columns, np.intp), zeros[columns], np.array(units))


def target_shift(y: Floats) -> float:
    """The s of log(y + s), which makes room for zeros and for noise that goes a little below
    them, or NaN if the target is no candidate."""
    # A logarithm crowds the likelihood onto the zeros, so that a yield would pass for decades.
    if not spans_decades(y[y > 0], SKEW if y.min() > 0 else SKEW_WITH_ZEROS):
        return np.nan
    if y.min() < 0:
        return float(-3 * y.min()) if -LEAST_RATIO * y.min() < np.quantile(y, 0.9) else np.nan
    return 0.0 if y.min() > 0 else float(y[y > 0].min())


def likeliest(n_candidates: int, cost: Callable[[NDArray[np.bool_]], float]) -> NDArray[np.bool_]:
    """A flag for each candidate. From the better of all and none, each is then tried alone."""
    none = np.zeros(n_candidates, bool)
    if not n_candidates:
        return none
    plain = cost(none) - LEAST_EVIDENCE
    least, best = min((plain, none), (cost(~none), ~none), key=lambda pair: pair[0])
    for j in range(n_candidates if 1 < n_candidates <= MOST_SINGLY else 0):
        other = best ^ (np.arange(n_candidates) == j)
        if other.any() and (value := cost(other)) < least:
            least, best = value, other
    return best
