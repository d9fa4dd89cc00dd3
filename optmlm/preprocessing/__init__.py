"""From a user's table to floats: one fitted object, for every estimator and the command line."""

from optmlm.preprocessing.categories import folded, with_categories
from optmlm.preprocessing.preprocessor import Preprocessor

__all__ = ["Preprocessor", "folded", "with_categories"]
