"""Ctrl-C while a solver runs: solvers swallow it, or do not look for it for minutes."""

import atexit
import signal
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from threading import Thread, current_thread, main_thread
from typing import Any

from optmlm.solvers.run import Deadline

BRIEF = 5000
"""An LP with fewer entries in its matrix ends too soon to be worth a thread."""
SECONDS_TO_STOP = 0.5


def run_interruptibly(
    work: Callable[[], Any],
    stop: Callable[[], Any],
    salvage: Callable[[], Any] = lambda: None,
    *,
    seconds: float | None = None,
    patient: bool = False,
) -> None:
    """Do `work` in a thread, so that Ctrl-C is raised in this one.

    Before that, it calls `stop`, and then `salvage` if the work soon ends. Work that does not is
    left to end by itself, so the solver must not be used again. A `patient` caller waits for the
    end, or for a second Ctrl-C. Work that runs well past its `seconds` raises TimeoutError."""
    overdue = Deadline(None if seconds is None else 1.1 * seconds + 1)
    outcome: Future[Any] = Future()

    def attempt() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    def ends_within(seconds: float) -> bool:
        return bool(wait([outcome], seconds).done)

    try:
        Thread(target=attempt, daemon=True).start()
        while not ends_within(0.1):  # on Windows, an endless wait takes no signal
            if overdue.seconds_left() == 0:
                atexit.register(wait, [outcome])  # it would crash an interpreter that is closing
                raise TimeoutError
    except BaseException:
        stop()
        while not ends_within(SECONDS_TO_STOP):
            stop()  # a solver that had not yet begun forgets the first
            if not patient:
                raise
        salvage()
        raise
    outcome.result()


@contextmanager
def kept_interrupts(*, at_once: bool) -> Iterator[list[BaseException]]:
    """Yields the interrupts so far, and raises the first when the block ends.

    With `at_once` they are also raised as they come, for a solver that stops on that.
    """
    caught: list[BaseException] = []
    handlers: dict[Any, Any] = {}

    def keep(number: int, frame: Any) -> None:
        try:
            handlers[number](number, frame)
        except BaseException as error:
            caught.append(error)
            if at_once:
                raise

    for number in (signal.SIGINT, signal.SIGTERM) if current_thread() is main_thread() else ():
        if callable(signal.getsignal(number)):
            handlers[number] = signal.signal(number, keep)
    try:
        yield caught
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if caught:
            raise caught[0]
