"""A fitted model as rows of a Pyomo model."""

from optmlm.embedding.block import PredictorBlock
from optmlm.embedding.predictor import add_predictor
from optmlm.embedding.reports.row import Report
from optmlm.embedding.reports.table import TableReport

__all__ = ["PredictorBlock", "Report", "TableReport", "add_predictor"]
