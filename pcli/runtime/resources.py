"""What this process may use: its limits on edges and memory, and its cores."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from pcli.runtime import cgroups
from pcli.runtime.errors import OverLimit

# The peak cost of an edge while a circuit is built: its pair, its weights and their sorted copies.
BYTES_PER_EDGE = 160
DEFAULT_MAX_EDGES = 50_000_000  # 8 GB at BYTES_PER_EDGE, which a workstation has
USABLE_MEMORY = 0.75  # of what is granted; the rest is for the interpreter and for what is already loaded
MIB = 2**20  # bytes


@dataclass(frozen=True)
class Limits:
    max_edges: int = DEFAULT_MAX_EDGES
    max_memory: int | None = None  # in bytes; None stands for what the process is granted, here and below
    threads: int | None = None


_active = [Limits()]  # one for each open `limits` block, with the innermost last
_budget = ContextVar("budget", default=math.inf)  # the edges left to this thread's `budget` block


@contextmanager
def limits(max_edges: int | None = None, max_memory: int | None = None, threads: int | None = None) -> Iterator[None]:
    """Set the process's limits inside a `with` block. Memory is in bytes."""
    given = {"max_edges": max_edges, "max_memory": max_memory, "threads": threads}
    changed = {name: value for name, value in given.items() if value is not None}
    _active.append(replace(_active[-1], **changed))
    try:
        yield
    finally:
        _active.pop()


@contextmanager
def budget(edges: int) -> Iterator[None]:
    """Hold optional work to so many edges, less what it has spent. Other threads keep their limits."""
    token = _budget.set(edges)
    try:
        yield
    finally:
        _budget.reset(token)


def spend(edges: int) -> None:
    """Count work that is over against the budget, if there is one."""
    _budget.set(max(0, _budget.get() - edges))


def max_edges() -> int:
    return int(min(_active[-1].max_edges, _budget.get()))


def max_memory() -> int:
    """The limit in bytes."""
    return _active[-1].max_memory or int(_granted_memory() * USABLE_MEMORY)


def threads() -> int:
    """The threads to use: as asked, or as many as the affinity mask, the CPU quota and the batch system grant."""
    return _active[-1].threads or _granted_cores()


def _granted_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for name in ("SLURM_CPUS_PER_TASK", "OMP_NUM_THREADS"):
        grant, _, _ = os.environ.get(name, "").partition(",")  # OpenMP lists a number for each level of nesting
        if grant.isdigit() and int(grant) > 0:
            cores = min(cores, int(grant))
    return min([cores, *_quotas()])


@cache
def _quotas() -> list[int]:
    """In whole cores, rounded up so that no part of a quota goes unused."""
    return [math.ceil(quota) for quota in cgroups.cpu_quotas(Path("/"))]


def require_edges(count: float, what: str) -> None:
    if count > max_edges():
        raise OverLimit(
            f"{what} needs {count:.3g} edges or more, over the limit of {max_edges():,}. Raise it with --max-edges."
        )
    require_memory(count * BYTES_PER_EDGE, what)


def require_memory(size: float, what: str) -> None:
    if size > max_memory():
        raise OverLimit(
            f"{what} needs about {size / MIB:,.0f} MiB, over the limit of {max_memory() / MIB:,.1f} MiB. "
            "Raise it with --max-memory."
        )


@cache
def _granted_memory() -> int:
    import resource

    address_space, _ = resource.getrlimit(resource.RLIMIT_AS)
    physical = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    sizes = [physical, address_space, *cgroups.memory_limits(Path("/"))]
    return min(size for size in sizes if size > 0)  # −1 is no limit
