"""What the encodings of the user's own model share. Each writes only the model's scores."""

from abc import abstractmethod
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from optmlm._utils.arrays import Floats, Indices
from optmlm.embedding.bounds import Domain
from optmlm.embedding.encodings.base import MilpEncoding, Prediction
from optmlm.embedding.encodings.links import Bounded, add_link, add_predicted, by_class
from optmlm.embedding.features import InputRows
from optmlm.embedding.milp import Affine, Milp
from optmlm.embedding.readers.plain import PlainModel, Trees, agrees
from optmlm.embedding.source import Source
from optmlm.errors import InputError

TRIAL_POINTS = 64
SLIGHT_WIDENING = 1.2


@dataclass(frozen=True, eq=False)
class FeatureMap:
    """One row's features, which are `constant` + coordinates @ `slopes`."""

    constant: Floats
    slopes: Floats
    at_options: Floats
    """The features themselves at each value of each category, without that sum's rounding."""

    @classmethod
    def probed(cls, source: Source, domain: Domain, row: int | None = None) -> Self:
        """By calling the model's own steps. What is fixed in this row is in the constant. With no
        row, it is the first one's, with the slopes of all that moves in any."""
        rows, n, own = domain.rows, len(domain.rows.numbers), slice(None) if row is None else [row]
        lower, upper = domain.lower[own], domain.upper[own]
        moving = np.array((lower < upper).any(axis=0))
        origin = domain.origins()[0] if row is None else domain.origins([row])[0]
        sizes = np.abs(np.nan_to_num([*lower, *upper, rows.widths], posinf=0, neginf=0)).max(axis=0)
        steps = np.where(np.arange(len(moving)) < n, 2 ** np.ceil(np.log2(sizes)), 1)
        points, moving[n:] = origin + np.diag(steps * moving), upper[:, n:].any(axis=0)
        for options in rows.indicators.values():
            values = np.eye(options.stop - options.start)
            points[options, options] = np.where(moving[options, None], values, origin[options])
        constant, *moved = transformed(source, rows, np.vstack([origin, points]), row or 0)
        features = np.reshape(moved, (len(moving), len(constant)))
        same = (features == constant) | (np.isnan(features) & np.isnan(constant))
        return cls(constant, np.where(same, 0, features - constant) / steps[:, None], features[n:])


def transformed(source: Source, rows: InputRows, points: Floats, row: int | Indices) -> Floats:
    assert source.plain.transform is not None
    return source.plain.transform(rows.table(points, np.broadcast_to(row, len(points))))


def reach(domain: Domain, slopes: Floats, rows: Any) -> tuple[Floats, Floats]:
    """The least and the greatest of coordinates @ slopes, in each of these rows."""
    lower, upper, n = domain.lower[rows], domain.upper[rows], len(domain.rows.numbers)
    rising, falling = slopes[:n].clip(0), slopes[:n].clip(None, 0)
    least = lower[..., :n] @ rising + upper[..., :n] @ falling
    most = upper[..., :n] @ rising + lower[..., :n] @ falling
    for own in domain.rows.indicators.values():
        allowed = upper[..., own, None] >= upper[..., own, None].max(axis=-2, keepdims=True)
        least = least + np.where(allowed, slopes[own], np.inf).min(axis=-2)
        most = most + np.where(allowed, slopes[own], -np.inf).max(axis=-2)
    return least, most


def refusal(source: Source, domain: Domain) -> str | None:
    """Why the model's scores cannot be written exactly. What was read of it is put to a test."""
    plain, rows = source.plain, domain.rows
    columns = [j for j in rows.numbers if j not in rows.constants]
    columns += [
        j for j, own in rows.indicators.items() if domain.upper[:, own].any(axis=0).sum() > 1
    ]
    if (reason := plain.refusal(columns)) or plain.core is None:
        return reason or f"{plain.name} has no exact encoding"
    points = domain.sample(np.zeros(TRIAL_POINTS, np.intp))
    features, line = transformed(source, rows, points, 0), FeatureMap.probed(source, domain, 0)
    misses = np.abs(line.constant + points @ line.slopes - features)
    if (misses > 1e-6 * (np.abs(features) + np.abs(points) @ np.abs(line.slopes))).any():
        return f"the steps before {plain.name} are not linear in the open inputs"
    if not agrees(plain, rows.table(points, np.zeros(len(points), np.intp))):
        return f"{plain.name} does not predict as its fitted attributes say"
    return None


