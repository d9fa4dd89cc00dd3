"""From what the user gives to a checked `Survey`, or to an error that names the cause."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from optmlm._utils.arrays import SOLVER_INFINITY, Floats, Indices, as_floats, require_usable
from optmlm.errors import InputError, unknown
from optmlm.formulations.restriction_input import read_bounds
from optmlm.positioning.batch import TINY, Flags, TagBatch

AXES = ("x", "y", "z")
MOST_NEGATIVE = 1 / 3
"""As a share of the layout's size."""
BOUNDS = "Give (lowest corner, highest corner), or name them, as in {'x': (0, 20), 'z': 1.2}."


@dataclass(frozen=True, eq=False)
class Survey:
    """Anchors (K, S), ranges (N, K) and bounds (N, S, 2), in the user's units, and their names."""

    anchors: Floats
    ranges: Floats
    bounds: Floats
    free: Indices
    """The coordinates that the bounds leave open."""
    known: Floats
    """(N, S): the surveyed positions, and NaN for the other tags."""
    tag_names: pd.Index
    anchor_names: pd.Index
    axis_names: tuple[str, ...]

    def __repr__(self) -> str:
        return f"<Survey: {len(self.ranges):,} tag(s), {len(self.anchors):,} anchors>"

    @cached_property
    def centre(self) -> Floats:
        return self.anchors.mean(axis=0)

    @cached_property
    def size(self) -> float:
        return size_of(self.anchors)

    @cached_property
    def surveyed(self) -> Flags:
        return np.isfinite(self.known.sum(axis=1))

    def take(self, rows: Indices | slice) -> Self:
        by_tag = "ranges", "bounds", "known", "tag_names"
        return replace(self, **{name: getattr(self, name)[rows] for name in by_tag})

    def placed(self, tags: Indices, points: Floats) -> Floats:
        """A batch's (F, N) points as (N, S) positions, with their known coordinates."""
        whole, box = np.zeros((len(tags), len(self.centre))), self.bounds[tags]
        whole[:, self.free] = points.T * self.size + self.centre[self.free]
        whole[np.isnan(points[0])] = np.nan
        return np.clip(whole, box[..., 0], box[..., 1])

    def batches(self, rows: Indices, sigma: Floats) -> Iterator[tuple[Indices, Indices, TagBatch]]:
        """The rows that have equally many ranges, the anchors that they heard, and their batch.
        `sigma` is (N, K). Rows with fewer ranges than unknowns are left out."""
        heard = ~np.isnan(self.ranges[rows])
        counts = heard.sum(axis=1)
        anchors = ((self.anchors - self.centre) / self.size).T
        for count in np.unique(counts[counts >= len(self.free)]):
            tags = rows[counts == count]
            columns = np.nonzero(heard[counts == count])[1].reshape(-1, count).T.copy()
            lower, upper = ((self.bounds[tags] - self.centre[:, None]) / self.size).T
            known = np.full(columns.shape, TINY)  # so that no distance is zero
            for axis in set(range(len(anchors))) - set(self.free):
                known += (lower[axis] - anchors[axis, columns]) ** 2
            batch = TagBatch(
                anchors[self.free].take(columns, axis=1),
                known,
                self.ranges[tags, columns] / self.size,
                self.size / sigma[tags, columns],
                np.ascontiguousarray(lower[self.free]),
                np.ascontiguousarray(upper[self.free]),
            )
            yield tags, columns, batch


def survey_of(anchors: Any, ranges: Any, bounds: Any, known: Any = None) -> Survey:
    if isinstance(anchors, Mapping):
        anchors = pd.DataFrame(_floats(list(anchors.values()), "anchors"), list(anchors))
    places = _floats(anchors, "anchors")
    if places.ndim != 2 or places.shape[1] not in (2, 3) or not len(places):
        raise InputError(
            f"anchors has shape {places.shape}. Give a row an anchor, with 2 or 3 coordinates."
        )
    require_usable(places, "anchors")
    named = isinstance(anchors, pd.DataFrame)
    names = anchors.index if named else pd.RangeIndex(len(places))
    _require_distinct(names, "anchors")
    has_axes = named and all(isinstance(name, str) for name in anchors.columns)
    axes = tuple(anchors.columns) if has_axes else AXES[: places.shape[1]]
    if noise := [name for name in axes if name.casefold() in ("sigma", "std")]:
        raise InputError(
            f"anchors has a column {noise[0]!r}, which is no coordinate. Take it out, and pass "
            f"it as sigma: sigma = anchors.pop({noise[0]!r})."
        )

    values = np.atleast_2d(by_anchor(ranges, names, "ranges"))
    if values.ndim != 2 or values.shape[1] != len(places):
        raise InputError(
            f"ranges has shape {np.shape(ranges)}, and there are {len(places)} anchors. "
            "Give a row a tag and a column an anchor, with NaN where a range was lost."
        )
    tags = ranges.index if isinstance(ranges, pd.DataFrame) else pd.RangeIndex(len(values))
    if fault := impossible_range(values, size_of(places)):
        row, column, problem = fault
        raise InputError(
            f"The range from tag {_name(tags, row)} to anchor {_name(names, column)} is "
            f"{values[row, column]:g}, which is {problem}. Mark a lost range with NaN."
        )
    box = _box(bounds, axes, tags)
    free = np.flatnonzero(box[0, :, 0] < box[0, :, 1])
    box = np.broadcast_to(box, (len(values), len(axes), 2))
    nowhere = np.broadcast_to(np.nan, box.shape[:2])
    survey = Survey(places, values, box, free, nowhere, tags, names, axes)
    return survey if known is None else replace(survey, known=_known(known, survey))


