"""From a user's table to floats: one fitted object, for every estimator and the command line."""

from optmlm.preprocessing.categories import folded
from optmlm.preprocessing.cells import unmasked
from optmlm.preprocessing.doubts import (
    MissingCodeWarning,
    TableWarning,
    UnseenValueWarning,
    warn_of_missing_codes,
)
from optmlm.preprocessing.kinds import with_categories
from optmlm.preprocessing.preprocessor import FeatureRows, Preprocessor
from optmlm.preprocessing.target_encoding import Target

__all__ = [
    "FeatureRows",
    "MissingCodeWarning",
    "Preprocessor",
    "TableWarning",
    "Target",
    "UnseenValueWarning",
    "folded",
    "unmasked",
    "warn_of_missing_codes",
    "with_categories",
]