@dataclass(frozen=True, eq=False)
class OwnModelEncoding(MilpEncoding):
    widening: Floats | float = field(default=1.0, kw_only=True)
    """Of the spread, which is the same everywhere, and so must suit the solver's answer."""

    @classmethod
    @abstractmethod
    def takes(cls, source: Source, domain: Domain) -> bool: ...

    @abstractmethod
    def add_scores(self, milp: Milp, x: Affine, domain: Domain) -> Bounded: ...

    @classmethod
    def of(cls, source: Source, domain: Domain) -> Self | None:
        plain, rows = source.plain, domain.rows
        # Each distinct row is tried, so that one that the model refuses is named now.
        sample = np.unique(rows.alike, return_index=True)[1]
        sample = np.resize(sample, max(len(sample), TRIAL_POINTS))
        table = rows.table(domain.sample(sample), sample)
        try:
            if not cls.takes(source, domain):
                return None
            values = plain.ask(table)
        except InputError:
            raise
        except (ValueError, TypeError) as error:
            refused, cause = _first_refused(plain, table), str(error).partition("\n")[0]
            place = "" if refused is None else rows.place(sample[refused])
            raise InputError(f"{plain.name} refuses these inputs{place}: {cause}") from error
        if (classes := plain.classes) is not None:
            has_scores = plain.core is not None and plain.link.kind != "identity"
            offered = Prediction(
                probabilities=classes if plain.link.kind != "none" else None,
                scores=classes if has_scores else None,
                predicted=classes,
            )
            return cls(source, offered, np.ones(0), in_use=())
        count, training = values.shape[1], source.space.training
        names = (
            source.target_names
            or ["prediction"] * (count == 1)
            or [f"prediction_{s}" for s in range(count)]
        )
        if training and training.targets.shape[1] not in (1, count):
            raise InputError(
                f"{plain.name} has {count} output(s), and the y of data has {len(names)} columns."
            )
        if len(names) != count:  # as for several quantiles of one target
            names = [f"{names[0]}_{s}" for s in range(count)]
        scale = np.nan_to_num(
            (training.targets if training else values).std(axis=0) * np.ones(count)
        )
        one_each = not training or training.targets.shape[1] == count
        sizes = np.nan_to_num(np.abs(values).max(axis=0))
        scale = np.where(scale > 1e-9 * sizes, scale, np.where(sizes > 0, sizes, 1))
        return cls(
            source, Prediction(names, names if source.has_spread and one_each else None), scale
        )

    @property
    def core(self) -> Any:
        return self.source.plain.core

    @property
    def exact(self) -> bool:
        return self.source.plain.link.kind in ("identity", "none")

    @property
    def is_affine_in_scores(self) -> bool:
        """Whether the results in use are."""
        through_link = {"outputs", "probabilities"}.intersection(self.in_use) and not self.exact
        return not through_link and "predicted" not in self.in_use

    def predict(self, table: pd.DataFrame) -> Prediction[Floats]:
        """By the model's own library."""
        plain = self.source.plain
        parts: dict[str, Any] = {}
        for name in {"outputs", "probabilities"}.intersection(self.in_use):
            parts[name] = plain.ask(table)
        if "spread" in self.in_use:
            parts["spread"] = self.source.spread(table) * self.widening
        if self.levels:
            parts["quantiles"] = self.quantiles(table, self.levels).reshape(len(table), -1)
        if "scores" in self.in_use and plain.transform:
            parts["scores"] = _results(self.source, self.core(plain.transform(table))).scores
        if "predicted" in self.in_use and plain.classify and plain.classes:
            parts["predicted"] = np.eye(len(plain.classes))[plain.classify(table)]
        return Prediction(**parts)

    def followed(self, table: pd.DataFrame) -> Prediction[Floats]:
        """With the spread that one answer of a solver needs, where that is much wider."""
        own = self.predict(table)
        if not self.widens_its_spread:
            return own
        return replace(own, spread=self.source.errors.size * self._needed(table))

    def _needed(self, table: pd.DataFrame) -> Floats:
        needed = self.source.errors.widening(table, self.source.plain.ask(table))
        return np.where(needed > SLIGHT_WIDENING, needed, 1)

    @property
    def widens_its_spread(self) -> bool:
        return "spread" in self.in_use and not self.source.knows_its_spread

    def corrected(self, table: pd.DataFrame, monotonicity: Floats, margin: float) -> Self:
        if not self.widens_its_spread:
            return self
        lack = self._needed(table).max(axis=0) - self.widening
        lack = np.maximum(lack, 0) if margin else lack
        return replace(self, widening=self.widening + lack * (1 + margin))

    def quantiles(self, table: pd.DataFrame, levels: Sequence[float]) -> Floats:
        source = self.source
        if source.knows_its_spread:
            found = source.model.predict_quantiles(source.space.as_fitted(table), levels)
            return np.asarray(found).reshape(len(table), len(levels), -1)
        margins = source.errors.factors(levels) * source.errors.size * self.widening
        return np.asarray(source.plain.ask(table)[:, None] + margins)

    def quantile_factors(self, level: float) -> Floats | None:
        return None if self.source.knows_its_spread else self.source.errors.factors(level)

    def from_scores(self, scores: Floats) -> Floats:
        """The results in use."""
        found = _results(self.source, scores)
        return self.joined(replace(found, spread=self._spreads(len(scores))), len(scores))

    def _spreads(self, count: int) -> Floats | None:
        used = "spread" in self.in_use
        return np.tile(self.source.errors.size * self.widening, (count, 1)) if used else None

    def formulate(self, milp: Milp, x: Affine, domain: Domain) -> Prediction[Affine]:
        scores, plain, rows = self.add_scores(milp, x, domain), self.source.plain, domain.rows
        parts = {}
        if plain.classes is None:
            parts["outputs"] = add_link(milp, plain.link, scores, rows, self.offered.outputs or [])
            if (spreads := self._spreads(len(rows))) is not None:
                parts["spread"] = Affine.of(spreads.ravel())
            return Prediction(**parts)
        binary = scores.lower.shape[1] == 1
        if "probabilities" in self.in_use:
            chances = add_link(milp, plain.link, scores, rows, plain.classes[binary:])
            parts["probabilities"] = by_class(1 - chances, chances) if binary else chances
        if "predicted" in self.in_use:
            ties = isinstance(self.core, Trees)
            parts["predicted"] = add_predicted(milp, scores, rows, plain.classes, ties)
        values = scores.values
        return Prediction(scores=by_class(values * -1, values) if binary else values, **parts)


def _first_refused(plain: PlainModel, table: pd.DataFrame) -> int | None:
    """None if the model refuses no row, or both the first and the last."""

    def refuses(some: pd.DataFrame) -> bool:
        try:
            plain.ask(some)
        except (ValueError, TypeError):
            return True
        return False

    row = bisect_left(range(len(table)), True, key=lambda k: refuses(table[: k + 1]))
    return None if row == len(table) or (row == 0 and refuses(table[-1:])) else row


def _results(source: Source, scores: Floats) -> Prediction[Floats]:
    plain = source.plain
    values = plain.link(scores)
    if plain.classes is None:
        return Prediction(values)
    if scores.shape[1] == 1:
        scores, values = np.c_[-scores, scores], np.c_[1 - values, values]
    predicted = np.eye(scores.shape[1])[scores.argmax(axis=1)]
    return Prediction(None, None, None if plain.link.kind == "none" else values, scores, predicted)
