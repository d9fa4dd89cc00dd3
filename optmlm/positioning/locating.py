"""`locate`: check the data, estimate what noise is not given, and solve."""

from typing import Any

import numpy as np

from optmlm.errors import unknown
from optmlm.positioning.fits import FITS
from optmlm.positioning.fixes import Fixes
from optmlm.positioning.inputs import noise_of, survey_of
from optmlm.positioning.noise import estimate_noise, widening
from optmlm.positioning.solving import solve_survey


def locate(
    anchors: Any,
    ranges: Any,
    sigma: Any = None,
    loss: str = "robust",
    bounds: Any = None,
    *,
    n_jobs: int | None = None,
) -> Fixes:
    """Find tags from their measured ranges to known anchors, in two or three dimensions.

    With e = (range − distance) / σ, each position minimises the sum of a loss of e.

    Args:
        anchors: (K, S), or a DataFrame or a dict by anchor name.
        ranges: (N, K) or (K,), with NaN where a range was lost. A DataFrame's columns are matched
            to named anchors by name.
        sigma: The noise's standard deviation: a number, one an anchor, or one a range. Where it
            is None or NaN, it is estimated from the tags.
        loss: "robust" is e², but at most 3² for a range too long and 4.5² for one too short.
            "squared" is e², and "absolute" is |e|.
        bounds: (lowest corner, highest corner), or by coordinate: {"x": (0, 20), "z": 1.2}, where
            a single number is a known coordinate. None is no limit, and an array differs by tag.
        n_jobs: Worker processes, as in joblib. By default, threads share this process's cores.

    Returns:
        A position, a covariance, outlier flags and a status for each tag. Only "ok" is a fix.
    """
    if not isinstance(loss, str) or loss not in FITS:
        raise unknown("loss", loss, FITS)
    survey = survey_of(anchors, ranges, bounds)
    shape, noise, factor = survey.ranges.shape, noise_of(sigma, survey, ranges), 1.0
    used = noise
    if (missing := np.isnan(noise)).any() and (missing & ~np.isnan(survey.ranges)).any():
        estimate, freedom = estimate_noise(survey, np.broadcast_to(noise, shape), loss)
        used, factor = np.where(missing, estimate, noise), widening(len(survey.free), freedom)
        noise = used if freedom else noise
    found = solve_survey(survey, np.broadcast_to(used, shape), loss, n_jobs)
    found.covariances[...] *= factor
    return Fixes(**vars(found), sigma=np.broadcast_to(noise, shape), loss=loss, survey=survey)
