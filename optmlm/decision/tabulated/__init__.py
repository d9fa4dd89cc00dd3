"""Solving a model in which thousands of rows each choose among the cells of a tabulation.

Few constraints tie the rows together, so at an optimum of the LP relaxation nearly all of them sit
at a corner of their own (Shapley and Folkman). Only the others, and those that are close to a tie,
need binaries. The relaxation's prices also bound the optimum, and show which cells to refine.
"""

from optmlm.decision.tabulated.search import solve_tabulated

__all__ = ["solve_tabulated"]
