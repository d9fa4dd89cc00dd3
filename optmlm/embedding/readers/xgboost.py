"""XGBoost's boosters, and their scikit-learn wrappers."""

import json
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import xgboost
from scipy.special import logit

from optmlm._utils.arrays import Floats
from optmlm.embedding.readers.cores import TreeBuilder, last_double, with_missing
from optmlm.embedding.readers.plain import Link, Trees
from optmlm.embedding.readers.reading import NativeCategories, Reading, named, several_outputs
from optmlm.errors import InputError

LINKS = {
    **dict.fromkeys(["reg:squarederror", "reg:squaredlogerror", "reg:absoluteerror"], Link()),
    **dict.fromkeys(["reg:pseudohubererror", "reg:quantileerror", "binary:logitraw"], Link()),
    **dict.fromkeys(["rank:ndcg", "rank:map", "rank:pairwise"], Link()),
    **dict.fromkeys(["count:poisson", "reg:gamma", "reg:tweedie"], Link("exp")),
    **dict.fromkeys(["survival:cox", "survival:aft"], Link("exp")),
    **dict.fromkeys(["binary:logistic", "reg:logistic"], Link("logistic")),
    **dict.fromkeys(["multi:softprob", "multi:softmax"], Link("softmax")),
    "binary:hinge": Link("none"),
}
NUMBER_TYPES = dict(enumerate(["f4", "f8", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"], 7))
"""Of a category's values, by XGBoost's number for each. It wants the same type back."""


def read(model: Any) -> Reading:
    is_native, name = isinstance(model, xgboost.Booster), type(model).__name__
    booster = model if is_native else model.get_booster()
    try:
        learner = json.loads(booster.save_raw("json"))["learner"]
    except xgboost.core.XGBoostError:
        raise InputError(f"This {name} is not trained. Train it or load a model first.") from None
    sizes, objective = learner["learner_model_param"], learner["objective"]["name"]
    count = max(int(sizes["num_class"]), int(sizes["num_target"]))
    is_classifier = objective.startswith(("binary:logistic", "binary:hinge", "multi:"))
    if int(sizes["num_target"]) > 1 and (
        is_classifier if is_native else hasattr(model, "classes_")
    ):
        raise several_outputs(name)

    width, boosting = int(sizes["num_feature"]), learner["gradient_booster"]
    forest = boosting.get("gbtree", boosting)["model"]
    categories = _categories(forest, learner, width)
    labels = named(learner["feature_names"]) or list(range(width))
    reading = Reading(name, labels=labels, steps=((name, categories),), sparse_is_missing=True)
    if is_native:
        predict = partial(_predict, booster, objective == "multi:softmax")
        classes = list(range(max(count, 2))) if is_classifier else None
        reading = replace(reading, predict=predict, classes=classes)
    if "trees" not in forest:
        return reading.refused(f"has the booster {boosting['name']!r}")
    if not all(categories.values.values()):
        return reading.refused(
            "has not kept its categories' values, which takes XGBoost 3.1 and names in ASCII"
        )
    if objective not in LINKS:
        return reading.refused(f"has the objective {objective!r}")

    link, base = LINKS[objective], _singles(json.loads(sizes["base_score"])) + np.zeros(count)
    base = np.log(base) if link.kind == "exp" else logit(base) if link.kind == "logistic" else base
    # Only a wrapper's predict ends at the best iteration.
    best = None if is_native else learner["attributes"].get("best_iteration")
    n_trees = len(forest["trees"]) if best is None else forest["iteration_indptr"][int(best) + 1]
    weights = _singles(boosting.get("weight_drop", forest.get("weight_drop", [1] * n_trees)))
    trees = _trees(forest, weights[:n_trees], base)
    if not np.isnan(code := np.float32(getattr(model, "missing", None))):
        trees = with_missing(trees, float(last_double(code, strict=True)), float(last_double(code)))
    return replace(reading, core=trees, link=link)


def _predict(booster: xgboost.Booster, gives_classes: bool, table: Any) -> Any:
    matrix = xgboost.DMatrix(table, enable_categorical=True, feature_types=booster.feature_types)
    answers = booster.predict(matrix, output_margin=gives_classes, validate_features=False)
    return Link("softmax")(answers) if gives_classes else answers


def _singles(values: Any) -> Floats:
    return np.array(values, dtype=np.float32).astype(float)


def _categories(forest: dict[str, Any], learner: dict[str, Any], width: int) -> NativeCategories:
    types = learner["feature_types"]
    coded: dict[int, tuple[Any, ...]] = {j: () for j, each in enumerate(types) if each == "c"}
    values = dict(coded) if learner["feature_names"] else {}
    for j, saved in enumerate(forest.get("cats", {}).get("enc", [])):
        if saved["values"] and "offsets" in saved:
            text = np.array(saved["values"]).astype(np.uint8).tobytes()
            ends = pairwise(saved["offsets"])  # XGBoost counts letters, and cuts off as many bytes
            values[j] = tuple(text[a:b].decode() for a, b in ends) if text.isascii() else ()
        elif saved["values"]:
            values[j] = tuple(np.array(saved["values"], dtype=NUMBER_TYPES[saved["type"]]))
    return NativeCategories(width, values, coded, categorical=True)


def _trees(forest: dict[str, Any], weights: Floats, base: Floats) -> Trees:
    built, scores = TreeBuilder(), np.eye(len(base))

    def add_tree(tree: dict[str, Any], score: int, weight: float) -> int:
        conditions, right = _singles(tree["split_conditions"]), tree["right_children"]
        thresholds = last_double(conditions, strict=True)
        if int(tree["tree_param"]["size_leaf_vector"]) <= 1:
            values = np.outer(conditions, scores[score])
        elif "leaf_weights" in tree:  # a leaf's right child is its row there
            values = (
                _singles(tree["leaf_weights"]).reshape(-1, len(base)).take(right, 0, mode="clip")
            )
        else:
            values = _singles(tree["base_weights"]).reshape(-1, len(base))
        spans = zip(tree["categories_segments"], tree["categories_sizes"], strict=True)
        codes = [tree["categories"][start : start + size] for start, size in spans]
        go_right = dict(zip(tree["categories_nodes"], codes, strict=True))

        def add(node: int) -> int:
            if tree["left_children"][node] < 0:
                return built.leaf(weight * values[node])
            j, missing_left = tree["split_indices"][node], tree["default_left"][node]
            children = add(tree["left_children"][node]), add(right[node])
            if node in go_right:
                return built.among(j, go_right[node], False, missing_left, *children)
            return built.split(j, thresholds[node], missing_left, *children)

        return add(0)

    roots = list(map(add_tree, forest["trees"], forest["tree_info"], weights))
    return built.trees(roots, base, strict=True)
