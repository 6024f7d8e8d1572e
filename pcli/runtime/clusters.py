"""Running on many processes or machines, through Dask."""

import logging
import os
import tempfile
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from pcli.runtime.errors import BadInput
from pcli.runtime.extras import loading
from pcli.runtime.parallel import Item, Result, Shared, in_order
from pcli.runtime.resources import limits, max_edges

WAIT_SECONDS = 120  # for a first worker, and for one to take the place of the last
POLL_SECONDS = 0.2  # between looks for the scheduler's file: prompt, yet light on a shared file system
TASKS_PER_THREAD = 2  # one that runs and one that waits, so that no thread idles
WORKER_ENVIRON = "distributed.nanny.pre-spawn-environ"
_clients: list[Any] = []  # one for each open `cluster` block, with the innermost last


def active_client() -> Any:
    return _clients[-1] if _clients else None


@contextmanager
def cluster(
    workers: int | None = None, scheduler: str | None = None, scheduler_file: str | None = None
) -> Iterator[None]:
    """Inside the block, `learn`, `eval` and `matrix` run on a Dask cluster: a new local one, or one that is running.

    A local cluster listens on loopback only and has no dashboard. Dask's own configuration, TLS included, applies.
    """
    if not (workers or scheduler or scheduler_file):
        yield
        return
    with loading("Dask", "running on a cluster", install="'dask[distributed]'", modules=["dask", "distributed"]):
        import distributed
    failures = (distributed.KilledWorker, distributed.comm.CommClosedError, distributed.client.FutureCancelledError)
    with ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings())
        warnings.filterwarnings("ignore", "(Sending large graph|Port 8787)")  # Dask gives these no class of their own
        try:
            target = stack.enter_context(_local_cluster(workers)) if workers else scheduler
            if scheduler_file and not workers:
                _wait_for(scheduler_file)
            client = distributed.Client(target, scheduler_file=scheduler_file, set_as_default=False)
            stack.enter_context(client)
            client.wait_for_workers(workers or 1, WAIT_SECONDS)
        except (OSError, ValueError, RuntimeError) as error:
            place = scheduler or scheduler_file or "localhost"
            raise BadInput(f"the Dask cluster at {place} cannot be used: {error}") from None
        _clients.append(client)
        stack.callback(_clients.pop)
        try:
            yield
        except failures as error:
            raise BadInput(f"the Dask cluster failed: {error}") from None


@contextmanager
def _local_cluster(workers: int) -> Iterator[Any]:
    import dask
    import distributed

    # Dask would have malloc give every freed array back to the system, which slows training severalfold.
    environ = {name: value for name, value in dask.config.get(WORKER_ENVIRON).items() if not name.startswith("MALLOC")}
    # Dask serves a few HTTP routes even without a dashboard, so they too are bound to loopback.
    loopback = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder,
        dask.config.set({"temporary-directory": folder, WORKER_ENVIRON: environ}),
        distributed.LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs=loopback,
            memory_limit=None,
            silence_logs=logging.CRITICAL,
        ) as local,
    ):
        yield local


def _wait_for(path: str) -> None:
    deadline = time.monotonic() + WAIT_SECONDS
    while not os.path.exists(path):
        if time.monotonic() > deadline:
            raise OSError(f"the file has not appeared in {WAIT_SECONDS} seconds")
        time.sleep(POLL_SECONDS)


def spread(
    work: Callable[[Shared, Item], Result], shared: Shared, items: Iterable[Item], threaded: bool = True
) -> Iterator[Result]:
    """`in_order`, on the cluster if there is one. The scheduler keeps every task's input, so it can redo a lost one."""
    client = active_client()
    if client is None:
        yield from in_order(work, shared, items, threaded)
        return
    held = client.submit(_held, Opaque(shared), pure=False)
    ahead = TASKS_PER_THREAD * sum(client.nthreads().values())
    running: deque[Any] = deque()
    for item in items:
        running.append(client.submit(_run, work, held, Opaque(item), max_edges(), pure=False))
        if len(running) > ahead:
            yield running.popleft().result()
    while running:
        yield running.popleft().result()


class Opaque:
    """Keeps Dask from taking tuples and dataclasses apart in search of tasks."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _held(opaque: Opaque) -> Opaque:
    """As a task's result, a value is sent once and then kept on the cluster."""
    return opaque


def _run(work: Callable[[Any, Any], Result], shared: Opaque, item: Opaque, edges: int) -> Result:
    with limits(max_edges=edges, threads=1):
        return next(in_order(work, shared.value, [item.value]))
