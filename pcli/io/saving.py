"""Writing circuits, in any format of the registry that has a writer."""

import os

from pcli.circuit.circuit import Circuit
from pcli.io.circuits import FORMATS, VTREE, format_of, to_record
from pcli.io.networks import vtree_file
from pcli.io.restricting import restricted_record
from pcli.io.streams import Path, replacing, translated_errors
from pcli.runtime.errors import BadInput
from pcli_formats import registry
from pcli_formats.record import Record


def save(circuit: Circuit, path: Path, format: str | None = None) -> None:
    """Write a circuit in the format of the path's suffix, replacing the file atomically. "-" is standard output.

    A `.psdd` file gets its `.vtree` beside it.
    """
    if (format or format_of(path)) == VTREE:
        content = vtree_file(circuit)
        with replacing(path) as stream:
            stream.write(content)
        return
    chosen = _format_for(path, format)
    record = _record_for(circuit, chosen)
    with translated_errors():
        content = chosen.write(record)
    with replacing(path) as stream:
        stream.write(content)
        if chosen.companion and _is_plain_file(path):
            stream.flush()  # a full disk should show before the companion is replaced
            stem, _ = os.path.splitext(os.fspath(path).removesuffix(".gz"))
            with replacing(stem + chosen.companion.suffix) as beside:
                beside.write(chosen.companion.write(record))


def _format_for(path: Path, name: str | None) -> registry.Format:
    name = name or format_of(path)
    if name is None or name not in FORMATS:
        raise BadInput(f"{path}: cannot tell which format to write. Use one of {', '.join(FORMATS)}.")
    return registry.WRITABLE[name]


def _record_for(circuit: Circuit, format: registry.Format) -> Record:
    if format.restriction is None:
        return to_record(circuit)
    return restricted_record(circuit, format.restriction, f"the .{format.name} format")


def _is_plain_file(path: Path) -> bool:
    """Whether the path is, or will be, a file that another can lie beside."""
    return path != "-" and (os.path.isfile(path) or not os.path.exists(path))
