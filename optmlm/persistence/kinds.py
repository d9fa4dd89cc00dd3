"""The kinds of model that a file can hold. Their classes are named, and imported when needed,
since an estimator brings scikit-learn and its fitted record does not."""

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

_MLM = "n_references references standardize metric smoothing n_jobs random_state"


@dataclass(frozen=True)
class Kind:
    module: str
    name: str
    record: str
    usual_settings: str = ""
    """Arguments that the estimator is known to take, without asking it."""

    @property
    def estimator_type(self) -> Any:
        return resolve_name(f"{self.module}:{self.name}")

    @property
    def fitted_type(self) -> Any:
        """Importing it also registers the tags of the records within it."""
        return resolve_name(self.record)

    def is_of(self, model: Any) -> bool:
        return (type(model).__module__, type(model).__qualname__) == (self.module, self.name)

    def check(self, settings: dict[str, Any]) -> None:
        """Raises TypeError for a setting that the estimator does not take."""
        if settings.keys() - self.usual_settings.split():
            self.estimator_type(**settings)


REGRESSOR = Kind(
    "optmlm.mlm.regressor",
    "MLMRegressor",
    "optmlm.mlm.fitted:FittedRegressor",
    f"{_MLM} formulation solver break_ties bounds constraints",
)
CLASSIFIER = Kind(
    "optmlm.mlm.classifier",
    "MLMClassifier",
    "optmlm.mlm.fitted_classifier:FittedClassifier",
    f"{_MLM} class_weight",
)
FOLLOWED = {"unfitted_model": REGRESSOR, "unfitted_classifier": CLASSIFIER}
"""The kinds that a surrogate's file keeps, by the tag of one that is not fitted."""
KINDS = {
    "mlm-regressor": REGRESSOR,
    "mlm-classifier": CLASSIFIER,
    "potts-classifier": Kind(
        "optmlm.graph.classifier", "PottsClassifier", "optmlm.graph.fitted:FittedPotts"
    ),
    "surrogate": Kind(
        "optmlm.surrogate.estimator", "Surrogate", "optmlm.surrogate.fitted:FittedSurrogate"
    ),
}
