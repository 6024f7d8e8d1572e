"""The kernels that make a `Batch` of (variables, rows) cells, in float64. `backends/training_leaves.py` describes it."""

from typing import Any

import numpy as np

from pcli.arrays.ragged import Array
from pcli.backends.compiled import elementary
from pcli.backends.compiled.jit import borrowing_kernel


@borrowing_kernel
def through_flows(offsets: Array, pieces: Array, cells: Array, raw: Array, slopes: Array, found: Array) -> None:
    """As `ColumnPieces.apply`, for the columns that have a flow, and with plain slopes. `found` is room for (rows,)."""
    for v in range(len(cells)):
        span = offsets[v + 1] - offsets[v]
        if not span:
            continue
        for row in range(len(found)):
            found[row] = offsets[v]
        while span > 1:  # all rows search in step, so that none waits for its own last comparison
            half = span >> 1
            for row in range(len(found)):
                probe = np.uint32(found[row] + half)
                found[row] = probe if pieces[0, probe] <= cells[v, row] else found[row]
            span -= half
        for row in range(len(found)):
            piece = found[row]
            t = cells[v, row] - pieces[1, piece]
            divisor = 1 + pieces[4, piece] * t
            raw[v, row] = pieces[2, piece] + pieces[3, piece] * t / divisor
            slopes[v, row] = pieces[3, piece] / (divisor * divisor)


@borrowing_kernel
def standardize(raw: Array, slopes: Array, columns: tuple[Any, ...], out: Array, stretch: Array) -> None:
    """Fills in a batch's last three arrays, as (3, variables, rows), and adds to the (rows,) sums of log stretches."""
    centres, scales, farthest = columns
    for v in range(len(raw)):
        centre, scale = centres[v], scales[v]
        for row in range(len(stretch)):
            is_present = raw[v, row] == raw[v, row]
            log_stretch = elementary.log(scale / slopes[v, row]) if is_present else 0.0
            out[0, v, row] = log_stretch
            out[1, v, row] = min(max((raw[v, row] - centre) / scale, -farthest), farthest) if is_present else 0.0
            out[2, v, row] = is_present
            stretch[row] += log_stretch
