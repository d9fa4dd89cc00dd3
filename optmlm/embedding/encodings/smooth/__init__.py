"""A fitted `MLMRegressor` as smooth, non-convex rows, for a local solver."""

from optmlm.embedding.encodings.smooth.encoding import SmoothEncoding

__all__ = ["SmoothEncoding"]
