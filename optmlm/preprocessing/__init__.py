"""From a user's table to floats: one fitted object, for every estimator and the command line."""

from optmlm.preprocessing.categories import folded
from optmlm.preprocessing.preprocessor import Preprocessor
from optmlm.preprocessing.target_encoding import Target

__all__ = ["Preprocessor", "Target", "folded"]
