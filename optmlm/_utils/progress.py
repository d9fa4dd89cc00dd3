"""Long loops report here. The command line shows them all, and the library only a slow fit's."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache, partial
from threading import Timer, current_thread, main_thread
from time import monotonic
from typing import Any, TypeVar

PATIENCE, FIT_PATIENCE = 0.3, 2.0
"""Seconds before a task gets a bar, and a fit in the library. Less would only flicker."""

Item = TypeVar("Item")
Advance = Callable[[int], None]
Listener = Callable[[str, int], AbstractContextManager[Advance]]

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def reporting_to(listener: Listener) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def task(description: str, total: int) -> AbstractContextManager[Advance]:
    """A piece of work of `total` steps. Call what it yields with each number of steps done."""
    listener = _listener.get()
    return listener(description, total) if listener else nullcontext(lambda steps: None)


def track(items: Iterable[Item], description: str, total: int) -> Iterator[Item]:
    with task(description, total) as advance:
        for item in items:
            yield item
            advance(1)


@contextmanager
def fitting(description: str, total: int) -> Iterator[Advance]:
    """A whole fit, which gets bars even if nobody listens. Workers' bars would be in a tangle."""
    from multiprocessing import parent_process

    is_worker = current_thread() is not main_thread() or parent_process()
    own = partial(bar, not_before=monotonic() + FIT_PATIENCE)
    listening = nullcontext() if is_worker or _listener.get() else reporting_to(own)
    with listening, task(description, total) as advance:
        yield advance


def rich_console(*, stderr: bool) -> Any:
    """Names from users' tables pass through here, so nothing is read as markup."""
    from rich.console import Console  # slow to load, so only where something is drawn

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)


@cache
def bars() -> Any:
    from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn

    columns = *Progress.get_default_columns(), MofNCompleteColumn(), TimeElapsedColumn()
    plain: dict[str, Any] = {"redirect_stdout": False, "redirect_stderr": False}
    return Progress(*columns, console=rich_console(stderr=True), transient=True, **plain)


@contextmanager
def bar(description: str, total: int, not_before: float = 0) -> Iterator[Advance]:
    """A bar for a task that takes a while, on a terminal only."""
    if total < 2 or not (sys.stderr and sys.stderr.isatty()):
        yield lambda steps: None
        return
    shown = bars()
    own = shown.add_task(description, total=total, visible=False)
    delay = max(PATIENCE, not_before - monotonic())
    timer = Timer(delay, lambda: (shown.update(own, visible=True), shown.start()))
    timer.start()
    try:
        yield partial(shown.advance, own)
    finally:
        timer.cancel()
        timer.join()
        shown.remove_task(own)
        if not shown.tasks:
            shown.live.stop()
