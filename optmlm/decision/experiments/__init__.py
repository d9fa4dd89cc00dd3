"""What to try next."""

from optmlm.decision.experiments.suggestion import suggest

__all__ = ["suggest"]
