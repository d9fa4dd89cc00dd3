"""A model that has been read gives the answers of the library that made it."""

import copy
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from importlib import import_module
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, RegressorMixin, TransformerMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.ensemble import GradientBoostingRegressor, RandomForestClassifier, VotingRegressor
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    MinMaxScaler,
    OneHotEncoder,
    PolynomialFeatures,
    StandardScaler,
)
from sklearn.svm import SVC, SVR

from optmlm import MLMClassifier, MLMRegressor
from optmlm.embedding.features import Feature
from optmlm.embedding.readers import agrees, read_model
from optmlm.embedding.readers.cores import last_double
from optmlm.errors import InputError
from tests.embedding import zoo
from tests.embedding.zoo import ZOO, data, names, needs_package, prepared
from tests.support import DATA, needs_data

pytestmark = pytest.mark.filterwarnings("error:.*feature names")
KINDS = ("tree", "forest", "boost", "histogram", "bagging", "voting", "lightgbm")
SCALED = ("ordinal, histogram", "pca, forest")
TREES = [name for name in ZOO if any(kind in name for kind in KINDS) and name not in SCALED]
SITES = ("centre", "east", "north", "south", "west")


@cache
def read(name):
    model, X, _ = ZOO[name]()
    return model, X, read_model(model)


def shuffled(X, n=300, seed=1):
    """New rows, in which each column is drawn on its own."""
    random = np.random.default_rng(seed)
    return pd.DataFrame({c: X[c].iloc[random.integers(len(X), size=n)].array for c in X})


def own_answers(model, X):
    """The library's predictions or probabilities, or its scores if it has no better."""
    given = X.to_numpy() if X.columns[0] == 0 else X
    library, kind = type(model).__module__.partition(".")[0], type(model).__name__
    if kind == "ModelProto":
        from onnx.reference import ReferenceEvaluator

        inner = [n.output[0] for n in model.graph.node if n.op_type in ("Sigmoid", "Softmax")]
        model = copy.deepcopy(model)
        if inner:  # the evaluator lacks this operator
            model.graph.node.remove(next(n for n in model.graph.node if n.op_type == "ZipMap"))
        feed = {model.graph.input[0].name: np.float32(given)}
        return ReferenceEvaluator(model).run(inner or None, feed)[0]
    if library == "xgboost" and kind == "Booster":
        from xgboost import DMatrix

        matrix = DMatrix(given, enable_categorical=True)
        if "multi:softmax" not in model.save_config():
            return model.predict(matrix)
        odds = np.exp(model.predict(matrix, output_margin=True))
        return odds / odds.sum(axis=1, keepdims=True)
    if kind == "CatBoost":
        return model.predict(given, prediction_type="Probability")
    if getattr(model, "objective", None) == "binary:hinge":
        return model.predict(given, output_margin=True)
    if read_model(model).link.kind == "none":
        return model.decision_function(given)
    return getattr(model, "predict_proba", model.predict)(given)


def assert_same(model, plain, X):
    ours = plain.link(plain.core(plain.transform(X)))
    theirs = np.reshape(own_answers(model, X), (len(X), -1))[:, -ours.shape[1] :]
    is_single = theirs.dtype == np.float32 or "XGB" in plain.name
    assert np.abs(ours - theirs).max() <= (3e-6 if is_single else 1e-10) * np.abs(theirs).max()


@pytest.mark.parametrize("name", names())
def test_core_and_link_give_the_librarys_answers(name):
    model, X, plain = read(name)
    rows = shuffled(X)

    assert [feature.label for feature in plain.features] == list(X)
    assert np.ptp(plain.ask(rows), axis=0).min() > 0
    assert_same(model, plain, rows)
    assert agrees(plain, rows)
    assert agrees(plain, rows[:1])
    if plain.classes:
        scores = plain.core(plain.transform(rows))
        scores = np.c_[0 * scores, scores] if scores.shape[1] == 1 else scores
        clear = np.diff(np.sort(scores))[:, -1] > 1e-5
        assert plain.ask(rows).shape == (len(rows), len(plain.classes))
        assert (plain.classify(rows) == scores.argmax(axis=1))[clear].all()


