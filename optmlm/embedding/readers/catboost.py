"""CatBoost's models.

A split on categories compares hashes, or a statistic of the target (a CTR). Each such split
becomes a 0/1 feature, which CatBoost itself computes, as the leaf of a tree with that one split.
A CTR may also depend on which side of some thresholds the numbers lie. The tree then branches on
those first, and each branch has its own feature, computed with the numbers held on its side.
"""

import json
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import catboost
import numpy as np
import pandas as pd

from optmlm._utils.arrays import Floats
from optmlm.embedding.readers.cores import TreeBuilder, last_double
from optmlm.embedding.readers.plain import Link
from optmlm.embedding.readers.reading import (
    NativeCategories,
    Reading,
    dense,
    named,
    several_outputs,
)

Json = dict[str, Any]
Box = dict[int, tuple[float, float]]
"""For some columns, the values above the first number and up to the second."""
ANYWHERE = (-np.inf, np.inf)


def read(model: Any) -> Reading:
    name, width = type(model).__name__, len(model.feature_names_)
    categories = dict.fromkeys(model.get_cat_feature_indices(), ())
    given = (*model.get_text_feature_indices(), *model.get_embedding_feature_indices())
    steps = ((name, NativeCategories(width, {}, categories, given=given)),)
    reading = Reading(name, labels=named(model.feature_names_), steps=steps)
    loss = str(model.get_all_params().get("loss_function")).partition(":")[0]
    if loss in ("MultiLogloss", "MultiCrossEntropy"):
        raise several_outputs(name)

    link, answer = Link(), "RawFormulaVal"
    if isinstance(model, catboost.CatBoostRegressor):
        answer = model._get_default_prediction_type()
        link = Link("exp" if answer == "Exponent" else "identity")
    elif len(model.classes_) or isinstance(model, catboost.CatBoostClassifier):
        link = Link("softmax" if loss == "MultiClass" else "logistic")
        if not (len(model.classes_) and hasattr(model, "predict_proba")):
            predict = partial(model.predict, prediction_type="Probability")
            reading = replace(reading, predict=predict, classes=model.classes_.tolist() or [0, 1])
        if float(dict(model.get_metadata()).get("binclass_probability_threshold", 0.5)) != 0.5:
            return reading.refused("has a threshold of probability other than 0.5")
    if answer not in ("RawFormulaVal", "Exponent"):
        return reading.refused(f"has the loss {loss!r}")
    if given:
        return reading.refused("has text or embedding features")

    with TemporaryDirectory() as folder:
        path = Path(folder) / "model.json"
        model.save_model(str(path), format="json")
        saved = json.loads(path.read_bytes())
        forest = _Forest(saved, width)
        if categories:
            steps = ((name, forest.step(categories, path)),)
    return replace(reading, core=forest.trees, link=link, steps=steps)


@dataclass(frozen=True)
class CategorySplits(NativeCategories):
    """Keeps the numbers, and appends a 0/1 feature for each split on categories."""

    stumps: Any = None
    """A model with a tree for each appended feature, group by group."""
    groups: list[tuple[Floats, list[int]]] = field(default_factory=list)
    """Numbers to hold, and the appended features for which they lie on the right sides."""
    columns: list[list[int]] = field(default_factory=list)

    def combinations(self) -> list[list[int]]:
        return self.columns

    def transform(self, table: Any) -> Floats:
        table, width = pd.DataFrame(table), self.n_features_in_
        categories, numbers = list(self.coded), [j for j in range(width) if j not in self.coded]
        cells = table.iloc[:, categories].astype(object).set_axis(categories, axis=1)
        rows = cells.groupby(categories, sort=False, dropna=False).ngroup().to_numpy()
        distinct = cells.to_numpy()[np.unique(rows, return_index=True)[1]]

        features, start = np.zeros((len(distinct), width + len(self.columns))), 0
        asked = np.empty((len(distinct), width), dtype=object)
        for held, own in self.groups:
            asked[:], asked[:, categories] = held, distinct
            pool = catboost.Pool(asked.copy(), cat_features=categories, thread_count=1)
            leaves = self.stumps.calc_leaf_indexes(pool, start, start + len(own), thread_count=1)
            features[:, width + np.array(own)], start = leaves, start + len(own)
        features = features[rows]
        features[:, numbers] = dense(table.iloc[:, numbers])
        return features


