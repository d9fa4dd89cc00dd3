"""Small fitted models of every kind that is read exactly.

`ZOO[name]()` gives (model, X, y), and `names()` gives the names with their skip marks. X is always
a DataFrame. Its labels are 0, 1, ... if the model was fitted on an array.
"""

import warnings
from functools import cache
from importlib import import_module
from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble, linear_model, svm, tree
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.multioutput import MultiOutputRegressor
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import (
    FunctionTransformer,
    MaxAbsScaler,
    MinMaxScaler,
    OneHotEncoder,
    OrdinalEncoder,
    PolynomialFeatures,
    RobustScaler,
    StandardScaler,
    TargetEncoder,
)

from tests.support import needs

NUMBERS, CATEGORIES = ["dose", "heat", "age"], ["site", "line"]
ZOO, PACKAGES = {}, {}


def needs_package(name):
    return needs(find_spec(name), name)


def names(chosen=None):
    return [
        pytest.param(name, marks=[needs_package(each) for each in PACKAGES[name]])
        for name in chosen or ZOO
    ]


def data(columns="numbers", target="number", gaps=False):
    """`columns` is "numbers", "array", "text", "categorical", or "codes", an array with those."""
    random, n = np.random.default_rng(0), 240
    site, line = random.integers(5, size=n), random.integers(3, size=n)
    X = pd.DataFrame(
        {
            "dose": random.uniform(-2, 2, n),
            "site": np.array(["east", "north", "south", "west", "centre"])[site],
            "heat": random.normal(1, 2, n),
            "line": 10 * line + 10,
            "age": random.integers(-2, 5, n).astype(float),
        }
    )
    y = X.dose * (1 + (site % 2)) + np.abs(X.heat) - 2 * (X.age == 0) + X.age / 3
    y = (y + np.array([1, -1, 2, 0, -2])[site] * (line - 0.5) + random.normal(0, 0.2, n)).to_numpy()
    if gaps:
        X.loc[(y > 2) & (random.random(n) < 0.3), "heat"] = np.nan
        X.loc[random.random(n) < 0.1, "age"] = np.nan
    if columns == "categorical":
        X = X.astype({"site": "category", "line": "int32"}).astype({"line": "category"})
    elif columns == "codes":
        X = X.assign(site=site, line=line).astype(float)
    elif columns != "text":
        X = X[NUMBERS]
    if columns in ("array", "codes"):
        X = X.set_axis(range(X.shape[1]), axis=1)
    thirds = np.digitize(y, np.quantile(y, [1 / 3, 2 / 3]))
    targets = {
        "number": y,
        "positive": np.exp(y / 4),
        "share": 1 / (1 + np.exp(-y)),
        "pair": np.c_[y, 10 - y**2 / 5],
        "binary": (y > np.median(y)).astype(int),
        "three": thirds,
        "words": np.array(["low", "middle", "high"])[thirds],
    }
    return X, targets[target]


def add(name, fit, columns="numbers", target="number", gaps=False, packages=()):
    """`fit` is an estimator, or a function from X and y to a fitted model."""

    @cache
    def fitted():
        X, y = data(columns, target, gaps)
        given = X.to_numpy() if columns in ("array", "codes") else X
        with warnings.catch_warnings(action="ignore"):  # few iterations do not converge
            return getattr(fit, "fit", fit)(given, y), X, y

    ZOO[name], PACKAGES[name] = fitted, packages


def prepared(model, encoder=None, scaler=None, sparse=False):
    parts = [
        ("categories", encoder or OneHotEncoder(), CATEGORIES),
        ("numbers", scaler or StandardScaler(), NUMBERS),
    ]
    return make_pipeline(ColumnTransformer(parts, sparse_threshold=float(sparse)), model)


def seeded(kind, **settings):
    return kind(random_state=0, **settings)


def forest(kind=ensemble.RandomForestRegressor):
    return seeded(kind, n_estimators=4, max_depth=4)


