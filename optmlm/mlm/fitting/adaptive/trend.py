"""The tuned terms level off beyond the rows, or turn back to the mean. So where a plane fits as
well as they do, it takes the lead, and a line with a season round it is taken out for them."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
from numpy.polynomial import Polynomial

from optmlm._utils.arrays import Floats
from optmlm.mlm.fitting.adaptive.blend import Blend
from optmlm.mlm.fitting.adaptive.blocks import TuningRows
from optmlm.mlm.fitting.adaptive.objective import Tuned
from optmlm.mlm.fitting.adaptive.terms import TermFit, fit_term
from optmlm.mlm.fitting.least_squares import Sample
from optmlm.mlm.kernel import Hats, InputLogs, Kernel, Warp, Waves
from optmlm.mlm.mean_map import MeanTerm
from optmlm.mlm.metric import Metric

SHARE, EXACT_SHARE = 0.9, 0.999
"""The rest stays with the tuned terms, whose metric makes intervals widen away from the rows."""
ALLOWANCE = 8
"""Tuning flatters the log of a blend's error by about this, over the number of rows. The plane's
error is flattered by 1 for each slope, since its prior comes from the same rows."""
ROWS_A_SLOPE, MOST_ROWS = 5, 5000
FEWEST_LEVELS = 20
LEAST_EXPLAINED, LEAST_EXPLAINED_IN_TIME = 0.85, 0.5
"""The share of the variance that a line must explain."""
MOST_CURVED = 0.4
"""The share of what the line leaves that a cubic may explain."""


def with_trend(blend: Blend, n_independent: int, smoothing: float | None) -> Blend:
    best, data = blend.fits[0], blend.data
    rows, logs = data.sample[:: 1 + len(data.sample) // MOST_ROWS], best.candidate.tuned.kernel.logs
    inputs = logs(rows.inputs) if logs else rows.inputs
    used = np.flatnonzero(best.term.coefficients)
    if smoothing is not None or min(n_independent / ROWS_A_SLOPE, len(used)) < 1 + inputs.shape[1]:
        return blend
    z = best.candidate.scale.transformed(rows.targets[:, best.candidate.target], 0)
    design, roots = np.c_[inputs, np.ones(len(z))], np.sqrt(rows.weights)
    slopes = np.linalg.lstsq(design * roots[:, None], z * roots)[0]
    unexplained = float(np.average((z - design @ slopes) ** 2, weights=rows.weights))
    tolerated = blend.loss + (ALLOWANCE - inputs.shape[1]) / n_independent
    if not 0 < unexplained < min(np.exp(tolerated), z.var() / 2):
        return blend

    # The variogram of a plane whose slopes are about as large as those of least squares.
    kernel = _plane_kernel(slopes[:-1] ** 2 / 2, inputs.mean(axis=0), logs)
    noise = unexplained * float(rows.weights.sum()) / min(n_independent, len(rows))
    candidate = best.candidate._replace(tuned=Tuned(kernel, noise, 0.0))
    plane = fit_term(candidate, data, used, None)
    if Blend([plane], data).loss > tolerated:
        return blend
    share = EXACT_SHARE if unexplained < 1e-12 * z.var() else SHARE
    return Blend([plane, *blend.fits], data, np.r_[share, (1 - share) * blend.shares])


class Line(NamedTuple):
    """A straight trend of one target in one input."""

    target: int
    column: int
    slope: float
    logs: InputLogs | None

    @classmethod
    def of(cls, rows: TuningRows, target: int) -> Self | None:
        """The one that explains most of the tuning rows' target, if there is such a line."""
        y, roots = rows.sample.targets[:, target], np.sqrt(rows.sample.weights)
        columns = np.flatnonzero(rows.warps.free)
        if not columns.size:
            return None
        inputs = rows.sample.inputs[:, columns]
        column = int(columns[np.argmax(np.abs((y - y.mean()) @ inputs) / inputs.std(axis=0))])
        x = rows.sample.inputs[:, column]
        if len(np.unique(x)) < FEWEST_LEVELS:
            return None
        fits = [Polynomial.fit(x, y, degree, w=roots, full=True)[0] for degree in (0, 1, 3)]
        total, left, left_by_cubic = (np.sum((roots * (y - fit(x))) ** 2) for fit in fits)
        explains = (
            left < (1 - (LEAST_EXPLAINED_IN_TIME if _is_time(x) else LEAST_EXPLAINED)) * total
        )
        if not explains or left_by_cubic <= (1 - MOST_CURVED) * left:
            return None
        return cls(target, column, float(fits[1].deriv()(0)), rows.logs)

    def __call__(self, inputs: Floats) -> Floats:
        return self.slope * (self.logs(inputs) if self.logs else inputs)[:, self.column]

    def removed(self, rows: Sample) -> Sample:
        """With what the line leaves as their only target."""
        return replace(rows, targets=(rows.targets[:, self.target] - self(rows.inputs))[:, None])

    def restored(self, rest: Blend, whole: Blend) -> Blend:
        """The blend that was fitted to what the line leaves, with estimates like `whole`'s."""
        data, fits, scale = whole.data, [], whole.fits[0].candidate.scale
        line = self(data.calibration.inputs)
        in_folds = self(data.folds.held_out.rows.inputs) if data.folds else 0
        for candidate, term, left_out, coarser, held_out, charge in rest.fits:
            own = candidate._replace(target=self.target, scale=scale)
            term = replace(term, target=self.target)
            held_out = None if held_out is None else held_out + in_folds
            fits.append(TermFit(own, term, left_out + line, coarser + line, held_out, charge))
        return Blend(fits, data, rest.shares)

    def term(self, references: Floats) -> MeanTerm:
        """The squared distances to two references differ by a line."""
        x, width = self(references) / self.slope, references.shape[1]
        low, high, coefficients = x.argmin(), x.argmax(), np.zeros(len(x))
        coefficients[[low, high]] = np.array([0.5, -0.5]) / (x[high] - x[low])
        kernel = _plane_kernel(1.0 * (np.arange(width) == self.column), np.zeros(width), self.logs)
        middle, link = float(x[low] + x[high]) / 2, np.array([0, self.slope])
        return MeanTerm(self.target, 1.0, kernel, 0.0, coefficients, middle, link)


def _is_time(x: Floats) -> bool:
    """Whether it goes in even steps, with about as many rows at each."""
    levels, counts = np.unique(x, return_counts=True)
    steps = np.diff(levels)
    return bool(np.quantile(steps, 0.7) < 1.2 * steps.min() and counts.std() < counts.mean() / 4)


def _plane_kernel(weights: Floats, centre: Floats, logs: InputLogs | None) -> Kernel:
    width, none = len(weights), np.zeros(0)
    unbounded, columns = np.full(width, np.inf), np.zeros(0, np.intp)
    return Kernel(
        Hats(columns, none, none, none),
        Warp(np.arange(width), -unbounded, unbounded, np.ones(width), centre),
        np.zeros((width, 0)),
        Waves(columns, none, none),
        [Metric(2, 1.0, weights)],
        np.ones(1),
        logs,
    )
