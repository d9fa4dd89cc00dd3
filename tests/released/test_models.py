"""Models that an earlier optmlm saved or pickled answer as they did. Never write these again."""

import json
import pickle
import zipfile

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from optmlm import MLMClassifier, load, save
from optmlm.config import ESTIMATORS
from optmlm.errors import CalibrationWarning
from optmlm.persistence import FORMAT_VERSION
from tests.released import estimators
from tests.released.estimators import COMMAND_LINE, COMMANDS, HERE, KEPT, QUERIES, TRAINING
from tests.support import table_in

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")

WRITERS_PANDAS = 3
CASES = estimators.cases()


def kept(*stems):
    paths = sorted(path for stem in stems for path in KEPT.glob(f"*/{stem}.*"))
    assert paths
    return pytest.mark.parametrize("path", paths, ids=lambda p: f"{p.parent.name}/{p.name}")


def opened(path):
    if path.suffix == ".optmlm":
        return load(path)
    if int(pd.__version__.split(".")[0]) < WRITERS_PANDAS and b"pandas" in path.read_bytes():
        pytest.skip(f"holds objects of pandas {WRITERS_PANDAS}, which an older one cannot read")
    return joblib.load(path) if path.suffix == ".joblib" else pickle.loads(path.read_bytes())


def assert_quantiles(model, queries, levels, expected):
    """The one place that asks an old model for quantiles."""
    with pytest.warns(CalibrationWarning, match="refit would calibrate"):
        found = model.predict_quantiles(queries, levels)
    np.testing.assert_allclose(found, expected, rtol=1e-7, strict=True)


def assert_answers(model, path, refitted=False):
    record = json.loads(path.with_name("answers.json").read_text())
    queries, quantiles = CASES[path.parent.name][1](QUERIES), record.pop("quantiles", None)
    found = estimators.answers(model, queries)
    if refitted and isinstance(model, MLMClassifier):
        # A new fit calibrates them, which keeps each row's most probable class.
        before, now = np.array(record.pop("predict_proba")), np.array(found["predict_proba"])
        assert now.argmax(axis=1).tolist() == before.argmax(axis=1).tolist()
        assert now.min() > 0
    # A new fit runs an iterative search, whose last digits depend on the libraries.
    tolerance = 1e-4 if refitted else 1e-7
    for name, expected in record.items():
        if np.asarray(expected).dtype.kind == "f":
            np.testing.assert_allclose(found[name], expected, tolerance, tolerance, err_msg=name)
        else:
            assert repr(found[name]) == repr(expected), name  # True is not 1
    if quantiles and not refitted:
        assert_quantiles(model, queries, estimators.LEVELS, quantiles)


def refitted(model, path):
    _, columns, y = CASES[path.parent.name]
    return model.fit(columns(TRAINING), y)


@kept("fresh", "used", "model")
def test_a_kept_estimator_answers_as_it_did_and_can_be_kept_again(path, tmp_path):
    model = opened(path)

    assert_answers(model, path)
    assert_answers(pickle.loads(pickle.dumps(model)), path)
    if path.parent.name != "pipeline":
        save(opened(path), tmp_path / "again.optmlm")
        assert_answers(load(tmp_path / "again.optmlm"), path)


@kept("used", "model")
def test_a_kept_estimator_and_its_clone_fit_again(path):
    model = opened(path)
    copy = clone(model)

    with pytest.raises(NotFittedError):
        copy.predict(CASES[path.parent.name][1](QUERIES))
    assert_answers(refitted(copy, path), path, refitted=True)
    assert_answers(refitted(model, path), path, refitted=True)


@kept("unfitted")
def test_an_unfitted_estimator_keeps_its_settings(path):
    model = opened(path)

    with pytest.raises(NotFittedError):
        model.predict(CASES[path.parent.name][1](QUERIES))
    assert_answers(refitted(model, path), path, refitted=True)


@pytest.mark.parametrize("again", [False, True], ids=["as written", "saved again"])
@pytest.mark.parametrize("name", COMMANDS)
def test_the_command_line_predicts_from_its_old_file_as_it_did(name, again, cli, tmp_path):
    path, expected = COMMAND_LINE / f"{name}.optmlm", pd.read_csv(COMMAND_LINE / f"{name}.csv")
    if again:
        save(load(path), path := tmp_path / "again.optmlm")
    queries = COMMAND_LINE / "queries.csv"

    found = table_in(cli(["predict", str(path), str(queries), estimators.predict_flag(name)]))

    pd.testing.assert_frame_equal(found[expected.columns], expected, rtol=1e-7)


@pytest.mark.parametrize("garden", [bool, str])
@pytest.mark.parametrize("name", ["regressor", "classifier", "potts"])
def test_python_predicts_from_the_command_line_s_old_file(name, garden):
    model = load(COMMAND_LINE / f"{name}.optmlm")
    expected = pd.read_csv(COMMAND_LINE / f"{name}.csv").iloc[:, 0].tolist()

    found = model.predict(QUERIES[model.feature_names_in_].astype({"garden": garden}))

    assert found.tolist() == pytest.approx(expected)


@pytest.mark.parametrize("name", sorted(path.stem for path in HERE.glob("saved_models/*.optmlm")))
def test_a_saved_model_predicts_as_it_did(name):
    path = HERE / "saved_models" / f"{name}.optmlm"
    record = json.loads(path.with_suffix(".json").read_text())
    model, queries = load(path), pd.DataFrame(record.pop("queries"))

    if quantiles := record.pop("predict_quantiles", None):
        assert_quantiles(model, queries, [0.1, 0.9], np.reshape(quantiles, (-1, 2)))
    assert "predict" in record
    for method, expected in record.items():
        assert getattr(model, method)(queries).ravel().tolist() == pytest.approx(expected)


def test_every_estimator_has_a_model_in_the_present_format():
    def header(path):
        with zipfile.ZipFile(path) as archive:
            return json.loads(archive.read("header.json"))

    formats = {(each["kind"], each["version"]) for each in map(header, HERE.rglob("*.optmlm"))}

    assert formats >= {(kind, FORMAT_VERSION) for kind in ESTIMATORS}
