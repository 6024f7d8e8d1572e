"""Training on a Dask cluster. Each worker keeps every n-th row; only parameters and statistics travel."""

import time
from typing import Any

from pcli.arrays.ragged import Array
from pcli.learning.dataset import Dataset
from pcli.learning.training.network import Network, Tally
from pcli.learning.training.trainer import Engine, Visit, page_order, tally_in_blocks
from pcli.runtime.clusters import WAIT_SECONDS, Opaque, active_client
from pcli.runtime.errors import BadInput
from pcli.runtime.notes import note
from pcli.runtime.resources import limits

VALIDATION = -1  # its place among the pages
ATTEMPTS, POLL_SECONDS = 5, 0.5


def engine_for(data: Dataset) -> Engine:
    client = active_client()
    return Engine(data) if client is None else ClusterEngine(data, client)


class ClusterEngine(Engine):
    def __init__(self, data: Dataset, client: Any) -> None:
        super().__init__(data)
        self.client, self.workers = client, list[str]()
        self._shards: dict[int, list[Any]] = {}
        self._network: tuple[Network, list[Any]] | None = None

    def tally(self, network: Network, visit: Visit) -> Tally:
        return self._surviving(network, visit.page, (self.data.seed, self.data.sizes[visit.page], visit))

    def score(self, network: Network) -> Tally:
        return self._surviving(network, VALIDATION, None)

    def _surviving(self, network: Network, page: int, batch: tuple[int, int, Visit] | None) -> Tally:
        """A pass changes nothing on the workers, so after a loss the rows are dealt anew and it is simply run again."""
        from distributed import KilledWorker
        from distributed.client import FutureCancelledError

        for _ in range(ATTEMPTS):
            try:
                return self._pass(network, page, batch)
            except (OSError, KeyError, KilledWorker, FutureCancelledError) as error:
                note("a worker was lost; dealing its rows to the others")
                self.workers, self._shards, self._network, last = [], {}, None, error
                time.sleep(2 * POLL_SECONDS)  # until the scheduler has noticed too
        raise BadInput(f"the Dask cluster keeps losing workers: {last}")

    def _send(self, value: Any, worker: str) -> Any:
        return self.client.scatter(Opaque(value), workers=[worker], hash=False, timeout=2)

    def _pass(self, network: Network, page: int, batch: tuple[int, int, Visit] | None) -> Tally:
        client = self.client
        if not self.workers or (
            batch is None and set(client.nthreads()) - set(self.workers)
        ):  # newcomers join between epochs
            client.wait_for_workers(1, WAIT_SECONDS)
            self.workers, self._shards, self._network = sorted(client.nthreads()), {}, None
        count = len(self.workers)
        if page not in self._shards:
            rows = self.data.valid if page == VALIDATION else self.data.page(page)
            self._shards[page] = [self._send(rows[at::count].copy(), worker) for at, worker in enumerate(self.workers)]
        if self._network is None or self._network[0] is not network:
            self._network = network, [self._send(network, worker) for worker in self.workers]
        working = Opaque([part.working for part in network.parts])
        tasks = [
            client.submit(_work, copy, working, shard, Opaque(batch), at, count, workers=[worker], pure=False)
            for at, (worker, copy, shard) in enumerate(zip(self.workers, self._network[1], self._shards[page]))
        ]
        while len(tasks) > 2:  # the last two are added here, which saves a round trip
            tasks = [client.submit(_merged, *tasks[at : at + 2], pure=False) for at in range(0, len(tasks), 2)]
        return _merged(*self._gathered(tasks)).value

    def _gathered(self, tasks: list[Any]) -> list[Opaque]:
        """A task that is tied to a dead worker would wait for ever, so the wait is cut into looks at the workers."""
        while True:
            try:
                return [task.result(timeout=POLL_SECONDS) for task in tasks]
            except TimeoutError:
                if set(self.workers) - set(self.client.nthreads()):
                    raise ConnectionError("a worker has left") from None


def _work(network: Opaque, working: Opaque, shard: Opaque, batch: Opaque, place: int, count: int) -> Opaque:
    from distributed import get_worker

    for part, arrays in zip(network.value.parts, working.value):
        part.working = arrays
    rows: Array = shard.value
    if batch.value is not None:
        seed, size, visit = batch.value
        chosen = page_order(seed, visit.epoch, visit.page, size)[visit.start : visit.stop]
        rows = rows[chosen[chosen % count == place] // count]
    with limits(threads=get_worker().state.nthreads):
        return Opaque(
            tally_in_blocks(network.value, Network.score if batch.value is None else Network.tally, rows)
            if len(rows)
            else None
        )


def _merged(*tallies: Opaque) -> Opaque:
    first, *second = [tally.value for tally in tallies if tally.value is not None] or [None]
    return Opaque(first.merged(*second) if first and second else first)
