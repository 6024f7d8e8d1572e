"""Training on a Dask cluster. Each worker keeps every n-th row; only parameters and statistics travel."""

import time
from functools import reduce
from typing import Any, NamedTuple

from pcli.learning.data.table import Table
from pcli.learning.training.engine import Engine, Visit, tally_in_blocks
from pcli.learning.training.network import Network, Tally
from pcli.runtime.clusters import WAIT_SECONDS, Opaque, active_client
from pcli.runtime.errors import BadInput
from pcli.runtime.notes import note
from pcli.runtime.resources import limits

VALIDATION = -1  # its place among the pages
ATTEMPTS = 5  # at one pass: losing a worker or two is usual, and losing one each time is a fault
POLL_SECONDS = 0.5  # a lost worker is noticed this late, and the scheduler is asked this often
SEND_SECONDS = 2  # to wait for a worker that should be there already


def engine_for(table: Table) -> Engine:
    """On the active cluster, if there is one."""
    client = active_client()
    return Engine(table) if client is None else ClusterEngine(table, client)


class _Job(NamedTuple):
    """What one worker is to do. It holds the rows whose position is `place` modulo `workers`."""

    visit: Visit | None  # None scores the validation rows
    place: int
    workers: int


class ClusterEngine(Engine):
    def __init__(self, table: Table, client: Any) -> None:
        super().__init__(table)
        self._client = client
        self._employ([])

    def _employ(self, workers: list[str]) -> None:
        """Start over with these workers, who hold nothing yet."""
        self._workers = workers
        self._shards: dict[int, list[Any]] = {}  # for each page, a future of each worker's rows
        self._network: Network | None = None
        self._copies: list[Any] = []  # a future of that network on each worker

    def tally(self, network: Network, visit: Visit) -> Tally:
        return self._surviving(network, visit)

    def score(self, network: Network) -> Tally:
        return self._surviving(network, None)

    def _surviving(self, network: Network, visit: Visit | None) -> Tally:
        """A pass changes nothing on the workers, so after a loss the rows are dealt anew and it is simply run again."""
        from distributed import KilledWorker
        from distributed.client import FutureCancelledError

        for _ in range(ATTEMPTS):
            try:
                return self._pass(network, visit)
            except (OSError, KeyError, KilledWorker, FutureCancelledError) as error:
                last_error = error
                note("a worker was lost; dealing its rows to the others")
                self._employ([])
                time.sleep(2 * POLL_SECONDS)  # until the scheduler has noticed too
        raise BadInput(f"the Dask cluster keeps losing workers: {last_error}")

    def _pass(self, network: Network, visit: Visit | None) -> Tally:
        client = self._client
        between_epochs = visit is None
        if not self._workers or (between_epochs and self._has_newcomers()):
            client.wait_for_workers(1, WAIT_SECONDS)
            self._employ(sorted(client.nthreads()))
        shards = self._shards_of(VALIDATION if visit is None else visit.page)
        if self._network is not network:
            self._copies = [self._send(network, worker) for worker in self._workers]
            self._network = network
        working = Opaque([part.working for part in network.parts])
        tasks = []
        for place, (worker, copy, shard) in enumerate(zip(self._workers, self._copies, shards)):
            job = Opaque(_Job(visit, place, len(self._workers)))
            tasks.append(client.submit(_work, copy, working, shard, job, workers=[worker], pure=False))
        while len(tasks) > 2:  # the last two are added here, which saves a round trip
            tasks = [client.submit(_merged, *tasks[at : at + 2], pure=False) for at in range(0, len(tasks), 2)]
        return _merged(*self._gathered(tasks)).value

    def _has_newcomers(self) -> bool:
        return not set(self._client.nthreads()) <= set(self._workers)

    def _shards_of(self, page: int) -> list[Any]:
        if page not in self._shards:
            rows = self.table.valid if page == VALIDATION else self.table.page(page)
            count = len(self._workers)
            self._shards[page] = [self._send(rows[at::count].copy(), worker) for at, worker in enumerate(self._workers)]
        return self._shards[page]

    def _send(self, value: Any, worker: str) -> Any:
        return self._client.scatter(Opaque(value), workers=[worker], hash=False, timeout=SEND_SECONDS)

    def _gathered(self, tasks: list[Any]) -> list[Opaque]:
        """A task that is tied to a dead worker would wait for ever, so the wait is cut into looks at the workers."""
        while True:
            try:
                return [task.result(timeout=POLL_SECONDS) for task in tasks]
            except TimeoutError:
                if set(self._workers) - set(self._client.nthreads()):
                    raise ConnectionError("a worker has left") from None


def _work(network: Opaque, working: Opaque, shard: Opaque, job: Opaque) -> Opaque:
    """On a worker: the tally of its own rows of a batch, or None if it has none."""
    from distributed import get_worker

    for part, arrays in zip(network.value.parts, working.value):
        part.working = arrays
    visit, place, workers = job.value
    rows = shard.value
    if visit is not None:
        positions = visit.positions()
        own = positions[positions % workers == place]
        rows = rows[own // workers]
    if not len(rows):
        return Opaque(None)
    with limits(threads=get_worker().state.nthreads):
        return Opaque(tally_in_blocks(network.value, Network.score if visit is None else Network.tally, rows))


def _merged(*tallies: Opaque) -> Opaque:
    found = [tally.value for tally in tallies if tally.value is not None]
    return Opaque(reduce(Tally.merged, found) if found else None)
