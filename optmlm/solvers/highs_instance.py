"""Setting up a HiGHS instance and running it, for its adapter and for the audit."""

from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from scipy import sparse

from optmlm.errors import InputError, unknown
from optmlm.solvers.compile.linear_data import LinearData
from optmlm.solvers.interrupts import BRIEF, kept_interrupts, run_interruptibly


def configured(options: Mapping[str, Any]) -> Any:
    """A HiGHS instance. It reports a bad option by a return code alone, so read each one."""
    import highspy

    highs = highspy.Highs()
    highs.setOptionValue("log_to_console", False)
    for name, value in options.items():
        known, default = highs.getOptionValue(str(name))
        if known != highspy.HighsStatus.kOk:
            raise unknown("option", name, _option_names(highs), " for solver 'highs'")
        plain = isinstance(value, str | int | float)
        if not plain or highs.setOptionValue(name, value) != highspy.HighsStatus.kOk:
            raise InputError(
                f"Solver 'highs' refuses {value!r} for option {name!r}. Its default is {default!r}."
            )
    return highs


def _option_names(highs: Any) -> list[str]:
    with TemporaryDirectory() as folder:
        listing = Path(folder, "options.txt")
        highs.writeOptions(str(listing))
        lines = listing.read_text(encoding="utf-8").splitlines()
    return [line.split("=")[0].strip() for line in lines if "=" in line and line[0] != "#"]


def pass_model(highs: Any, numbers: LinearData) -> Any:
    """Returns HiGHS's code. Passing the arrays again also drops the basis."""
    matrix, row_wise, minimise, triangular = numbers.matrix, 2, 1, 1
    code = highs.passModel(
        *matrix.shape[::-1], matrix.nnz, row_wise, minimise, numbers.offset, numbers.cost,
        numbers.lower, numbers.upper, numbers.row_lower, numbers.row_upper,
        matrix.indptr, matrix.indices, matrix.data, numbers.integers.astype("i4"),
    )  # fmt: skip
    if numbers.hessian is None or code.value < 0:
        return code
    half = sparse.tril(numbers.hessian, format="csc")
    return highs.passHessian(
        half.shape[0], half.nnz, triangular, half.indptr, half.indices, half.data
    )


def run_highs(highs: Any, integral: bool, **on_interrupt: Any) -> None:
    """After a Ctrl-C, the instance must not be used again."""

    def work() -> None:
        highs.run()
        highs.resetThreadScheduler(False)  # this thread's workers; Windows would deadlock on them

    def stop() -> None:
        # Only now, since a call at each iteration would slow every solve.
        for callback in highs.callbacks:
            if callback.callback_type.name.endswith("Interrupt"):
                callback.subscribe(lambda event: event.interrupt())

    if integral or highs.getNumNz() + highs.getHessianNumNz() > BRIEF:
        run_interruptibly(work, stop, **on_interrupt)
    elif highs.cbLogging.callbacks:
        with kept_interrupts(at_once=False):
            highs.run()
    else:
        highs.run()
