"""The Minimal Learning Machine: a linear map between distances, then multilateration."""

from optmlm.mlm.classifier import MLMClassifier
from optmlm.mlm.regressor import MLMRegressor

__all__ = ["MLMClassifier", "MLMRegressor"]
