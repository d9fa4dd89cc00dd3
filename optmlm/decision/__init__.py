"""What is done with a model that holds predictors' blocks."""

from optmlm.decision.experiments import suggest
from optmlm.decision.optimization import optimize
from optmlm.decision.outcome import AgreementWarning, Decision
from optmlm.decision.pareto import Front, pareto_front
from optmlm.embedding import Report, TableReport, add_predictor

__all__ = [
    "AgreementWarning",
    "Decision",
    "Front",
    "Report",
    "TableReport",
    "add_predictor",
    "optimize",
    "pareto_front",
    "suggest",
]
