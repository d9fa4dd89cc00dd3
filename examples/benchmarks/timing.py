"""What the two halves of the speed benchmark share."""

import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from time import perf_counter, sleep
from typing import Any

import numpy as np
from matplotlib.figure import Figure

Figures = Iterator[tuple[str, str]]
"""What was measured, and its value."""


def race(repeats: int, *contestants: Callable[[], Any]) -> list[float]:
    """Each one's median time. They take turns, so that a slow spell hits them alike."""
    times = np.empty((repeats, len(contestants)))
    for lap, place in np.ndindex(times.shape):
        sleep(0.2)  # idle BLAS threads spin for a while, at the next contestant's cost
        started = perf_counter()
        contestants[place]()
        times[lap, place] = perf_counter() - started
    return np.median(times, axis=0).tolist()


def ratio(top: float, bottom: float) -> str:
    return f"{top / bottom:,.2f}x ({top:.3g} s / {bottom:.3g} s)"


def in_fresh_process(code: str, *arguments: int) -> list[float]:
    """The numbers that the code prints. Its peak memory owes nothing to earlier work."""
    command = [sys.executable, "-c", code, *map(str, arguments)]
    output = subprocess.check_output(command, cwd=Path(__file__).parent)
    return list(map(float, output.split()))


def scaling_plot(sizes: Sequence[int], seconds: Mapping[str, Any], **labels: str) -> Figure:
    figure = Figure(figsize=(5.5, 3.6), layout="constrained")
    ax = figure.subplots()
    for name, times in seconds.items():
        ax.loglog(sizes, times, "o-", label=name)
    ax.loglog(sizes, np.divide(sizes, sizes[0]) * times[0], ":", color="0.5", label="linear")
    ax.set(ylabel="seconds", **labels)
    ax.legend()
    return figure