@pytest.mark.parametrize("name", names(TREES))
def test_rows_on_thresholds_and_with_gaps_go_the_librarys_way(name):
    model, X, plain = read(name)
    trees = plain.core
    # These are the features that hold one of the user's numbers as it is.
    features = plain.transform(X)
    same = {
        k: label
        for k in np.unique(trees.feature[(trees.feature >= 0) & (trees.subset < 0)])
        for label in (each.label for each in plain.features if each.kind == "number")
        if np.array_equal(features[:, k], X[label], equal_nan=True)
    }
    rows, random = shuffled(X, 3000), np.random.default_rng(2)
    takes_gaps = X.isna().any(axis=None) or name.startswith(("lightgbm", "xgboost", "hist"))
    for k, label in same.items():
        edges = trees.threshold[(trees.feature == k) & (np.abs(trees.threshold) < 1e30)]
        edges = np.r_[edges, np.float32(edges), 0]
        values = np.r_[edges, np.nextafter(edges, np.inf), np.nextafter(edges, -np.inf)]
        rows[label] = random.choice(values, len(rows))
        rows.loc[random.random(len(rows)) < 0.1 * takes_gaps, label] = np.nan

    assert same
    assert_same(model, plain, rows)


@pytest.mark.parametrize(
    "name", names(["histogram", "lightgbm, categories", "xgboost, categories"])
)
def test_native_categories_are_listed_and_an_unseen_one_counts_as_missing(name):
    model, X, plain = read(name)
    gaps = X.assign(site=X.site.where(X.index % 2 == 0))
    unseen = X.assign(site=gaps.site.astype(object).fillna("moon"), line=X.line.astype(float))

    assert [each.values for each in plain.features] == [(), SITES, (), (10, 20, 30), ()]
    assert plain.features[1].categorical == (name != "histogram")
    assert_same(model, plain, gaps)
    assert plain.ask(unseen)[:, 0] == pytest.approx(model.predict(gaps))
    assert agrees(plain, unseen)


def assert_affine(plain, X, opened):
    """Changing all open cells at once has the sum of the effects of changing each alone, and
    half a step in a number has half its effect."""
    first, second = (shuffled(X.dropna(), 20, seed) for seed in (3, 4))
    known = shuffled(X, 20)
    labels = [X.columns[j] for j in opened]

    def at(*changed, share=1.0):
        rows = known.copy()
        for label in labels:
            rows[label] = (second if label in changed else first)[label]
            if label in changed and share < 1:
                rows[label] = share * second[label] + (1 - share) * first[label]
        return np.nan_to_num(plain.transform(rows))

    start = at()
    effects = {label: at(label) - start for label in labels}
    assert np.allclose(at(*labels) - start, sum(effects.values()))
    for j, label in zip(opened, labels, strict=True):
        if plain.features[j].kind == "number":
            assert np.allclose(at(label, share=0.5) - start, effects[label] / 2)


@pytest.mark.parametrize("name", names())
def test_features_are_affine_in_all_that_is_not_refused(name):
    _, X, plain = read(name)
    columns = range(X.shape[1])
    choices = [each for size in columns for each in combinations(columns, len(columns) - size)]
    allowed = [each for each in choices if plain.refusal(each) is None]
    greatest = [each for each in allowed if not any(set(each) < set(other) for other in allowed)]

    assert greatest
    assert name in ("polynomial in some", "catboost, ctr", "catboost, words") or allowed == choices
    for opened in greatest:
        assert_affine(plain, X, opened)


