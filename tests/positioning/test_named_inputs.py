"""Tables by name, as people have them."""

import numpy as np
import pandas as pd
import pytest

from optmlm import InputError, locate

ANCHORS = pd.DataFrame({"x": [0, 6, 6, 0], "y": [0, 0, 8, 8]}, list("abcd"))
RANGES = pd.DataFrame({"d": [5.0], "c": [5.0], "b": [5.0], "a": [5.0]})


def test_the_anchors_noise_is_not_taken_for_their_height():
    with pytest.raises(InputError, match="'sigma', which is no coordinate"):
        locate(ANCHORS.assign(sigma=0.1), RANGES)


def test_an_array_of_sigma_by_range_lies_as_the_ranges_do():
    fixes = locate(ANCHORS, RANGES.assign(d=6.0), np.array([[50, 0.1, 0.1, 0.1]]), "squared")

    assert fixes.sigma.tolist() == [[0.1, 0.1, 0.1, 50]]
    assert fixes.positions[0] == pytest.approx([3, 4], abs=1e-3)


def test_a_column_of_pandas_gaps_is_lost_ranges():
    fixes = locate(ANCHORS, RANGES.assign(a=pd.NA), 0.1)

    assert fixes.positions[0] == pytest.approx([3, 4])