def boosting(kind=ensemble.GradientBoostingRegressor, **settings):
    return seeded(kind, n_estimators=6, learning_rate=0.4, **settings)


def histogram(kind=ensemble.HistGradientBoostingRegressor, **settings):
    return seeded(
        kind, max_iter=6, max_leaf_nodes=8, min_samples_leaf=5, learning_rate=0.4, **settings
    )


def network(kind=MLPRegressor, **settings):
    return seeded(kind, hidden_layer_sizes=(6, 4), solver="lbfgs", max_iter=30, **settings)


for each in (
    "LinearRegression", "Ridge", "RidgeCV", "LassoCV", "ElasticNetCV", "HuberRegressor",
    "BayesianRidge", "ARDRegression",
):  # fmt: skip
    add(each, getattr(linear_model, each)())
add("lasso, array", linear_model.Lasso(0.1), "array")
add("ridge, two outputs", linear_model.Ridge(), target="pair")
add("quantile", linear_model.QuantileRegressor(alpha=0))
add("sgd", seeded(linear_model.SGDRegressor))
add("ransac", seeded(linear_model.RANSACRegressor))
add("poisson", linear_model.PoissonRegressor(), target="positive")
add("gamma", linear_model.GammaRegressor(), target="positive")
add("tweedie, identity", linear_model.TweedieRegressor(power=0))
add("pls", PLSRegression(2), target="pair")
add("linear svr", seeded(svm.LinearSVR))
add("svr", svm.SVR(kernel="linear"))
add("logistic", linear_model.LogisticRegression(), target="binary")
add("logistic, words", linear_model.LogisticRegression(), target="words")
add("lda", LinearDiscriminantAnalysis(), target="binary")
add("lda, three", LinearDiscriminantAnalysis(), target="three")
add("ridge classifier", linear_model.RidgeClassifier(), target="binary")
add("sgd, log loss", seeded(linear_model.SGDClassifier, loss="log_loss"), target="binary")
add("sgd, three", seeded(linear_model.SGDClassifier, loss="log_loss"), target="three")
add("linear svc", svm.LinearSVC(), target="words")
add("svc", svm.SVC(kernel="linear"), target="binary")

add("tree", seeded(tree.DecisionTreeRegressor, max_depth=5), gaps=True)
add("tree, words", seeded(tree.DecisionTreeClassifier, max_depth=4), target="words")
add("forest", forest(), "array", gaps=True)
add("forest, two outputs", forest(), target="pair")
add("forest, binary", forest(ensemble.RandomForestClassifier), target="binary")
add("extra trees", forest(ensemble.ExtraTreesRegressor), gaps=True)
add("boosting", boosting())
add("boosting, quantile", boosting(loss="quantile"))
add("boosting, from zero", boosting(init="zero", loss="huber"))
add("boosting, binary", boosting(ensemble.GradientBoostingClassifier), target="binary")
add("boosting, three", boosting(ensemble.GradientBoostingClassifier), target="three")
add(
    "boosting, exponential",
    boosting(ensemble.GradientBoostingClassifier, loss="exponential"),
    target="binary",
)
add("histogram", histogram(), "categorical", gaps=True)
add("histogram, codes", histogram(categorical_features=[1, 3], loss="gamma"), "codes", "positive")
add("histogram, binary", histogram(ensemble.HistGradientBoostingClassifier), target="binary")
add("histogram, words", histogram(ensemble.HistGradientBoostingClassifier), "categorical", "words")
add(
    "bagging", seeded(ensemble.BaggingRegressor, estimator=forest(), n_estimators=2, max_features=2)
)
add(
    "bagging, words",
    seeded(ensemble.BaggingClassifier, n_estimators=4, max_samples=5),
    target="words",
)
add("voting", ensemble.VotingRegressor([("a", forest()), ("b", histogram())], weights=[1, 3]))

