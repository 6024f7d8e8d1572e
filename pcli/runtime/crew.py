"""The workers of a Dask cluster: who is there, whether they run this pcli, and waits for them that always end."""

import pkgutil
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from functools import partial
from typing import Any, TypeAlias, TypeVar

from pcli.runtime import signals
from pcli.runtime.errors import BadInput
from pcli.runtime.fingerprint import fingerprint
from pcli.runtime.notes import note
from pcli.runtime.version import __version__

Result = TypeVar("Result")
Answers: TypeAlias = dict[str, str | Exception]  # by who gave them

REPLACEMENT_SECONDS = 60  # for a worker to take the place of the last: a nanny needs a few, a cold start some dozens
POLL_SECONDS = 0.5  # a loss or a signal is noticed this late, and the scheduler is asked this often
SCHEDULER_LOST = "the connection to the Dask scheduler was lost."


class ClusterFault(BadInput):
    """The cluster cannot go on. The work that it was given has changed nothing in this process."""


class Crew:
    def __init__(self, client: Any) -> None:
        self.client = client
        self._vetted: set[str] = set()

    def present(self) -> list[str]:
        """The workers' addresses, in order."""
        try:
            return sorted(self.client.nthreads())
        except OSError:
            raise ClusterFault(SCHEDULER_LOST) from None

    def awaited(self, count: int) -> list[str]:
        """Those present, once they are so many or the time for a replacement is up."""
        deadline = time.monotonic() + REPLACEMENT_SECONDS
        workers = self.present()
        if len(workers) < count:
            note(f"waiting up to {REPLACEMENT_SECONDS} seconds for workers: the cluster has {len(workers)}")
        while len(workers) < count and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS)
            workers = self.present()
        return workers

    def ready(self) -> list[str]:
        """At least one worker, and none with another pcli."""
        workers = self.awaited(1)
        if not workers:
            raise ClusterFault(
                f"the Dask cluster has lost its last worker, and no other has come in {REPLACEMENT_SECONDS} seconds."
            )
        self._vet(workers)
        return workers

    def _vet(self, workers: list[str]) -> None:
        newcomers = [worker for worker in workers if worker not in self._vetted]
        if newcomers:
            _require_same_pcli(partial(self._ask_workers, newcomers))
            self._vetted.update(newcomers)

    def require_same_pcli(self) -> None:
        """Before any work is sent. The scheduler unpacks that too, so it needs pcli as the workers do."""
        _require_same_pcli(self._ask_scheduler)
        self.ready()

    def _ask_scheduler(self, function: Callable[..., str], *arguments: str) -> Answers:
        try:
            return {"scheduler": self.client.run_on_scheduler(function, *arguments)}
        except OSError:
            raise ClusterFault(SCHEDULER_LOST) from None
        except Exception as error:
            return {"scheduler": error}

    def _ask_workers(self, workers: list[str], function: Callable[..., str], *arguments: str) -> Answers:
        """One that has left meanwhile gives no answer."""
        answers = self.client.run(function, *arguments, workers=workers, on_error="return")
        return {f"worker at {at}": answer for at, answer in answers.items() if not isinstance(answer, OSError)}

    def watching(self, work: Callable[[], Result], look: Callable[[], object] | None = None) -> Result:
        """The result of work that calls Dask, unless a deferred signal comes or the scheduler goes.

        Dask's calls block for long when their peer has died, so the work has a thread that can be left behind.
        `look` is called now and then meanwhile, and ends the wait by raising.
        """
        outcome: Future[Result] = Future()

        def run() -> None:
            try:
                outcome.set_result(work())
            except BaseException as error:
                outcome.set_exception(error)

        threading.Thread(target=run, daemon=True).start()
        while not wait([outcome], POLL_SECONDS).done:
            self._require_going_on()
            if look:
                self.watching(look)
        if outcome.exception():
            self._require_going_on()  # or that is the cause
        return outcome.result()

    def _require_going_on(self) -> None:
        signals.stop_if_pending()
        if self.client.status != "running":
            raise ClusterFault(SCHEDULER_LOST)

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return self.watching(lambda: self.client.submit(function, *arguments, pure=False))

    def result(self, task: Any) -> Any:
        """Of a task that any worker may run, and that the scheduler runs again if its worker is lost."""
        try:
            value = self.watching(task.result, look=self.ready)
        except ClusterFault:
            raise
        except Exception:
            self.watching(self._vet_present)  # other code may be why it failed
            raise
        self.watching(self._vet_present)  # a newcomer may have run it
        return value

    def _vet_present(self) -> None:
        self._vet(self.present())


def _require_same_pcli(ask: Callable[..., Answers]) -> None:
    """`ask` calls a function in other processes. Objects travel as pickles, which other code would misread."""
    # Any Python can be asked the first question, with any release of pcli or none.
    for who, version in ask(pkgutil.resolve_name, "pcli:__version__").items():
        if isinstance(version, Exception):
            raise _mismatch(who, f"cannot load pcli ({version})")
        if version != __version__:
            raise _mismatch(who, f"has pcli {version}")
    for who, theirs in ask(fingerprint).items():
        if theirs != fingerprint():
            raise _mismatch(who, "has another build of pcli")


def _mismatch(who: str, fault: str) -> ClusterFault:
    return ClusterFault(f"the Dask {who} {fault}, and this is pcli {__version__}. Start it from the same installation.")
