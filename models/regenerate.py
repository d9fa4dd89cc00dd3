"""Write each formulation's small instance again."""

from pathlib import Path

import networkx as nx

from optmlm import graph, multilateration


def main(folder: Path) -> None:
    path = nx.Graph([(0, 1, {"weight": 3}), (1, 2, {"weight": 1}), (2, 3, {"weight": 2})])
    instances = {
        "lp/instance.lp": multilateration([0, 10, 4], [2, 3, 9], "lp"),
        "lp/instance.mps": multilateration([0, 10, 4], [2, 3, 9], "lp"),
        "milp/instance.lp": multilateration([0, 10, 4], [2, 3, 9], "milp"),
        "nlp/instance.nl": multilateration([0, 8], [3, 5], "nlp"),
        "ground_state/instance.lp": graph.ground_state(path, {0: "a", 3: "b"}),
    }
    for name, problem in instances.items():
        (folder / name).parent.mkdir(exist_ok=True)
        problem.write(folder / name)


if __name__ == "__main__":
    main(Path(__file__).parent)
