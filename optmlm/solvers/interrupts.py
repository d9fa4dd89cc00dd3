"""Solvers swallow an exception that is raised while they run, and Ctrl-C with it."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from threading import current_thread, main_thread
from typing import Any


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
