"""Writing a file whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from secrets import token_hex
from shutil import copymode, rmtree

from optmlm.errors import InputError

FilePath = str | os.PathLike[str]


@contextmanager
def draft_folder(home: Path) -> Iterator[Path]:
    """On Windows, a file from a TemporaryDirectory would stay private to its owner once moved."""
    folder = home / f".optmlm-{token_hex(6)}"
    folder.mkdir(mode=0o777 if os.name == "nt" else 0o700)
    try:
        yield folder
    finally:
        rmtree(folder, ignore_errors=True)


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
        with draft_folder(target.parent) as folder:
            draft = folder / given.name
            yield draft
            if target.exists():
                copymode(target, draft)
            draft.replace(target)
    except OSError as error:
        if error.filename is None or ".optmlm-" in str(error.filename):
            error.filename = str(path)  # the user knows nothing of the draft
        raise
