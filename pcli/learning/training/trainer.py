"""The training loop: stepwise EM and Adam on shuffled batches, slowing down and then stopping as validation stalls."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache, reduce
from typing import NamedTuple

from pcli.arrays.ragged import Array
from pcli.circuit.circuit import Circuit
from pcli.learning.dataset import ORDER, Dataset, generator
from pcli.learning.training.network import Network, Tally
from pcli.learning.training.parts import Part, Step
from pcli.runtime.parallel import in_order


class Schedule(NamedTuple):
    batch_size: int
    em_rate: float  # 0 trains everything by Adam
    learning_rate: float
    last_epoch: int
    halvings: int = 4  # of both rates, each after a stall; one more stall ends the stage
    patience: int = 1  # epochs without a gain that make a stall


@dataclass
class Progress:
    """Where a run stands. With the network's state and the best circuit, this is all that a checkpoint holds."""

    stage: int = 0
    epoch: int = 0  # those finished, over all stages
    batch: int = 0  # those finished in this epoch
    steps: int = 0  # in this stage
    halvings: int = 0
    idle: int = 0
    best: float = -math.inf
    best_epoch: int = 0
    possible: int = 0  # the validation rows that the structure does not rule out
    curve: list[float] = field(default_factory=list)  # the validation log-likelihood after each epoch


class Visit(NamedTuple):
    """A batch, named so that a worker can find its own rows of it: a range of a page in one epoch's order."""

    epoch: int
    page: int
    start: int
    stop: int


@lru_cache(1)
def page_order(seed: int, epoch: int, page: int, size: int) -> Array:
    return generator(seed, ORDER, epoch, page).permutation(size)


def tally_in_blocks(network: Network, work: Callable[[Network, Array], Tally], rows: Array) -> Tally:
    """Blocks depend only on the network and the rows, and are added in order, so threads change no bit."""
    most = max(16, min(network.device.block_rows, (1 << 25) // network.size))
    count = -(-len(rows) // most)
    count += count % 2 if len(rows) >= 128 and network.device.on_host else 0
    blocks = (rows[len(rows) * i // count : len(rows) * (i + 1) // count] for i in range(count))
    return reduce(Tally.merged, in_order(work, network, blocks, network.device.on_host))


class Engine:
    """Runs passes in this process."""

    def __init__(self, data: Dataset) -> None:
        self.data = data

    def tally(self, network: Network, visit: Visit) -> Tally:
        order = page_order(self.data.seed, visit.epoch, visit.page, self.data.sizes[visit.page])
        return tally_in_blocks(network, Network.tally, self.data.page(visit.page)[order[visit.start : visit.stop]])

    def score(self, network: Network) -> Tally:
        return tally_in_blocks(network, Network.score, self.data.valid)


def visits(data: Dataset, epoch: int, batch_size: int) -> list[Visit]:
    result = []
    for page in generator(data.seed, ORDER, epoch).permutation(len(data.sizes)).tolist():
        size, count = data.sizes[page], max(1, round(data.sizes[page] / batch_size))
        result += [Visit(epoch, page, size * i // count, size * (i + 1) // count) for i in range(count)]
    return result


class Trainer:
    """One stage of training. Iterating runs it, and pauses after every batch and epoch for the caller to look."""

    def __init__(self, network: Network, engine: Engine, schedule: Schedule, progress: Progress) -> None:
        self.network, self.engine, self.schedule, self.progress = network, engine, schedule, progress
        self.best: list[dict[str, Array]] = []
        self.batches = len(visits(engine.data, 0, schedule.batch_size))

    def begin(self) -> None:
        self.network.begin(self.engine.data.rows)
        progress = self.progress
        progress.steps = progress.halvings = progress.idle = 0
        progress.best, progress.best_epoch, self.best = self._validate(), progress.epoch, self._parameters()

    def _parameters(self) -> list[dict[str, Array]]:
        kept = ("weights", "mean", "std", "parameters")
        return [
            {name: array.copy() for name, array in part.state.items() if name in kept} for part in self.network.parts
        ]

    def _validate(self) -> float:
        tally = self.engine.score(self.network)
        self.progress.possible = tally.rows
        return tally.log_likelihood / tally.rows if tally.rows else -math.inf

    def __iter__(self) -> Iterator[None]:
        progress, schedule, data = self.progress, self.schedule, self.engine.data
        while progress.epoch < schedule.last_epoch and progress.halvings <= schedule.halvings:
            for visit in visits(data, progress.epoch, schedule.batch_size)[progress.batch :]:
                self._step(self.engine.tally(self.network, visit), data.rows / (visit.stop - visit.start))
                if progress.batch < self.batches:
                    yield
            self._end_epoch(self._validate())
            yield

    def _step(self, tally: Tally, weight: float) -> None:
        progress, slowing = self.progress, 0.5**self.progress.halvings
        progress.steps, progress.batch = progress.steps + 1, progress.batch + 1
        step = Step(progress.steps, weight, self.schedule.em_rate * slowing, self.schedule.learning_rate * slowing)
        update(self.network, tally, step)

    def _end_epoch(self, score: float) -> None:
        progress = self.progress
        progress.epoch, progress.batch = progress.epoch + 1, 0
        progress.curve.append(score)
        gained = score > progress.best + 2e-4 * len(self.engine.data.variables) ** 0.75
        if score > progress.best:
            progress.best, progress.best_epoch, self.best = score, progress.epoch, self._parameters()
        progress.idle = 0 if gained else progress.idle + 1
        if progress.idle >= self.schedule.patience:
            progress.idle, progress.halvings = 0, progress.halvings + 1

    def best_circuit(self) -> Circuit:
        for part, parameters in zip(self.network.parts, self.best):
            part.state.update(parameters)
        return self.network.circuit()


def update(network: Network, tally: Tally, step: Step) -> None:
    work = [(part, statistics) for part, statistics in zip(network.parts, tally.statistics) if statistics is not None]
    large = sum(statistics.size for _, statistics in work) > 20_000 * len(work)  # else threads only wait for each other
    list(in_order(_update, step, work, large and network.device.on_host))


def _update(step: Step, work: tuple[Part, Array]) -> None:
    part, statistics = work
    part.update(statistics, step)
    part.refresh()
