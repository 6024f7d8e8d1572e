"""What Linux's control groups grant this process, in versions 1 and 2. `root` is the top of the file system."""

from collections.abc import Iterator
from pathlib import Path


def memory_limits(root: Path) -> Iterator[int]:
    """In bytes, of each group that sets one."""
    for folder in _folders(root, "memory"):
        yield from _numbers(folder / "memory.max") or _numbers(folder / "memory.limit_in_bytes")


def cpu_quotas(root: Path) -> Iterator[float]:
    """In cores, of each group that sets one: the CPU time that it may use in a period, over that period."""
    for folder in _folders(root, "cpu"):
        times = _numbers(folder / "cpu.max") or _numbers(folder / "cpu.cfs_quota_us", folder / "cpu.cfs_period_us")
        if len(times) == 2:
            quota, period = times
            yield quota / period


def _folders(root: Path, controller: str) -> Iterator[Path]:
    """The process's own group and all above it. A container often sees only the top one, which then is its own."""
    for line in _text(root / "proc/self/cgroup").splitlines():
        _, _, entry = line.partition(":")
        controllers, _, group = entry.partition(":")
        if not controllers:  # version 2 has one tree for all
            mounts = [""]
        elif controller in controllers.split(","):  # a tree that several share may go by all their names, or by one
            mounts = sorted({controllers, controller})
        else:
            continue
        own = Path(group.lstrip("/"))
        for mount in mounts:
            yield from (root / "sys/fs/cgroup" / mount / folder for folder in (own, *own.parents))


def _numbers(*files: Path) -> list[int]:
    """The positive numbers in some files. No limit is spelled "max" or -1."""
    words = [word for file in files for word in _text(file).split()]
    return [int(word) for word in words if word.isdecimal() and int(word) > 0]


def _text(file: Path) -> str:
    try:
        return file.read_text(errors="surrogateescape")
    except OSError:
        return ""
