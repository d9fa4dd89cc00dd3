"""Predictions as optimization problems that you can read, edit, export and solve."""

import sys

from lazy_loader import attach_stub

from optmlm._utils.moved import MovedModules

# The stub's names load on first use, so the command line starts without scikit-learn or Pyomo.
__getattr__, __dir__, __all__ = attach_stub(__name__, __file__)
sys.meta_path.append(MovedModules())