class _Forest:
    def __init__(self, saved: Json, width: int) -> None:
        self.saved, self.width, self.built = saved, width, TreeBuilder()
        info = saved["features_info"]
        self.numbers = {each["feature_index"]: each for each in info.get("float_features", [])}
        self.categories = {c["feature_index"]: c for c in info.get("categorical_features", [])}
        # Splits are numbered through the numbers' borders, then one-hot values, then CTRs.
        self.elements: list[list[Json]] = [
            *([] for each in self.numbers.values() for _ in each.get("borders") or ()),
            *(
                [{"cat_feature_index": k}]
                for k, c in self.categories.items()
                for _ in c.get("values", ())
            ),
            *(ctr["elements"] for ctr in info.get("ctrs", []) for _ in ctr["borders"]),
        ]
        self.features: dict[Any, tuple[int, Json, Box]] = {}
        self.thresholds: dict[float, float] = {}
        self.scale, bias = saved["scale_and_bias"]
        nested = saved.get("trees") or [_nested(tree) for tree in saved["oblivious_trees"]]
        self.trees = self.built.trees([self._add(tree, {}) for tree in nested], bias)

    def _add(self, node: Json, box: Box) -> int:
        if "split" not in node:
            return self.built.leaf(self.scale * np.array(node["value"]))
        split, sides = node["split"], (node["left"], node["right"])
        if split["split_type"] == "FloatFeature":
            return self._on_number(split, box, *sides)
        own: Box = {}
        for element in self.elements[split["split_index"]]:
            if "float_feature_index" in element:
                j, border = self._border(element)
                low, high = box.get(j, ANYWHERE)
                if low < border < high:
                    return self._on_number(element, box, node, node)
                own = _meet(own, {j: (-np.inf, border) if high <= border else (border, np.inf)})
        key = split["split_index"], tuple(own.items())
        feature, *_ = self.features.setdefault(key, (len(self.features), split, own))
        children = [self._add(side, box) for side in sides]
        return self.built.split(self.width + feature, 0.5, True, *children)

    def _border(self, split: Json) -> tuple[int, float]:
        return self.numbers[split["float_feature_index"]]["flat_feature_index"], split["border"]

    def _on_number(self, split: Json, box: Box, left: Json, right: Json) -> int:
        j, border = self._border(split)
        low, high = box.get(j, ANYWHERE)
        if not low < border < high:
            return self._add(left if high <= border else right, box)
        if border not in self.thresholds:
            self.thresholds[border] = float(last_double(np.float32(border)))
        missing_left = self.numbers[split["float_feature_index"]]["nan_value_treatment"] != "AsTrue"
        children = (
            self._add(left, box | {j: (low, border)}),
            self._add(right, box | {j: (border, high)}),
        )
        return self.built.split(j, self.thresholds[border], missing_left, *children)

    def step(self, categories: dict[int, tuple[Any, ...]], path: Path) -> CategorySplits:
        """Features whose boxes meet are computed together, at a point that is in them all."""
        features = list(self.features.values())
        boxes: list[Box] = []
        members: list[list[int]] = []
        for feature, _, own in features:
            k = next((k for k, box in enumerate(boxes) if _overlap(box, own)), len(boxes))
            if k == len(boxes):
                boxes, members = [*boxes, {}], [*members, []]
            boxes[k] = _meet(boxes[k], own)
            members[k].append(feature)
        held = [np.array([box.get(j, ANYWHERE)[1] for j in range(self.width)]) for box in boxes]

        stump = {"leaf_values": [0, 1], "leaf_weights": [1, 1]}
        trees = [stump | {"splits": [features[k][1]]} for own in members for k in own]
        kept = {key: self.saved[key] for key in ("features_info", "ctr_data") if key in self.saved}
        path.write_text(json.dumps(kept | {"oblivious_trees": trees, "model_info": {}}), "utf-8")
        stumps = catboost.CatBoost().load_model(str(path), format="json") if trees else None
        columns = [self._categories_of(split) for _, split, _ in features]
        groups = list(zip(held, members, strict=True))
        return CategorySplits(
            self.width, {}, categories, stumps=stumps, groups=groups, columns=columns
        )

    def _categories_of(self, split: Json) -> list[int]:
        indices = [each.get("cat_feature_index") for each in self.elements[split["split_index"]]]
        return [self.categories[k]["flat_feature_index"] for k in indices if k is not None]


def _nested(tree: Json) -> Json:
    """A symmetric tree, in which the k-th split gives the k-th bit of a leaf's number."""
    splits = tree.get("splits") or []
    nodes = [{"value": each} for each in np.reshape(tree["leaf_values"], (2 ** len(splits), -1))]
    for split in reversed(splits):
        pairs = zip(nodes[: len(nodes) // 2], nodes[len(nodes) // 2 :], strict=True)
        nodes = [{"split": split, "left": left, "right": right} for left, right in pairs]
    return nodes[0]


def _meet(box: Box, other: Box) -> Box:
    ends = {j: (box.get(j, ANYWHERE), own) for j, own in other.items()}
    return box | {j: (max(a[0], b[0]), min(a[1], b[1])) for j, (a, b) in ends.items()}


def _overlap(box: Box, other: Box) -> bool:
    return all(
        j not in box or (box[j][0] < high and low < box[j][1]) for j, (low, high) in other.items()
    )
