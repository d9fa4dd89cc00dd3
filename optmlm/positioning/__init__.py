"""Positions of tags from measured ranges to known anchors."""

from optmlm.positioning.fixes import Fixes
from optmlm.positioning.locating import locate
from optmlm.positioning.status import FixStatus

__all__ = ["FixStatus", "Fixes", "locate"]
