"""Models that a release saved or pickled answer as they did. Never write those files again."""

import json
import lzma
import pickle
import warnings
import zipfile

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError

from optmlm import load, optimize, save, solve
from optmlm.config import ESTIMATORS
from optmlm.errors import CalibrationWarning
from optmlm.persistence import FORMAT_VERSION
from tests.released import estimators as format_1, format_2
from tests.released.estimators import HERE
from tests.support import table_in

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")

WRITERS_PANDAS = 3
RELEASES = {release.KEPT: release for release in (format_1, format_2)}
CASES = {
    release.KEPT / name: case
    for release in RELEASES.values()
    for name, case in release.cases().items()
}


def kept(*patterns, among=None):
    folders = [folder for folder in CASES if among is None or folder.name in among.split()]
    paths = sorted(path for folder in folders for each in patterns for path in folder.glob(each))
    assert paths
    return pytest.mark.parametrize("path", paths, ids=lambda path: str(path.relative_to(HERE)))


def opened(path):
    if path.suffix == ".optmlm":
        return load(path)
    content = path.read_bytes()
    if content.startswith(b"\xfd7zXZ"):
        content = lzma.decompress(content)
    if int(pd.__version__.split(".")[0]) < WRITERS_PANDAS and b"pandas" in content:
        pytest.skip(f"holds objects of pandas {WRITERS_PANDAS}, which an older one cannot read")
    return joblib.load(path) if path.suffix == ".joblib" else pickle.loads(content)


def data_of(path):
    """The training inputs, their y and the queries of the model in that file."""
    release, (_, columns, y) = RELEASES[path.parent.parent], CASES[path.parent]
    return columns(release.TRAINING), y, columns(release.QUERIES)


def assert_uncalibrated_quantiles(model, queries, levels, expected):
    with pytest.warns(CalibrationWarning, match="refit would calibrate"):
        found = model.predict_quantiles(queries, levels)
    np.testing.assert_allclose(found, expected, rtol=1e-7, strict=True)


def assert_answers(model, path):
    release, (*_, queries) = RELEASES[path.parent.parent], data_of(path)
    record = json.loads(path.with_name("answers.json").read_text())
    if release is format_1 and "quantiles" in record:
        assert_uncalibrated_quantiles(model, queries, format_1.LEVELS, record.pop("quantiles"))
    found = release.answers(model, queries)
    assert "predict" in record
    for name, expected in record.items():
        if np.asarray(expected).dtype.kind == "f":
            np.testing.assert_allclose(found[name], expected, 1e-7, 1e-7, err_msg=name)
        else:
            assert repr(found[name]) == repr(expected), name  # True is not 1


@kept("fresh.*", "used.*", "model.*")
def test_a_kept_estimator_answers_as_it_did(path):
    assert_answers(opened(path), path)


@kept("used.joblib", "model.*")
def test_a_kept_estimator_can_be_kept_again(path, tmp_path):
    assert_answers(pickle.loads(pickle.dumps(opened(path))), path)
    if path.parent.name != "pipeline":
        save(opened(path), tmp_path / "again.optmlm")
        assert_answers(load(tmp_path / "again.optmlm"), path)


def error_of(model, X, y):
    """The share of wrong classes, or the root mean squared error in the targets' deviations."""
    y, predictions = np.asarray(y), model.predict(X)
    if is_classifier(model):
        labelled = ~pd.isna(y) & (y != -1)
        return np.mean(predictions[labelled] != y[labelled])
    return np.sqrt(np.mean((predictions - y) ** 2 / y.var(axis=0)))


@kept("used.joblib")
def test_a_kept_estimator_fits_again_as_well_as_it_did(path):
    """A new fit is an iterative search, so its digits depend on the processor and the release."""
    model, (X, y, _) = opened(path), data_of(path)
    before = error_of(model, X, y)

    with pytest.raises(NotFittedError):
        clone(model).predict(X)
    assert error_of(model.fit(X, y), X, y) <= before + 0.05


@kept("unfitted.*", "used.joblib", "model.*")
def test_a_kept_estimator_and_its_clone_have_its_settings(path):
    def settings(model):
        """As text, since SciPy's constraints cannot be compared."""
        return {
            name: repr(getattr(each, "__dict__", each))
            for name, each in model.get_params().items()
            if name != "steps" and not hasattr(each, "fit")
        }

    model, expected = opened(path), settings(CASES[path.parent][0])
    if path.is_relative_to(format_1.KEPT) and "method" in expected:  # that release's defaults
        expected |= {"method": "'potts'", "beta": expected["beta"].replace("None", "'anneal'")}
    if path.parts[-2:] == ("surrogate_of_sklearn", "model.optmlm"):  # it holds no pickle
        expected = settings(clone(CASES[path.parent][0]).set_params(estimator=None))

    assert settings(model) == settings(clone(model)) == expected


