"""The map of anchors, tags and error ellipses."""

from typing import TYPE_CHECKING, Any

import numpy as np

from optmlm.plotting.axes import axes_or_new, literal

if TYPE_CHECKING:
    from optmlm.positioning import Fixes

MOST_TAGS, MOST_NAMES = 500, 40
RADIUS = np.sqrt(-2 * np.log(0.05))
"""The standard deviations out to a 95% region in a plane."""
DOUBTS = {
    "mirror": "C1",
    "ambiguous": "C4",
    "inconsistent": "C3",
    "not_converged": "C5",
    "unchecked": "C7",
}


def plot_positions(fixes: "Fixes", *, ax: Any = None) -> Any:
    """Draw the anchors and the tags from above, with each fix in its 95% region.

    A position that cannot be trusted is a cross, joined to any alternative. Of more than 500
    tags, an even sample is drawn.

    Args:
        fixes: What `locate` returned.
        ax: The Matplotlib axes to draw on. By default, a new figure is made.

    Returns:
        The axes that were drawn on.

    Examples:
        >>> from optmlm import datasets, locate
        >>> from optmlm.plotting.positions import plot_positions
        >>> hall = datasets.ranging(5)
        >>> fixes = locate(hall.anchors, hall.ranges, sigma=0.1)
        >>> plot_positions(fixes).get_title()
        '5 of 5 tags fixed'
    """
    ax, survey = axes_or_new(ax), fixes.survey
    from matplotlib.collections import LineCollection

    rows = np.linspace(0, len(fixes) - 1, min(len(fixes), MOST_TAGS)).astype(int)
    points, status, few = fixes.positions[:, :2], fixes.status[rows], len(rows) <= MOST_NAMES
    if len(ok := rows[status == "ok"]):
        ax.plot(*points[ok].T, ".", color="C0", markersize=2, label="fix")
        _draw_regions(ax, points[ok], fixes.covariances[ok, :2, :2])
    for name, colour in DOUBTS.items():
        if len(doubtful := rows[status == name]):
            ax.plot(*points[doubtful].T, "x", color=colour, markersize=5, label=name)
            pairs = np.stack([points[doubtful], fixes.alternatives[doubtful, :2]], axis=1)
            pairs = pairs[np.isfinite(pairs).all(axis=(1, 2))]
            ax.add_collection(LineCollection(list(pairs), colors=colour, ls=":", lw=0.8))
            ax.plot(*pairs[:, 1].T, "o", color=colour, markersize=4, fillstyle="none")
    ax.plot(*survey.anchors[:, :2].T, "^", color="black", label="anchor")
    if len(survey.anchors) <= MOST_NAMES:
        _name(ax, survey.anchor_names, survey.anchors[:, :2], color="black", fontsize=8)
    if few:
        _name(ax, survey.tag_names, points, color="0.45", fontsize=6)

    title = f"{fixes.ok.sum():,} of {len(fixes):,} tags fixed"
    title += f"; {len(rows):,} are drawn" * (len(rows) < len(fixes))
    x, y = map(literal, survey.axis_names[:2])
    ax.set(xlabel=x, ylabel=y, title=title)
    ax.set_aspect("equal", adjustable="datalim")
    ax.margins(0.07)
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize=8)
    return ax


def _draw_regions(ax: Any, points: np.ndarray, covariances: np.ndarray) -> None:
    from matplotlib.collections import PolyCollection

    known = np.isfinite(covariances).all(axis=(1, 2))
    if not known.any():
        return
    variances, axes = np.linalg.eigh(covariances[known])
    angles = np.linspace(0, 2 * np.pi, 40)
    circle = RADIUS * np.array([np.cos(angles), np.sin(angles)])
    outlines = points[known, :, None] + (axes * np.sqrt(variances.clip(0))[:, None]) @ circle
    style = {"facecolors": ("C0", 0.15), "edgecolors": "C0", "linewidths": 0.5}
    ax.add_collection(PolyCollection(list(outlines.swapaxes(1, 2)), label="95% region", **style))


def _name(ax: Any, names: Any, points: np.ndarray, **style: Any) -> None:
    for name, point in zip(names, points, strict=True):
        if np.isfinite(point).all():
            ax.annotate(literal(name), point, (4, 4), textcoords="offset points", **style)
