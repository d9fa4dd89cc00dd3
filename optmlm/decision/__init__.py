"""A fitted model inside the user's own optimization problem."""

from optmlm.decision.embedding import add_predictor
from optmlm.decision.outcome import AgreementWarning, Decision
from optmlm.decision.piecewise.report import Report
from optmlm.decision.rounds import optimize

__all__ = ["AgreementWarning", "Decision", "Report", "add_predictor", "optimize"]