def test_a_pipeline_tells_its_categories_and_what_it_drops():
    plain = read("polynomial in some")[2]

    assert plain.features == [
        Feature("dose"), Feature("site", "category", SITES), Feature("heat"),
        Feature("line", "id"), Feature("age"),
    ]  # fmt: skip
    assert plain.refusal([0, 1, 3]) is None
    assert plain.refusal([0, 4]) == "step 'poly' (PolynomialFeatures) is not linear in 'age'"
    assert read("target encoder")[2].features[3] == Feature("line", "category", (10, 20, 30))


class Squares(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        return self

    def transform(self, X):
        return np.square(X)


class SquaringScaler(StandardScaler):
    def transform(self, X):
        return np.square(super().transform(X))


@pytest.mark.parametrize(
    "step",
    [
        MinMaxScaler(clip=True), FunctionTransformer(np.tanh), KNNImputer(), Squares(),
        SimpleImputer(missing_values=0), SquaringScaler(),
    ],
    ids=lambda step: type(step).__name__,
)  # fmt: skip
def test_a_step_that_is_not_affine_is_refused_by_name_for_its_own_columns(step):
    X, y = data()
    columns = ColumnTransformer([("odd", step, ["age"])], remainder="passthrough")
    plain = read_model(make_pipeline(columns, StandardScaler(), Ridge()).fit(X, y))

    assert plain.refusal([0, 2]).startswith(f"step 'odd' ({type(step).__name__})")
    assert plain.refusal([0, 2]).endswith("is not linear in 'age'")
    assert plain.refusal([0, 1]) is None
    assert_affine(plain, X, [0, 1])
    assert agrees(plain, X)


def test_any_function_of_one_category_is_affine_but_not_of_two():
    X, y = data("text")
    products = Pipeline([("hot", OneHotEncoder()), ("poly", PolynomialFeatures())])
    plain = read_model(prepared(Ridge(), products).fit(X, y))

    assert plain.refusal([0, 1]) is None
    assert plain.refusal([1, 3]) == "step 'poly' (PolynomialFeatures) combines 'site' with 'line'"
    with pytest.raises(AssertionError):
        assert_affine(plain, X, [1, 3])


def test_text_must_be_given_and_an_imputed_category_keeps_its_values():
    X, y = data("text")
    X = X.assign(note=X.site + " side", site=X.site.where(X.index > 9))
    filled = make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder())
    parts = [("words", CountVectorizer(), "note"), ("site", filled, ["site"])]
    plain = read_model(
        make_pipeline(ColumnTransformer(parts, remainder="passthrough"), Ridge()).fit(X, y)
    )

    assert plain.features[1] == Feature("site", "category", SITES)
    assert plain.features[5] == Feature("note", "given")
    assert plain.refusal(range(5)) is None
    assert agrees(plain, X)


@needs_package("catboost")
def test_catboost_is_refused_only_where_a_statistic_combines_two_open_categories():
    _, X, plain = read("catboost, ctr")

    assert plain.features[1] == Feature("site", "category")
    assert len(plain.transform.__self__.steps[0].groups) > 1  # some statistics depend on numbers
    assert plain.refusal([0, 1, 2, 4]) is None
    assert "combines 'site' with 'line'" in plain.refusal([1, 3])
    assert agrees(plain, X.assign(site="moon", line=X.line.astype(float)))


class Doubled(Ridge):
    def predict(self, X):
        return 2 * super().predict(X)


class Renamed(Ridge):
    pass


class Formula:
    def predict(self, X):
        return np.asarray(X)[:, 0] ** 2


class DressedFormula(RegressorMixin, Formula, BaseEstimator):
    def fit(self, X, y):
        return self


UNWRITTEN = {
    "SVR has the kernel 'rbf'": SVR(),
    "GaussianProcessRegressor is not": GaussianProcessRegressor(optimizer=None),
    "MLMRegressor is not": MLMRegressor(),
    "Doubled is not": Doubled(),
    "MLPRegressor has the activation 'tanh'": zoo.network(activation="tanh", tol=1e3),
    "starts from a Ridge": GradientBoostingRegressor(n_estimators=2, init=Ridge()),
    "through sinh": TransformedTargetRegressor(func=np.arcsinh, inverse_func=np.sinh),
    "of different kinds": VotingRegressor([("a", Ridge()), ("b", zoo.forest())]),
}


