"""A plane, as one more term. The tuned terms level off beyond the rows, the sooner the noisier
these are, so where a plane fits as well as they do, it takes the lead."""

import numpy as np

from optmlm.mlm.fitting.adaptive.blend import Blend
from optmlm.mlm.fitting.adaptive.objective import Tuned
from optmlm.mlm.fitting.adaptive.terms import fit_term
from optmlm.mlm.kernel import Hats, Kernel, Warp, Waves
from optmlm.mlm.metric import Metric

SHARE, EXACT_SHARE = 0.9, 0.999
"""The rest stays with the tuned terms, whose metric makes intervals widen away from the rows."""
ALLOWANCE = 8
"""Tuning flatters the log of a blend's error by about this, over the number of rows. The plane's
error is flattered by 1 for each slope, since its prior comes from the same rows."""
ROWS_A_SLOPE, MOST_ROWS = 5, 5000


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
    width, none = inputs.shape[1], np.zeros(0)
    unbounded, columns = np.full(width, np.inf), np.zeros(0, np.intp)
    kernel = Kernel(
        Hats(columns, none, none, none),
        Warp(np.arange(width), -unbounded, unbounded, np.ones(width), inputs.mean(axis=0)),
        np.zeros((width, 0)),
        Waves(columns, none, none),
        [Metric(2, 1.0, slopes[:-1] ** 2 / 2)],
        np.ones(1),
        logs,
    )
    noise = unexplained * float(rows.weights.sum()) / min(n_independent, len(rows))
    candidate = best.candidate._replace(tuned=Tuned(kernel, noise, 0.0))
    plane = fit_term(candidate, data, used, None)
    if Blend([plane], data).loss > tolerated:
        return blend
    share = EXACT_SHARE if unexplained < 1e-12 * z.var() else SHARE
    return Blend([plane, *blend.fits], data, np.r_[share, (1 - share) * blend.shares])
