"""An estimator holds its settings and one frozen record, `fitted_`. The rest is a view of that."""

from dataclasses import fields, replace
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from optmlm._utils.arrays import Floats
from optmlm.estimator.migrations import FORMAT_VERSION, migrated
from optmlm.preprocessing import Preprocessor


class FromFitted:
    """The attribute `name_`, which is the field `name` of `fitted_`."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.field = name.removesuffix("_")

    def __get__(self, estimator: Any, owner: type) -> Any:
        return self if estimator is None else getattr(fitted_of(estimator), self.field)

    def __set__(self, estimator: Any, value: Any) -> None:
        estimator.fitted_ = replace(estimator.fitted_, **{self.field: value})


def fitted_of(estimator: "Estimator") -> Any:
    check_is_fitted(estimator)
    return estimator.fitted_


class Estimator(BaseEstimator):
    fitted_type: ClassVar[type]
    fitted_: Any
    target_names_ = FromFitted()

    def __sklearn_is_fitted__(self) -> bool:
        return "fitted_" in vars(self)

    @property
    def n_features_in_(self) -> int:
        return int(fitted_of(self).preprocessor.n_features)

    @property
    def feature_names_in_(self) -> Any:
        if (names := fitted_of(self).preprocessor.names) is None:
            raise AttributeError("This model was fitted without feature names.")
        return np.array(names, dtype=object)

    @property
    def categories_(self) -> dict[int, list[str]]:
        return dict(fitted_of(self).preprocessor.categories)

    def _start_fit(self, X: Any) -> tuple[Preprocessor, Floats]:
        """A fit that fails must not leave the earlier model in place."""
        self.__dict__.pop("fitted_", None)
        validate_data(BaseEstimator(), X, skip_check_array=True)  # refuses names of mixed types
        preprocessor = Preprocessor.fit(X)
        return preprocessor, preprocessor.transform(X)

    def _fitted_for(self, X: Any) -> Any:
        """`fitted_`, once scikit-learn has compared the names of X's columns with the fit's."""
        fitted = fitted_of(self)
        validate_data(self, X, reset=False, skip_check_array=True, ensure_2d=False)
        return fitted

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        if "fitted_" in state:
            state["fitted_"] = FORMAT_VERSION, record_of(state["fitted_"])
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        version, values = state.pop("fitted_", (1, {}))
        # Version 1 kept each fitted value as an attribute of its own.
        values |= {name: state.pop(name) for name in list(state) if name.endswith("_")}
        super().__setstate__(state)
        if version > 1 or "distance_map_" in values or "n_iter_" in values:
            self.restore(version, values)

    def restore(self, version: int, values: dict[str, Any]) -> None:
        """Become the model that these fields of that format version describe. A name that ends
        in an underscore is an attribute that the user added."""
        values = migrated(version, values)
        added = {name: values.pop(name) for name in list(values) if name.endswith("_")}
        self.__dict__.update(added, fitted_=self.fitted_type(**values))


def record_of(data: Any) -> dict[str, Any]:
    return {field.name: getattr(data, field.name) for field in fields(data)}
