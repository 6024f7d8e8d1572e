"""Where `pcli` starts. Next to nothing is imported until the process is ready for a Ctrl-C."""

import gc
import os

from pcli.cli import process


def main() -> None:
    try:
        process.unwind_on_signals()
        process.guard_streams()
        # pcli has its own threads. BLAS's would cost time to start, and would make rounding depend on the cores.
        os.environ["OPENBLAS_NUM_THREADS"] = "1"
        gc.set_threshold(50_000)  # imports and parsers make many objects and next to no cycles
        from pcli.cli.group import run

        run()
    finally:
        gc.freeze()  # or Python would search all those objects for cycles as it exits
        process.settle_signals()
