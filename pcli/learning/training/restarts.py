"""Saving a run as it goes, stopping it on a signal, and taking it up again to the bit."""

import os
import signal
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict

from pcli.circuit.circuit import Circuit
from pcli.io import checkpoints
from pcli.io.streams import Path
from pcli.learning.training.trainer import Progress, Trainer
from pcli.runtime.errors import BadInput
from pcli.runtime.notes import note


class Checkpoint:
    def __init__(self, path: Path, resume: bool, interval: float, fingerprint: Mapping[str, str]) -> None:
        """`fingerprint` is all that decides the result: the version, the options and the digest of the data."""
        self.path, self.interval, self.fingerprint = path, interval, dict(fingerprint)
        self.found: tuple[Circuit, Progress] | None = None
        self._saved_at: float | None = None
        self._signal = 0
        if resume and os.path.exists(path):
            self._header, circuit, self._arrays = checkpoints.read(path)
            theirs = self._header.get("fingerprint", {})
            if differing := [
                key if key == "data" else f"{key} ({theirs.get(key)})"
                for key in {**theirs, **self.fingerprint}
                if theirs.get(key) != self.fingerprint.get(key)
            ]:
                raise BadInput(
                    f"{path}: this checkpoint is of another run, which differs in its {' and '.join(differing)}. "
                    "Remove it, or name another with --checkpoint."
                )
            self.found, self._saved_at = (circuit, Progress(**self._header["progress"])), time.monotonic()
            note(f"resuming at epoch {self.found[1].epoch + 1}")
        elif os.path.exists(path) and os.path.getsize(path):
            checkpoints.read(path)  # an old checkpoint may be replaced, but no other file

    def restore(self, trainer: Trainer) -> None:
        parts, arrays = trainer.network.parts, map(trainer.network.device.put, self._arrays)
        states = [{name: next(arrays) for name in names} for names in self._header["names"]]
        if len(states) != 2 * len(parts):
            raise BadInput(f"{self.path}: this checkpoint does not fit the model. Was it made with another --device?")
        for part, state in zip(parts, states):
            part.state = state
            part.refresh()
        trainer.best, self.found, self._arrays = states[len(parts) :], None, []

    def _save(self, trainer: Trainer) -> None:
        network = trainer.network
        states = [part.state for part in network.parts] + trainer.best
        header = {
            "fingerprint": self.fingerprint,
            "progress": asdict(trainer.progress),
            "names": list(map(list, states)),
        }
        checkpoints.write(
            self.path, header, network.start, [network.device.get(a) for state in states for a in state.values()]
        )
        self._saved_at = time.monotonic()

    def look(self, trainer: Trainer) -> None:
        """Between batches: save after the first epoch and then at intervals, and on a signal save and exit."""
        due = (
            trainer.progress.epoch > 0 if self._saved_at is None else time.monotonic() - self._saved_at > self.interval
        )
        if due or self._signal:
            self._save(trainer)
        if self._signal:
            note(f"stopped by {signal.Signals(self._signal).name}; --resume goes on from {self.path}")
            raise SystemExit(128 + self._signal)

    @contextmanager
    def listening(self) -> Iterator[None]:
        """A signal only leaves word here, so that the state is never saved halfway through a step."""
        numbers = (signal.SIGTERM, signal.SIGUSR1) if threading.current_thread() is threading.main_thread() else ()
        before = {
            number: signal.signal(number, lambda number, _: setattr(self, "_signal", number)) for number in numbers
        }
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)
        if self._signal:
            raise SystemExit(128 + self._signal)
