"""A fitted model inside the user's own optimization problem."""

from optmlm.decision.smooth import add_predictor

__all__ = ["add_predictor"]
