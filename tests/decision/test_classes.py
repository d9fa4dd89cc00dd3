import pickle
from functools import partial

import numpy as np
import pandas as pd
import pyomo.environ as pyo
import pytest
from sklearn.base import is_classifier
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC

from optmlm import InputError, MLMClassifier, Surrogate, add_predictor, load, optimize, save, solve

GRADES = ["fair", "good", "poor"]


def prepared(classifier):
    columns = make_column_transformer((OneHotEncoder(), ["supplier"]), remainder=StandardScaler())
    return make_pipeline(columns, classifier)


@pytest.fixture(scope="module")
def batches(plant):
    X, y = plant
    return X, pd.qcut(y["yield"], 3, ["poor", "fair", "good"]).astype(str).rename("grade")


@pytest.fixture(scope="module")
def graded(batches):
    return Surrogate(max_ridges=2, random_state=0).fit(*batches)


@pytest.fixture(scope="module")
def fresh():
    random = np.random.default_rng(1)
    X = pd.DataFrame({"dose": random.random(2000), "heat": random.uniform(210, 390, 2000)})
    return X.assign(supplier=random.choice(["acme", "bolt", "cog"], 2000))


def one_batch(surrogate):
    m = pyo.ConcreteModel()
    m.dose, m.heat = pyo.Var(bounds=(0, 1)), pyo.Var(bounds=(210, 390))
    return m, add_predictor(m, surrogate, {"dose": m.dose, "heat": m.heat})


def many_batches(surrogate, rows):
    m = pyo.ConcreteModel()
    m.dose = pyo.Var(rows.index, bounds=(0, 0.5))
    return m, add_predictor(m, surrogate, rows.assign(dose=list(m.dose.values())))


def test_it_follows_the_probabilities_of_the_default_classifier(graded, batches, fresh):
    ours, theirs = graded.predict_proba(fresh), graded.estimator_.predict_proba(fresh)
    far = graded.predict_proba(fresh.assign(dose=50 * fresh.dose - 25))

    assert isinstance(graded.estimator_, MLMClassifier)
    assert is_classifier(graded)
    assert graded.classes_.tolist() == graded.fidelity_.index.tolist() == GRADES
    assert np.sqrt(((ours - theirs) ** 2).mean(axis=0)) == pytest.approx(
        graded.fidelity_.rmse.to_numpy(), rel=0.5
    )
    assert (graded.fidelity_[["r2", "agreement"]] > [0.8, 0.9]).all(axis=None)
    assert (graded.predict(fresh) == graded.classes_[ours.argmax(axis=1)]).all()
    assert graded.score(*batches) == np.mean(graded.predict(batches[0]) == batches[1]) > 0.8
    assert far.min() >= 0
    assert far.max() <= 1
    assert far.sum(axis=1) == pytest.approx(1)


@pytest.mark.parametrize(
    ("form", "classes"),
    [
        (lambda high: high, [False, True]),
        (lambda high: high.astype("boolean").to_frame(), [False, True]),
        (lambda high: np.where(high, "yes", "no").tolist(), ["no", "yes"]),
        (lambda high: (7 * high).astype("category"), [0, 7]),
        (lambda high: high.astype(int), None),
        (lambda high: high.astype(int).astype(object), None),
    ],
)
@pytest.mark.filterwarnings("ignore:A column-vector y")
def test_text_booleans_and_categories_are_classes_and_numbers_are_not(form, classes, plant):
    X = plant[0][["dose"]][:30]

    model = Surrogate(random_state=0).fit(X, form(X.dose > 0.5))

    assert hasattr(model, "predict_proba") == hasattr(model, "classes_") == bool(classes)
    if classes:
        assert model.predict(pd.DataFrame({"dose": [0.1, 0.9]})).tolist() == classes


def test_a_classifier_keeps_its_own_threshold(batches, fresh):
    X, good = batches[0], batches[1] == "good"
    eager = FixedThresholdClassifier(prepared(LogisticRegression()), threshold=0.2).fit(X, good)

    model = Surrogate(eager, max_ridges=3, random_state=0).fit(X, good)

    assert model.estimator_ is eager
    assert np.mean(eager.predict(fresh) != eager.predict_proba(fresh).argmax(axis=1)) > 0.2
    assert np.mean(model.predict(fresh) != eager.predict(fresh)) < 0.03


@pytest.mark.parametrize("given", [None, MLMClassifier(20, random_state=0)], ids=repr)
def test_files_and_pickles_keep_it_whole(given, graded, batches, fresh, tmp_path):
    model = Surrogate(given, max_ridges=0).fit(*batches) if given else graded
    save(model, tmp_path / "s.optmlm")

    for copy in (load(tmp_path / "s.optmlm"), pickle.loads(pickle.dumps(model))):
        assert (copy.predict_proba(fresh) == model.predict_proba(fresh)).all()
        assert (copy.predict(fresh) == model.predict(fresh)).all()
        assert (copy.estimator_.predict(fresh) == model.estimator_.predict(fresh)).all()
        assert repr(copy) == repr(model)
        assert copy.fidelity_.equals(model.fidelity_)


