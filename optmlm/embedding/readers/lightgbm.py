"""LightGBM's boosters, and their scikit-learn wrappers."""

from dataclasses import replace
from itertools import combinations, islice
from typing import Any

import numpy as np

from optmlm.embedding.readers.cores import TreeBuilder, with_missing
from optmlm.embedding.readers.plain import Link, Trees
from optmlm.embedding.readers.reading import NativeCategories, Reading, named, origin

ZERO = float(np.float32(1e-35))
"""LightGBM takes anything of this size or less for zero."""
BELOW_ZERO = float(np.nextafter(-ZERO, -1))
LINKS = {
    **dict.fromkeys(["regression", "regression_l1", "huber", "fair", "quantile"], "identity"),
    **dict.fromkeys(["mape", "lambdarank", "rank_xendcg", "custom"], "identity"),
    **dict.fromkeys(["poisson", "gamma", "tweedie"], "exp"),
    **dict.fromkeys(["binary", "cross_entropy", "multiclassova"], "logistic"),
    "multiclass": "softmax",
}


def read(model: Any) -> Reading:
    is_native, name = origin(model)[1] == "Booster", type(model).__name__
    booster = model if is_native else getattr(model, "booster_", None)
    if booster is None:
        return Reading(name)
    dump = booster.dump_model()  # which ends at the best iteration, as predict does
    objective, *options = dump.get("objective", "custom").split()
    reading = Reading(name, labels=named(dump["feature_names"], "Column_"), loses_spaces=True)
    if is_native:
        is_classifier = objective in ("binary", "multiclass", "multiclassova")
        classes = list(range(max(dump["num_class"], 2))) if is_classifier else None
        reading = replace(reading, predict=booster.predict, classes=classes)

    categories = _categories(dump, booster.params)
    if categories is None:
        return reading.refused("has ordered categories, and does not tell in which columns")
    reading = replace(reading, steps=((name, categories),))
    if objective not in LINKS or "sqrt" in options:
        return reading.refused(f"has the objective {dump['objective']!r}")
    if any("leaf_coeff" in _first_leaf(tree["tree_structure"]) for tree in dump["tree_info"]):
        return reading.refused("has linear trees")
    factor = float(dict(option.split(":") for option in options).get("sigmoid", 1))
    link: Any = LINKS[objective]
    return replace(reading, core=_trees(dump), link=Link(link, factor))


def _first_leaf(node: dict[str, Any]) -> dict[str, Any]:
    return _first_leaf(node["left_child"]) if "left_child" in node else node


def _categories(dump: dict[str, Any], params: dict[str, Any]) -> NativeCategories | None:
    """LightGBM keeps the values of pandas' categorical columns in order, but not their places."""
    infos = [dump["feature_infos"].get(name, {}) for name in dump["feature_names"]]
    coded = {
        j: tuple(sorted(code for code in info["values"] if code >= 0))
        for j, info in enumerate(infos)
        if info.get("values")
    }
    lists = dump["pandas_categorical"] or []

    def may_hold(j: int, count: int) -> bool:
        ends = [infos[j].get(end, 0) for end in ("min_value", "max_value")]
        return all(end == int(end) and -1 <= end < count for end in ends)

    def fits(places: tuple[int, ...]) -> bool:
        return all(may_hold(j, len(values)) for j, values in zip(places, lists, strict=True))

    declared = params.get("categorical_column") or params.get("categorical_feature") or []
    places = tuple(sorted({*coded, *(j for j in declared if isinstance(j, int))}))
    if len(places) != len(lists) or not fits(places):
        most = max(map(len, lists), default=0)
        choices = combinations([j for j in range(len(infos)) if may_hold(j, most)], len(lists))
        tried = list(islice(choices, 10_000))
        fitting = list(filter(fits, tried))
        fitting = [each for each in fitting if set(places) <= set(each)] or fitting
        if len(fitting) != 1 or len(tried) == 10_000:
            return None
        places = fitting[0]
    values = dict(zip(places, map(tuple, lists), strict=True))
    return NativeCategories(len(infos), values, coded, categorical=True)


def _trees(dump: dict[str, Any]) -> Trees:
    built, count, missing_types = TreeBuilder(), dump["num_tree_per_iteration"], set()
    scores = np.eye(count) * (count / len(dump["tree_info"]) if dump["average_output"] else 1)

    def add(node: dict[str, Any], score: int) -> int:
        if "leaf_value" in node:
            return built.leaf(node["leaf_value"] * scores[score])
        j, threshold = node["split_feature"], node["threshold"]
        children = add(node["left_child"], score), add(node["right_child"], score)
        if node["decision_type"] == "==":
            codes = [int(code) for code in str(threshold).split("||")]
            return built.among(j, codes, True, False, *children)
        if abs(threshold) <= ZERO:
            threshold = BELOW_ZERO if threshold < 0 else ZERO
        missing_types.add(node["missing_type"])
        missing_left = threshold >= 0 if node["missing_type"] == "None" else node["default_left"]
        return built.split(j, threshold, missing_left, *children)

    roots = [add(tree["tree_structure"], k % count) for k, tree in enumerate(dump["tree_info"])]
    trees = built.trees(roots, np.zeros(count))
    return with_missing(trees, BELOW_ZERO, ZERO) if "Zero" in missing_types else trees
