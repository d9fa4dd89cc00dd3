"""A piecewise-linear model that follows another one, so that a MILP can hold it."""

from lazy_loader import attach_stub

# The estimator loads on first use, since a fitted model needs no scikit-learn.
__getattr__, __dir__, __all__ = attach_stub(__name__, __file__)
