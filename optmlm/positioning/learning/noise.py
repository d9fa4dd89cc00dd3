"""The ranges' noise, from the residuals' peak, which reflections do not widen."""

import numpy as np
from scipy.special import chdtri

from optmlm._utils.arrays import Floats
from optmlm.positioning.batch import TINY, Flags, inverse, outer_sum
from optmlm.positioning.inputs import Survey
from optmlm.positioning.learning.residuals import Residuals

SCOUTS = 60
LADDER = 3.0 ** -np.arange(1, 10)
"""First guesses, as shares of the layout's size."""
FLOOR = 1e-8
MANY_PLACES = 8
GROWTHS = np.append(0, 2 ** np.arange(-1, 3.1, 0.5))
"""At a typical range, the part of σ that grows with the range, over the part that does not."""
EVIDENCE = 3.0
"""The fall in deviance for which σ may grow with the range. Many residuals must show more, as they
would reveal any slight departure from the model."""
FEW_RESIDUALS = 30
"""With no more degrees of freedom, a peak may be chance."""


def first_guess(sample: Survey, given: Floats) -> tuple[float, bool]:
    """A σ too large hides the outliers, and one too small finds them everywhere. So a few tags
    are fitted at each of many, and the likeliest wins. Also, whether they are at many places."""
    n_tags = min(len(given), SCOUTS)
    rows = np.tile(np.arange(n_tags), len(LADDER))
    guesses = np.repeat(LADDER * sample.size, n_tags)[:, None]
    fits = Residuals.of(sample.take(rows), np.fmax(given[rows], guesses))

    def total(values: Floats | Flags) -> Floats:
        return values.reshape(len(LADDER), -1).sum(axis=1)

    freedom, n_kept = total(fits.freedom), total(fits.kept)
    variance = np.maximum(total(fits.scores**2) / (freedom + TINY), (FLOOR / LADDER) ** 2)
    deviance = total(fits.kept * np.log(2 * np.pi * fits.sigma**2)) + total(fits.sharpness)
    deviance += freedom * (1 + np.log(variance))
    # Outliers on each side are exponential. The prior, which counts as much as one place, is
    # that they are rare and as wide as the layout.
    rungs = (slice(first, first + n_tags) for first in range(0, len(rows), n_tags))
    crowd = 1 + np.median([fits.nearness(rung).sum() / n_tags for rung in rungs])
    n_ranges, share_kept = total(np.isfinite(fits.errors)) + 10 * crowd, np.ones(len(LADDER))
    for side, in_ten in ((1, 1.0), (-1, 0.05)):
        aside = ~fits.kept & (side * fits.errors > 0)
        count, length = total(aside), total(np.fmin(abs(fits.errors), sample.size) * aside)
        share = (count + in_ten * crowd) / n_ranges
        mean = (length + crowd * sample.size) / (count + crowd)
        deviance += 2 * (count * np.log(mean / share) + length / mean)
        share_kept -= share
    best = np.where(freedom > 0.1, deviance - 2 * n_kept * np.log(share_kept), np.inf).argmin()
    return LADDER[best] * sample.size * np.sqrt(variance[best]), n_tags > MANY_PLACES * crowd


def fit_noise(
    fits: Residuals, scores: Floats, weights: Floats, ranges: Floats, left: float, robust: bool
) -> tuple[Floats, Floats]:
    """Each anchor's σ at no range, and its growth with the range. `left` is the share of the
    degrees of freedom that the offsets have not used up.

    A residual of t deviations counts exp(−γt²/2) times. That divides a normal variable's variance
    by 1 + γ, and all but ignores a reflection that the fit has kept. It also costs precision, so γ
    is large only with many residuals and many reflections.
    """
    ranges, freedom = np.where(fits.used, abs(ranges), 0), weights @ fits.freedom.sum(axis=1)
    growth = _growth(fits, scores, weights, ranges) if robust else 0.0
    set_aside = 1 - fits.kept.sum() / np.isfinite(fits.errors).sum()
    fading = max(min(np.log(freedom / FEW_RESIDUALS) / 1.5, 6 * set_aside, 2), 0)
    squares = (scores * fits.sigma) ** 2 / (1 + (growth * ranges) ** 2)
    deviations2 = scores**2
    for _ in range(3):
        counts = weights[:, None] * np.exp(-fading / 2 * deviations2 / (fits.freedom + TINY))
        sums = (counts * squares).sum(axis=0), (counts * fits.freedom).sum(axis=0)
        variances = _by_anchor((1 + fading) * sums[0], left * sums[1])
        sigma = np.maximum(np.sqrt(variances), FLOOR * fits.survey.size)
        deviations2 = squares / sigma**2
    return sigma, sigma * growth


def _growth(fits: Residuals, scores: Floats, weights: Floats, ranges: Floats) -> float:
    """The g that makes the residuals likeliest if a variance is in proportion to 1 + (g · range)².
    The tags are fitted again for each g, to first order."""
    growths = GROWTHS / (np.median(ranges[fits.used]) + TINY)
    basis, scores, used = (fits.basis.T * fits.used.T).copy(), scores.T, fits.used.T
    present = (fits.sigma.T / np.median(fits.sigma)) ** 2
    rest = np.eye(len(basis))[..., None] * (1 + 1e-9) - outer_sum(basis, np.ones_like(scores))
    freedom, deviances = weights @ fits.freedom.sum(axis=1), []
    for growth in growths:
        change = np.where(used, present / (1 + (growth * ranges.T) ** 2), 1)
        information = outer_sum(basis, change) + rest
        pull = np.einsum("fkn,kn->fn", basis, change * scores)
        absorbed = np.einsum("in,ijn,jn->n", pull, inverse(information)[0], pull)
        squares = weights @ ((change * scores**2).sum(axis=0) - absorbed)
        volumes = np.linalg.slogdet(information.T)[1] - np.log(change).sum(axis=0)
        deviances.append(freedom * np.log(max(squares, TINY)) + weights @ volumes)
    return float(growths[(deviances + (EVIDENCE + freedom / 50) * (growths > 0)).argmin()])


def _by_anchor(squares: Floats, freedom: Floats) -> Floats:
    """Each anchor's own variance where the anchors plainly differ, and else the common one."""
    common, seen = squares.sum() / (freedom.sum() + TINY), (freedom > 5) & (squares > 0)
    if seen.sum() > 1:
        logs = np.log(squares[seen] / freedom[seen])
        logs -= np.average(logs, weights=freedom[seen])
        if freedom[seen] @ logs**2 / 2 > 2 * chdtri(seen.sum() - 1, 1e-3):
            own = np.where(seen, squares / np.maximum(freedom, 1), common)
            return common * (own / common) ** (freedom / (freedom + 2))
    return np.full_like(squares, common)