@pytest.mark.parametrize("reason", UNWRITTEN)
def test_any_other_model_is_refused_by_name_and_can_be_asked(reason):
    X, y = data("text")
    model = prepared(UNWRITTEN[reason]).fit(X, y)
    plain = read_model(model)

    assert plain.core is None
    assert reason in plain.refusal([])
    assert plain.features[1].values == SITES
    assert plain.ask(X)[:, 0] == pytest.approx(model.predict(X))
    assert not agrees(plain, X)


@pytest.mark.parametrize(
    ("package", "kind", "settings", "reason"),
    [
        pytest.param(*case, marks=needs_package(case[0]))
        for case in [
            ("lightgbm", "LGBMRegressor", {"linear_tree": True}, "has linear trees"),
            ("lightgbm", "LGBMRegressor", {"reg_sqrt": True}, "'regression sqrt'"),
            ("lightgbm", "LGBMClassifier", {"objective": "regression"}, "does not suit"),
            ("xgboost", "XGBRegressor", {"booster": "gblinear", "max_depth": None}, "'gblinear'"),
            ("catboost", "CatBoostRegressor", {"loss_function": "RMSEWithUncertainty"}, "the loss"),
        ]
    ],
)
def test_boosters_that_cannot_be_written_say_why(package, kind, settings, reason):
    X, y = data(target="binary")
    plain = read_model(zoo.booster(package, kind, **settings).fit(X, y))

    assert plain.core is None
    assert plain.refusal([0]).startswith(kind)
    assert reason in plain.refusal([0])
    assert len(plain.ask(X)) == len(X)


@needs_package("lightgbm")
def test_lightgbms_ordered_categories_are_found():
    X, y = data("categorical")
    X["site"] = X.site.cat.as_ordered()
    model = zoo.booster("lightgbm", "LGBMRegressor").fit(X, y)
    plain = read_model(model)

    assert plain.features[1].values == SITES
    assert_same(model, plain, X)


@needs_package("xgboost")
def test_xgboost_is_refused_where_it_has_lost_its_categories_names():
    X, y = data("categorical")
    X["site"] = X.site.cat.rename_categories(["Zürich", "Évry", "Oslo", "東京", "Łódź"])
    model = zoo.booster("xgboost", "XGBRegressor").fit(X, y)
    plain = read_model(model)

    assert "has not kept its categories' values" in plain.refusal([0])
    assert plain.features[1] == Feature("site", "category", categorical=True)
    assert plain.ask(X)[:, 0] == pytest.approx(model.predict(X))


def test_a_subclass_is_read_if_it_keeps_its_bases_answers():
    X, y = data()
    model = Renamed().fit(X, y)
    plain = read_model(model)

    assert plain.name == "Renamed"
    assert agrees(plain, X)
    model.intercept_ += 0.01
    assert not agrees(plain, X)


def test_our_own_models_tell_their_columns():
    X, y = data("text")
    X["day"] = pd.date_range("2020-01-01", periods=len(X))
    features = read_model(MLMRegressor(n_references=9).fit(X, y)).features

    assert features[1] == Feature("site", "category", SITES)
    assert (features[0].kind, features[5].kind) == ("number", "given")


@pytest.mark.parametrize("name", names([name for name in ZOO if name.endswith("stopped")]))
def test_a_booster_that_stopped_early_ends_at_its_best_iteration(name):
    assert len(read(name)[2].core.roots) < 6


@pytest.mark.parametrize("wrapper", [CalibratedClassifierCV, FixedThresholdClassifier])
def test_a_classifier_that_adjusts_another_tells_its_columns(wrapper):
    X, y = data("text", "binary")
    plain = read_model(wrapper(prepared(RidgeClassifier())).fit(X, y))

    assert plain.refusal([]).startswith(f"{wrapper.__name__} is not")
    assert plain.features[1].values == SITES


