"""Predictions as optimization problems that you can read, edit, export and solve.

Where to start, by job:

- To predict numbers with intervals, use `MLMRegressor.accurate()`. For classes, use
  `MLMClassifier.accurate()`.
- To decide with a learned model, fit a `Surrogate`, put it in your Pyomo model with
  `add_predictor`, and call `optimize`.
- To read or export a prediction's linear program, ask a fitted regressor for its `problem`.
- To label a network from a few known nodes, use `graph.transduce`.
- To find positions from measured ranges, use `locate`.

Examples:
    >>> from optmlm import MLMRegressor, datasets
    >>> houses = datasets.houses(60)
    >>> X, y = houses.drop(columns="price"), houses.price
    >>> MLMRegressor.accurate().fit(X, y).predict_interval(X[:3], level=0.9).shape
    (3, 2)
"""

from lazy_loader import attach_stub

# The stub's names load on first use, so the command line starts without scikit-learn or Pyomo.
__getattr__, __dir__, __all__ = attach_stub(__name__, __file__)
