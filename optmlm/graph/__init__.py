"""Transduction on graphs by the Potts model."""

from optmlm.graph.classifier import PottsClassifier
from optmlm.graph.ground_state import GroundState, ground_state
from optmlm.graph.inputs import undirected
from optmlm.graph.knn.weights import knn_graph, knn_matrix
from optmlm.graph.results import (
    Accuracy,
    Diagnostics,
    GraphWarning,
    NotConvergedWarning,
    Transduction,
)
from optmlm.graph.transduction import transduce

__all__ = [
    "Accuracy",
    "Diagnostics",
    "GraphWarning",
    "GroundState",
    "NotConvergedWarning",
    "PottsClassifier",
    "Transduction",
    "ground_state",
    "knn_graph",
    "knn_matrix",
    "transduce",
    "undirected",
]
