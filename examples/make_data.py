"""Write the generated tables in examples/data again."""

from pathlib import Path

from optmlm import datasets


def main(folder: Path) -> None:
    houses, buildings = datasets.houses(210), datasets.buildings(310)
    tables = {
        "houses": houses[:200],
        "new_houses": houses[200:].drop(columns="price"),
        "buildings": buildings[:300],
        "new_buildings": buildings[300:].drop(columns=["heating_load", "cooling_load"]),
    }
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv", index=False, lineterminator="\n")


if __name__ == "__main__":
    main(Path(__file__).parent / "data")
