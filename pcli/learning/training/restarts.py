"""Saving a run as it goes, stopping it on a signal, and taking it up again to the bit."""

import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from typing import NamedTuple

from pcli.arrays.ragged import Array
from pcli.circuit.circuit import Circuit
from pcli.io import checkpoints
from pcli.io.streams import Path, require_writable
from pcli.learning.training.distributed import ClusterEngine
from pcli.learning.training.recutting import recut
from pcli.learning.training.trainer import Progress, Trainer
from pcli.runtime import signals
from pcli.runtime.crew import ClusterFault
from pcli.runtime.errors import BadInput
from pcli.runtime.notes import note

RECIPE = {"recipe": "2"}  # raised when the same options start to mean another run. The first release wrote none


@dataclass(frozen=True)
class Saving:
    """Where and how often to keep a checkpoint."""

    path: Path
    resume: bool  # from the file, if it exists
    interval: float  # seconds

    def __post_init__(self) -> None:
        require_writable(self.path)

    def resumes_first_release(self) -> bool:
        if not (self.resume and os.path.exists(self.path)):
            return False
        header, _, _ = checkpoints.read(self.path)
        return "recipe" not in header.get("fingerprint", {})


class Saved(NamedTuple):
    """What a checkpoint holds."""

    circuit: Circuit  # that the stage started from
    progress: Progress
    states: list[dict[str, Array]]  # of every part, and then the best parameters of every part
    workers: int  # of the cluster, or 0


class Checkpoint:
    def __init__(self, saving: Saving, fingerprint: Mapping[str, str]) -> None:
        """`fingerprint` is all that decides the result: the version, the options and the digest of the data."""
        self.found: Saved | None = None  # until it is restored
        self._path = saving.path
        self._interval = saving.interval
        self._fingerprint = dict(fingerprint)
        self._saved_at: float | None = None
        self._unsaved: Trainer | None = None  # one that has come further than the file
        if saving.resume and os.path.exists(saving.path):
            self.found = self._read()
            self._saved_at = time.monotonic()
            note(f"resuming at epoch {self.found.progress.epoch + 1}")
        elif os.path.exists(saving.path) and os.path.getsize(saving.path):
            checkpoints.read(saving.path)  # an old checkpoint may be replaced, but no other file

    def _read(self) -> Saved:
        header, circuit, arrays = checkpoints.read(self._path)
        self._require_same_run(header.get("fingerprint", {}))
        remaining = iter(arrays)
        states = [{name: next(remaining) for name in names} for names in header["names"]]
        return Saved(circuit, Progress(**header["progress"]), states, header.get("workers", 0))

    def _require_same_run(self, theirs: Mapping[str, str]) -> None:
        differences = []
        for key in {**theirs, **self._fingerprint}:
            if theirs.get(key) != self._fingerprint.get(key):
                differences.append(key if key == "data" else f"{key} ({theirs.get(key)})")
        if differences:
            raise BadInput(
                f"{self._path}: this checkpoint is of another run, which differs in its {' and '.join(differences)}. "
                "Remove it, or name another with --checkpoint."
            )

    def restore(self, trainer: Trainer) -> None:
        """Hand what was found to a trainer of the found circuit."""
        assert self.found is not None
        parts = trainer.network.parts
        put = trainer.network.device.put
        half = len(self.found.states) // 2
        try:
            states = recut(self.found.states[:half], parts) + recut(self.found.states[half:], parts)
        except ValueError as error:
            raise BadInput(f"{self._path}: this checkpoint does not fit the model: {error}.") from None
        for part, state in zip(2 * parts, states):
            if not part.stays_on_host:
                state.update({name: put(array) for name, array in state.items()})
        trainer.best = states[len(parts) :]
        for part, state in zip(parts, states):
            part.state = state
            part.refresh()
        if isinstance(trainer.engine, ClusterEngine) and self.found.workers:
            trainer.engine.expect(self.found.workers)
        self.found = None

    def _save(self, trainer: Trainer) -> None:
        network = trainer.network
        states = [part.state for part in network.parts] + trainer.best
        header: dict[str, object] = {
            "fingerprint": self._fingerprint,
            "progress": asdict(trainer.progress),
            "names": [list(state) for state in states],
        }
        if isinstance(trainer.engine, ClusterEngine):
            header["workers"] = trainer.engine.worker_count
        arrays = [network.device.get(array) for state in states for array in state.values()]
        checkpoints.write(self._path, header, network.start, arrays)
        self._saved_at = time.monotonic()
        self._unsaved = None

    def look(self, trainer: Trainer) -> None:
        """Between batches: save if it is time, and stop if a signal has come."""
        self._unsaved = trainer
        # Once a stage is over its trainer is spent, and what follows may keep no checkpoint.
        if trainer.has_finished or self._is_due(trainer.progress):
            self._save(trainer)
        signals.stop_if_pending()

    def _is_due(self, progress: Progress) -> bool:
        """After the first epoch, and then at intervals."""
        if self._saved_at is None:
            return progress.epoch > 0
        return time.monotonic() - self._saved_at > self._interval

    @contextmanager
    def listening(self) -> Iterator[None]:
        """Save when a signal or a failing cluster ends the block. Neither does so halfway through an update."""
        try:
            with signals.deferred():
                try:
                    yield
                except (signals.Stopped, ClusterFault):
                    if self._unsaved:
                        self._save(self._unsaved)
                    signals.stop_if_pending()  # the signal is the cause, if it has ended the cluster too
                    raise
        except signals.Stopped as stop:
            note(f"stopped by {stop.name}; {self._way_on()}")
            raise
        except ClusterFault:
            note(self._way_on())
            raise

    def _way_on(self) -> str:
        if self._saved_at is None:
            return "no batch was finished, so there is no checkpoint"
        return f"the run is saved, and --resume goes on from {self._path}"
