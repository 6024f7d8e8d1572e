"""Where `pcli` starts. Programs find the click group here too, as `cli`."""

import gc
import os

from pcli.cli import process

with process.ending_at_once():
    from pcli.cli.group import cli, run

__all__ = ["cli", "main"]


def main() -> None:
    try:
        process.unwind_on_signals()
        process.guard_streams()
        # pcli has its own threads. BLAS's would cost time to start, and would make rounding depend on the cores.
        os.environ["OPENBLAS_NUM_THREADS"] = "1"
        gc.set_threshold(200_000)  # more objects than the imports make; they and the parsers make next to no cycles
        run()
    finally:
        gc.freeze()  # or Python would search all those objects for cycles as it exits
        process.settle_signals()
