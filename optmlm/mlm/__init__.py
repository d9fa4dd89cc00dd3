"""The Minimal Learning Machine: a linear map between distances, then multilateration."""

from lazy_loader import attach_stub

# The estimators load on first use, since a fitted model needs no scikit-learn.
__getattr__, __dir__, __all__ = attach_stub(__name__, __file__)
