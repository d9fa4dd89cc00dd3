"""`locate`: check the data, learn what is not given of the ranges' errors, and solve."""

from typing import Any

import numpy as np

from optmlm.errors import InputError, unknown
from optmlm.positioning.calibration import Calibration
from optmlm.positioning.fixes import Fixes
from optmlm.positioning.inputs import noise_of, survey_of
from optmlm.positioning.learning.passes import calibrate
from optmlm.positioning.local_fits import FITS
from optmlm.positioning.solving import solve_survey


def locate(
    anchors: Any,
    ranges: Any,
    sigma: Any = None,
    loss: str = "robust",
    bounds: Any = None,
    *,
    offsets: Any = "auto",
    known: Any = None,
    n_jobs: int | None = None,
) -> Fixes:
    """Find tags from their measured ranges to known anchors, in two or three dimensions.

    An *anchor* is a point whose position is known, a *tag* is one whose position is sought, and a
    *range* is a measured distance between the two. The ranges are corrected by the anchors'
    offsets. With e = (range − distance) / σ, each tag's position then minimises the sum of a loss
    of e. The search starts from several points, and proves no global optimum.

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
        offsets: The constant error in each anchor's ranges. "auto" learns it from five or more
            tags, and what they cannot tell widens the covariances. Otherwise it is a number such
            as 0, one for each anchor, or the `offsets` of an earlier result, which bring σ along.
        known: Surveyed positions: an array of shape (N, S) with NaN for the other tags, or a
            DataFrame with some of the rows of `ranges`. They tell the offsets, and are then
            located like the others, so that their errors size all the covariances.
        n_jobs: Worker processes, as in joblib. By default, threads share this process's cores.
            The answer is the same either way.

    Returns:
        A position, a covariance, outlier flags and a status for each tag. Only a position with
            the status "ok" is a *fix*, which means that it can be trusted.

    Raises:
        InputError: If the shapes or the names do not match, or a range is far below zero.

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
    survey = survey_of(anchors, ranges, bounds, known)
    shape, noise = survey.ranges.shape, noise_of(sigma, survey, ranges)
    if isinstance(offsets, str) and offsets != "auto":
        raise InputError(f"offsets must be 'auto', 0 or the anchors' offsets, not {offsets!r}.")
    start = None if isinstance(offsets, str) else Calibration.of(offsets, survey.anchor_names)
    calibration = calibrate(survey, np.broadcast_to(noise, shape), loss, start)
    noise = calibration.completed(noise, survey.ranges)
    found = solve_survey(survey, noise, calibration, loss, n_jobs)
    noise = np.broadcast_to(noise, shape)
    return Fixes(**vars(found), sigma=noise, loss=loss, survey=survey, calibration=calibration)
