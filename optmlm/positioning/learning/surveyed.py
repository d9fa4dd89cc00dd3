"""Regions that are sized by the errors of surveyed tags."""

from dataclasses import replace

import numpy as np
from scipy.special import betainc, chdtri

from optmlm._utils.arrays import Floats
from optmlm.positioning.calibration import Calibration
from optmlm.positioning.inputs import Survey
from optmlm.positioning.learning.residuals import Residuals, sample_rows
from optmlm.positioning.solving import solve_survey
from optmlm.positioning.status import FixStatus

MOST_SURVEYED, FEWEST_TO_SHRINK = 10_000, 20


def sized_by_survey(survey: Survey, sigma: Floats, loss: str, found: Calibration) -> Calibration:
    """The surveyed tags are located like any other, and the regions scaled to hold 95% of them."""
    rows = np.flatnonzero(survey.surveyed)
    rows = rows[:: 1 + len(rows) // MOST_SURVEYED]
    part, free = survey.take(rows), survey.free
    fixes = solve_survey(part, found.completed(sigma[rows], part.ranges), found, loss, n_jobs=1)
    ok = np.flatnonzero(fixes.status == FixStatus.ok)
    if not (n := len(ok)):
        return found
    errors = (fixes.positions - part.known)[np.ix_(ok, free)][..., None]
    apart = errors.mT @ np.linalg.solve(fixes.covariances[np.ix_(ok, free, free)], errors)
    # Harrell and Davis's quantile is a mean of several ranks, and so steadier than any one.
    ranks = np.diff(betainc(0.95 * (n + 1), 0.05 * (n + 1), np.linspace(0, 1, n + 1)))
    factor = np.exp(ranks @ np.log(np.sort(apart.ravel()) + 1e-12)) / chdtri(len(free), 0.05)
    if factor < 1:  # the offsets were fitted to these tags, which speak only for their own places
        factor **= _share_reached(survey, sigma, found) ** 2 if n >= FEWEST_TO_SHRINK else 0
    return replace(found, widening=found.widening * float(factor))


def _share_reached(survey: Survey, sigma: Floats, found: Calibration) -> float:
    """The share of the other tags that stand about where a surveyed one does."""
    sample = survey.take(rows := sample_rows(survey))
    fits = Residuals.of(found.corrected(sample), found.completed(sigma[rows], sample.ranges))
    nearest = fits.nearness()[~sample.surveyed][:, sample.surveyed].max(axis=1)
    return float(np.mean(nearest > 0.01)) if len(nearest) else 1.0
