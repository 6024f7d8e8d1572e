"""How results are written: circuits, numbers, JSON and lines."""

import json
import math
import os
import sys
from collections.abc import Iterable
from typing import Any

import click
import numpy as np

from pcli.arrays.number import Estimate, Real
from pcli.arrays.signed import Signed
from pcli.circuit.circuit import Circuit
from pcli.cli.process import closed_pipe
from pcli.io.circuits import format_of
from pcli.io.saving import save
from pcli.io.streams import replacing
from pcli.runtime.notes import note

BINARY_SUFFIXES = ".parquet", ".feather", ".xlsx", ".xls", ".npy", ".h5", ".hdf5", ".png", ".svg", ".pdf"
MAX_FLOAT_LOG = 708  # normal float64 numbers begin at e^−708.4, and end at e^709.8
MIN_ROUNDED_LOG = -700  # a little above that, so that rounding to a few digits is safe


def require_text_name(output: str) -> None:
    suffix = os.path.splitext(output)[1].lower()
    if suffix in BINARY_SUFFIXES:
        raise click.UsageError(f"This command writes text, so {output} would be no {suffix} file. Choose another name.")


def write(pieces: Iterable[bytes], output: str = "-") -> None:
    require_text_name(output)
    try:
        with replacing(output) as stream:
            stream.writelines(pieces)
    except BrokenPipeError:
        closed_pipe()


def write_line(text: str, output: str = "-") -> None:
    write([text.encode(errors="backslashreplace") + b"\n"], output)


def circuit_format(output: str, format: str | None) -> str:
    if output == "-":
        return format or ("pc" if sys.stdout.isatty() else "h5")
    chosen = format or format_of(output)
    if not chosen:
        raise click.UsageError(f"The suffix of {output} names no format. Use .h5 or .pc, or give --format.")
    return chosen


def write_circuit(circuit: Circuit, output: str, format: str | None) -> None:
    try:
        save(circuit, output, circuit_format(output, format))
    except BrokenPipeError:
        closed_pipe()


def write_number(value: Real, as_json: bool, output: str = "-", **details: Any) -> None:
    if isinstance(value, Estimate):
        error = value.standard_error
        details["standard_error"] = error
        shown = f"{error:.3g}" if error.log > MIN_ROUNDED_LOG else repr(error)
        note(f"a Monte Carlo estimate, with standard error {shown}")
    write_line(to_json({"value": value, **details}) if as_json else repr(value), output)


def to_json(value: Any) -> str:
    """Strict JSON. It has no infinity, and readers round what float64 cannot hold, so such numbers become strings."""

    def plain(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: plain(item) for key, item in value.items()}
        if isinstance(value, list):
            return [plain(item) for item in value]
        if isinstance(value, float) and abs(Real.of(value).log) >= MAX_FLOAT_LOG and Real.of(value).log > -math.inf:
            return repr(value)
        return value

    return json.dumps(plain(value), indent=2, allow_nan=False)


def number_lines(values: Signed, log: bool) -> bytes:
    """A line for each of (rows,) values, or for its logarithm."""
    numbers = values.log + 0.0 if log else values.values()  # adding 0 turns −0 into 0
    texts = list(map(repr, numbers.tolist()))
    if not log:
        beyond_floats = (np.abs(values.log) >= MAX_FLOAT_LOG) & np.isfinite(values.log)
        for row in np.flatnonzero(beyond_floats):
            texts[row] = repr(Real.of(values[row]))
    return "\n".join([*texts, ""]).encode()
