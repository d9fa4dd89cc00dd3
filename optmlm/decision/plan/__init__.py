"""A decision stated as plain data: what to minimize, what may vary, and what must hold."""

from optmlm.decision.plan.answer import Answer, solve_plan
from optmlm.decision.plan.building import build_plan
from optmlm.decision.plan.parts import Plan
from optmlm.decision.plan.reading import read_plan

__all__ = ["Answer", "Plan", "build_plan", "read_plan", "solve_plan"]
