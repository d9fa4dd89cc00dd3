"""The ranges' noise, from what the fits of a sample of tags leave over."""

from dataclasses import replace

import numpy as np
from scipy.special import chdtri, fdtri

from optmlm._utils.arrays import Floats, Indices
from optmlm.formulations.ranging import LONG, SHORT
from optmlm.positioning.inputs import Survey
from optmlm.positioning.local_fits import linearised
from optmlm.positioning.multistart import multistart

SCOUTS, SAMPLE, FEW = 30, 1500, 100
LADDER = 3.0 ** -np.arange(1, 10)
"""First guesses, as shares of the layout's size."""
FLOOR = 1e-8
MOST_PASSES = 8
CLIPPED_VARIANCE = 0.985
"""What setting aside leaves of a normal variable's variance."""


def estimate_noise(survey: Survey, given: Floats, loss: str) -> tuple[Floats, float]:
    """A σ for each anchor, and the degrees of freedom behind it, which may be none. `given` is (N,
    K), with NaN where the noise is to be estimated."""
    heard = ~np.isnan(survey.ranges)
    useful = (heard.sum(axis=1) > len(survey.free)) & (heard & np.isnan(given)).any(axis=1)
    rows = np.flatnonzero(useful)
    rows = rows[np.random.default_rng(0).choice(len(rows), min(len(rows), SAMPLE), replace=False)]
    sample = replace(survey, ranges=survey.ranges[rows], bounds=survey.bounds[rows])
    given, loss = given[rows], "squared" if loss == "squared" else "robust"
    sigma, total = np.full(len(survey.anchors), _first_guess(sample, given, loss)), 0.0
    for _ in range(MOST_PASSES):
        squares, freedom, _short = _leftovers(sample, given, sigma, loss)
        if (total := float(freedom.sum())) < 0.1:
            return np.full_like(sigma, survey.size * LADDER[3]), 0.0
        variances = _by_anchor(squares.sum(axis=0), freedom.sum(axis=0))
        variances /= CLIPPED_VARIANCE if loss == "robust" else 1
        last, sigma = sigma, np.maximum(np.sqrt(variances), FLOOR * survey.size)
        if np.abs(np.log(sigma / last)).max() < 0.05:
            break
    return sigma, total


def widening(n_free: int, freedom: float) -> float:
    """The factor on a covariance that keeps its 95% region true when σ is only an estimate."""
    return n_free * fdtri(n_free, freedom, 0.95) / chdtri(n_free, 0.05) if freedom else np.nan


def _first_guess(sample: Survey, given: Floats, loss: str) -> float:
    """A σ too large hides the outliers, and one too small finds them everywhere. So a few tags
    are fitted at each of many, and the likeliest outcome wins."""
    n_tags = min(len(given), SCOUTS)
    if loss == "squared" or not n_tags:
        return sample.size * LADDER[3]
    rows: Indices = np.tile(np.arange(n_tags), len(LADDER))
    trials = replace(sample, ranges=sample.ranges[rows], bounds=sample.bounds[rows])
    guesses = np.repeat(LADDER * sample.size, n_tags)[:, None]
    squares, freedom, short = (
        each.reshape(len(LADDER), -1).sum(axis=1)
        for each in _leftovers(trials, given[rows], guesses, loss)
    )
    sigma = np.maximum(np.sqrt(squares / np.maximum(freedom, 1e-9)), FLOOR * sample.size)
    # An outlier might have been anywhere in the layout, and a kept range is within σ of the fit.
    deviance = freedom * (1 + 2 * np.log(sigma / (2 * sample.size))) + short * (SHORT**2 - LONG**2)
    return float(sigma[np.where(freedom > 0.1, deviance, np.inf).argmin()])


def _leftovers(sample: Survey, given: Floats, guess: Floats, loss: str) -> Floats:
    """For each kept range of unknown noise, its squared residual and its degrees of freedom. And
    which ranges were set aside as too short."""
    unknown, found = np.isnan(given), np.zeros((3, *given.shape))
    sigma = np.where(unknown, guess, given)
    for tags, columns, batch in sample.batches(np.arange(len(given)), sigma):
        fit = multistart(batch, loss, rounds=1 if len(given) > FEW else 3)[0]
        residuals, leverage, _ = linearised(batch, fit.points, fit.kept.astype(float))
        counted = fit.kept & unknown[tags, columns] & (fit.kept.sum(axis=0) > batch.n_free)
        found[:, tags, columns] = (
            counted * (residuals * sigma[tags, columns]) ** 2,
            counted * np.maximum(1 - leverage, 0),
            ~fit.kept & (residuals < 0),
        )
    return found


def _by_anchor(squares: Floats, freedom: Floats) -> Floats:
    """Each anchor's own variance where the anchors plainly differ, and else the common one."""
    common, seen = squares.sum() / freedom.sum(), (freedom > 5) & (squares > 0)
    if seen.sum() > 1:
        logs = np.log(squares[seen] / freedom[seen])
        logs -= np.average(logs, weights=freedom[seen])
        if freedom[seen] @ logs**2 / 2 > 2 * chdtri(seen.sum() - 1, 1e-3):
            own = np.where(seen, squares / np.maximum(freedom, 1), common)
            return common * (own / common) ** (freedom / (freedom + 2))
    return np.full_like(squares, common)
