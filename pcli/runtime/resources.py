"""What this process may use: its limits on edges and memory, and its cores."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from pcli.runtime.errors import OverLimit

# The peak cost of an edge while a circuit is built: its pair, its weights and their sorted copies.
BYTES_PER_EDGE = 160


@dataclass(frozen=True)
class Limits:
    max_edges: int = 50_000_000
    max_memory: int | None = None
    threads: int | None = None


_active = [Limits()]


@contextmanager
def limits(max_edges: int | None = None, max_memory: int | None = None, threads: int | None = None) -> Iterator[None]:
    """Set the process's limits inside a `with` block. Memory is in bytes."""
    given = {"max_edges": max_edges, "max_memory": max_memory, "threads": threads}
    _active.append(replace(_active[-1], **{name: value for name, value in given.items() if value is not None}))
    try:
        yield
    finally:
        _active.pop()


def max_edges() -> int:
    return _active[-1].max_edges


def max_memory() -> int:
    """The limit in bytes. The default leaves room for the interpreter and for what is already loaded."""
    return _active[-1].max_memory or _granted_memory() * 3 // 4


def threads() -> int:
    """The threads to use: as asked, or as many as the affinity mask and the batch system grant."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    grants = (os.environ.get(name, "").split(",")[0] for name in ("SLURM_CPUS_PER_TASK", "OMP_NUM_THREADS"))
    return _active[-1].threads or min([cores, *(int(grant) for grant in grants if grant.isdigit() and int(grant))])


def require_edges(count: float, what: str) -> None:
    if count > max_edges():
        raise OverLimit(
            f"{what} needs {count:.3g} edges or more, over the limit of {max_edges():,}. Raise it with --max-edges."
        )
    require_memory(count * BYTES_PER_EDGE, what)


def require_memory(size: float, what: str) -> None:
    if size > max_memory():
        raise OverLimit(
            f"{what} needs about {size / 2**20:,.0f} MiB, over the limit of {max_memory() / 2**20:,.1f} MiB. "
            "Raise it with --max-memory."
        )


@cache
def _granted_memory() -> int:
    import resource

    address_space = resource.getrlimit(resource.RLIMIT_AS)[0]
    sizes = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"), address_space, *cgroup_limits(Path("/"))]
    return min(size for size in sizes if size > 0)


def cgroup_limits(root: Path) -> Iterator[int]:
    """The memory limits of this process's control group and its ancestors, in versions 1 and 2."""
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if controllers in ("", "memory"):
                name = "memory.limit_in_bytes" if controllers else "memory.max"
                for folder in (Path(group.lstrip("/")), *Path(group.lstrip("/")).parents):
                    with suppress(OSError, ValueError):  # no such file, or "max"
                        yield int((root / "sys/fs/cgroup" / controllers / folder / name).read_text())
