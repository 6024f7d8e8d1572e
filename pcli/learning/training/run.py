"""Takes a circuit through a learner's stages of training."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace

from pcli.backends.devices import CPU, Device
from pcli.backends.registry import find_device
from pcli.circuit.circuit import Circuit
from pcli.circuit.graph import Graph
from pcli.learning.data.table import Table
from pcli.learning.training.distributed import engine_for
from pcli.learning.training.engine import Engine, update, visits
from pcli.learning.training.network import Network
from pcli.learning.training.parts import Fitting, Placement, Step
from pcli.learning.training.restarts import Checkpoint
from pcli.learning.training.trainer import Progress, Schedule, Trainer
from pcli.runtime.notes import note

LAST_STEPS = 2  # one takes new rows in, and one fits them as closely as the others; more would overfit unwatched
# What numpy takes for a row, as measured on hidden trees and einsum networks.
WEIGHT_SECONDS = 2.5e-10
UNIT_SECONDS = 5e-9
USUAL_EPOCHS = 12  # before validation stops a run


@dataclass(frozen=True)
class Stage:
    """One run of the trainer, from what the stage before has left."""

    name: str  # what it fits
    schedule: Schedule
    fitting: Fitting = Fitting.EM
    prepare: Callable[[Circuit], Circuit] | None = None  # changes the circuit first


def log_epochs(trainer: Trainer) -> None:
    """Note the validation log-likelihood after each epoch."""
    progress = trainer.progress
    if not progress.batch:
        note(f"epoch {progress.epoch}: validation log-likelihood {progress.curve[-1]:.4f}")


def _seconds(graph: Graph, rows: int, epochs: int) -> float:
    """About how long numpy would train."""
    dense = sum(groups.factors[0].size for groups in graph.dense.values())
    return epochs * rows * (WEIGHT_SECONDS * dense + UNIT_SECONDS * (len(graph) + len(graph.inputs)))


class Run:
    """One model's training: where it runs, who watches it, and how far it has come. Only the device affects the bits."""

    def __init__(self, device: Device | None = None, watch: Callable[[Trainer], None] = log_epochs) -> None:
        """Without a device, the size of the job chooses one. `watch` is called after every batch."""
        self.progress = Progress()
        self.judged: Circuit | None = None  # what validation scores, if the model has since learned from its rows
        self._device = device
        self._watch = watch
        self._checkpoint: Checkpoint | None = None

    def keep(self, checkpoint: Checkpoint) -> None:
        """Save the run to this checkpoint as it goes, and go on from what that has found."""
        self._checkpoint = checkpoint

    def aside(self) -> "Run":
        """Another run on the same device, which nobody watches and no checkpoint keeps."""
        return Run(self._device)

    def device_for(self, graph: Graph, rows: int, epochs: int) -> Device:
        """The run's device, or while it has none, the one that suits so many passes over so many rows."""
        return self._device or find_device(None, _seconds(graph, rows, epochs))

    def train(self, table: Table, start: Callable[[Table], Circuit], stages: Sequence[Stage]) -> Circuit:
        """The circuit after the last stage. `start` gives the first one, unless a checkpoint has one."""
        checkpoint = self._checkpoint
        if checkpoint and not stages:
            note("this model is learned without epochs, so no checkpoint is written")
        if checkpoint and checkpoint.found and stages:
            circuit = checkpoint.found.circuit
            self.progress = checkpoint.found.progress
        else:
            circuit = start(table)
        if stages:  # they all share the graph, so a run that resumes reckons the same
            epochs = min(USUAL_EPOCHS * len(stages), max(stage.schedule.last_epoch for stage in stages))
            self._device = self.device_for(circuit.graph, table.rows, epochs)
        engine = engine_for(table)
        with checkpoint.listening() if checkpoint else nullcontext():
            for stage in stages[self.progress.stage :]:
                circuit = self._train_stage(circuit, stage, engine)
                self.progress.stage += 1
        return circuit

    def with_held_out_rows(self, circuit: Circuit, table: Table) -> Circuit:
        """The circuit after some steps of plain EM on all the rows of a table of one page, once validation is done."""
        whole = replace(table, held_out=0)
        engine = engine_for(whole)
        network = Network(circuit, whole.standardization, Fitting.EM, Placement(self._device or CPU))
        network.begin(whole.rows)
        for number in range(1, LAST_STEPS + 1):
            (visit,) = visits(whole, number, whole.rows)
            update(network, engine.tally(network, visit), Step(number, weight=1.0, em_rate=1.0, learning_rate=0.0))
        return network.circuit()

    def _train_stage(self, circuit: Circuit, stage: Stage, engine: Engine) -> Circuit:
        checkpoint = self._checkpoint
        if checkpoint and checkpoint.found:
            trainer = self._trainer(circuit, stage, engine)  # a saved circuit is prepared already
            checkpoint.restore(trainer)
        else:
            trainer = self._trainer(stage.prepare(circuit) if stage.prepare else circuit, stage, engine)
            trainer.begin()
        note(f"fitting {stage.name}")
        for _ in trainer:
            self._watch(trainer)
            if checkpoint:
                checkpoint.look(trainer)
        note(f"keeping epoch {self.progress.best_epoch} of {self.progress.epoch}")
        return trainer.best_circuit()

    def _trainer(self, circuit: Circuit, stage: Stage, engine: Engine) -> Trainer:
        network = Network(circuit, engine.table.standardization, stage.fitting, Placement(self._device or CPU))
        return Trainer(network, engine, stage.schedule, self.progress)
