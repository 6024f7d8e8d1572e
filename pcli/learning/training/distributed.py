"""Training on a Dask cluster. Each worker keeps every n-th row; only parameters and statistics travel."""

import time
from functools import partial, reduce
from typing import Any, NamedTuple

from pcli.learning.data.table import Table
from pcli.learning.training.engine import Engine, Visit, tally_in_blocks
from pcli.learning.training.network import Network, Tally
from pcli.runtime import signals
from pcli.runtime.clusters import Opaque, active_crew
from pcli.runtime.crew import POLL_SECONDS, ClusterFault, Crew
from pcli.runtime.notes import note
from pcli.runtime.resources import limits

VALIDATION = -1  # its place among the pages
ATTEMPTS = 5  # at one pass: losing a worker or two is usual, and losing one each time is a fault
SEND_SECONDS = 2  # to wait for a worker that should be there already


def engine_for(table: Table) -> Engine:
    """On the active cluster, if there is one."""
    crew = active_crew()
    return Engine(table) if crew is None else ClusterEngine(table, crew)


class _Job(NamedTuple):
    """What one worker is to do. It holds the rows whose position is `place` modulo `workers`."""

    visit: Visit | None  # None scores the validation rows
    place: int
    workers: int


class ClusterEngine(Engine):
    def __init__(self, table: Table, crew: Crew) -> None:
        super().__init__(table)
        self.worker_count = 0  # in the last pass that was finished; it decides how the sums are rounded
        self._crew = crew
        self._client = crew.client
        self._employ([])

    def expect(self, count: int) -> None:
        """Wait for as many workers as an earlier run had, since those of a batch job arrive one by one."""
        crew = self._crew
        is_complete = self._client.cluster is not None  # a local cluster starts with all its workers
        workers = crew.watching(crew.present if is_complete else partial(crew.awaited, count))
        if len(workers) != count:
            note(f"the run had {count} workers and now has {len(workers)}, so its sums are rounded differently")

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
                tally = self._crew.watching(partial(self._pass, network, visit))
                self.worker_count = len(self._workers)
                return tally
            except (OSError, KeyError, KilledWorker, FutureCancelledError) as error:
                last_error = error
                self._employ([])
                time.sleep(2 * POLL_SECONDS)  # until the scheduler has noticed too
                signals.stop_if_pending()  # a signal to the whole job may reach the workers first
                note("a worker was lost; dealing its rows to the others")
        raise ClusterFault(f"the Dask cluster keeps losing workers: {last_error}")

    def _pass(self, network: Network, visit: Visit | None) -> Tally:
        client = self._client
        between_epochs = visit is None
        if not self._workers or (between_epochs and self._has_newcomers()):
            self._employ(self._crew.ready())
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
            pairs = [tasks[at : at + 2] for at in range(0, len(tasks), 2)]
            tasks = [client.submit(_merged, *pair, workers=self._workers, pure=False) for pair in pairs]
        tallies = self._crew.watching(lambda: [task.result() for task in tasks], look=self._require_all_present)
        return _merged(*tallies).value

    def _has_newcomers(self) -> bool:
        return not set(self._crew.present()) <= set(self._workers)

    def _shards_of(self, page: int) -> list[Any]:
        if page not in self._shards:
            rows = self.table.valid if page == VALIDATION else self.table.page(page)
            count = len(self._workers)
            self._shards[page] = [self._send(rows[at::count].copy(), worker) for at, worker in enumerate(self._workers)]
        return self._shards[page]

    def _send(self, value: Any, worker: str) -> Any:
        return self._client.scatter(Opaque(value), workers=[worker], hash=False, timeout=SEND_SECONDS)

    def _require_all_present(self) -> None:
        """A task that is tied to a dead worker would wait for ever."""
        if set(self._workers) - set(self._crew.present()):
            raise ConnectionError("a worker has left")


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
