"""A `Surrogate`, of a regressor or of a classifier."""

from optmlm.embedding.encodings.ridges.classifier import ClassRidgeEncoding
from optmlm.embedding.encodings.ridges.regressor import RidgeEncoding

__all__ = ["ClassRidgeEncoding", "RidgeEncoding"]
