"""Writing a file whole or not at all."""

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from shutil import copymode
from tempfile import TemporaryDirectory

from optmlm.errors import InputError

FilePath = str | PathLike[str]


@contextmanager
def replacing(path: FilePath) -> Iterator[Path]:
    """A draft to write to, which takes the place of `path` only if the block succeeds."""
    given = Path(path)
    if given.is_dir():
        raise InputError(f"Cannot write {path}: it is a folder. Give a file name.")
    if given.exists() and not given.is_file():
        yield given  # a device or a pipe must not be replaced
        return
    target = given.resolve()
    if not target.parent.is_dir():
        raise InputError(f"Cannot write {path}: the folder {given.parent} does not exist.")
    try:
        with TemporaryDirectory(dir=target.parent, prefix=".optmlm-") as folder:
            draft = Path(folder, given.name)
            yield draft
            if target.exists():
                copymode(target, draft)
            draft.replace(target)
    except OSError as error:
        if error.filename is None or ".optmlm-" in str(error.filename):
            error.filename = str(path)  # the user knows nothing of the draft
        raise
