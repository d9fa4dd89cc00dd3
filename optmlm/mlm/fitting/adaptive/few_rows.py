"""Tuned on a few rows, the terms take chance for a pattern, and follow it far beyond the rows. So
they share the estimate with a term that is not tuned, unless they are clearly better."""

from dataclasses import replace

import numpy as np
from scipy import special

from optmlm._utils.arrays import Floats
from optmlm.mlm.fitting.adaptive.blend import LEAST_SHARE, Blend
from optmlm.mlm.fitting.adaptive.blocks import TuningRows
from optmlm.mlm.fitting.adaptive.objective import Tuned
from optmlm.mlm.fitting.adaptive.terms import TermFit, fit_term
from optmlm.mlm.fitting.adaptive.tuner import Candidate
from optmlm.mlm.kernel import N_WAVES, Kernel, Warp
from optmlm.mlm.metric import Metric
from optmlm.mlm.uncertainty.draws import WAVES, DrawPrior

FEW_ROWS = 40
ALLOWANCE, MOST_ALLOWANCE = 3, 15
"""For each input, and in all. The tuned terms get half of the estimate if the log of their left-out
squared error is lower by this, over the number of rows."""


def with_untuned(blend: Blend, rows: TuningRows, smoothing: float | None) -> Blend:
    """A blend that follows a trend has its shares already, and stays as it is."""
    data = blend.data
    if len(data.sample) > FEW_ROWS or blend.given_shares is not None:
        return blend
    candidate = _posterior_mean(rows, blend.fits[0].candidate)
    fit = fit_term(candidate, data, np.arange(len(data.references)), smoothing)
    allowance = min(ALLOWANCE * len(np.unique(rows.origins)), MOST_ALLOWANCE) / len(data.sample)
    share = special.expit(2 * (blend.loss + allowance - Blend([fit], data).loss))
    if share < LEAST_SHARE:
        return blend
    if share > 1 - LEAST_SHARE:
        return Blend([fit], data)
    tuned = [_confined(each, rows.sample.inputs) for each in blend.fits]
    return Blend([*tuned, fit], data, np.r_[(1 - share) * blend.shares, share])


def _confined(fit: TermFit, inputs: Floats) -> TermFit:
    """The same near the rows. One range beyond them, an input has no more effect."""
    kernel, spans = fit.term.metric, np.ptp(inputs, axis=0)
    lows, highs = np.array([inputs.min(axis=0) - spans, inputs.max(axis=0) + spans])
    warp, columns = kernel.warp, kernel.warp.columns
    lows, highs = np.maximum(warp.lows, lows[columns]), np.minimum(warp.highs, highs[columns])
    kernel = replace(kernel, warp=replace(warp, lows=lows, highs=highs))
    return fit._replace(term=replace(fit.term, metric=kernel))


def _posterior_mean(rows: TuningRows, like: Candidate) -> Candidate:
    """With the mean of the draws' parameters, which predicts as well as all the draws together."""
    inputs, is_number = rows.sample.inputs, rows.warps.free
    lows, spans, width = inputs.min(axis=0), np.ptp(inputs, axis=0), inputs.shape[1]
    slopes, unbounded = 1 / np.where(spans > 0, spans, np.inf), np.full(width, np.inf)
    warp = Warp(np.arange(width), -unbounded, unbounded, slopes, lows * slopes)
    prior, v = DrawPrior(rows.origins, is_number), like.scale.transformed(rows.sample.targets, 0)
    chain = prior.chain(warp(inputs), v[:, like.target], np.random.default_rng(0), rows.noise)
    draw = prior.draw(point := chain.mean(axis=0))

    effects, (indicators, waves) = np.zeros(width), np.split(draw.effects, [(~is_number).sum()])
    effects[~is_number] = indicators
    waves = np.pad(waves.reshape(-1, len(WAVES)), [(0, 0), (0, N_WAVES - len(WAVES))]).ravel()
    metrics = [
        Metric(2, -2.0, np.r_[draw.weights, 0 * waves], softening=1.0),
        Metric(2, 1.0, np.r_[effects, waves]),
    ]
    amplitudes, straight = np.array([2 * (1 - draw.share), 0.5]), np.zeros((width, 0))
    kernel = Kernel(rows.hats, warp, straight, rows.warps.waves, metrics, amplitudes, rows.logs)
    tuned = Tuned(kernel, draw.noise * float(rows.sample.weights.mean()), 0.0)
    return like._replace(tuned=tuned, freedom=float(point @ point))