add("network", network())
add("network, two outputs", network(), "array", "pair")
add("network, identity", network(activation="identity"))
add("network, binary", network(MLPClassifier), target="binary")
add("network, words", network(MLPClassifier), target="words")

add("outputs, boosting", MultiOutputRegressor(boosting()), target="pair")
add("outputs, pipelines", MultiOutputRegressor(prepared(network())), "text", "pair")
add(
    "target, scaled",
    TransformedTargetRegressor(network(), transformer=MinMaxScaler()),
    target="pair",
)
add(
    "target, log",
    TransformedTargetRegressor(prepared(boosting()), func=np.log, inverse_func=np.exp),
    "text",
    "positive",
)
add("search", GridSearchCV(prepared(linear_model.Ridge()), {"ridge__alpha": [1, 9]}, cv=2), "text")
add("frozen", lambda X, y: FrozenEstimator(forest().fit(X, y)))

add("one-hot, linear", prepared(linear_model.Ridge(), OneHotEncoder(drop="first")), "text")
add("one-hot, sparse", prepared(linear_model.LogisticRegression(), sparse=True), "text", "binary")
add("one-hot, network", prepared(network(), scaler=RobustScaler()), "text")
add("ordinal, forest", prepared(forest(), OrdinalEncoder(), "passthrough"), "text", gaps=True)
add(
    "ordinal, histogram", prepared(histogram(categorical_features=[0, 1]), OrdinalEncoder()), "text"
)
add("target encoder", prepared(boosting(), TargetEncoder(target_type="continuous")), "text")
add("pca, forest", make_pipeline(StandardScaler(), PCA(2, whiten=True), forest()), "array")
add(
    "imputer",
    prepared(
        linear_model.Ridge(),
        scaler=make_pipeline(SimpleImputer(add_indicator=True), MaxAbsScaler()),
    ),
    "text",
    gaps=True,
)
add(
    "union",
    make_pipeline(
        "passthrough",
        make_union(TruncatedSVD(1), SelectKBest(f_regression, k=2), FunctionTransformer()),
        network(),
    ),
)
add(
    "polynomial in some",
    make_pipeline(
        ColumnTransformer(
            [
                ("poly", PolynomialFeatures(), ["heat", "age"]),
                ("site", OneHotEncoder(), ["site"]),
                ("dose", "passthrough", ["dose"]),
            ],
            sparse_threshold=0,
        ),
        linear_model.Ridge(),
    ),
    "text",
)

DEFAULTS = {
    "lightgbm": {
        "n_estimators": 6,
        "num_leaves": 8,
        "learning_rate": 0.4,
        "min_child_samples": 5,
        "min_data_per_group": 5,
        "n_jobs": 1,
        "verbose": -1,
    },
    "xgboost": {"n_estimators": 6, "max_depth": 3, "enable_categorical": True, "n_jobs": 1},
    "catboost": {
        "iterations": 8,
        "depth": 3,
        "learning_rate": 0.4,
        "thread_count": 1,
        "verbose": 0,
        "allow_writing_files": False,
    },
}


def booster(package, kind, **settings):
    return getattr(import_module(package), kind)(**DEFAULTS[package] | settings)


def add_booster(name, kind, columns="numbers", target="number", gaps=True, fit=None, **settings):
    """`fit` takes the unfitted model, X and y."""
    package = name.partition(",")[0]

    def fitted(X, y):
        model = booster(package, kind, **settings)
        return fit(model, X, y) if fit else model.fit(X, y)

    add(name, fitted, columns, target, gaps, [package])


def stopped(model, X, y, **settings):
    """The held-out targets are shrunk, so that the first trees are the best."""
    return model.fit(X, y, eval_set=[(X, (y + y.mean()) / 2)], **settings)


def stopped_quietly(model, X, y):
    return stopped(model, X, y, verbose=False)


