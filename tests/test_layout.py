"""The rules of docs/architecture.md that no linter holds."""

import dataclasses
import pickle
import re
import subprocess
import sys
from collections import Counter

import pytest

from optmlm import MLMClassifier, MLMRegressor, PottsClassifier
from tests.support import ROOT

SOURCES = sorted((ROOT / "optmlm").rglob("*.py"))


def test_folders_stay_small():
    files = [path for path in (ROOT / "optmlm").rglob("*.*") if "__pycache__" not in path.parts]
    loose = [path for path in (ROOT / "optmlm").glob("*.py") if not path.stem.startswith("__")]

    assert 0 < len(loose) <= 7
    assert max(Counter(path.parent for path in files).values()) <= 14


def test_no_caller_tests_a_solvers_name_against_builtin():
    test = re.compile(r"[=!]= *(.builtin.|OWN_METHOD)|SOLVERS\[.builtin")

    assert [path.name for path in SOURCES if test.search(path.read_text(encoding="utf-8"))] == []


@pytest.mark.parametrize("kind", [MLMRegressor, MLMClassifier, PottsClassifier])
def test_an_estimator_is_its_settings_and_one_frozen_record(kind, houses):
    X, y = houses
    model = kind().fit(X, y > y.median())

    assert vars(model).keys() == {*model.get_params(), "fitted_"}
    with pytest.raises(dataclasses.FrozenInstanceError):
        model.fitted_.target_names = ["other"]


def test_the_fitted_data_predicts_without_scikit_learn_or_pyomo(fitted, houses):
    program = (
        "import pickle, sys; predictor, X = pickle.load(sys.stdin.buffer);"
        "print(predictor.predict(X)[0], *{'sklearn', 'pyomo'} & sys.modules.keys())"
    )
    given = pickle.dumps((fitted.predictor(), houses[0]))

    printed = subprocess.check_output([sys.executable, "-c", program], input=given)

    assert float(printed) == pytest.approx(fitted.predict(houses[0])[0])
