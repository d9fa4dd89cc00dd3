"""The ways to state a fitted model's predictions as rows of another model."""

from typing import Any

from optmlm.embedding.encodings.base import Encoding
from optmlm.embedding.encodings.ridges import RidgeEncoding
from optmlm.embedding.encodings.smooth import SmoothEncoding
from optmlm.errors import InputError

ENCODINGS: list[type[Encoding]] = [RidgeEncoding, SmoothEncoding]


def encoding_of(model: Any) -> Encoding:
    """The first that takes the model."""
    for kind in ENCODINGS:
        if (encoded := kind.of(model)) is not None:
            return encoded
    raise InputError(
        f"Only an MLMRegressor or a Surrogate can be embedded, not a {type(model).__name__}. "
        "Surrogate(estimator).fit(X, y) follows any regressor."
    )
