"""Models that hold other models. Each is opened, down to a model that a library's reader takes."""

from dataclasses import replace
from importlib import import_module
from typing import Any

import joblib
import numpy as np

from optmlm._utils.arrays import Floats
from optmlm.embedding.readers.cores import mapped, moved, n_scores, summed
from optmlm.embedding.readers.pipelines import is_scaler
from optmlm.embedding.readers.plain import Link
from optmlm.embedding.readers.reading import NativeCategories, Reading, labels_of, origin
from optmlm.errors import InputError
from optmlm.estimator.base import Estimator
from optmlm.surrogate.followed.fits import is_fitted


def read(model: Any) -> Reading:
    (module, kind), name = origin(model), type(model).__name__
    library = module.partition(".")[0]
    if kind == "Pipeline":
        *steps, (_, last) = model.steps
        reading = read(last)
        return replace(reading, steps=(*steps, *reading.steps))
    if kind == "FrozenEstimator":
        return read(model.estimator)
    _require_fitted(model)
    if module.startswith("sklearn.model_selection") and hasattr(model, "best_estimator_"):
        return read(model.best_estimator_)
    if kind == "RANSACRegressor":
        return replace(read(model.estimator_), labels=labels_of(model))
    if kind == "CalibratedClassifierCV" or "ThresholdClassifier" in kind:
        holder = model.calibrated_classifiers_[0] if kind == "CalibratedClassifierCV" else model
        inner = read(getattr(holder, "estimator_", holder.estimator))  # for its columns
        return Reading(
            name, steps=inner.steps, labels=inner.labels, loses_spaces=inner.loses_spaces
        )
    if kind == "TransformedTargetRegressor":
        return _with_target(read(model.regressor_), model.transformer_)
    if kind == "MultiOutputRegressor" or kind.startswith(("Voting", "Bagging")):
        return _ensemble(model, kind)
    if library:
        return import_module(f"{__package__}.{library}").read(model)
    steps = ((name, _own_columns(model)),) if isinstance(model, Estimator) else ()
    return Reading(name, labels=labels_of(model), steps=steps)


def _own_columns(model: Estimator) -> NativeCategories:
    kinds = [column.kind for column in model.preprocessor_.columns]
    values = {j: tuple(texts) for j, texts in model.categories_.items()}
    given = tuple(j for j, kind in enumerate(kinds) if kind in ("date", "id"))
    return NativeCategories(len(kinds), values, given=given)


def _require_fitted(model: Any) -> None:
    """A class of the user's own need not follow scikit-learn's convention, and is not judged."""
    if not hasattr(model, "fit") or not (isinstance(model, Estimator) or origin(model)[0]):
        return
    if not (model.is_fitted() if hasattr(model, "is_fitted") else is_fitted(model)):
        raise InputError(f"This {type(model).__name__} is not fitted. Call fit first.")


def _with_target(reading: Reading, transformer: Any) -> Reading:
    if reading.core is None:
        return reading
    is_function = origin(transformer)[1] == "FunctionTransformer"
    if is_function and transformer.inverse_func is None:
        return reading
    if reading.link == Link() and is_function and transformer.inverse_func is np.exp:
        return replace(reading, link=Link("exp"))
    if reading.link == Link() and is_scaler(transformer):
        count = n_scores(reading.core)
        shift = _unscaled(transformer, np.zeros((1, count)))[0]
        far = 1 + np.abs(transformer.transform(np.zeros((1, count)))).max()  # keeps the digits
        matrix = (_unscaled(transformer, far * np.eye(count)) - shift) / far
        return replace(reading, core=mapped(reading.core, matrix, shift))
    name = type(transformer).__name__
    name = getattr(transformer.inverse_func, "__name__", name) if is_function else name
    refusal = f"TransformedTargetRegressor passes {reading.name}'s predictions through {name}"
    return replace(reading, core=None, refusal=refusal)


def _unscaled(transformer: Any, values: Floats) -> Floats:
    return np.asarray(transformer.inverse_transform(values), dtype=float)


def _fingerprint(reading: Reading) -> str:
    """Of the steps that do something."""
    steps = [step for _, step in reading.steps]
    return str(
        joblib.hash(
            [s for s in steps if not isinstance(s, NativeCategories) or s.values or s.coded]
        )
    )


def _ensemble(model: Any, kind: str) -> Reading:
    members, name = [read(each) for each in model.estimators_], type(model).__name__
    first, count = members[0], len(members)
    is_bagging = kind.startswith("Bagging")
    whole = Reading(name, steps=() if is_bagging else first.steps, labels=labels_of(model))
    whole = replace(whole, loses_spaces=first.loses_spaces and not is_bagging)

    cores = [member.core for member in members if member.core is not None]
    for member in members:
        if member.core is None:
            return whole.refused(f"holds a {member.name} that cannot be written exactly")
    if len({_fingerprint(each) for each in (whole, *members)}) > 1:
        return whole.refused("holds models that each prepare the columns in their own way")
    if getattr(model, "voting", "soft") == "hard":
        return whole.refused("counts votes")
    link = first.link if kind == "MultiOutputRegressor" else Link()
    if any(member.link != link for member in members):
        return whole.refused("joins its models' predictions after their links")

    if kind == "MultiOutputRegressor":
        matrices = list(np.eye(count)[:, None])
    elif kind == "BaggingClassifier":  # a member may not have seen every class
        matrices = [np.eye(model.n_classes_)[each.classes_] / count for each in model.estimators_]
    else:
        weights = np.array(getattr(model, "_weights_not_none", None) or [1.0] * count)
        matrices = [np.eye(n_scores(cores[0])) * weight for weight in weights / weights.sum()]
    cores = [mapped(*each) for each in zip(cores, matrices, strict=True)]
    if is_bagging:
        pairs = zip(cores, model.estimators_features_, strict=True)
        cores = [moved(core, columns, model.n_features_in_) for core, columns in pairs]
    if (core := summed(cores)) is None:
        return whole.refused("holds models of different kinds")
    is_alike = all(member.sparse_is_missing == first.sparse_is_missing for member in members)
    sparse_is_missing = first.sparse_is_missing if is_alike else None
    return replace(whole, core=core, link=link, sparse_is_missing=sparse_is_missing)