@pytest.mark.parametrize("kind", [Formula, DressedFormula])
def test_a_plain_object_tells_nothing_and_is_asked(kind):
    plain = read_model(kind())

    assert plain.features is None
    assert plain.refusal([0]).startswith(f"{kind.__name__} is not")
    assert plain.ask(pd.DataFrame([[3.0, 1.0]])).tolist() == [[9.0]]


@pytest.mark.parametrize(("model", "link"), [(SVC(), "none"), (MLMClassifier(), "identity")])
def test_any_other_classifier_gives_probabilities_or_indicators(model, link):
    X, y = data(target="words")
    plain = read_model(model.fit(X, y))

    assert (plain.classes, plain.link.kind) == (["high", "low", "middle"], link)
    assert np.array(plain.classes)[plain.classify(X)].tolist() == model.predict(X).tolist()
    assert plain.ask(X).sum(axis=1) == pytest.approx(1)
    assert link != "none" or (plain.ask(X).argmax(axis=1) == plain.classify(X)).all()


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (Ridge(), "Ridge is not fitted"),
        (prepared(Ridge()), "not fitted"),
        (GridSearchCV(Ridge(), {}), "GridSearchCV is not fitted"),
        (MLMRegressor(), "MLMRegressor is not fitted"),
        (Ridge, "Ridge is a class"),
        (StandardScaler(), "StandardScaler has no predict"),
        (None, "has no predict"),
    ],
)
def test_what_is_not_a_fitted_model_is_an_error(model, cause):
    with pytest.raises(InputError, match=cause):
        read_model(model)


@pytest.mark.parametrize(
    ("package", "kind"),
    [
        pytest.param(*case, marks=needs_package(case[0]))
        for case in [
            ("lightgbm", "LGBMRegressor"),
            ("xgboost", "XGBClassifier"),
            ("catboost", "CatBoostRegressor"),
        ]
    ],
)
def test_an_unfitted_booster_is_an_error(package, kind):
    with pytest.raises(InputError, match=f"{kind} is not fitted"):
        read_model(zoo.booster(package, kind))


@pytest.mark.parametrize(
    "model", [RandomForestClassifier(2), RidgeClassifier(), MLPClassifier(2, tol=1e3)]
)
def test_a_classifier_of_several_outputs_is_an_error(model):
    X, y = data(target="pair")

    with pytest.raises(InputError, match="several outputs"):
        read_model(model.fit(X, y > np.median(y, axis=0)))


@needs_package("skl2onnx")
def test_an_onnx_file_is_read_with_its_classes(tmp_path):
    model, X, plain = read("onnx, words")
    (tmp_path / "net.onnx").write_bytes(model.SerializeToString())
    (tmp_path / "net.csv").write_text("a,b\n1,2\n")

    assert plain.classes == ["high", "low", "middle"]
    assert (read_model(tmp_path / "net.onnx").ask(X) == plain.ask(X)).all()
    for other in ("net.csv", "absent.onnx"):
        with pytest.raises(InputError, match=f"{other} cannot be read as an ONNX file"):
            read_model(str(tmp_path / other))


@needs_package("onnx")
@pytest.mark.parametrize(
    ("nodes", "cause"),
    [
        ([("Tanh", ["x"], "y")], r"node 'y' \(Tanh\) is not part"),
        ([("Div", ["w", "x"], "y")], r"\(Div\) is not part"),
        ([("Cast", ["x"], "y", {"to": 7})], r"\(Cast\) is not part"),
        ([("Sigmoid", ["x"], "h"), ("MatMul", ["h", "w"], "y")], r"\(Sigmoid\) is not part"),
        ([("Relu", ["x"], "h"), ("Add", ["h", "x"], "y")], r"branches at node 'y' \(Add\)"),
        ([("Relu", ["x"], "y"), ("MatMul", ["y", "w"], "z")], "outputs before its last layer"),
    ],
)
def test_an_onnx_graph_that_is_no_dense_relu_network_is_an_error(nodes, cause):
    with pytest.raises(InputError, match=cause):
        read_model(zoo.onnx_model(nodes, {"w": np.ones((3, 3))}))