@kept("model.*", among="lp_mixed milp_unnamed nlp_two_targets constrained smoothed_two_targets")
def test_the_published_method_fits_again_to_the_same_numbers(path):
    """Its fit is a linear solve, with no search over a metric."""
    model, (X, y, _) = opened(path), data_of(path)

    np.testing.assert_allclose(clone(model).fit(X, y).predict(X), model.predict(X), rtol=1e-6)


@kept("unfitted.joblib")
def test_an_unfitted_estimator_can_be_fitted(path):
    model, (X, y, _) = opened(path), data_of(path)
    before = error_of(load(path.with_name("model.optmlm")), X, y)

    with pytest.raises(NotFittedError):
        model.predict(X)
    assert error_of(model.fit(X, y), X, y) <= before + 0.05


@pytest.mark.parametrize("file", ["fresh.pickle.xz", "model.optmlm"])
@kept("decision.json")
def test_a_kept_surrogate_decides_as_it_did(path, file):
    record, surrogate = json.loads(path.read_text()), opened(path.with_name(file))

    solved = solve(format_2.best_house(surrogate), "highs")

    assert solved.status == "optimal"
    assert solved.objective == pytest.approx(record["solve"], rel=1e-6)
    if surrogate.estimator_ is not None:
        # Refinement is a search, and a chance at its answer takes more caution than the record did.
        refined = optimize(format_2.best_house(surrogate), "highs")
        assert refined.status == "optimal"
        assert 0.95 * record["optimize"] < refined.objective < 1.02 * record["optimize"]


@pytest.mark.parametrize("again", [False, True], ids=["as written", "saved again"])
@pytest.mark.parametrize(
    ("folder", "name", "flags"),
    [(format_1.COMMAND_LINE, name, format_1.predict_flag(name)) for name in format_1.COMMANDS]
    + [(format_2.COMMAND_LINE, name, flags) for name, (_, flags) in format_2.COMMANDS.items()],
)
def test_the_command_line_predicts_from_its_old_file_as_it_did(folder, name, flags, again, cli):
    path, expected = folder / f"{name}.optmlm", pd.read_csv(folder / f"{name}.csv")
    if again:
        save(load(path), path := "again.optmlm")

    found = table_in(cli(["predict", str(path), str(folder / "queries.csv"), *flags.split()]))

    pd.testing.assert_frame_equal(found[expected.columns], expected, rtol=1e-7)


@pytest.mark.parametrize("garden", [bool, str])
@pytest.mark.parametrize("name", ["regressor", "classifier", "potts"])
def test_python_predicts_from_the_command_line_s_file_of_format_1(name, garden):
    model = load(format_1.COMMAND_LINE / f"{name}.optmlm")
    expected = pd.read_csv(format_1.COMMAND_LINE / f"{name}.csv").iloc[:, 0].tolist()

    found = model.predict(format_1.QUERIES[model.feature_names_in_].astype({"garden": garden}))

    assert found.tolist() == pytest.approx(expected)


@pytest.mark.parametrize("name", format_2.COMMANDS)
def test_python_predicts_from_the_command_line_s_file_of_format_2(name):
    model = load(format_2.COMMAND_LINE / f"{name}.optmlm")
    expected = pd.read_csv(format_2.COMMAND_LINE / f"{name}.csv")[model.target_names_]

    with warnings.catch_warnings(action="ignore"):  # of the queries' missing and new values
        found = model.predict(format_2.QUERIES[model.feature_names_in_])

    assert found.ravel().tolist() == pytest.approx(expected.to_numpy().ravel().tolist())


@pytest.mark.parametrize("name", sorted(path.stem for path in HERE.glob("saved_models/*.optmlm")))
def test_a_saved_model_predicts_as_it_did(name):
    path = HERE / "saved_models" / f"{name}.optmlm"
    record = json.loads(path.with_suffix(".json").read_text())
    model, queries = load(path), pd.DataFrame(record.pop("queries"))

    if quantiles := record.pop("predict_quantiles", None):
        assert_uncalibrated_quantiles(model, queries, [0.1, 0.9], np.reshape(quantiles, (-1, 2)))
    assert "predict" in record
    for method, expected in record.items():
        assert getattr(model, method)(queries).ravel().tolist() == pytest.approx(expected)


def test_every_estimator_has_a_model_in_the_present_format():
    def header(path):
        with zipfile.ZipFile(path) as archive:
            return json.loads(archive.read("header.json"))

    formats = {(each["kind"], each["version"]) for each in map(header, HERE.rglob("*.optmlm"))}

    assert formats >= {(kind, FORMAT_VERSION) for kind in ESTIMATORS}
