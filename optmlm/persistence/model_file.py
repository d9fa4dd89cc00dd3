"""A fitted estimator as one file: a zip of NumPy arrays and a JSON header. No pickle."""

import json
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from optmlm._utils.files import FilePath, replacing
from optmlm._utils.records import record_of
from optmlm.errors import InputError
from optmlm.estimator.migrations import FORMAT_VERSION, fitted_attributes, require_readable
from optmlm.persistence.codec import decode, encode
from optmlm.persistence.kinds import FOLLOWED, KINDS, Kind
from optmlm.version import __version__

HEADER = "header.json"
MAX_UNPACKED_BYTES = 16 * 2**30
MAX_EXPANSION = 20
"""We store arrays uncompressed. An archive that unpacks to far more than its size is a bomb."""

_DAMAGE = (
    zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, OSError,
    MemoryError, OverflowError, LookupError, TypeError, ValueError, AttributeError,
)  # fmt: skip


@dataclass(frozen=True)
class Header:
    """The schema. `kind` names an estimator, `settings` are its arguments, and `fitted` holds the
    fields of its `fitted_type`, which check that they fit together."""

    format: str
    version: int
    written_by: str
    kind: str
    settings: dict[str, Any]
    fitted: dict[str, Any]


@dataclass(frozen=True)
class SavedModel:
    """What a file holds, checked and in the present format, but not yet an estimator."""

    kind: Kind
    settings: dict[str, Any]
    attributes: dict[str, Any]
    """`fitted_`, and any others that were set on the estimator."""

    @property
    def fitted(self) -> Any:
        return self.attributes["fitted_"]

    def estimator(self) -> Any:
        model = self.kind.estimator_type(**self.settings)
        vars(model).update(self.attributes)
        return model


def save(model: Any, path: FilePath) -> None:
    """Write a fitted estimator to one file, which holds arrays and JSON, and no pickle.

    Args:
        model: A fitted `MLMRegressor`, `MLMClassifier`, `PottsClassifier` or `Surrogate`. A
            surrogate keeps the model that it follows only if that is an MLM.
        path: The file. One that is already there stays until the new one is whole.

    Raises:
        InputError: The model is of another kind, or has a setting that a file cannot hold.

    Examples:
        >>> from pathlib import Path
        >>> from tempfile import TemporaryDirectory
        >>> from optmlm import MLMRegressor, load, save
        >>> model = MLMRegressor(3).fit([[0], [1], [2]], [0, 10, 20])
        >>> with TemporaryDirectory() as folder:
        ...     save(model, Path(folder, "line.optmlm"))
        ...     load(Path(folder, "line.optmlm")).n_references_
        3
    """
    arrays: list[np.ndarray] = []
    header = _described(model, arrays)
    with replacing(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        archive.writestr(zipfile.ZipInfo(HEADER), json.dumps(vars(header), indent=1))
        for number, array in enumerate(arrays):
            with archive.open(f"{number}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def _described(model: Any, arrays: list[np.ndarray]) -> Header:
    from optmlm.estimator.base import fitted_of

    kinds = [name for name, kind in KINDS.items() if kind.is_of(model)]
    if not kinds:
        raise InputError(f"Cannot save a {type(model).__name__}: it is not an optmlm estimator.")
    added = {k: v for k, v in vars(model).items() if k.endswith("_") and k[0] != "_"}
    added.pop("fitted_", None)
    settings, fitted = (
        {name: _encoded(value, arrays) for name, value in part.items()}
        for part in (model.get_params(deep=False), record_of(fitted_of(model)) | added)
    )
    return Header("optmlm", FORMAT_VERSION, __version__, kinds[0], settings, fitted)


def _encoded(value: Any, arrays: list[np.ndarray]) -> Any:
    """A surrogate's followed model is kept if it is ours. Another's would need a pickle."""
    for tag, kind in FOLLOWED.items():
        if kind.is_of(value) and "fitted_" in vars(value):
            return {"model": vars(_described(value, arrays))}
        if kind.is_of(value):
            return {tag: encode(value.get_params(), arrays)}
    return None if hasattr(value, "predict") else encode(value, arrays)


def _decoded(value: Any, archive: zipfile.ZipFile) -> Any:
    match value:
        case {"model": header}:
            return _restored(Header(**header), archive).estimator()
        case dict() if tags := value.keys() & FOLLOWED.keys():
            [tag] = tags
            return FOLLOWED[tag].estimator_type(**decode(value[tag], archive))
    return decode(value, archive)


def load(path: FilePath) -> Any:
    """Read an estimator that `save` or `optmlm fit` wrote, in this release or an earlier one.

    No code in the file is run.

    Args:
        path: The model file.

    Returns:
        The fitted estimator, with its settings.

    Raises:
        InputError: The file is no model, is damaged, or comes from a later release.

    Examples:
        >>> from pathlib import Path
        >>> from tempfile import TemporaryDirectory
        >>> from optmlm import MLMRegressor, load, save
        >>> with TemporaryDirectory() as folder:
        ...     path = Path(folder, "line.optmlm")
        ...     save(MLMRegressor(3).fit([[0], [1], [2]], [0, 10, 20]), path)
        ...     model = load(path)
        >>> model.predict([[1.5]]).round(1).tolist()
        [15.0]
    """
    return read_model(path).estimator()


def read_model(path: FilePath) -> SavedModel:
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


def _read(archive: zipfile.ZipFile, path: FilePath) -> SavedModel:
    content = json.loads(archive.read(HEADER))
    if content["format"] != "optmlm":
        raise ValueError("its header names another format")
    require_readable(content["version"], path)
    return _restored(Header(**content), archive)


def _restored(header: Header, archive: zipfile.ZipFile) -> SavedModel:
    kind = KINDS[header.kind]
    fitted_type = kind.fitted_type
    settings, fitted = (
        {name: _decoded(value, archive) for name, value in part.items()}
        for part in (header.settings, header.fitted)
    )
    kind.check(settings)
    return SavedModel(kind, settings, fitted_attributes(fitted_type, header.version, fitted))
