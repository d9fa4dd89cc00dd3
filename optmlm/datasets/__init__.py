"""Generated data, for the demo and the examples. None describes anything real."""

from optmlm.datasets.networks import block_model
from optmlm.datasets.points import (
    five_gaussians,
    labelled_rows,
    moons_table,
    three_clusters,
    two_moons,
)
from optmlm.datasets.ranges import ranging
from optmlm.datasets.tables import bakery, buildings, houses

__all__ = [
    "bakery", "block_model", "buildings", "five_gaussians", "houses", "labelled_rows",
    "moons_table", "ranging", "three_clusters", "two_moons",
]  # fmt: skip
