"""How a transduction is asked to go."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from optmlm._utils.arrays import is_number, is_whole
from optmlm.errors import InputError, alternatives, unknown
from optmlm.graph.methods.beta_rules import PAPER_RULES
from optmlm.parallel import n_workers

METHODS = ("auto", "potts", "bethe", "label_propagation", "lgc")
BETA_RULES = ("anneal", *PAPER_RULES)
MAX_SWEEPS = 20_000


@dataclass(frozen=True)
class Settings:
    method: str
    beta: str | float
    class_prior: Any
    max_iter: int
    n_jobs: int | None


def checked_settings(
    method: Any, beta: Any, class_prior: Any, max_iter: Any, n_jobs: Any
) -> Settings:
    """Giving `beta` turns "auto" into "potts"."""
    if not isinstance(method, str) or method not in METHODS:
        raise unknown("method", method, METHODS)
    if beta is None:
        beta = "anneal"
    elif method == "bethe":
        raise InputError("Method 'bethe' learns its couplings, and takes no beta.")
    elif method == "auto":
        method = "potts"
    if isinstance(beta, str):
        if beta not in BETA_RULES:
            raise unknown("beta rule", beta, BETA_RULES)
    elif not is_number(beta) or not 0 < beta < np.inf:
        raise InputError(
            f"beta must be a finite number above 0, or {alternatives(BETA_RULES)}, not {beta!r}."
        )
    if class_prior is not None and (method not in ("auto", "potts", "bethe") or beta != "anneal"):
        raise InputError(
            "Only 'auto', 'bethe' and method 'potts' with beta 'anneal' can use class_prior."
        )
    if not is_whole(max_iter) or max_iter < 1:
        raise InputError(f"max_iter must be a whole number above 0, not {max_iter!r}.")
    n_workers(n_jobs)
    return Settings(method, beta, class_prior, max_iter, n_jobs)
