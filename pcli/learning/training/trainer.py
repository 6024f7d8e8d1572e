"""The training loop: stepwise EM and Adam on shuffled batches, slowing down and then stopping as validation stalls."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

from pcli.arrays.ragged import Array
from pcli.circuit.circuit import Circuit
from pcli.learning.training.engine import Engine, Visit, update, visits
from pcli.learning.training.network import Network
from pcli.learning.training.parts import Step

MIN_GAIN = 2e-4  # nats a row and epoch, for one variable; asking for less buys little for many more epochs
GAIN_GROWTH = 0.75  # its power of the variables: between a score's noise, 0.5, and its size, 1


@dataclass(frozen=True)
class Schedule:
    batch_size: int
    em_rate: float  # 0 trains everything by Adam
    learning_rate: float
    last_epoch: int  # counted over all stages
    halvings: int = 4  # of both rates, each after a stall; one more stall ends the stage
    patience: int = 1  # epochs without a gain that make a stall
    ends_on_a_fall: bool = False  # a further fall after a stall, at halved rates, shows that the model overfits


@dataclass
class Progress:
    """Where a run stands. With the parts' states and best parameters, this is all that a checkpoint holds."""

    stage: int = 0
    epoch: int = 0  # those finished, over all stages
    batch: int = 0  # those finished in this epoch
    steps: int = 0  # in this stage
    halvings: int = 0
    idle: int = 0  # epochs since the last gain or halving
    best: float = -math.inf  # validation log-likelihood, in this stage
    best_epoch: int = 0
    possible: int = 0  # the validation rows that the structure does not rule out
    curve: list[float] = field(default_factory=list)  # the validation log-likelihood after each epoch


class Trainer:
    """One stage of training. Iterating runs it, and pauses after every batch and epoch for the caller to look.

    `progress` says where it stands, and `batches` how many make an epoch.
    """

    def __init__(self, network: Network, engine: Engine, schedule: Schedule, progress: Progress) -> None:
        self.network = network
        self.engine = engine
        self.schedule = schedule
        self.progress = progress
        self.best: list[dict[str, Array]] = []  # each part's parameters at the best epoch
        self.batches = len(visits(engine.table, 0, schedule.batch_size))

    def begin(self) -> None:
        """Start the stage afresh. One that is taken up from a checkpoint skips this."""
        self.network.begin(self.engine.table.rows)
        self.progress.steps = 0
        self.progress.halvings = 0
        self.progress.idle = 0
        self._keep_as_best(self._validate())

    @property
    def has_finished(self) -> bool:
        return self.progress.epoch >= self.schedule.last_epoch or self.progress.halvings > self.schedule.halvings

    def __iter__(self) -> Iterator[None]:
        progress = self.progress
        schedule = self.schedule
        while not self.has_finished:
            for visit in visits(self.engine.table, progress.epoch, schedule.batch_size)[progress.batch :]:
                self._step(visit)
                if progress.batch < self.batches:
                    yield
            self._end_epoch(self._validate())
            yield

    def best_circuit(self) -> Circuit:
        """Go back to the best epoch's parameters, and return their circuit."""
        for part, parameters in zip(self.network.parts, self.best):
            part.state.update(parameters)
        return self.network.circuit()

    def _step(self, visit: Visit) -> None:
        progress = self.progress
        tally = self.engine.tally(self.network, visit)
        progress.steps += 1
        progress.batch += 1
        slowing = 0.5**progress.halvings
        step = Step(
            number=progress.steps,
            weight=self.engine.table.rows / (visit.stop - visit.start),
            em_rate=self.schedule.em_rate * slowing,
            learning_rate=self.schedule.learning_rate * slowing,
        )
        update(self.network, tally, step)

    def _validate(self) -> float:
        tally = self.engine.score(self.network)
        self.progress.possible = tally.rows
        return tally.log_likelihood / tally.rows if tally.rows else -math.inf

    def _keep_as_best(self, score: float) -> None:
        self.progress.best = score
        self.progress.best_epoch = self.progress.epoch
        self.best = [part.parameters() for part in self.network.parts]

    def _end_epoch(self, score: float) -> None:
        progress = self.progress
        progress.epoch += 1
        progress.batch = 0
        progress.curve.append(score)
        gained = score > progress.best + MIN_GAIN * len(self.engine.table.variables) ** GAIN_GROWTH
        if score > progress.best:
            self._keep_as_best(score)
        progress.idle = 0 if gained else progress.idle + 1
        if progress.idle >= self.schedule.patience:
            progress.idle = 0
            progress.halvings += 1
        falls_further = progress.epoch >= progress.best_epoch + 2 and score < progress.curve[-2]
        if self.schedule.ends_on_a_fall and falls_further:
            progress.halvings = self.schedule.halvings + 1
