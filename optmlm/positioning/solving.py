"""All of a survey's tags, a batch at a time, and back in the user's units."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from optmlm._utils import progress
from optmlm._utils.arrays import Floats, Indices
from optmlm.parallel import run_tasks
from optmlm.positioning.batch import Flags, TagBatch
from optmlm.positioning.calibration import Calibration
from optmlm.positioning.inputs import Survey
from optmlm.positioning.status import CODES, BatchFixes, FixStatus, solve_batch

BLOCK_TAGS, BLOCK_RANGES = 16_384, 1_000_000
ANY_NOISE = 0.01
"""As a share of the layout's size, for tags whose noise is unknown since no range is to spare."""


@dataclass(frozen=True, eq=False)
class Located:
    positions: Floats
    """(N, S). NaN with too few ranges, and only the best guess unless the status is "ok"."""
    covariances: Floats
    """(N, S, S). Zero along a known coordinate, and NaN where the noise could not be estimated."""
    outliers: Flags
    """(N, K): the ranges that were set aside."""
    status: np.ndarray
    """(N,): the values of `FixStatus`."""
    alternatives: Floats
    """(N, S): the mirror image or other answer that fits about as well, or NaN."""


def solve_survey(
    survey: Survey, sigma: Floats, calibration: Calibration, loss: str, n_jobs: int | None
) -> Located:
    """`sigma` broadcasts to (N, K), and is NaN where the noise is unknown."""
    (n_tags, n_anchors), n_axes, free = survey.ranges.shape, len(survey.axis_names), survey.free
    positions, alternatives = np.full((2, n_tags, n_axes), np.nan)
    covariances, outliers = np.zeros((n_tags, n_axes, n_axes)), np.zeros((n_tags, n_anchors), bool)
    codes = np.full(n_tags, CODES[FixStatus.too_few_ranges], np.int8)
    sigma = np.broadcast_to(sigma, outliers.shape)
    step = max(min(BLOCK_TAGS, BLOCK_RANGES // n_anchors), 1)
    blocks = [slice(first, first + step) for first in range(0, n_tags, step)]

    def batches() -> Iterator[tuple[Indices, Indices, TagBatch]]:
        for rows in blocks:
            part = calibration.corrected(survey.take(rows))
            noise = np.nan_to_num(sigma[rows], nan=ANY_NOISE * survey.size)
            for tags, columns, batch in part.batches(np.arange(len(noise)), noise):
                yield rows.start + tags, columns, batch

    with progress.task("Locating", n_tags) as advance:
        for tags, columns, fixes in run_tasks(partial(_solved, loss), batches(), n_jobs):
            positions[tags] = survey.placed(tags, fixes.points)
            alternatives[tags] = survey.placed(tags, fixes.rivals)
            scaled = fixes.covariances.T * survey.size**2
            covariances[np.ix_(tags, free, free)] = (scaled + scaled.swapaxes(1, 2)) / 2
            outliers[tags, columns], codes[tags] = ~fixes.kept, fixes.codes
            advance(len(tags))
    for rows in blocks:
        heard = ~np.isnan(survey.ranges[rows])
        if calibration.covariance.any():
            kept = heard & ~outliers[rows] & ~np.isnan(sigma[rows])
            covariances[rows] += calibration.doubt(survey, positions[rows], kept, sigma[rows])
        covariances[rows][(heard & np.isnan(sigma[rows])).any(axis=1)] = np.nan
    covariances *= calibration.widening
    covariances[codes == CODES[FixStatus.too_few_ranges]] = np.nan
    names = np.array([each.value for each in FixStatus], object)
    return Located(positions, covariances, outliers, names[codes], alternatives)


def _solved(
    loss: str, task: tuple[Indices, Indices, TagBatch]
) -> tuple[Indices, Indices, BatchFixes]:
    tags, columns, batch = task
    return tags, columns, solve_batch(batch, loss)
