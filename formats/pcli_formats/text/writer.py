"""Writes `.pc` text."""

from collections.abc import Iterator

from pcli_formats.record import LEAF, LOGARITHM_ROWS, PRODUCT, SUM, Group, Record
from pcli_formats.text import declarations, joint_writer
from pcli_formats.text.flow_writer import FlowWriter
from pcli_formats.text.leaf_writer import LeafWriter
from pcli_formats.text.numbers import show_numbers, show_weight
from pcli_formats.text.reader import seal
from pcli_formats.text.words import quoted


def write(record: Record) -> bytes:
    lines = [f"circuit {record.version}"]
    for key, value in record.provenance.items():
        lines.append(f"made {quoted(key)} {quoted(value)}")
    lines += map(declarations.line, record.variables)
    flows = FlowWriter(record)
    lines += flows.spline_lines()
    lines += joint_writer.spline_lines(record)
    lines += _definitions(record, LeafWriter(record, flows))
    if record.properties.get("non_negative") and _has_signs(record):
        lines.append(f"known non_negative {seal(lines)}")  # no check could find out that this is a square
    return ("\n".join(lines) + "\n").encode()


def _has_signs(record: Record) -> bool:
    """Whether any weight or leaf can be negative."""
    logarithms = record.exponents[:, LOGARITHM_ROWS]
    signs = (record.negative_weights, record.negative_entries, record.negative_leaves, record.odd, logarithms)
    if any(array.any() for array in signs) or joint_writer.has_signs(record):
        return True
    return any(factor.min() < 0 for group in record.groups for factor in group.factors)


def _definitions(record: Record, leaves: LeafWriter) -> Iterator[str]:
    names = [f"u{unit}" for unit in range(len(record.kinds))]
    groups = {group.first: group for group in record.groups}
    offsets = record.offsets.tolist()
    inputs = record.inputs.tolist()
    logs = record.log_weights.tolist()
    negative = record.negative_weights.tolist()
    for unit, kind in enumerate(record.kinds.tolist()):
        edges = range(offsets[unit], offsets[unit + 1])
        if kind == LEAF:
            definition = leaves.next_definition()
            yield from leaves.new_functions()
        elif kind == SUM:
            terms = [f"{show_weight(logs[edge], negative[edge])}*{names[inputs[edge]]}" for edge in edges]
            definition = "sum " + " ".join(terms)
        elif kind == PRODUCT:
            definition = " ".join(["product", *(names[inputs[edge]] for edge in edges)])
        elif unit in groups:
            definition = _dense(groups[unit], names)
            for position in range(groups[unit].size):
                names[unit + position] = f"u{unit}[{position}]"
        else:
            continue  # a dense sum that its group's line has defined
        yield f"u{unit} = {definition}"


def _dense(group: Group, names: list[str]) -> str:
    left = ",".join(names[unit] for unit in group.left)
    right = ",".join(names[unit] for unit in group.right)
    words = ["dense", f"left={left}", f"right={right}"]
    for factor in group.factors:
        shape = "x".join(map(str, factor.shape))
        words.append(f"weights={shape}:{show_numbers(factor.ravel().tolist())}")
    return " ".join(words)
