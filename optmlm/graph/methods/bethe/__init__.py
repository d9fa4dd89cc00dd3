"""Belief propagation on the degree-corrected block model, whose parameters are learned by EM."""

from optmlm.graph.methods.bethe.network import Network
from optmlm.graph.methods.bethe.starts import STARTS, bethe

__all__ = ["STARTS", "Network", "bethe"]
