"""What a fit did with each column, in words."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from optmlm.preprocessing.columns import AnyColumn, Category, Date, Encoded, LeftOut


def summarize(labels: Sequence[Any], columns: Sequence[AnyColumn]) -> str:
    """A line for each treatment, with the columns that got it."""
    groups, with_gaps = defaultdict(list), []
    for label, column in zip(labels, columns, strict=True):
        name = label if isinstance(label, str) else f"column {label}"
        treatment, detail = _treatment(column)
        groups[treatment].append(f"{name} ({detail})" if detail else name)
        if column.n_gaps:
            with_gaps.append((column.kind == "category", f"{name} ({column.n_gaps:,})"))
    for is_text, entry in with_gaps:
        fate = "taken as one more category" if is_text else "filled with the mean and marked"
        groups[f"Gaps, {fate}"].append(entry)
    return "\n".join(f"{treatment}: {', '.join(names)}." for treatment, names in groups.items())


def _treatment(column: AnyColumn) -> tuple[str, str]:
    match column:
        case LeftOut():
            return f"Left out as {'an id' if column.kind == 'id' else 'empty'}", ""
        case Category():
            return "Categories, with an indicator each", str(column.n_indicators)
        case Encoded():
            means = "the target's mean in each" if column.by_target else "a fixed point for each"
            return f"Many categories, as {means}", f"{len(column.points):,}"
        case Date(zone=None):
            return "Durations, in days", ""
        case Date():
            return "Dates, in days", "and " * bool(column.cycles) + ", ".join(column.cycles)
    if column.kind == "boolean":
        return "True or false, as 1 or 0", ""
    return "Numbers", "constant" if column.low == column.high else ""