def native(model, X, y):
    model.fit(X, y)
    return model.booster_ if hasattr(model, "booster_") else model.get_booster()


def on_sparse(model, X, y):
    return prepared(model, scaler="passthrough", sparse=True).fit(X, y)


add_booster("lightgbm", "LGBMRegressor")
add_booster("lightgbm, no gaps", "LGBMRegressor", "array", gaps=False)
add_booster("lightgbm, categories", "LGBMRegressor", "categorical", max_cat_to_onehot=3)
add_booster(
    "lightgbm, codes",
    "LGBMRegressor",
    "codes",
    fit=lambda m, X, y: m.fit(X, y, categorical_feature=[1, 3]),
)
add_booster("lightgbm, zero as missing", "LGBMRegressor", zero_as_missing=True)
add_booster("lightgbm, tweedie", "LGBMRegressor", target="positive", objective="tweedie")
add_booster("lightgbm, shares", "LGBMRegressor", target="share", objective="cross_entropy")
add_booster("lightgbm, dart", "LGBMRegressor", boosting_type="dart", drop_rate=0.5, skip_drop=0)
add_booster(
    "lightgbm, rf",
    "LGBMClassifier",
    target="words",
    boosting_type="rf",
    subsample=0.7,
    subsample_freq=1,
)
add_booster("lightgbm, stopped", "LGBMRegressor", fit=stopped, early_stopping_round=2)
add_booster("lightgbm, binary", "LGBMClassifier", target="binary", sigmoid=0.7)
add_booster("lightgbm, one against all", "LGBMClassifier", target="three", objective="ovr")
add_booster("lightgbm, native", "LGBMRegressor", "categorical", fit=native)
add_booster("lightgbm, native binary", "LGBMClassifier", "array", "binary", fit=native)
add_booster("lightgbm, sparse", "LGBMRegressor", "text", fit=on_sparse)

add_booster("xgboost", "XGBRegressor")
add_booster("xgboost, categories", "XGBRegressor", "categorical")
add_booster("xgboost, codes", "XGBRegressor", "codes", feature_types=list("qcqcq"))
add_booster("xgboost, zero as missing", "XGBRegressor", "array", gaps=False, missing=0)
add_booster("xgboost, poisson", "XGBRegressor", target="positive", objective="count:poisson")
add_booster(
    "xgboost, quantiles", "XGBRegressor", objective="reg:quantileerror", quantile_alpha=[0.2, 0.8]
)
add_booster("xgboost, dart", "XGBRegressor", booster="dart", rate_drop=0.5)
add_booster("xgboost, rf", "XGBRFRegressor")
add_booster("xgboost, stopped", "XGBRegressor", fit=stopped_quietly, early_stopping_rounds=2)
add_booster("xgboost, two outputs", "XGBRegressor", target="pair")
add_booster(
    "xgboost, vector leaves", "XGBRegressor", target="pair", multi_strategy="multi_output_tree"
)
add_booster("xgboost, binary", "XGBClassifier", target="binary", base_score=0.3)
add_booster("xgboost, hinge", "XGBClassifier", target="binary", objective="binary:hinge")
add_booster(
    "xgboost, three",
    "XGBClassifier",
    "categorical",
    "three",
    fit=lambda m, X, y: m.fit(X, y, sample_weight=1 + y),
)
add_booster("xgboost, native", "XGBRegressor", "categorical", fit=native)
add_booster(
    "xgboost, native three",
    "XGBClassifier",
    "array",
    "three",
    fit=native,
    objective="multi:softmax",
)
add_booster("xgboost, sparse", "XGBRegressor", "text", fit=on_sparse)

