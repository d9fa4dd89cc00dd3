"""What a quantile says when it may not cover as stated."""

from optmlm.errors import OptmlmWarning


class CalibrationWarning(OptmlmWarning):
    """A level is beyond what the training rows can support, or the model is not calibrated."""
