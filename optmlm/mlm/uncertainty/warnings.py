"""Another name for a warning of `optmlm.errors`."""

from optmlm.errors import CalibrationWarning

__all__ = ["CalibrationWarning"]
