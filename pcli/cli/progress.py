"""How a search shows where it stands."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from pcli.queries.marginal_map import SearchLog, Standing, Watch


@contextmanager
def watching_search() -> Iterator[Watch]:
    """A progress bar on a terminal, and plain lines in a log. The bar is full at the limit, and most searches end sooner."""
    if not (sys.stderr.isatty() and logging.getLogger("pcli").isEnabledFor(logging.INFO)):
        yield SearchLog()
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = TextColumn("searching"), BarColumn(), TextColumn("{task.description}"), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("", total=None)

        def watch(standing: Standing) -> None:
            bar.update(task, description=str(standing), total=standing.max_work, completed=standing.work)

        yield watch
