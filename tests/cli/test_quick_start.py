"""`optmlm predict` works from the fitted record, and loads only what that needs."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from optmlm import MLMClassifier, MLMRegressor, Surrogate, save
from optmlm.mlm.prediction.predictor import PredictionSettings
from optmlm.persistence.kinds import KINDS
from tests.support import ROOT, table_in

# Some versions of Typer and pandas load rich or pydantic themselves, so those count as given.
PROBE = """
import sys, pandas, typer
given = set(sys.modules)
from optmlm.cli import app
for line in sys.argv[1:]:
    assert not app(line.split(), standalone_mode=False)
print(*sys.modules.keys() - given)
"""
HEAVY = (
    "sklearn", "pyomo", "scipy", "rich", "joblib", "highspy", "networkx", "optmlm.config",
    "optmlm.solvers.registry", "optmlm.mlm.fitting", "optmlm.cli.commands.fit",
)  # fmt: skip


def test_predicting_loads_nothing_heavy(houses, tmp_path, monkeypatch):
    X, y = houses
    X = X.assign(age=X.age.mask(X.index % 7 == 0), side=np.resize(["east", "west"], len(X)))
    models = {
        "plain": MLMRegressor(12, bounds=(0, 500)).fit(X, y),
        "accurate": MLMRegressor.accurate().fit(X, y),
        "classes": MLMClassifier(12).fit(X, y > y.median()),
    }
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    X[:5].to_csv("new.csv", index=False)
    for name, model in models.items():
        save(model, name)
    lines = [f"predict {name} new.csv -o {name}.csv" for name in models]
    lines += [f"predict {name} new.csv --status -o status.csv" for name in models]

    loaded = subprocess.check_output([sys.executable, "-c", PROBE, *lines], text=True).split()

    assert "optmlm.cli.commands.predict" in loaded
    assert [name for name in loaded if name.startswith(HEAVY)] == []
    for name, model in models.items():
        written = pd.read_csv(f"{name}.csv").price.to_numpy(float)
        assert written == pytest.approx(model.predict(X[:5]).astype(float), rel=1e-12)


@pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)
def test_each_kind_names_its_estimator_s_own_classes(kind):
    model = kind.estimator_type()

    assert kind.is_of(model)
    assert kind.fitted_type is model.fitted_type
    assert set(kind.usual_settings.split()) in (set(), model.get_params().keys())


def test_a_setting_that_a_file_lacks_has_the_estimator_s_default():
    assert PredictionSettings.among({}) == PredictionSettings.among(MLMRegressor().get_params())


def test_a_surrogate_predicts_and_refuses_what_needs_an_mlm(cli, fitted, houses):
    X, y = houses
    save(surrogate := Surrogate(fitted, max_ridges=0, random_state=0).fit(X, y), "m")
    X[:3].to_csv("new.csv", index=False)

    refused = cli("predict m new.csv --status")

    predicted = table_in(cli("predict m new.csv")).price
    assert predicted.tolist() == pytest.approx(surrogate.predict(X[:3]))
    assert refused.exit_code == 2
    assert "holds a Surrogate, and --status needs an MLM" in refused.stderr


def test_a_surrogate_of_a_classifier_predicts_its_classes(cli, houses):
    X, y = houses
    sides = (y > y.median()).map({True: "dear", False: "cheap"})
    save(surrogate := Surrogate(max_ridges=0, random_state=0).fit(X, sides), "m")
    X[:9].to_csv("new.csv", index=False)

    found = table_in(cli("predict m new.csv --probabilities"))

    assert found.price.tolist() == surrogate.predict(X[:9]).tolist()
    assert found.probability_dear.tolist() == pytest.approx(surrogate.predict_proba(X[:9])[:, 1])
