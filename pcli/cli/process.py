"""The process's standard streams and signals. This is loaded before all else, so it imports little."""

import io
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from pcli.runtime.errors import BadInput
from pcli.runtime.signals import KILLED

STDIN = 0
STDOUT = 1
STDERR = 2
ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1)
RETRY_SECONDS = 0.01  # longer than a finalizer runs, and shorter than a person notices

signals_heard: list[int] = []


def end(status: int) -> None:
    """Exit. What could not be written must not be tried again, noisily, as Python ends."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), STDOUT)
    sys.exit(status)


def closed_pipe() -> None:
    """End without a word, with the status of a program that SIGPIPE has ended."""
    end(KILLED + signal.SIGPIPE)


class _Results(io.FileIO):
    """Standard output, which fails alike whoever writes to it: pcli, or click with its help."""

    def write(self, data: bytes, /) -> int:  # type: ignore[override]
        try:
            return super().write(data)
        except BrokenPipeError:
            closed_pipe()
            raise
        except OSError as error:
            raise BadInput(f"<stdout>: cannot be written: {error.strerror}") from None


class _Remarks(io.FileIO):
    """Standard error. A log that cannot be written must change neither the result nor the status."""

    def write(self, data: bytes, /) -> int:  # type: ignore[override]
        with suppress(OSError):
            return super().write(data) or len(data)
        return len(data)


def guard_streams() -> None:
    """Give the process three standard streams, even if it was started with some of them closed."""
    # A closed descriptor would go to the next file that is opened, and what was meant for the stream with it.
    # Held open the wrong way round, it still refuses to be used. `-o /dev/stdout` opens it anew, and finds it full.
    _hold_if_closed(STDIN, os.devnull, os.O_WRONLY)
    _hold_if_closed(STDOUT, "/dev/full" if os.path.exists("/dev/full") else os.devnull, os.O_RDONLY)
    _hold_if_closed(STDERR, os.devnull, os.O_WRONLY)
    sys.stdin = sys.stdin or _as_text(io.FileIO(STDIN, "r", closefd=False), None)
    sys.stdout = _as_text(_Results(STDOUT, "w", closefd=False), sys.stdout)
    sys.stderr = _as_text(_Remarks(STDERR, "w", closefd=False), sys.stderr)


def _hold_if_closed(descriptor: int, device: str, mode: int) -> None:
    """All lower descriptors must be open, so that this one is the next to be given out."""
    try:
        os.fstat(descriptor)
    except OSError:
        os.set_inheritable(os.open(device, mode), True)


def _as_text(raw: io.FileIO, original: object) -> io.TextIOWrapper:
    buffer = io.BufferedWriter(raw) if raw.writable() else io.BufferedReader(raw)
    encoding = getattr(original, "encoding", "utf-8")
    return io.TextIOWrapper(buffer, encoding, errors="backslashreplace", line_buffering=True)


@contextmanager
def ending_at_once() -> Iterator[None]:
    """In this block Ctrl-C ends the process without a traceback. It suits imports, which leave nothing to undo."""
    is_main = threading.current_thread() is threading.main_thread()  # no other may set a handler
    is_ours = is_main and signal.getsignal(signal.SIGINT) is signal.default_int_handler
    if is_ours:
        signal.signal(signal.SIGINT, lambda number, frame: os._exit(KILLED + number))
    try:
        yield
    finally:
        if is_ours:
            signal.signal(signal.SIGINT, signal.default_int_handler)


def unwind_on_signals() -> None:
    """End as a signal would, but through Python, so that a half-written output is removed."""
    sys.unraisablehook = _unwind_later
    for number in ENDING_SIGNALS:
        if signal.getsignal(number) is not signal.SIG_IGN:  # as under nohup
            signal.signal(number, _unwind)


def _unwind(number: int, frame: object) -> None:
    signals_heard.append(number)
    sys.exit(KILLED + signals_heard[0])


def _unwind_later(dropped: "sys.UnraisableHookArgs") -> None:
    """Python drops an exit that is raised inside a finalizer, and every import runs one."""
    if not signals_heard:
        sys.__unraisablehook__(dropped)
    elif isinstance(dropped.exc_value, SystemExit):
        signal.signal(signal.SIGALRM, _unwind)
        signal.setitimer(signal.ITIMER_REAL, RETRY_SECONDS)


def settle_signals() -> None:
    """Once nothing is left to undo. A signal decides the status, even if a library has made another error of it."""
    signal.setitimer(signal.ITIMER_REAL, 0)
    for number in ENDING_SIGNALS:
        if signal.getsignal(number) is _unwind:
            signal.signal(number, signal.SIG_DFL)
    if signals_heard:
        end(KILLED + signals_heard[0])
