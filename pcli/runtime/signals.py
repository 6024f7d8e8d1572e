"""Putting off a batch system's signals until the work can be saved."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress

KILLED = 128  # a shell reports death by a signal as this plus its number

_pending: list[int] = []


class Stopped(SystemExit):
    """The exit that a signal has asked for, raised where no state is halfway through a change."""

    def __init__(self, number: int) -> None:
        super().__init__(KILLED + number)
        self.name = signal.Signals(number).name


def is_pending() -> bool:
    return bool(_pending)


def stop_if_pending() -> None:
    if _pending:
        raise Stopped(_pending[0])


@contextmanager
def deferred() -> Iterator[None]:
    """In this block SIGTERM and SIGUSR1 only leave word. It is acted on by `stop_if_pending`, or at the block's end."""
    before = {}
    with suppress(ValueError):  # only the main thread may set a handler
        for number in (signal.SIGTERM, signal.SIGUSR1):
            before[number] = signal.signal(number, lambda heard, _: _pending.append(heard))
    try:
        yield
        stop_if_pending()
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
        if before:
            _pending.clear()
