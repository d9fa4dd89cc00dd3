"""An estimator holds its settings and one frozen record, `fitted_`. The rest is a view of that."""

from dataclasses import replace
from reprlib import Repr
from typing import Any, ClassVar

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from optmlm._utils.arrays import Floats
from optmlm._utils.display import summary_html
from optmlm._utils.records import record_of
from optmlm.estimator.migrations import FORMAT_VERSION, default_settings, fitted_attributes
from optmlm.preprocessing import Preprocessor, Target

_BRIEF = Repr()
_BRIEF.maxother = 120  # room for an estimator or a SolverConfig


class FromFitted:
    """The read-only attribute `name_`, which is the field `name` of `fitted_`."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.field = name.removesuffix("_")

    def __get__(self, estimator: Any, owner: type) -> Any:
        return self if estimator is None else getattr(fitted_of(estimator), self.field)

    def __set__(self, estimator: Any, value: Any) -> None:
        raise AttributeError(f"{self.field}_ cannot be set: it is what the fit found.")


def fitted_of(estimator: "Estimator") -> Any:
    check_is_fitted(estimator)
    return estimator.fitted_


class Estimator(BaseEstimator):
    fitted_type: ClassVar[type]
    fitted_: Any
    target_names_, preprocessor_ = FromFitted(), FromFitted()

    def __sklearn_is_fitted__(self) -> bool:
        return "fitted_" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    @property
    def n_features_in_(self) -> int:
        """The number of columns of `X`."""
        return int(fitted_of(self).preprocessor.n_features)

    @property
    def feature_names_in_(self) -> Any:
        """The names of the columns of `X`. It is absent if `X` had none."""
        if (names := fitted_of(self).preprocessor.names) is None:
            raise AttributeError("This model was fitted without feature names.")
        return np.array(names, dtype=object)

    @property
    def categories_(self) -> dict[int, list[str]]:
        """The values that each text column had in training, by the column's position."""
        return dict(fitted_of(self).preprocessor.categories)

    def _start_fit(
        self, X: Any, y: Any = None, sample_weight: Any = None, classes: bool = False
    ) -> tuple[Preprocessor, Floats]:
        """The target and the weights are as the user gave them. A fit that fails must not leave
        the earlier model in place."""
        self.__dict__.pop("fitted_", None)
        # scikit-learn will compare the names at prediction, so it must be the one to read them.
        validate_data(reader := BaseEstimator(), X, skip_check_array=True)
        names = tuple(getattr(reader, "feature_names_in_", ())) or None
        target = Target(y, sample_weight, classes=classes or is_classifier(self))
        preprocessor, features = Preprocessor.learn(X, target)
        return replace(preprocessor, names=names), features

    def _fitted_for(self, X: Any) -> Any:
        """`fitted_`, once scikit-learn has compared the names of X's columns with the fit's."""
        fitted = fitted_of(self)
        validate_data(self, X, reset=False, skip_check_array=True, ensure_2d=False)
        return fitted

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        html = self._repr_html_()
        return {"text/plain": repr(self)} | ({"text/html": html} if html else {})

    def _repr_html_(self) -> str | None:
        if get_config()["display"] == "text":
            return None
        if self.__sklearn_is_fitted__():
            return self._fitted_html()
        return summary_html(f"{type(self).__name__}, not fitted yet", self._settings())

    def _fitted_html(self) -> str:
        return summary_html(f"{type(self).__name__}, fitted", self._settings())

    def _settings(self) -> dict[str, str]:
        return {name: _BRIEF.repr(value) for name, value in self.get_params(deep=False).items()}

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        if "fitted_" in state:
            state["fitted_"] = FORMAT_VERSION, record_of(state["fitted_"])
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        version, values = state.pop("fitted_", (1, {}))
        if version == 1 and ("distance_map_" in state or "transduction_" in state):
            # Version 1 kept each fitted value as an attribute of its own.
            values = {name: state.pop(name) for name in list(state) if name.endswith("_")}
        super().__setstate__(default_settings(type(self)) | state)
        if values or version > 1:
            self.__dict__.update(fitted_attributes(self.fitted_type, version, values))
