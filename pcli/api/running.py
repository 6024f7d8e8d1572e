"""Where the work runs, and what it may use."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager

from pcli.api.arguments import as_number, as_path, as_text, as_whole, optional
from pcli.io.streams import Path
from pcli.runtime import clusters, resources
from pcli.runtime.errors import BadInput

__all__ = ["cluster", "limits"]

NO_LIMIT = 2**63 - 1  # stands for infinity: no array can be longer


@contextmanager
def limits(max_edges: int | None = None, max_memory: int | None = None, threads: int | None = None) -> Iterator[None]:
    """Set the process's limits inside a `with` block. Memory is in bytes."""
    with resources.limits(
        optional(_as_limit, max_edges, "max_edges"),
        optional(_as_limit, max_memory, "max_memory"),
        optional(as_whole, threads, "threads"),
    ):
        yield


def _as_limit(value: object, name: str) -> int:
    limit = as_number(value, name)
    if not limit >= 0:
        raise BadInput(f"{name} must be a number from 0 up, not {value}.")
    return math.ceil(min(limit, NO_LIMIT))


@contextmanager
def cluster(
    workers: int | None = None, scheduler: str | None = None, scheduler_file: Path | None = None
) -> Iterator[None]:
    """Inside a `with` block, `learn`, `eval` and `matrix` run on a Dask cluster: a new local one, or one that is running.

    A local cluster listens on loopback only and has no dashboard. Dask's own configuration, TLS included, applies.
    """
    file = None if scheduler_file is None else os.fspath(as_path(scheduler_file, "scheduler_file"))
    with clusters.cluster(optional(as_whole, workers, "workers"), optional(as_text, scheduler, "scheduler"), file):
        yield
