"""Categories and classes as typed: which are missing, and which may be meant as one."""

import re

import pandas as pd

from optmlm.cli.console import say
from optmlm.cli.io.layout import BareNA
from optmlm.preprocessing import folded
from optmlm.preprocessing.notation import is_missing

PADDED_NUMBER = re.compile(r"(-?)0*(\d+)(?:\.(\d*?)0*)?")
PLAIN_CODE = re.compile(r"-?(0|[1-9]\d*)([.,]\d+)?|true|false", re.IGNORECASE)
"""A class as a program writes a number or a boolean. Beside these, NA is no class."""
MAYBE_CLASSES = ("none", "-", "--", "–", "—")
NEVER_CLASSES = ("#N/A", r"\N", "<NA>")
"""How spreadsheets, databases and pandas write a missing value."""


def is_bare_na(cells: pd.Series) -> pd.Series:
    return pd.Series([isinstance(cell, BareNA) for cell in cells], cells.index, bool)


def class_labels(cells: pd.Series, flag: str | None = None) -> pd.Series:
    """As typed, with None where one is missing. `flag` is how the user can name such a mark."""
    labels = cells.str.strip().astype(object).where(cells.notna() & ~is_bare_na(cells), "")
    classes = [label for label in labels.unique() if label]
    marks = [label for label in classes if is_missing(label) and label.lower() not in MAYBE_CLASSES]
    others = [label for label in classes if label not in marks]
    where = f"in column {cells.name!r}"
    if not all(PLAIN_CODE.fullmatch(label) for label in others):
        marks = [mark for mark in marks if mark in NEVER_CLASSES]
    if marks:
        say(f"'{marks[0]}' is read as missing {where}.")
        labels, classes = (
            labels.mask(labels.isin(marks), ""),
            [c for c in classes if c not in marks],
        )
    warn_of_near_duplicates(pd.Series(classes, dtype=object), where)
    for label in classes:
        if is_missing(label) or (flag and label in ("-1", "-1.0")):
            remedy = f"pass {flag}={label}" if flag else "leave its cells empty"
            say(f"Warning: {label!r} counts as a class. If it is none, {remedy}")
    return labels.mask(labels == "", None)


def given_labels(cells: pd.Series, unlabelled: object) -> pd.Series:
    """The same, where the user may have named a mark for the rows without a label."""
    whole = str(unlabelled).removesuffix(".0")  # a column with missing values is often floats
    marks = [] if unlabelled is None else [whole, f"{whole}.0"]
    return class_labels(cells.mask(cells.str.strip().isin(marks), ""), "--unlabelled")


def warn_of_near_duplicates(texts: pd.Series | pd.Index, where: str) -> None:
    """Of the first two that differ only in case, in spacing or in how a number is written."""
    seen: dict[str, str] = {}
    for text in texts.dropna().unique().tolist():
        number = PADDED_NUMBER.fullmatch(text)
        key = ".".join(number.groups("")) if number else folded(text).removesuffix(".")
        if (twin := seen.setdefault(key, text)) != text:
            say(f"Warning: {where}, {twin!r} and {text!r} count as two.")
            return