def test_what_classes_lack_is_refused(graded, batches):
    X, _ = batches
    for ask in (
        lambda: graded.predict_quantiles(X, [0.1]),
        lambda: graded.predict_interval(X),
        lambda: graded.predict(X, return_std=True),
        lambda: one_batch(graded)[1].quantile(0.1),
    ):
        with pytest.raises(InputError, match="quantiles"):
            ask()


def test_unusable_classes_are_named(graded, batches):
    X, y = batches
    for followed, labels, message in [
        (None, X.heat.astype(str), "120 classes"),
        (None, y.where(y.index != 4), "row 4: the label is missing"),
        (None, ["good"] * 120, "has 1 class"),
        (graded.estimator_, y.replace("good", "fine"), "'fine' is none of"),
        (LinearRegression(), y, "follows a regressor"),
    ]:
        with pytest.raises(InputError, match=message):
            Surrogate(followed).fit(X, labels)


@pytest.mark.parametrize("seed", range(4))
def test_the_block_equals_the_surrogate_whichever_way_it_is_pushed(seed, graded, fresh):
    m, block = one_batch(graded)
    weights = np.random.default_rng(seed).normal(size=4)
    gain = sum(w * block.probabilities[k] for w, k in zip(weights, GRADES, strict=False))
    m.gain = pyo.Objective(
        expr=gain + weights[3] * block.predicts("fair") - m.dose, sense=pyo.maximize
    )

    result = solve(m)

    [probabilities], [grade] = graded.predict_proba(block.chosen()), graded.predict(block.chosen())
    assert [block.probabilities[k].value for k in GRADES] == pytest.approx(probabilities, abs=1e-5)
    assert [round(block.predicts(k).value) for k in GRADES] == [k == grade for k in GRADES]
    sampled = graded.predict_proba(fresh) @ weights[:3] - fresh.dose
    sampled += weights[3] * (graded.predict(fresh) == "fair")
    assert sampled.max() - 1e-3 <= result.objective <= sampled.max() + 0.1


@pytest.mark.filterwarnings("ignore:At the answer")  # one round, for the cells alone
@pytest.mark.parametrize("solving", [solve, partial(optimize, max_rounds=1)], ids=["rows", "cells"])
def test_a_table_of_rows_agrees_with_enumeration(solving, graded, fresh):
    m, block = many_batches(graded, rows := fresh[:8])
    m.gain = pyo.Objective(
        expr=sum(
            block.predicts("good")[i] / 2 + block.probabilities[i, "fair"] - m.dose[i]
            for i in rows.index
        ),
        sense=pyo.maximize,
    )

    result = solving(m)

    held, grid = block.surrogate, rows.loc[rows.index.repeat(2001)]
    grid = grid.assign(dose=np.tile(np.linspace(0, 0.5, 2001), 8))
    gains = (held.predict(grid) == "good") / 2 + held.predict_proba(grid)[:, 0] - grid.dose
    assert result.objective == pytest.approx(gains.groupby(level=0).max().sum(), abs=0.02)
    assert np.abs(block.difference()).max() < 1e-5
    claimed = np.round([each.value for each in block.predicts("good")])
    assert (claimed == (held.predict(block.chosen()) == "good")).all()
    assert block.report().outputs.total["class fair"] == pytest.approx(
        held.predict_proba(block.chosen())[:, 0].sum()
    )


def test_optimize_ends_where_the_classifier_gives_the_probability(graded, fresh):
    m, block = one_batch(graded)
    m.cost = pyo.Objective(expr=m.dose + m.heat / 400)
    m.likely = pyo.Constraint(expr=block.probabilities["good"] >= 0.8)

    result = optimize(m)

    good = block.report().outputs["good"]
    assert good.followed == graded.estimator_.predict_proba(block.chosen())[0, 1]
    assert (good.prediction, good.followed) == pytest.approx((0.8, 0.8), abs=0.01)
    allowed = fresh[graded.estimator_.predict_proba(fresh)[:, 1] >= 0.8]
    assert result.objective < (allowed.dose + allowed.heat / 400).min() + 0.01


@pytest.mark.parametrize("classifier", [None, SVC()], ids=repr)
def test_optimize_ends_where_the_classifier_predicts_the_class(classifier, graded, batches, fresh):
    if classifier is not None:
        graded = Surrogate(prepared(classifier), max_ridges=2, random_state=0).fit(*batches)
    m, block = one_batch(graded)
    m.cost = pyo.Objective(expr=m.dose + m.heat / 400)
    m.good = pyo.Constraint(expr=block.predicts("good") == 1)

    result = optimize(m)

    assert graded.estimator_.predict(block.chosen()).tolist() == ["good"]
    allowed = fresh[graded.estimator_.predict(fresh) == "good"]
    assert result.objective < (allowed.dose + allowed.heat / 400).min() + 0.05


@pytest.mark.filterwarnings("ignore:At the answer")  # of the probabilities
def test_every_row_that_is_counted_is_one_that_the_classifier_predicts(graded, fresh):
    m, block = many_batches(graded, fresh[:12])
    m.budget = pyo.Constraint(expr=sum(m.dose.values()) <= 1.5)
    m.good = pyo.Objective(expr=sum(block.predicts("good")), sense=pyo.maximize)

    optimize(m)

    counted = np.round([each.value for each in block.predicts("good")]) == 1
    assert counted.sum() > 2
    assert (graded.estimator_.predict(block.chosen()[counted]) == "good").all()