def size_of(anchors: Floats) -> float:
    return float(np.linalg.norm(np.ptp(anchors, axis=0))) or 1.0


def impossible_range(ranges: Floats, size: float) -> tuple[int, int, str] | None:
    """The row, the column and the fault of the first range that cannot be a measurement. Noise and
    offsets make a short range negative, but never −1 and nothing else."""
    negative = ranges[ranges < 0]
    lowest = 0 if (negative == -1).all() else -MOST_NEGATIVE * size
    if not (bad := (ranges < lowest) | (ranges >= SOLVER_INFINITY)).any():
        return None
    row, column = map(int, np.unravel_index(bad.argmax(), bad.shape))
    return row, column, "negative, and no mere noise" if ranges[row, column] < 0 else "too large"


def _known(known: Any, survey: Survey) -> Floats:
    """(N, S). A table is matched by its index, and by its columns if they have names."""
    axes, tags, free = survey.axis_names, survey.tag_names, survey.free
    if isinstance(known, Mapping):
        known = pd.DataFrame(_floats(list(known.values()), "known"), list(known))
    if isinstance(known, pd.DataFrame):
        if any(isinstance(name, str) for name in known.columns):
            if lacking := [axes[axis] for axis in free if axes[axis] not in known]:
                raise InputError(f"known has no column {lacking[0]!r}. Name them as in anchors.")
            known = known.reindex(columns=axes)
        if not known.index.equals(tags):
            if known.index.has_duplicates:
                twice = _name(known.index, known.index.duplicated().argmax())
                raise InputError(f"Tag {twice} is named twice in known. Keep one of its rows.")
            if (strange := ~known.index.isin(tags)).any():
                stranger = _name(known.index, strange.argmax())
                raise InputError(f"known has a row {stranger}, and ranges has none of that name.")
            known = known.reindex(tags)
    given = np.atleast_2d(_floats(known, "known"))
    if given.shape not in ((len(tags), len(axes)), (len(tags), len(free))):
        raise InputError(
            f"known has shape {given.shape}. Give ({len(tags)}, {len(axes)}), with NaN for the "
            "tags that are not surveyed, or a DataFrame of the surveyed rows."
        )
    given = given[:, free] if given.shape[1] == len(axes) else given
    usable = abs(given) < SOLVER_INFINITY
    if (bad := ~usable.all(axis=1) & ~np.isnan(given).all(axis=1)).any():
        raise InputError(
            f"known gives tag {_name(tags, bad.argmax())} the position "
            f"{given[bad][0].tolist()}. Give every coordinate as a finite number, or none."
        )
    positions = survey.bounds[..., 0].copy()
    positions[:, free] = given
    return positions


def noise_of(sigma: Any, survey: Survey, ranges: Any) -> Floats:
    """A number, (K,), (N, 1) or (N, K), with NaN where it is not given.

    An array with a row a tag lies as the user's `ranges` do, whatever the anchors' order.
    """
    if isinstance(ranges, pd.DataFrame) and not isinstance(
        sigma, pd.DataFrame | pd.Series | Mapping
    ):
        cells = _floats(np.nan if sigma is None else sigma, "sigma")
        if cells.shape == ranges.shape:
            sigma = pd.DataFrame(cells, ranges.index, ranges.columns)
    if isinstance(sigma, pd.DataFrame) and not sigma.index.equals(survey.tag_names):
        raise InputError("sigma and ranges have different rows. Give them the same index.")
    values = by_anchor(np.nan if sigma is None else sigma, survey.anchor_names, "sigma")
    n_tags, n_anchors = survey.ranges.shape
    if values.shape not in ((), (n_anchors,), (1, n_anchors), (n_tags, 1), (n_tags, n_anchors)):
        raise InputError(
            f"sigma has shape {values.shape}. Give a number, one an anchor ({n_anchors},), or one "
            f"a range ({n_tags}, {n_anchors})."
        )
    bad = (values < 1e-12 * survey.size) | (values >= SOLVER_INFINITY)
    if bad.any() and (bad := bad & ~np.isnan(survey.ranges)).any():
        raise InputError(
            f"sigma must be finite and clearly above zero, not "
            f"{np.broadcast_to(values, bad.shape)[bad][0]:g}. Leave it out to have it estimated."
        )
    return values


