"""Where a plot goes. Matplotlib is an extra, so it is imported here and only when needed."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from optmlm._utils.files import replacing
from optmlm.errors import InputError, require_extra


def axes_or_new(ax: Any) -> Any:
    require_extra("matplotlib", "plot", "A plot")
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]


def literal(text: object) -> str:
    """A user's text, which Matplotlib must not read as mathematics, or hide for its underscore."""
    escaped = str(text).replace("$", r"\$")
    return f" {escaped}" if escaped.startswith("_") else escaped


def require_picture(path: Path | None) -> None:
    """Find out before the work whether `path` can be drawn to."""
    if path is not None:
        require_extra("matplotlib", "plot", "A plot")
        if path.suffix.lower() not in (".png", ".svg", ".pdf"):
            raise InputError(f"Cannot draw to {path}. Use a .png, .svg or .pdf file.")


@contextmanager
def picture(path: Path) -> Iterator[Any]:
    """A figure that needs no screen, saved to `path` when the block ends."""
    require_picture(path)
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 4.5), layout="constrained")
    yield figure
    with replacing(path) as draft:
        figure.savefig(draft, dpi=120)
