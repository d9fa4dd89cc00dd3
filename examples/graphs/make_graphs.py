"""Write the sample files in this folder: two moons, three planted groups, and a supply chain."""

from itertools import combinations
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd

from optmlm.datasets import block_model, moons_table


def planted_edges() -> list[tuple[int, int]]:
    """Three groups of 12. Drawn here, since networkx's seeded graphs differ between releases."""
    random = np.random.default_rng(0)
    pairs = combinations(range(36), 2)
    return [(a, b) for a, b in pairs if random.random() < (0.5 if a // 12 == b // 12 else 0.02)]


def write_supply_chain(folder: Path) -> None:
    """Mills sell to makers, and makers to shops. One firm in six has its role on record."""
    sales, roles = block_model([30, 40, 50], 0.01 + np.eye(3, k=1), 6, directed=True)
    edges = pd.DataFrame(np.transpose(sales.nonzero()), columns=["source", "target"])
    edges.to_csv(folder / "trade.csv", index=False, lineterminator="\n")
    staff = np.random.default_rng(0).poisson(np.array([14, 12, 7])[roles])
    firms = pd.DataFrame({"label": np.array(["mill", "maker", "shop"])[roles], "staff": staff})
    firms.loc[20:, "label"] = None
    firms.to_csv(folder / "firms.csv", index_label="node", lineterminator="\n")


def main(folder: Path) -> None:
    write_supply_chain(folder)
    moons_table()[0].to_csv(folder / "moons.csv", index=False, lineterminator="\n")
    network = nx.Graph(
        (f"{a:03}", f"{b:03}", {"weight": 1 + (a + b) % 3 / 2}) for a, b in planted_edges()
    )
    labels = {"000": "red", "012": "green", "024": "blue"}
    nx.to_pandas_edgelist(network).to_csv(folder / "edges.csv", index=False, lineterminator="\n")
    table = pd.DataFrame(labels.items(), columns=["node", "label"])
    table.to_csv(folder / "labels.csv", index=False, lineterminator="\n")
    nx.set_node_attributes(network, labels, "label")
    nx.write_graphml_xml(network, folder / "network.graphml")


if __name__ == "__main__":
    main(Path(__file__).parent)
