"""Long loops report here. Nothing is shown unless a caller, such as the command line, listens."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import TypeVar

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
