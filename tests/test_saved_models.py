"""Models that an earlier optmlm saved open and predict as they did. Never write these again."""

import json
import zipfile
from pathlib import Path

import pandas as pd
import pytest

from optmlm import load
from optmlm.config import ESTIMATORS
from optmlm.persistence import FORMAT_VERSION

MODELS = sorted((Path(__file__).parent / "saved_models").glob("*.optmlm"))


@pytest.mark.parametrize("path", MODELS, ids=lambda path: path.stem)
def test_a_saved_model_predicts_as_it_did(path):
    record = json.loads(path.with_suffix(".json").read_text())
    model, queries = load(path), pd.DataFrame(record.pop("queries"))

    for method, expected in record.items():
        arguments = [[0.1, 0.9]] if method == "predict_quantiles" else []
        found = getattr(model, method)(queries, *arguments)
        assert found.ravel().tolist() == pytest.approx(expected)


def test_every_estimator_has_a_model_in_the_present_format():
    def header(path):
        with zipfile.ZipFile(path) as archive:
            return json.loads(archive.read("header.json"))

    kept = {(each["kind"], each["version"]) for each in map(header, MODELS)}

    assert kept >= {(kind, FORMAT_VERSION) for kind in ESTIMATORS}
