"""Runs blocks of work on threads. The results come in order, and do not depend on how many threads there are."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from itertools import chain, islice
from typing import Any, TypeVar

from pcli.resources import threads

Shared = TypeVar("Shared")
Item = TypeVar("Item")
Result = TypeVar("Result")


def single_threaded_blas() -> AbstractContextManager[Any]:
    """BLAS's own threads would fight ours for the cores, and would change how sums are rounded."""
    from threadpoolctl import threadpool_limits

    return threadpool_limits(1, "blas")


def in_order(work: Callable[[Shared, Item], Result], shared: Shared, items: Iterable[Item]) -> Iterator[Result]:
    """`work(shared, item)` for each item, reading only a few items ahead."""
    items = iter(items)
    head = list(islice(items, 2))
    with single_threaded_blas():
        if threads() == 1 or len(head) < 2:
            yield from (work(shared, item) for item in chain(head, items))
            return
        from concurrent.futures import Future, ThreadPoolExecutor

        pool, running = ThreadPoolExecutor(threads()), deque[Future[Result]]()
        try:
            for item in chain(head, items):
                running.append(pool.submit(work, shared, item))
                if len(running) > threads():
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)
