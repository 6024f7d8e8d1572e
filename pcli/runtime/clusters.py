"""Running on many processes or machines, through Dask."""

import logging
import os
import pickle
import signal
import tempfile
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

from pcli.runtime.errors import BadInput
from pcli.runtime.extras import loading
from pcli.runtime.parallel import Item, Result, Shared, in_order
from pcli.runtime.resources import limits, max_edges

if TYPE_CHECKING:
    from pcli.runtime.crew import Crew

WAIT_SECONDS = 120  # for a first worker
POLL_SECONDS = 0.2  # between looks for the scheduler's file: prompt, yet light on a shared file system
TASKS_PER_THREAD = 2  # one that runs and one that waits, so that no thread idles
WORKER_ENVIRON = "distributed.nanny.pre-spawn-environ"
_crews: list["Crew"] = []  # one for each open `cluster` block, with the innermost last


def active_crew() -> "Crew | None":
    return _crews[-1] if _crews else None


def active_client() -> Any:
    return _crews[-1].client if _crews else None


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
    from pcli.runtime.crew import Crew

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
        crew = Crew(client)
        _crews.append(crew)
        stack.callback(_crews.pop)
        try:
            crew.watching(crew.require_same_pcli)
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
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
        stack.enter_context(dask.config.set({"temporary-directory": folder, WORKER_ENVIRON: environ}))
        with _children_deaf_to_ctrl_c():
            local = distributed.LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                host="127.0.0.1",
                dashboard_address=None,
                scheduler_kwargs=loopback,
                memory_limit=None,
                silence_logs=logging.CRITICAL,
            )
            stack.enter_context(local)
        yield local


@contextmanager
def _children_deaf_to_ctrl_c() -> Iterator[None]:
    """A terminal interrupts the workers too, and each would print a traceback. They inherit what is blocked here."""
    from multiprocessing import resource_tracker

    resource_tracker.ensure_running()  # starting it later would lift the block
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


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
    crew = active_crew()
    if crew is None:
        yield from in_order(work, shared, items, threaded)
        return
    from distributed.protocol.pickle import dumps  # which takes closures too

    held = crew.submit(_held, dumps(shared))
    ahead = TASKS_PER_THREAD * sum(crew.watching(crew.client.nthreads).values())
    running: deque[Any] = deque()
    for item in items:
        running.append(crew.submit(_run, work, held, Opaque(item), max_edges()))
        if len(running) > ahead:
            yield crew.result(running.popleft())
    while running:
        yield crew.result(running.popleft())


class Opaque:
    """Keeps Dask from taking tuples and dataclasses apart in search of tasks."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _held(pickled: bytes) -> Opaque:
    """As a task's result, a value is sent once and then kept on the cluster. Only workers need its libraries."""
    try:
        return Opaque(pickle.loads(pickled))
    except ModuleNotFoundError as error:
        advice = " Install it there, or give --device cpu." if error.name in ("numba", "llvmlite") else ""
        raise BadInput(f"a Dask worker lacks {error.name}, which this process uses.{advice}") from None


def _run(work: Callable[[Any, Any], Result], shared: Opaque, item: Opaque, edges: int) -> Result:
    with limits(max_edges=edges, threads=1):
        return next(in_order(work, shared.value, [item.value]))
