"""Belief propagation on the degree-corrected block model, whose parameters are learned by EM."""

from optmlm.graph.methods.bethe.message_graph import MessageGraph
from optmlm.graph.methods.bethe.multistart import STARTS, bethe

__all__ = ["STARTS", "MessageGraph", "bethe"]
