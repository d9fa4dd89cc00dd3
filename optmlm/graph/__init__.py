"""Transduction on graphs by the Potts model."""

from optmlm.graph.classifier import PottsClassifier
from optmlm.graph.knn import knn_graph, knn_matrix
from optmlm.graph.results import Diagnostics, GraphWarning, NotConvergedWarning, Transduction
from optmlm.graph.transduction import transduce

__all__ = [
    "Diagnostics",
    "GraphWarning",
    "NotConvergedWarning",
    "PottsClassifier",
    "Transduction",
    "knn_graph",
    "knn_matrix",
    "transduce",
]
