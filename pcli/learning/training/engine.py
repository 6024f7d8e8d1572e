"""Runs a network's passes and updates in this process, on threads that change no bit of the result."""

import math
from collections.abc import Callable
from functools import lru_cache, reduce
from itertools import pairwise
from typing import NamedTuple

from pcli.arrays.ragged import Array
from pcli.learning.data.randomness import Purpose, generator
from pcli.learning.data.table import Table
from pcli.learning.training.network import Network, Tally
from pcli.learning.training.parts import Part, Step
from pcli.runtime.parallel import in_order

MIN_BLOCK_ROWS = 16  # with fewer, Python's loop over the parts would take all the time
MIN_SHARED_ROWS = 128  # from here on the blocks are made even in number, so that two cores share them equally
MIN_THREADED_SIZE = 20_000  # of a part's statistics on average; below it threads only wait for each other


class Visit(NamedTuple):
    """A batch, named so that a worker can find its own rows of it: a range of a page in one epoch's order."""

    seed: int
    epoch: int
    page: int
    page_rows: int
    start: int
    stop: int

    def positions(self) -> Array:
        """The (rows,) places of the batch's rows in their page."""
        return _page_order(self.seed, self.epoch, self.page, self.page_rows)[self.start : self.stop]


@lru_cache(1)
def _page_order(seed: int, epoch: int, page: int, rows: int) -> Array:
    """A (rows,) permutation."""
    return generator(seed, Purpose.ORDER, epoch, page).permutation(rows)


def _even_ranges(rows: int, count: int) -> list[tuple[int, int]]:
    return list(pairwise(rows * at // count for at in range(count + 1)))


def visits(table: Table, epoch: int, batch_size: int) -> list[Visit]:
    """An epoch's batches. They finish one page before they begin the next."""
    sizes = table.sizes
    result = []
    for page in generator(table.seed, Purpose.ORDER, epoch).permutation(len(sizes)).tolist():
        batches = max(1, round(sizes[page] / batch_size))
        for start, stop in _even_ranges(sizes[page], batches):
            result.append(Visit(table.seed, epoch, page, sizes[page], start, stop))
    return result


def tally_in_blocks(network: Network, work: Callable[[Network, Array], Tally], rows: Array) -> Tally:
    """Blocks depend only on the network and the (rows, variables) cells, and are added in order."""
    device = network.device
    most = max(MIN_BLOCK_ROWS, min(network.loops.block_rows, network.loops.block_values // network.size))
    count = math.ceil(len(rows) / most)
    if len(rows) >= MIN_SHARED_ROWS and device.on_host:
        count += count % 2
    multiple = network.loops.row_multiple  # only the last block then needs padding
    tiles = math.ceil(len(rows) / multiple)
    blocks = (rows[start * multiple : stop * multiple] for start, stop in _even_ranges(tiles, min(count, tiles)))
    return reduce(Tally.merged, in_order(work, network, blocks, device.on_host))


class Engine:
    """Passes over a table's rows."""

    def __init__(self, table: Table) -> None:
        self.table = table

    def tally(self, network: Network, visit: Visit) -> Tally:
        """The statistics of one batch."""
        return tally_in_blocks(network, Network.tally, self.table.page(visit.page)[visit.positions()])

    def score(self, network: Network) -> Tally:
        """The likelihood of the validation rows."""
        return tally_in_blocks(network, Network.score, self.table.valid)


def update(network: Network, tally: Tally, step: Step) -> None:
    """Let every part that has statistics take its step."""
    work = [(part, statistics) for part, statistics in zip(network.parts, tally.statistics) if statistics is not None]
    large = sum(statistics.size for _, statistics in work) > MIN_THREADED_SIZE * len(work)
    list(in_order(_update_part, step, work, large and network.device.on_host))


def _update_part(step: Step, work: tuple[Part, Array]) -> None:
    """`work` is a part with its statistics, in their own shape."""
    part, statistics = work
    part.update(statistics, step)
    part.refresh()