@pytest.mark.parametrize(
    "name",
    names(
        [
            "search",
            "histogram, words",
            "lightgbm, native",
            "xgboost, native",
            "catboost, ctr",
            "catboost, native",
            "onnx, binary",
        ]
    ),
)
def test_what_was_read_can_be_pickled_and_shared_by_threads(name):
    _, X, plain = read(name)
    loaded = pickle.loads(pickle.dumps(plain))
    tables = [shuffled(X, 50, seed) for seed in range(4)]

    with ThreadPoolExecutor(4) as pool:
        for ours, first in ((loaded.ask, plain.ask), (loaded.transform, plain.transform)):
            np.testing.assert_allclose(list(pool.map(ours, tables)), list(map(first, tables)))
    assert loaded.refusal([0]) is None


@pytest.mark.parametrize("columns", ["numbers", "array"])
def test_neither_the_model_nor_the_table_is_changed(columns):
    X, y = data(columns)
    model = make_pipeline(StandardScaler(copy=False), zoo.boosting()).fit(X.copy(), y)
    before = pickle.dumps(model)

    assert agrees(read_model(model), X)
    assert X.equals(data(columns)[0])
    assert pickle.dumps(model) == before


@pytest.mark.parametrize("strict", [False, True])
def test_the_last_double_that_goes_left_in_single_precision(strict):
    random = np.random.default_rng(0)
    thresholds = random.normal(size=500) * 10.0 ** random.integers(-44, 30, 500)
    thresholds = np.r_[thresholds, np.float32(thresholds), 0, 1, -1]
    goes_left, last = np.less if strict else np.less_equal, last_double(thresholds, strict)

    assert goes_left(np.float32(last), thresholds).all()
    assert not goes_left(np.float32(np.nextafter(last, np.inf)), thresholds).any()


def test_no_optional_library_is_imported_for_another_model(monkeypatch):
    model, X, _ = ZOO["one-hot, network"]()
    for name in list(sys.modules):
        if name.startswith("optmlm.embedding.readers"):
            monkeypatch.delitem(sys.modules, name)
    monkeypatch.delitem(vars(sys.modules["optmlm.embedding"]), "readers")
    for name in ("lightgbm", "xgboost", "catboost", "onnx"):
        monkeypatch.setitem(sys.modules, name, None)
    readers = import_module("optmlm.embedding.readers")

    assert readers.agrees(readers.read_model(model), X)


@needs_data
@pytest.mark.parametrize(
    ("package", "kind"),
    [
        pytest.param(*case, marks=needs_package(case[0]))
        for case in [
            ("lightgbm", "LGBMRegressor"),
            ("xgboost", "XGBRegressor"),
            ("catboost", "CatBoostRegressor"),
        ]
    ],
)
def test_avocado_sales_by_region(package, kind):
    X = pd.read_csv(DATA / "decisions" / "avocado.csv", dtype={"region": "category"})
    y, settings = X.pop("units_sold"), {"cat_features": ["region"]} if package == "catboost" else {}
    model = zoo.booster(package, kind, **settings).fit(X, y)

    assert_same(model, read_model(model), X)


@needs_package("onnx")
def test_an_onnx_network_may_end_in_a_log_softmax():
    nodes = [("MatMul", ["x", "w"], "a"), ("Neg", ["a"], "b"), ("LogSoftmax", ["b"], "y")]
    plain = read_model(zoo.onnx_model(nodes, {"w": np.eye(3)}))

    chances = plain.ask(pd.DataFrame(np.log([[1, 2, 2]])))

    assert (plain.classes, chances[0]) == ([0, 1, 2], pytest.approx([0.5, 0.25, 0.25]))
