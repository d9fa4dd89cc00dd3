"""A fitted `MLMRegressor` as smooth, non-convex rows inside the user's own Pyomo model."""

from optmlm.decision.smooth.block import REGIONS, SmoothBlock, add_predictor

__all__ = ["REGIONS", "SmoothBlock", "add_predictor"]
