"""Another library's fitted model, read into plain data."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial
from os import PathLike
from typing import Any

import numpy as np

from optmlm.embedding.readers import wrappers
from optmlm.embedding.readers.calls import Calls
from optmlm.embedding.readers.cores import n_scores, with_missing
from optmlm.embedding.readers.pipelines import Lineage
from optmlm.embedding.readers.plain import Link, PlainModel, Trees, agrees
from optmlm.embedding.readers.reading import NativeCategories, Reading, labels_of, several_outputs
from optmlm.errors import InputError, require_extra

__all__ = ["PlainModel", "agrees", "read_model"]


def read_model(model: Any, spellings: Collection[Any] = ()) -> PlainModel:
    """Read a fitted model, or an ONNX file. Whatever else has `predict` can still be asked.

    `spellings` are the user's names for the columns, for a library that has altered them."""
    reading = _reading(model)
    classes = reading.classes if reading.predict else _classes(model, reading.name)
    steps = [(name, step) for name, step in reading.steps if step not in (None, "passthrough")]
    is_prepared = steps and not isinstance(steps[0][1], NativeCategories)
    labels = labels_of(steps[0][1]) if is_prepared else reading.labels
    if labels and reading.loses_spaces and not is_prepared:
        spelt = {each.replace(" ", "_"): each for each in spellings if isinstance(each, str)}
        labels = [each if each in spellings else spelt.get(each, each) for each in labels]
    lineage = None if labels is None else Lineage(labels, steps)
    features = lineage.features if lineage else None
    calls = Calls(model, [step for _, step in steps], features, classes, reading.predict)

    if reading.core and lineage is None:
        first = f"step {steps[0][0]!r} ({type(steps[0][1]).__name__})"
        reading = reading.refused(f"follows {first}, which does not tell what columns it takes")
    elif reading.core and not _gives(reading, classes):
        reading = reading.refused("has an objective that does not suit its predictions")
    elif lineage and lineage.columns[0].sparse:
        reading = _on_sparse(reading, lineage)

    reason = reading.refusal or f"{reading.name} is not a linear model, trees or a ReLU network"
    has_probabilities = reading.predict or hasattr(model, "predict_proba")
    asked = PlainModel(
        name=reading.name,
        features=features,
        ask=calls.ask,
        refusal=partial(_always, reason),
        link=Link("identity" if classes is None or has_probabilities else "none"),
        classes=classes,
        classify=None if classes is None else calls.classify,
    )
    if reading.core is None or lineage is None:
        return asked
    return replace(
        asked,
        refusal=lineage.refusal,
        transform=calls.transform,
        core=reading.core,
        link=reading.link,
    )


def _reading(model: Any) -> Reading:
    if isinstance(model, type):
        raise InputError(f"{model.__name__} is a class. Give a fitted model of that class.")
    if isinstance(model, str | PathLike) or type(model).__name__ == "ModelProto":
        require_extra("onnx", "onnx", "Reading an ONNX file")
        from optmlm.embedding.readers import onnx

        return onnx.read(model)
    if not callable(getattr(model, "predict", None)):
        raise InputError(f"This {type(model).__name__} has no predict method. Give a fitted model.")
    return wrappers.read(model)


def _classes(model: Any, name: str) -> list[Any] | None:
    classes = getattr(model, "classes_", None)
    if classes is None or not len(classes):
        return None
    if np.ndim(classes[0]):
        raise several_outputs(name)
    return list(np.asarray(classes).tolist())


def _gives(reading: Reading, classes: list[Any] | None) -> bool:
    """Whether the scores are those that `PlainModel` promises. A boosting library lets a
    classifier have a regressor's objective, and the reverse."""
    if classes is None or reading.core is None:
        return reading.link.kind not in ("softmax", "none")
    has_one = len(classes) == 2 and reading.link.kind in ("logistic", "none")
    return n_scores(reading.core) == (1 if has_one else len(classes))


def _on_sparse(reading: Reading, lineage: Lineage) -> Reading:
    if reading.sparse_is_missing is None:
        return reading.refused("holds models that differ on the zeros of a sparse matrix")
    if not (reading.sparse_is_missing and isinstance(reading.core, Trees)):
        return reading
    indicators = {j for j, column in enumerate(lineage.columns) if column.indicator}
    return replace(reading, core=with_missing(reading.core, np.nextafter(0, -1), 0.0, indicators))


def _always(reason: str, open_columns: Collection[int]) -> str:
    return reason
