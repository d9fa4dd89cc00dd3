"""The ways to state a fitted model's predictions as rows of another model."""

from optmlm.embedding.bounds import Domain
from optmlm.embedding.encodings.base import Encoding
from optmlm.embedding.encodings.curve import CurveEncoding
from optmlm.embedding.encodings.linear import LinearEncoding
from optmlm.embedding.encodings.relu import ReluEncoding
from optmlm.embedding.encodings.ridges import ClassRidgeEncoding, RidgeEncoding
from optmlm.embedding.encodings.smooth import SmoothEncoding
from optmlm.embedding.encodings.trees import TreeEncoding
from optmlm.embedding.source import Source

ENCODINGS: list[type[Encoding]] = [
    RidgeEncoding,
    ClassRidgeEncoding,
    SmoothEncoding,
    LinearEncoding,
    TreeEncoding,
    ReluEncoding,
    CurveEncoding,
]
"""The last takes any model, or says why it cannot."""


def encoding_of(source: Source, domain: Domain) -> Encoding:
    return next(found for kind in ENCODINGS if (found := kind.of(source, domain)) is not None)
