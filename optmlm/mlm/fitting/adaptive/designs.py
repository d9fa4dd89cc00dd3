"""The kinds of model that are blended, each as the Gaussian priors of its parameters."""

from typing import NamedTuple

import numpy as np


class Prior(NamedTuple):
    mean: float
    deviation: float
    lowest: float = -np.inf
    highest: float = np.inf


LOG_NOISE = Prior(-3, 3, -16)
LOG_AMPLITUDE = Prior(-1, 2)
DIRECTION = Prior(0, 0.3)
LOG_WAVE_WEIGHT, LOG_WAVE_AMPLITUDE, WAVE_DECAY = Prior(0, 2), Prior(-3, 2), Prior(1, 0.5)
SKEW_DEVIATION = 0.5


class Design(NamedTuple):
    powers: tuple[int, ...]
    """A metric for each: 2 suits smooth trends, and 1 suits steps."""
    column_weight: Prior
    """Of the log weight that all of one column's features share, in all the metrics."""
    own_weight: Prior
    exponent: Prior = Prior(0.5, 1, -3, 0.98)
    softening: Prior = Prior(-3, 3, -14)
    rank: Prior = Prior(0.5, 0.3)
    """A warp's slope is the column's density to this power: 0 keeps values, and 1 gives ranks."""
    bend: Prior = Prior(0, 0.15)
    """Of each segment's own log slope."""
    transforms_target: bool = False
    n_directions: int = 0
    """Oblique directions suit ridges. A design with them also has the additive waves."""


DESIGNS = (
    Design((2, 1), Prior(0, 0.9), Prior(0, 0.7), transforms_target=True),
    Design((2, 1), Prior(0, 1.5), Prior(0, 1), Prior(0, 1, -3, 0.98), Prior(-1, 3, -14)),
    Design((1,), Prior(0, 0.9), Prior(0, 0.9)),
    Design(
        (2,),
        Prior(0, 0.9),
        Prior(0, 0.9),
        Prior(-0.5, 1, -3, 0.98),
        Prior(0, 3, -14),
        rank=Prior(0.2, 0.2),
        bend=Prior(0, 0.05),
        transforms_target=True,
        n_directions=2,
    ),
)
