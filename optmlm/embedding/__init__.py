"""A fitted model as rows of a Pyomo model."""

from optmlm.embedding.block import PredictorBlock
from optmlm.embedding.predictor import add_predictor
from optmlm.embedding.report import Report

__all__ = ["PredictorBlock", "Report", "add_predictor"]
