import runpy

import numpy as np
import pytest

from tests.support import ROOT

TRUTHS = runpy.run_path(ROOT / "examples" / "benchmarks" / "decisions_truths.py")


def test_the_benchmarks_true_optimum_is_that_of_a_knapsack():
    worths = np.array([3.0, 1.0, 2.0])
    instance = TRUTHS["Instance"](lambda x: x @ worths, 3, seed=0)
    best, left = np.zeros(3), instance.budget
    for j in np.argsort(instance.prices / worths):
        best[j] = min(1, left / instance.prices[j])
        left -= best[j] * instance.prices[j]

    assert instance.regret(best) == pytest.approx(0, abs=1e-6)
    assert instance.regret(np.zeros(3)) > 1


def test_hartmanns_function_has_its_published_maximum():
    peak = [[0.20169, 0.150011, 0.476874, 0.275332, 0.311652, 0.6573]]

    assert TRUTHS["hartmann"](np.array(peak)) == pytest.approx([3.32237], abs=1e-5)
