"""Circuits to and from strings in the text format."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from pcli.circuit.circuit import Circuit
from pcli.io.circuits import from_record, read_options, to_record
from pcli.io.streams import translated_errors
from pcli.leaves.variables import Variable, listing
from pcli.runtime.errors import BadInput


def from_text(text: str, source: str = "the text") -> Circuit:
    from pcli_formats.text import reader

    with translated_errors():
        record = reader.read(text.removeprefix("\N{BYTE ORDER MARK}"), source, read_options())
    return from_record(record, source)


def to_text(circuit: Circuit) -> str:
    from pcli_formats.text import writer

    with translated_errors():
        return writer.write(to_record(circuit)).decode()


def leaf(
    kind: str, variables: Sequence[Variable], values: Iterable[float], parameters: Mapping[str, Sequence[float] | str]
) -> Circuit:
    """The circuit `KIND V,V… VALUE… KEY=PARAMETER…`. The reader makes it, so one set of rules says what is valid."""
    from pcli_formats.text.words import quoted

    names = [variable.name for variable in variables]
    declarations = [" ".join(["var", quoted(own.name), own.kind, *map(quoted, own.states)]) for own in variables]
    definition = [kind, "=", kind, ",".join(map(quoted, names)), *map(repr, values)]
    for key, parameter in parameters.items():
        text = parameter if isinstance(parameter, str) else ",".join(map(repr, parameter))
        definition.append(f"{key}={text}")
    source = f"the {kind} leaf on {listing(names)}"
    try:
        circuit = from_text("\n".join(["circuit 1", *declarations, " ".join(definition)]), "leaf")
    except BadInput as error:
        _, _, complaint = str(error).partition(": ")  # without the line of a text that the user never saw
        raise BadInput(f"{source}: {complaint}") from None
    return replace(circuit, source=source)
