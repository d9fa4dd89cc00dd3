"""A fitted estimator as one file: a zip of NumPy arrays and a JSON header. No pickle."""

import json
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint
from sklearn.utils.validation import check_is_fitted

from optmlm.config import ESTIMATORS
from optmlm.errors import InputError
from optmlm.files import FilePath, replacing
from optmlm.graph import Diagnostics
from optmlm.mlm.distance_map import DistanceMap, Term
from optmlm.mlm.metric import Metric
from optmlm.solvers import SolverConfig
from optmlm.version import __version__

FORMAT_VERSION = 1
HEADER = "header.json"
MAX_UNPACKED_BYTES = 16 * 2**30
MAX_EXPANSION = 20
"""We store arrays uncompressed. An archive that unpacks to far more than its size is a bomb."""

RECORDS: dict[str, Any] = {
    "diagnostics": Diagnostics,
    "distance_map": DistanceMap,
    "metric": Metric,
    "solver": SolverConfig,
    "term": Term,
}
"""The only classes that a file can name. Each is rebuilt from its fields."""

_DAMAGE = (
    zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, OSError,
    MemoryError, OverflowError, LookupError, TypeError, ValueError, AttributeError,
)  # fmt: skip


def save(model: Any, path: FilePath) -> None:
    """Write a fitted estimator. A file that is already there stays until the new one is whole."""
    kinds = [kind for kind, estimator in ESTIMATORS.items() if type(model) is estimator]
    if not kinds:
        raise InputError(f"Cannot save a {type(model).__name__}: it is not an optmlm estimator.")
    check_is_fitted(model)
    arrays: list[np.ndarray] = []
    fitted = {name: value for name, value in vars(model).items() if _is_fitted_name(name)}
    header = {
        "format": "optmlm",
        "version": FORMAT_VERSION,
        "written_by": __version__,
        "kind": kinds[0],
        "settings": {k: _encode(v, arrays) for k, v in model.get_params(deep=False).items()},
        "fitted": {name: _encode(value, arrays) for name, value in fitted.items()},
    }
    with replacing(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        archive.writestr(zipfile.ZipInfo(HEADER), json.dumps(header, indent=1))
        for number, array in enumerate(arrays):
            with archive.open(f"{number}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def load(path: FilePath) -> Any:
    """Read an estimator that `save` wrote."""
    with Path(path).open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                _require_modest(archive, path)
                return _read(archive, path)
        except InputError:
            raise
        except _DAMAGE as error:
            raise InputError(
                f"{path} is not an optmlm model, or it is damaged ({error}). "
                "Models are written by `optmlm fit` or optmlm.save."
            ) from error


def _require_modest(archive: zipfile.ZipFile, path: FilePath) -> None:
    unpacked = sum(member.file_size for member in archive.infolist())
    limit = min(MAX_UNPACKED_BYTES, MAX_EXPANSION * Path(path).stat().st_size + 2**20)
    if unpacked > limit:
        raise InputError(
            f"{path} would unpack to {unpacked:,} bytes, past the limit of {limit:,} for a file "
            "of its size."
        )


def _read(archive: zipfile.ZipFile, path: FilePath) -> Any:
    header = json.loads(archive.read(HEADER))
    if header["format"] != "optmlm":
        raise ValueError("its header names another format")
    if header["version"] > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {header['version']}, and this optmlm reads up to version "
            f"{FORMAT_VERSION}. Upgrade optmlm."
        )
    settings = {name: _decode(value, archive) for name, value in header["settings"].items()}
    model = ESTIMATORS[header["kind"]](**settings)
    for name, value in header["fitted"].items():
        if not _is_fitted_name(name):
            raise ValueError(f"{name!r} is not a fitted attribute")
        setattr(model, name, _decode(value, archive))
    model._check_state()
    return model


def _is_fitted_name(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")


def _encode(value: Any, arrays: list[np.ndarray]) -> Any:
    """JSON for plain values and lists. Anything else becomes {tag: content}."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list | range):
        return [_encode(each, arrays) for each in value]
    if isinstance(value, tuple):
        return {"tuple": _encode(list(value), arrays)}
    if isinstance(value, Mapping):
        return {"mapping": [_encode(list(pair), arrays) for pair in value.items()]}
    for tag, record in RECORDS.items():
        if type(value) is record:
            return {tag: _encode({f.name: getattr(value, f.name) for f in fields(record)}, arrays)}
    if isinstance(value, LinearConstraint):
        matrix = value.A.toarray() if sparse.issparse(value.A) else value.A
        return {"linear_constraint": _encode([matrix, value.lb, value.ub], arrays)}
    if isinstance(value, Bounds):
        return {"bounds": _encode([value.lb, value.ub], arrays)}
    if isinstance(value, pd.Series):
        return {"series": _encode([value.to_numpy(), _labels(value.index), value.name], arrays)}
    if isinstance(value, pd.DataFrame):
        columns = {name: column.to_numpy() for name, column in value.items()}
        return {"frame": _encode([columns, _labels(value.index)], arrays)}
    if isinstance(value, np.random.RandomState):
        return {"random_state": _encode(value.get_state(legacy=True), arrays)}
    if not hasattr(value, "__array__"):
        raise InputError(f"Cannot save {value!r}: a model file holds numbers and text only.")
    array = np.asarray(value)
    if array.dtype == object:
        return {"objects": _encode(array.tolist(), arrays)}
    arrays.append(array)
    return {"array": len(arrays) - 1}


def _labels(index: pd.Index) -> list[Any]:
    return [index.to_numpy(), index.name]


def _decode(value: Any, archive: zipfile.ZipFile) -> Any:
    if isinstance(value, list):
        return [_decode(each, archive) for each in value]
    if not isinstance(value, dict):
        return value
    [(tag, encoded)] = value.items()
    content = _decode(encoded, archive)
    match tag:
        case "tuple":
            return tuple(content)
        case "mapping":
            return dict(content)
        case _ if tag in RECORDS:
            return RECORDS[tag](**content)
        case "linear_constraint":
            return LinearConstraint(*content)
        case "bounds":
            return Bounds(*content)
        case "series":
            values, (labels, index_name), name = content
            return pd.Series(values, pd.Index(labels, name=index_name), name=name)
        case "frame":
            columns, (labels, index_name) = content
            return pd.DataFrame(columns, pd.Index(labels, name=index_name))
        case "random_state":
            random = np.random.RandomState()
            random.set_state(content)
            return random
        case "objects":
            return np.fromiter(content, dtype=object)
        case "array":
            with archive.open(f"{content}.npy") as member:
                return np.lib.format.read_array(member, allow_pickle=False)
    raise ValueError(f"unknown entry {tag!r}")
