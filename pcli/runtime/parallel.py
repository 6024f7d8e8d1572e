"""Runs blocks of work on threads. The results come in order, and do not depend on how many threads there are."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from functools import cache
from itertools import chain, islice
from typing import Any, TypeVar

import numpy as np

from pcli.runtime.resources import threads

Shared = TypeVar("Shared")
Item = TypeVar("Item")
Result = TypeVar("Result")

# glibc keeps freed blocks up to the largest size that it has seen freed (32 MiB at most). Showing it one such block
# saves each block of rows from faulting its arrays in anew.
np.empty(31 << 20, np.uint8)


@cache
def _blas(with_scipy: bool) -> Any:
    """A controller knows only the libraries that were loaded when it was made, and scipy brings its own."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def single_threaded_blas() -> AbstractContextManager[Any]:
    """BLAS's own threads would fight ours for the cores, and would change how sums are rounded."""
    return _blas("scipy.linalg" in sys.modules).limit(limits=1, user_api="blas")


@cache
def _pool(size: int, process: int) -> Any:
    """Kept, since training hands out blocks thousands of times. A forked process needs its own."""
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(size)


def in_order(
    work: Callable[[Shared, Item], Result], shared: Shared, items: Iterable[Item], threaded: bool = True
) -> Iterator[Result]:
    """`work(shared, item)` for each item, reading only a few items ahead."""
    count = threads() if threaded else 1
    rest = iter(items)
    head = list(islice(rest, 2))  # a lone item is not worth a thread
    with single_threaded_blas():
        if count == 1 or len(head) < 2:
            yield from (work(shared, item) for item in chain(head, rest))
            return
        running: deque[Any] = deque()
        try:
            for item in chain(head, rest):
                running.append(_pool(count, os.getpid()).submit(work, shared, item))
                if len(running) > count + 1:  # enough to keep every thread busy while the oldest is awaited
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
        finally:
            for future in running:
                future.cancel()
