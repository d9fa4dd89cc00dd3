"""The estimators that are kept in estimators/ and command_line/, and what is asked of them.

To write those folders, run this file with a checkout of d53d055 as PYTHONPATH.
"""

import json
import pickle
import subprocess
import sys
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from scipy.optimize import Bounds, LinearConstraint
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from optmlm import MLMClassifier, MLMRegressor, PottsClassifier, SolverConfig, save

HERE = Path(__file__).parent
KEPT, COMMAND_LINE = HERE / "estimators", HERE / "command_line"
LEVELS = [0.1, 0.5, 0.9]
FITTED = """categories_ classes_ feature_names_in_ feature_weights_ label_distributions_
n_features_in_ n_iter_ n_neighbors_ n_references_ reference_indices_ reference_targets_
search_counts_ search_errors_ smoothing_ target_names_ transduction_ unreached_"""

TRAINING, QUERIES = (pd.read_csv(COMMAND_LINE / f"{name}.csv") for name in ("training", "queries"))

# The command line took a column of truth values for text, however they were spelled.
LEFT_OUT = "--ignore rent --ignore lift"
COMMANDS = {
    "regressor": f"fit -t price -k 6 --ignore grade --ignore known {LEFT_OUT} -o",
    "capitals": "fit -t price -t rent -k 6 --ignore grade --ignore known -o",
    "classifier": "fit -t grade -k 6 --kind mlm-classifier --ignore price --ignore known "
    f"{LEFT_OUT} -o",
    "potts": f"transduce -t known --standardize --ignore price --ignore grade {LEFT_OUT} --save",
}


def mixed(table):
    """Numbers, text, a category with a value that no row has, and truth values."""
    floors = pd.Categorical(table.floor, categories=[0, 1, 2, 3])
    return table[["area", "age", "town", "floor", "garden"]].assign(floor=floors)


def numbers(table):
    return table[["area", "age"]]


def unnamed(table):
    return numbers(table).to_numpy()


def cases():
    """By name: the estimator, what it reads of a table, and its y."""
    price, both, grade = TRAINING.price, TRAINING[["price", "rent"]], TRAINING.grade
    seeded = {"n_references": 6, "random_state": 0}
    accurate = {"smoothing": "auto", "metric": "learned", **seeded}
    highs = SolverConfig("highs", time_limit=60, threads=1, options={"presolve": "off"})
    limits = {"bounds": {"price": (150, None)}, "constraints": LinearConstraint([1, 1], ub=260)}
    searched = MLMRegressor("cv", formulation="milp", bounds=Bounds(150, 250), random_state=0)
    joint = MLMRegressor(formulation="nlp", metric="cityblock", references="maximin", **seeded)
    codes = TRAINING.known.map({"low": 0, "high": 1}).fillna(-1).to_numpy(int)
    pipeline = make_pipeline(StandardScaler(), MLMRegressor(standardize=False, **seeded))
    return {
        "lp_mixed": (MLMRegressor(**seeded), mixed, price),
        "milp_unnamed": (searched, unnamed, price.to_numpy()),
        "nlp_two_targets": (joint, numbers, both),
        "learned": (MLMRegressor(formulation="nlp", **accurate), mixed, price),
        "smoothed_two_targets": (MLMRegressor(smoothing=0.1, **seeded), unnamed, both.to_numpy()),
        "constrained": (MLMRegressor(solver=highs, **limits, **seeded), numbers, both),
        "pipeline": (pipeline, numbers, price),
        "classifier_mixed": (MLMClassifier(**accurate), mixed, grade),
        "classifier_unnamed": (MLMClassifier(**seeded), unnamed, (grade == "high").to_numpy()),
        "potts_mixed": (PottsClassifier(2.0, 5, standardize=True), mixed, TRAINING.known),
        "potts_unnamed": (PottsClassifier(n_neighbors=5, similarity="rbf"), unnamed, codes),
    }


def answers(model, X):
    """Everything but the quantiles, as plain lists."""
    found = {"predict": model.predict(X)}
    if isinstance(model, Pipeline):
        model, X = model[-1], model[:-1].transform(X)
    for method in ("predict_proba", "estimate_distances"):
        if hasattr(model, method):
            found[method] = getattr(model, method)(X)
    if hasattr(model, "solve"):
        found |= {f"solve {name}": column for name, column in model.solve(X).items()}
    found |= {name: getattr(model, name) for name in FITTED.split() if hasattr(model, name)}
    found["categories_"] = json.dumps(found["categories_"])
    return {name: np.asarray(value).tolist() for name, value in found.items()}


def predict_flag(name):
    return "--probabilities" if name in ("classifier", "potts") else "--diagnostics"


def keep(model, stem):
    stem.parent.mkdir(parents=True, exist_ok=True)
    stem.with_suffix(".pickle").write_bytes(pickle.dumps(model))
    joblib.dump(model, stem.with_suffix(".joblib"))


def write():
    for name, (model, columns, y) in cases().items():
        folder, queries = KEPT / name, columns(QUERIES)
        if name in ("constrained", "classifier_mixed", "potts_mixed"):
            keep(model, folder / "unfitted")
        keep(model.fit(columns(TRAINING), y), folder / "fresh")
        if name != "pipeline":
            save(model, folder / "model.optmlm")
        record = answers(model, queries)
        if hasattr(model, "predict_quantiles") and name != "nlp_two_targets":
            record["quantiles"] = model.predict_quantiles(queries, LEVELS).tolist()
        keep(model, folder / "used")  # with whatever the predictions have cached
        lines = [f" {json.dumps(key)}: {json.dumps(value)}" for key, value in record.items()]
        (folder / "answers.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")

    for name, command in COMMANDS.items():
        predict = f"predict {name}.optmlm queries.csv {predict_flag(name)} -o {name}.csv"
        for line in (f"{command} {name}.optmlm training.csv", predict):
            arguments = [sys.executable, "-m", "optmlm", *line.split()]
            subprocess.run(arguments, cwd=COMMAND_LINE, check=True, stdout=subprocess.DEVNULL)


if __name__ == "__main__":
    write()
