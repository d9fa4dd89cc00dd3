"""The sample files that the manual reads."""

from itertools import combinations
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd

from optmlm._utils.files import FilePath, draft_folder
from optmlm.datasets.networks import block_model
from optmlm.datasets.points import moons_table
from optmlm.datasets.ranges import ranging
from optmlm.datasets.tables import applicants, buildings, houses
from optmlm.errors import InputError


def write_samples(folder: FilePath = "samples") -> list[Path]:
    """Write the manual's sample files, as `python -m optmlm.datasets [FOLDER]` does.

    | Files | They hold |
    |---|---|
    | `houses.csv`, `new_houses.csv` | 200 houses with a price, and ten without |
    | `buildings.csv`, `new_buildings.csv` | 300 designs with two energy loads, and ten without |
    | `past_offers.csv`, `applicants.csv` | 600 scholarships offered, and 1,000 to decide |
    | `moons.csv` | 300 points, six of them labelled |
    | `edges.csv`, `labels.csv`, `network.graphml` | a network of three groups, in two formats |
    | `trade.csv`, `firms.csv` | who sells to whom among 120 firms, and the roles of 20 |
    | `anchors.csv`, `ranges.csv`, `ranges_long.csv` | eight anchors, and 40 tags' ranges to them |

    Args:
        folder: Where to write them. It is made if it does not exist.

    Returns:
        The files' paths, in alphabetical order.

    Raises:
        InputError: The folder has a different file under one of these names. Nothing is written.

    Examples:
        >>> from tempfile import TemporaryDirectory
        >>> from optmlm import datasets
        >>> with TemporaryDirectory() as folder:
        ...     [path.name for path in datasets.write_samples(folder)][:3]
        ['anchors.csv', 'applicants.csv', 'buildings.csv']
    """
    home = Path(folder)
    home.mkdir(parents=True, exist_ok=True)
    with draft_folder(home) as drafts:
        groups = _three_groups()
        nx.write_graphml_xml(groups, drafts / "network.graphml")
        tables = _regression() | _college() | _points_and_edges(groups) | _supply_chain() | _hall()
        for name, table in tables.items():
            table.to_csv(drafts / f"{name}.csv", index=False, lineterminator="\n")
        places = {draft: home / draft.name for draft in sorted(drafts.iterdir())}
        for draft, place in places.items():
            if place.exists() and place.read_bytes() != draft.read_bytes():
                raise InputError(
                    f"{place} exists, and is not the sample. Move it, or name another folder."
                )
        return [draft.replace(place) for draft, place in places.items()]


def _regression() -> dict[str, pd.DataFrame]:
    sales, designs = houses(210), buildings(310)
    return {
        "houses": sales[:200],
        "new_houses": sales[200:].drop(columns="price"),
        "buildings": designs[:300],
        "new_buildings": designs[300:].drop(columns=["heating_load", "cooling_load"]),
    }


def _college() -> dict[str, pd.DataFrame]:
    new = applicants(1000, seed=1).drop(columns=["scholarship", "enroll"])
    new.insert(0, "applicant", [f"{n:04}" for n in range(1, 1001)])
    new["fee"] = new.region.map({"local": 18, "national": 24, "abroad": 30})
    return {"past_offers": applicants(), "applicants": new}


def _three_groups() -> nx.Graph:
    """Three groups of 12. Drawn here, since networkx's seeded graphs differ between releases."""
    random = np.random.default_rng(0)
    network = nx.Graph(
        (f"{a:03}", f"{b:03}", {"weight": 1 + (a + b) % 3 / 2})
        for a, b in combinations(range(36), 2)
        if random.random() < (0.5 if a // 12 == b // 12 else 0.02)
    )
    nx.set_node_attributes(network, {"000": "red", "012": "green", "024": "blue"}, "label")
    return network


def _points_and_edges(network: nx.Graph) -> dict[str, pd.DataFrame]:
    labels = sorted(nx.get_node_attributes(network, "label").items())
    return {
        "moons": moons_table()[0],
        "edges": nx.to_pandas_edgelist(network),
        "labels": pd.DataFrame(labels, columns=["node", "label"]),
    }


def _supply_chain() -> dict[str, pd.DataFrame]:
    """Mills sell to makers, and makers to shops. One firm in six has its role on record."""
    sales, roles = block_model([30, 40, 50], 0.01 + np.eye(3, k=1), 6, directed=True)
    staff = np.random.default_rng(0).poisson(np.array([14, 12, 7])[roles])
    firms = pd.DataFrame({"label": np.array(["mill", "maker", "shop"])[roles], "staff": staff})
    firms.loc[20:, "label"] = None
    return {
        "trade": pd.DataFrame(np.transpose(sales.nonzero()), columns=["source", "target"]),
        "firms": firms.reset_index(names="node"),
    }


def _hall() -> dict[str, pd.DataFrame]:
    hall = ranging(40, sigma=0.15)
    ranges = hall.ranges.round(2)
    ranges.loc["T3", ["A4", "A5", "A6", "A7", "A8"]] = None  # it hears one wall only
    ranges.loc["T4", ranges.columns[2:]] = None
    long = ranges.melt(value_name="range", ignore_index=False).dropna().loc[ranges.index]
    tables = {"anchors": hall.anchors, "ranges": ranges, "ranges_long": long}
    return {name: table.reset_index() for name, table in tables.items()}