add_booster("catboost", "CatBoostRegressor")
add_booster("catboost, gaps as greatest", "CatBoostRegressor", "array", nan_mode="Max")
add_booster(
    "catboost, one-hot", "CatBoostRegressor", "text", cat_features=CATEGORIES, one_hot_max_size=9
)
add_booster(
    "catboost, ctr",
    "CatBoostRegressor",
    "text",
    cat_features=CATEGORIES,
    max_ctr_complexity=3,
    iterations=20,
    depth=4,
)
add_booster(
    "catboost, depthwise",
    "CatBoostRegressor",
    "categorical",
    cat_features=CATEGORIES,
    grow_policy="Depthwise",
)
add_booster(
    "catboost, unused category",
    "CatBoostRegressor",
    "text",
    cat_features=CATEGORIES,
    ignored_features=CATEGORIES,
)
add_booster("catboost, poisson", "CatBoostRegressor", target="positive", loss_function="Poisson")
add_booster("catboost, two outputs", "CatBoostRegressor", target="pair", loss_function="MultiRMSE")
add_booster("catboost, stopped", "CatBoostRegressor", fit=stopped, early_stopping_rounds=2)
add_booster("catboost, binary", "CatBoostClassifier", target="binary")
add_booster(
    "catboost, words",
    "CatBoostClassifier",
    "text",
    "words",
    cat_features=CATEGORIES,
    one_hot_max_size=3,
    max_ctr_complexity=3,
)
add(
    "catboost, native",
    lambda X, y: (
        import_module("catboost")
        .CatBoost(DEFAULTS["catboost"] | {"loss_function": "Logloss"})
        .fit(X, y)
    ),
    target="binary",
    packages=["catboost"],
)


def exported(model):
    def fitted(X, y):
        from skl2onnx import to_onnx

        return to_onnx(model.fit(X, y), X[:1].astype(np.float32))

    return fitted


def onnx_model(nodes, constants, shape=(None, 3), outputs=("y",)):
    """Each node is (operator, inputs, output) or has its attributes too. The input is "x"."""
    from onnx import TensorProto, helper, numpy_helper

    graph = helper.make_graph(
        [
            helper.make_node(kind, inputs, [output], **dict(*more))
            for kind, inputs, output, *more in nodes
        ],
        "network",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, shape)],
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs],
        [numpy_helper.from_array(np.float32(value), name) for name, value in constants.items()],
    )
    return helper.make_model(graph)


def as_torch_exports(X, y):
    random = np.random.default_rng(0)
    sizes = {
        "mean": 3,
        "scale": 3,
        "w1": (5, 3),
        "b1": 5,
        "g": 5,
        "b": 5,
        "m": 5,
        "w2": (2, 5),
        "b2": 2,
    }
    constants = {name: random.normal(size=size) for name, size in sizes.items()}
    nodes = [
        ("Flatten", ["x"], "flat"),
        ("Sub", ["flat", "mean"], "centred"),
        ("Div", ["centred", "scale"], "scaled"),
        ("Gemm", ["scaled", "w1", "b1"], "first", {"transB": 1, "alpha": 0.5, "beta": 2.0}),
        ("BatchNormalization", ["first", "g", "b", "m", "v"], "normal", {"epsilon": 0.01}),
        ("Relu", ["normal"], "hidden"),
        ("Transpose", ["w2"], "w2t"),
        ("MatMul", ["hidden", "w2t"], "second"),
        ("Sub", ["b2", "second"], "turned"),
        ("Constant", [], "three", {"value_float": 3.0}),
        ("Mul", ["three", "turned"], "y"),
    ]
    return onnx_model(nodes, constants | {"v": random.uniform(1, 2, 5)})


add("onnx, layers", as_torch_exports, "array", "pair", packages=["onnx"])
add(
    "onnx, scaled",
    exported(make_pipeline(StandardScaler(), network())),
    "array",
    packages=["skl2onnx"],
)
add("onnx, binary", exported(network(MLPClassifier)), "array", "binary", packages=["skl2onnx"])
add("onnx, words", exported(network(MLPClassifier)), "array", "words", packages=["skl2onnx"])
