"""From points to a graph of their nearest neighbours."""

from optmlm.graph.knn.weights import knn_graph, knn_matrix

__all__ = ["knn_graph", "knn_matrix"]
