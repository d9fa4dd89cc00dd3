"""Weka's ARFF files."""

import re
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

import arff

from optmlm.cli.io.layout import Block, Layout, decoding, reading
from optmlm.errors import InputError

QUOTED = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
ATTRIBUTE = re.compile(
    rf"@attribute\s+(?P<name>{QUOTED}|[^\s{{]+)\s*(?P<type>\{{|\w+)\s*"
    r"""(?P<format>'.*'|".*"|[^\s%]*)""",
    re.IGNORECASE,
)
COMMENT = re.compile(rf"({QUOTED})|\s+%.*")
"""At the end of a row, and outside quotes."""
BLANKS = re.compile(rf"({QUOTED})|\s+")
DATE_FIELDS = {
    "yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%m", "dd": "%d",
    "d": "%d", "EEEE": "%A", "EEE": "%a", "HH": "%H", "H": "%H", "hh": "%I", "h": "%I", "a": "%p",
    "mm": "%M", "ss": "%S", "SSS": "%f", "Z": "%z", "X": "%z", "XX": "%z", "XXX": "%z",
}  # fmt: skip
"""Java's, as `strptime` spells them."""


def arff_blocks(path: Path, encoding: str | None, layout: Layout) -> Iterator[Block]:
    with decoding(layout, encoding) as codec:
        lines = [line.strip() for line in path.read_text(codec).split("\n")]
    start = next((n for n, line in enumerate(lines, 1) if line.lower().startswith("@data")), 0)
    attributes = list(filter(None, map(ATTRIBUTE.match, lines[:start])))
    names, types = [_unquoted(a["name"]) for a in attributes], [a["type"] for a in attributes]
    data = {n: line for n, line in enumerate(lines[start:], start + 1) if line[:1] not in "%"}
    if not attributes:
        raise InputError(f"{path} is not an ARFF file: it has no @attribute lines above @data.")
    if "relational" in map(str.lower, types) or any(row[0] == "{" for row in data.values()):
        raise InputError(f"{path} is sparse or relational ARFF. Save it as dense ARFF, or as CSV.")
    # The library knows no dates, and cuts off an integer's fraction, so it is asked for text.
    header = ["@relation table", *(f"@attribute a{j} string" for j in range(len(names))), "@data"]
    body = [COMMENT.sub(r"\1", line) if "%" in line else line for line in data.values()]
    if len(names) > 1:  # Weka also takes tabs and spaces between the values
        body = [line if "," in line else BLANKS.sub(lambda m: m[1] or ",", line) for line in body]
    with reading(path, "an ARFF file"):
        records = iter(arff.load(header + body, return_type=arff.DENSE_GEN)["data"])
    layout.decimal = "."
    layout.categorical = {name for name, kind in zip(names, types, strict=True) if kind == "{"}
    yield [(start, names)]
    dates = {j: a["format"] for j, a in enumerate(attributes) if a["type"].lower() == "date"}
    rows = []
    for line in data:
        try:
            cells = [value or "" for value in next(records)]
            for j in (j for j in dates if dates[j] and cells[j]):
                cells[j] = datetime.strptime(cells[j], _strptime_format(dates[j])).isoformat()
        except (arff.ArffException, ValueError) as error:
            fault = f"expected {len(names)} values, with quotes round any that holds a space"
            problem = error if isinstance(error, ValueError) else fault
            raise InputError(f"{path}, line {line}: {problem}.") from error
        rows.append((line, cells))
    yield rows


def _strptime_format(java: str) -> str:
    def spelt(field: re.Match[str]) -> str:
        return field[1] or DATE_FIELDS.get(field[0], field[0])

    return re.sub(r"'(.+?)'|([a-zA-Z])\2*", spelt, _unquoted(java))


def _unquoted(text: str) -> str:
    return re.sub(r"\\(['\"%\\])", r"\1", text[1:-1]) if text[0] in "'\"" else text
