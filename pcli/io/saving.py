"""Writing circuits. Other tools' formats hold less than pcli's own, so a circuit is first brought into their form."""

import os
from dataclasses import replace

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.number import Real
from pcli.circuit.builder import Builder
from pcli.circuit.circuit import Circuit
from pcli.circuit.graph import PRODUCT
from pcli.circuit.rewrite import lowered
from pcli.circuit.vtree import Vtree
from pcli.inference.normal_form import locally_normalized
from pcli.inference.requirements import JPC_FORMAT, PSDD_FORMAT, require
from pcli.inference.signs import non_negative
from pcli.inference.vtrees import vtree_of
from pcli.io import Path, replacing, translated_errors
from pcli.io.circuits import FORMATS, format_of, load, to_bytes, to_record
from pcli.leaves.leaves import Leaves
from pcli.leaves.variables import Variable, listing
from pcli.operations.marginals import mass, normalizer
from pcli.operations.products import product
from pcli.operations.sums import scale
from pcli.runtime.errors import BadInput, NotTractable
from pcli.runtime.notes import note


def save(circuit: Circuit, path: Path, format: str | None = None) -> None:
    """Write a circuit in the format of the path's suffix, replacing the file atomically. "-" is standard output.

    A `.psdd` file gets its `.vtree` beside it.
    """
    if (format := format or format_of(path)) not in FORMATS:
        raise BadInput(f"{path}: cannot tell which format to write. Use one of {', '.join(FORMATS)}.")
    with translated_errors():
        content, vtree = _content(circuit, format)
    with replacing(path) as stream:
        stream.write(content)
        if vtree and path != "-" and (os.path.isfile(path) or not os.path.exists(path)):
            stream.flush()
            with replacing(os.path.splitext(os.fspath(path).removesuffix(".gz"))[0] + ".vtree") as beside:
                beside.write(vtree)


def convert(
    source: Path, target: Path, format: str | None = None, select: int | None = None, vtree: Path | None = None
) -> None:
    """Write the circuit of one file to another, in any of the formats."""
    save(load(source, select, vtree), target, format)


def _content(circuit: Circuit, format: str) -> tuple[bytes, bytes]:
    if format == "h5":
        return to_bytes(circuit), b""
    from pcli_formats.foreign import exporting
    from pcli_formats.text import writer

    if format == "pc":
        return writer.write(to_record(circuit)), b""
    circuit, purpose = _numbered(circuit, format), f"the .{format} format"
    if format == "jpc":
        return exporting.jpc(to_record(_normalized(circuit))), b""
    require(circuit, PSDD_FORMAT, purpose)
    if abs((whole := mass(circuit)).log) > 1e-4:
        raise NotTractable(
            f"{purpose} holds only distributions, and {circuit.source} has mass {whole}. Use `pcli normalize`."
        )
    vtree = _oriented(vtree_of(circuit, purpose), circuit)
    return exporting.psdd(to_record(_normalized(product(_skeleton(circuit, vtree), circuit))), vtree)


def _numbered(circuit: Circuit, format: str) -> Circuit:
    """The circuit over the variables x1, x2, … with the states 0, 1, …, as these formats know them."""
    purpose, kind = f"the .{format} format", "Boolean" if format == "psdd" else "categorical"
    unfit = [v.name for v in circuit.variables if not v.states or (format == "psdd" and len(v.states) > 2)]
    if unfit or not circuit.variables:
        raise NotTractable(
            f"{purpose} holds only {kind} variables, and {circuit.source} has {listing(unfit)}. Use .h5 or .pc."
        )
    require(circuit, JPC_FORMAT, purpose)
    if not (terms := non_negative(circuit)):
        raise NotTractable(
            f"{purpose} holds no negative numbers, and in {circuit.source} {terms.witness}. Use .h5 or .pc."
        )
    keeps_names = all(name[:1] == "x" and name[1:].isdecimal() and name[1] != "0" for name in circuit.names)
    ordered, numbered = [], []
    for at, (name, states) in enumerate(circuit.variables, 1):
        digits = tuple(map(str, range(max(2, len(states)))))
        ordered.append(Variable(name, digits if set(states) <= set(digits) else (*states, "\0")[: len(digits)]))
        numbered.append(Variable(name if keeps_names else f"x{at}", digits))
    if changed := [
        f"{old.name} is {new.name} ({listing(old.states)})" for old, new in zip(ordered, numbered) if old != new
    ]:
        note(f"{purpose} has no names, so variables are numbered from 1 and states from 0: {listing(changed)}")
    return replace(lowered(circuit).over(tuple(ordered)), variables=tuple(numbered))


def _normalized(circuit: Circuit) -> Circuit:
    """Other tools take every unit for a distribution, so the mass moves to one weight at the top."""
    whole = Real(-normalizer(circuit).log)
    return scale(locally_normalized(circuit), whole) if abs(whole.log) > 1e-14 else locally_normalized(circuit)


def _oriented(vtree: Vtree, circuit: Circuit) -> Vtree:
    """The side that the circuit's products list first holds the primes."""
    graph, ids = circuit.graph, circuit.scopes.ids
    products = np.flatnonzero((graph.kinds == PRODUCT) & (ragged.lengths(graph.offsets) > 1))
    firsts = dict(zip(ids[products].tolist(), ids[graph.inputs[graph.offsets[products]]].tolist()))
    scopes, table, turned = [1 << variable for variable in range(len(circuit.variables))], circuit.scopes.table, []
    for left, right in vtree:
        scopes.append(scopes[left] | scopes[right])
        first = table.sets[firsts.get(table.numbers.get(scopes[-1], 0), 0)]
        turned.append((right, left) if first & scopes[right] else (left, right))
    return turned


def _skeleton(circuit: Circuit, vtree: Vtree) -> Circuit:
    """The constant 1 on the vtree. Multiplying by it regroups every product into the vtree's two sides."""
    builder = Builder(circuit.variables)
    builder.leaves(Leaves.ones(circuit.variables))
    builder.products(np.array(vtree, np.int64).reshape(-1, 2))
    return builder.finish(builder.size - 1)
