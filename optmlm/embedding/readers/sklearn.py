"""scikit-learn's linear models, trees and networks."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from optmlm._utils.arrays import Floats
from optmlm.embedding.readers.cores import TreeBuilder, joined, last_double, linear
from optmlm.embedding.readers.plain import Link, Network, Trees
from optmlm.embedding.readers.reading import (
    NativeCategories,
    Reading,
    dense,
    labels_of,
    origin,
    several_outputs,
)

LINKS = {
    "IdentityLink": Link(),
    "LogLink": Link("exp"),
    "LogitLink": Link("logistic"),
    "HalfLogitLink": Link("logistic", 2.0),
    "MultinomialLogit": Link("softmax"),
}


def read(model: Any) -> Reading:
    module, kind = origin(model)
    reading = Reading(type(model).__name__, labels=labels_of(model))
    binarizer = getattr(model, "_label_binarizer", getattr(model, "label_binarizer_", None))
    if getattr(binarizer, "y_type_", "").startswith("multilabel"):
        raise several_outputs(reading.name)
    if module.startswith("sklearn.svm"):
        return _support_vectors(model, reading)
    is_linear = module.startswith("sklearn.linear_model") or kind == "LinearDiscriminantAnalysis"
    if is_linear and hasattr(model, "coef_") and hasattr(model, "intercept_"):
        core = linear(dense(model.coef_), model.intercept_)
        return replace(reading, core=core, link=_linear_link(model, kind))
    if kind in ("PLSRegression", "PLSCanonical", "CCA"):
        return replace(
            reading, core=linear(model.coef_, model.intercept_ - model.coef_ @ model._x_mean)
        )
    if module.startswith(("sklearn.tree", "sklearn.ensemble._forest")):
        members = getattr(model, "estimators_", [model])
        return replace(reading, core=joined([_tree(each, 1 / len(members)) for each in members]))
    if kind.startswith("GradientBoosting"):
        return _boosting(model, reading)
    if kind.startswith("HistGradientBoosting"):
        return _histogram_boosting(model, reading)
    if kind in ("MLPRegressor", "MLPClassifier"):
        return _network(model, reading)
    return reading


def _linear_link(model: Any, kind: str) -> Link:
    if not is_classifier(model):
        return _link_of(model._base_loss) if hasattr(model, "_base_loss") else Link()
    is_binary, scheme = len(model.classes_) == 2, getattr(model, "multi_class", None)
    if kind.startswith("LogisticRegression") or kind == "LinearDiscriminantAnalysis":
        if is_binary:
            return Link("logistic", 2.0 if scheme == "multinomial" else 1.0)
        return Link("none" if scheme == "ovr" or model.solver == "liblinear" else "softmax")
    return Link("logistic" if is_binary and getattr(model, "loss", "") == "log_loss" else "none")


def _link_of(loss: Any) -> Link:
    return LINKS[type(loss.link).__name__]


def _support_vectors(model: Any, reading: Reading) -> Reading:
    kernel = getattr(model, "kernel", "linear")
    if kernel != "linear":
        return reading.refused(f"has the kernel {kernel!r}")
    if hasattr(model, "kernel") and len(getattr(model, "classes_", ())) > 2:
        return reading.refused("takes a vote among pairs of classes")
    if origin(model)[1] == "OneClassSVM":
        return reading
    link = Link("none" if is_classifier(model) else "identity")
    return replace(reading, core=linear(dense(model.coef_), model.intercept_), link=link)


def _tree(model: Any, weights: float | Floats) -> Trees:
    tree = model.tree_
    return Trees(
        roots=np.array([0]),
        feature=np.where(tree.children_left < 0, -1, tree.feature),
        threshold=last_double(tree.threshold),
        subset=np.full(tree.node_count, -1),
        subsets=np.zeros((0, 1), dtype=bool),
        missing_left=tree.missing_go_to_left.astype(bool),
        left=tree.children_left,
        right=tree.children_right,
        values=(values := tree.value.reshape(tree.node_count, -1) * weights),
        base=np.zeros(values.shape[1]),
    )


def _boosting(model: Any, reading: Reading) -> Reading:
    start = model.init_
    is_constant = origin(start)[0] == "sklearn.dummy" and start.strategy != "stratified"
    if start != "zero" and not is_constant:
        return reading.refused(f"starts from a {type(start).__name__}")
    weights = model.learning_rate * np.eye(model.estimators_.shape[1])
    trees = joined([_tree(each, weights[k]) for (_, k), each in np.ndenumerate(model.estimators_)])
    base = model._raw_predict_init(np.zeros((1, model.n_features_in_)))[0]
    return replace(reading, core=replace(trees, base=base), link=_link_of(model._loss))


def _histogram_boosting(model: Any, reading: Reading) -> Reading:
    width, built = model.n_features_in_, TreeBuilder()
    columns = np.arange(width)
    if model.is_categorical_ is not None:  # the model moves these columns to the front
        columns = np.argsort(~model.is_categorical_, kind="stable")
        encoder = model._preprocessor.named_transformers_["encoder"]
        known = [tuple(v for v in values.tolist() if v == v) for values in encoder.categories_]
        step = NativeCategories(width, dict(zip(columns.tolist(), known, strict=False)))
        reading = replace(reading, steps=((reading.name, step),))

    def add(tree: Any, score: Floats, at: int = 0) -> int:
        node = tree.nodes[at]
        if node["is_leaf"]:
            return built.leaf(node["value"] * score)
        j, missing_left = columns[node["feature_idx"]], bool(node["missing_go_to_left"])
        children = add(tree, score, node["left"]), add(tree, score, node["right"])
        if not node["is_categorical"]:
            return built.split(j, node["num_threshold"], missing_left, *children)
        words = tree.raw_left_cat_bitsets[node["bitset_idx"]]
        codes = np.flatnonzero(words[:, None] >> np.arange(32) & 1).tolist()
        return built.among(j, codes, True, missing_left, *children)

    scores = np.eye(model.n_trees_per_iteration_)
    roots = [add(*each) for stage in model._predictors for each in zip(stage, scores, strict=True)]
    core = built.trees(roots, model._baseline_prediction.ravel())
    return replace(reading, core=core, link=_link_of(model._loss))


def _network(model: Any, reading: Reading) -> Reading:
    weights = [np.array(each, dtype=float) for each in model.coefs_]
    biases = [np.array(each, dtype=float) for each in model.intercepts_]
    if model.activation == "identity":
        while len(weights) > 1:
            last, shift = weights.pop(), biases.pop()
            weights[-1], biases[-1] = weights[-1] @ last, biases[-1] @ last + shift
    elif model.activation != "relu" and len(weights) > 1:
        return reading.refused(f"has the activation {model.activation!r}")
    return replace(reading, core=Network(weights, biases), link=Link(model.out_activation_))
