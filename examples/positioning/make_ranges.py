"""Write the generated anchors and ranges in this folder again."""

from pathlib import Path

from optmlm.datasets.ranges import ranging


def main(folder: Path) -> None:
    hall = ranging(40, sigma=0.15)
    ranges = hall.ranges.round(2)
    ranges.loc["T3", ["A4", "A5", "A6", "A7", "A8"]] = None  # it hears one wall only
    ranges.loc["T4", "A3":] = None
    long = ranges.melt(value_name="range", ignore_index=False).dropna().loc[ranges.index]
    for name, table in {"anchors": hall.anchors, "ranges": ranges, "ranges_long": long}.items():
        table.to_csv(folder / f"{name}.csv", lineterminator="\n")


if __name__ == "__main__":
    main(Path(__file__).parent)
