"""Generated data, for the demo and the manual. None describes anything real."""

from optmlm.datasets.networks import block_model
from optmlm.datasets.points import (
    five_gaussians,
    labelled_rows,
    moons_table,
    three_clusters,
    two_moons,
)
from optmlm.datasets.ranges import Ranging, ranging
from optmlm.datasets.samples import write_samples
from optmlm.datasets.tables import applicants, bakery, buildings, houses

__all__ = [
    "Ranging", "applicants", "bakery", "block_model", "buildings", "five_gaussians", "houses",
    "labelled_rows", "moons_table", "ranging", "three_clusters", "two_moons", "write_samples",
]  # fmt: skip
