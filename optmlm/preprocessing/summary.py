"""What a fit did with each column, in words."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from optmlm.preprocessing.columns import AnyColumn, Category, Date, Encoded, LeftOut


def summarize(labels: Sequence[Any], columns: Sequence[AnyColumn], estimated: Sequence[int]) -> str:
    """A line for each treatment, with the columns that got it. `estimated` has the positions of
    those whose missing values come from the other numbers."""
    groups, missing = defaultdict(list), defaultdict(list)
    for j, (label, column) in enumerate(zip(labels, columns, strict=True)):
        name = label if isinstance(label, str) else f"column {label}"
        treatment, detail = _treatment(column)
        groups[treatment].append(f"{name} ({detail})" if detail else name)
        if column.n_gaps:
            fill = "estimated from the other numbers" if j in estimated else "filled with the mean"
            fate = (
                "taken as one more category" if column.kind == "category" else f"{fill} and marked"
            )
            missing[f"Missing values, {fate}"].append(f"{name} ({column.n_gaps:,})")
    groups.update(missing)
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
