"""What tells regression from classification, as far as a fit is concerned."""

from abc import ABC, abstractmethod

import numpy as np

from optmlm._utils.arrays import Floats, Indices
from optmlm.formulations import Formulation
from optmlm.mlm.fitted_classifier import nearest_probabilities
from optmlm.mlm.fitting.least_squares import Sample
from optmlm.mlm.fitting.output_distances import OutputDistances
from optmlm.problem.locating.builtin import exact_points


class Task(ABC):
    n_groups: int

    @abstractmethod
    def outputs(self, targets: Floats, references: Indices) -> OutputDistances: ...

    @abstractmethod
    def loss(self, outputs: OutputDistances, mixtures: Floats, count: int, truth: Sample) -> float:
        """The weighted sum of the held-out rows' losses, with the first `count` references."""


class Regression(Task):
    """The anchors are the references' targets, and the loss is the squared error over each
    target's variance. The closed form solves, so K does not depend on the solver."""

    def __init__(self, formulation: Formulation, targets: Floats) -> None:
        self.formulation = formulation
        self.groups = formulation.groups(targets.shape[1])
        self.n_groups = len(self.groups)
        variances = targets.var(axis=0)
        self.variances = np.where(variances > 0, variances, 1)

    def outputs(self, targets: Floats, references: Indices) -> OutputDistances:
        return OutputDistances(targets[references], self.groups, targets)

    def loss(self, outputs: OutputDistances, mixtures: Floats, count: int, truth: Sample) -> float:
        found = exact_points(
            self.formulation, outputs.anchors[:count], outputs.expand(mixtures, count)
        )
        errors = found - truth.targets
        return float(truth.weights @ np.mean(errors**2 / self.variances, axis=1))


class Classification(Task):
    """The anchors are the classes, and the loss is the Brier score."""

    n_groups = 1

    def outputs(self, targets: Floats, references: Indices) -> OutputDistances:
        return ClassDistances(targets.shape[1])

    def loss(self, outputs: OutputDistances, mixtures: Floats, count: int, truth: Sample) -> float:
        errors = nearest_probabilities(1 - mixtures) - truth.targets
        return float(truth.weights @ (errors**2).sum(axis=1))


class ClassDistances(OutputDistances):
    """Δ has only one distinct column a class."""

    def __init__(self, n_classes: int) -> None:
        self.anchors, self.joint = np.eye(n_classes), True

    def basis(self, targets: Floats) -> Floats:
        return 1 - targets
