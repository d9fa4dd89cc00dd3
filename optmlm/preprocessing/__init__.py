"""From a user's table to floats: one fitted object, for every estimator and the command line."""

from optmlm.errors import MissingCodeWarning, TableWarning, UnseenValueWarning
from optmlm.preprocessing.categories import folded
from optmlm.preprocessing.kinds import with_categories
from optmlm.preprocessing.preprocessor import FeatureRows, Preprocessor
from optmlm.preprocessing.sentinels import warn_of_missing_codes
from optmlm.preprocessing.target_encoding import Target

__all__ = [
    "FeatureRows",
    "MissingCodeWarning",
    "Preprocessor",
    "TableWarning",
    "Target",
    "UnseenValueWarning",
    "folded",
    "warn_of_missing_codes",
    "with_categories",
]
