"""Write a model of each kind in the present format. Run it only when that version is new.

python -m tests.released.present_format
"""

import json

from optmlm import MLMClassifier, MLMRegressor, PottsClassifier, datasets, save
from optmlm.persistence import FORMAT_VERSION
from tests.released.estimators import HERE


def main():
    table = datasets.houses(28)
    X, price = table[:24].drop(columns="price"), table.price[:24]
    queries, dear = table[24:].drop(columns="price"), price > price.median()
    models = {
        "regressor": MLMRegressor(8, smoothing="auto", random_state=0).fit(X, price),
        "classifier": MLMClassifier(8, random_state=0).fit(X, dear),
        "potts": PottsClassifier(n_neighbors=5).fit(X, dear),
    }
    for name, model in models.items():
        path = HERE / "saved_models" / f"v{FORMAT_VERSION}_{name}.optmlm"
        save(model, path)
        method = "predict" if name == "regressor" else "predict_proba"
        record = {"queries": queries.to_dict("list"), "predict": model.predict(queries).tolist()}
        record[method] = getattr(model, method)(queries).ravel().tolist()
        path.with_suffix(".json").write_text(json.dumps(record) + "\n")


if __name__ == "__main__":
    main()
