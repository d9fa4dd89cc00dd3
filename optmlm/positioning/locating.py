"""`locate`: check the data, estimate what noise is not given, and solve."""

from typing import Any

import numpy as np

from optmlm.errors import unknown
from optmlm.positioning.fixes import Fixes
from optmlm.positioning.inputs import noise_of, survey_of
from optmlm.positioning.local_fits import FITS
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

    An *anchor* is a point whose position is known, a *tag* is one whose position is sought, and a
    *range* is a measured distance between the two. With e = (range − distance) / σ, each tag's
    position minimises the sum of a loss of e. The search starts from several points, and proves
    no global optimum.

    Args:
        anchors: The K anchors' positions: an array of shape (K, 2) or (K, 3), or a DataFrame or
            a dict by anchor name.
        ranges: An array of shape (N, K) for N tags, or (K,) for one, with NaN where a range was
            lost. A DataFrame's columns are matched to named anchors by name.
        sigma: The standard deviation σ of the ranges' noise: one number, one for each anchor, or
            one for each range. Where it is None or NaN, it is estimated from the tags.
        loss: "robust" is e², but at most 3² for a range too long and 4.5² for one too short, so
            that a reflected signal is set aside. "squared" is e², and "absolute" is |e|.
        bounds: The pair (lowest corner, highest corner), or limits by coordinate, such as
            `{"x": (0, 20), "z": 1.2}`, where a single number is a known coordinate. None is no
            limit, and an array gives each tag its own.
        n_jobs: Worker processes, as in joblib. By default, threads share this process's cores.
            The answer is the same either way.

    Returns:
        A position, a covariance, outlier flags and a status for each tag. Only a position with
            the status "ok" is a *fix*, which means that it can be trusted.

    Raises:
        InputError: If the shapes or the names do not match, or a range is negative.

    Examples:
        The fourth range should be 5, and is set aside as a reflection:

        >>> from optmlm import locate
        >>> anchors = {"a": (0, 0), "b": (6, 0), "c": (6, 8), "d": (0, 8), "e": (3, 10)}
        >>> fixes = locate(anchors, [5, 5, 5, 9, 6], sigma=0.1)
        >>> fixes.to_frame()[["x", "y", "status", "outliers"]].round(2)
             x    y status outliers
        0  3.0  4.0     ok        d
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
