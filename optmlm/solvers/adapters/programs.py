"""Asking a solver's executable or package about itself."""

import re
import subprocess
from decimal import Decimal
from functools import cache
from importlib.metadata import version
from importlib.util import find_spec
from shutil import which


def ask(program: str, *arguments: str) -> str:
    command = [program, *arguments]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    return done.stdout


@cache
def _installed_version(name: str) -> str:
    return version(name)


def package_version(name: str) -> str | None:
    return None if find_spec(name) is None else f"{name} {_installed_version(name)}"


def version_of(program: str, flag: str) -> str | None:
    path = which(program)
    return None if path is None else _version_at(path, flag)


@cache
def _version_at(path: str, flag: str) -> str:
    number = re.search(r"\d+(\.\d+)+", ask(path, flag))
    return number[0] if number else "unknown version"


def printed_bound(text: str) -> float:
    """A lower bound from a log, less what its last digit may have been rounded up by."""
    return float(text) - 10.0 ** int(Decimal(text).as_tuple().exponent) / 2
