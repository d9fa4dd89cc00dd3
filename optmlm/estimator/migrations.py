"""From the fitted values of each earlier format version to the next, for files and pickles."""

from inspect import signature
from typing import Any

from optmlm.errors import InputError
from optmlm.preprocessing import Preprocessor

Values = dict[str, Any]


def _from_attributes(old: Values) -> Values:
    """Version 1 had the estimator's attributes, and version 2 has the fields of `fitted_`."""
    names = old.pop("feature_names_in_", None)
    columns = old.pop("n_features_in_"), None if names is None else tuple(names)
    new = {"preprocessor": Preprocessor(*columns, old.pop("categories_"))}
    for derived in ("n_references_", "transduction_", "n_iter_"):
        old.pop(derived, None)
    kept = (
        "target_names distance_map reference_indices smoothing search_counts search_errors "
        "reference_targets flat_target coverage classes X centre scale n_neighbors sigma "
        "similarity codes label_distributions unreached diagnostics"
    )
    return new | {name: old.pop(f"{name}_") for name in kept.split() if f"{name}_" in old} | old


def _with_defaults(old: Values) -> Values:
    """Version 3 adds fields, here and in the records within, whose defaults answer as version 2
    did: no logarithms or warps, no outer anchors, no groups, and intervals without constraints."""
    return old


MIGRATIONS = [_from_attributes, _with_defaults]
FORMAT_VERSION = len(MIGRATIONS) + 1


def default_settings(estimator_type: type) -> Values:
    """For a pickle from before one of them existed."""
    arguments = signature(estimator_type).parameters.values()
    return {each.name: each.default for each in arguments if each.default is not each.empty}


def require_readable(version: int, source: object) -> None:
    if version > FORMAT_VERSION:
        raise InputError(
            f"{source} has format version {version}, and this optmlm reads up to version "
            f"{FORMAT_VERSION}. Upgrade optmlm."
        )


def fitted_attributes(fitted_type: type, version: int, values: Values) -> Values:
    """`fitted_`, from its fields in that format version, and the attributes that the user added,
    whose names end in an underscore."""
    require_readable(version, "This model")
    for step in MIGRATIONS[version - 1 :]:
        values = step(values)
    added = {name: values.pop(name) for name in list(values) if name.endswith("_")}
    return added | {"fitted_": fitted_type(**values)}