def _floats(values: Any, name: str) -> Floats:
    if isinstance(values, pd.DataFrame | pd.Series):
        try:
            if np.any(values.dtypes == np.dtype(object)):  # there, pd.NA does not convert
                values = values.astype(object).where(values.notna(), np.nan)
            return values.to_numpy(float, na_value=np.nan, copy=True)
        except (TypeError, ValueError) as error:
            raise InputError(
                f"{name} must hold numbers only, with any names in its index: {error}."
            ) from None
    return as_floats(values, name)


def by_anchor(values: Any, anchors: pd.Index, name: str) -> Floats:
    """Matched by name where both sides have names, and else by position."""
    if isinstance(values, Mapping):
        values = pd.Series(values)
    if not isinstance(values, pd.DataFrame | pd.Series):
        return _floats(values, name)
    labels, numbers = values.axes[-1], _floats(values, name)
    unnamed = [each.equals(pd.RangeIndex(len(each))) for each in (labels, anchors)]
    if any(unnamed) and not labels.isin(anchors).all():
        return numbers
    _require_distinct(labels, name)
    places = anchors.get_indexer(labels)
    if (places < 0).any():
        raise unknown("anchor", labels.tolist()[places.argmin()], map(str, anchors), f" in {name}")
    matched = np.full((*numbers.shape[:-1], len(anchors)), np.nan)
    matched[..., places] = numbers
    return matched


def _require_distinct(names: pd.Index, where: str) -> None:
    if names.has_duplicates:
        twice = _name(names, names.duplicated().argmax())
        raise InputError(f"Anchor {twice} is named twice in {where}. Give each its own name.")


def _name(names: pd.Index, position: Any) -> str:
    return repr(names[[position]].tolist()[0])


def _box(bounds: Any, axes: tuple[str, ...], tags: pd.Index) -> Floats:
    """(1, S, 2), or (N, S, 2) if the bounds differ by tag."""
    if isinstance(bounds, list | tuple) and len(bounds) == len(axes) == 3:
        bounds = dict(zip(axes, bounds, strict=True))  # three pairs cannot be two corners
    if isinstance(bounds, Mapping):
        if strangers := [name for name in bounds if isinstance(name, str) and name not in axes]:
            raise unknown("coordinate", strangers[0], axes, " in bounds")
        bounds = {
            name: pair if isinstance(pair, list | tuple | Mapping) else _pair(pair, len(tags))
            for name, pair in bounds.items()
        }
    try:
        box = read_bounds(bounds, axes)
    except InputError:
        box = _box_by_tag(bounds, axes, tags)
    if (empty := box[..., 0] > box[..., 1]).any():
        tag, axis = np.argwhere(empty)[0]
        low, high = box[tag, axis]
        raise InputError(f"bounds leaves no room for {axes[axis]!r}: {low:g} to {high:g}. {BOUNDS}")
    fixed = box[..., 0] == box[..., 1]
    if (fixed.any(axis=0) != fixed.all(axis=0)).any():
        raise InputError("bounds fixes a coordinate for some tags only. Locate those apart.")
    # In a plane, two pairs that were not meant as corners would fix x.
    if fixed.all() or (fixed.any() and len(axes) == 2 and not isinstance(bounds, Mapping)):
        raise InputError(f"bounds fixes {' and '.join(np.array(axes)[fixed[0]])}. {BOUNDS}")
    return box


def _pair(given: Any, n_tags: int) -> Any:
    """A known coordinate as equal sides. It is a number, or an array with one a tag."""
    known = np.ndim(given) == 0 or (np.shape(given) == (n_tags,) and n_tags != 2)
    return (given, given) if known else given


def _box_by_tag(bounds: Any, axes: tuple[str, ...], tags: pd.Index) -> Floats:
    try:
        return read_bounds(bounds, axes, tags if len(tags) else range(1))
    except InputError as error:
        cause = str(error).split(". ")[0].rstrip(".").replace("target", "coordinate")
        raise InputError(f"{cause}. {BOUNDS}") from None
