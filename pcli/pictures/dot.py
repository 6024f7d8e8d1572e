"""Circuits as Graphviz DOT."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from pcli.arrays.number import Real
from pcli.circuit.circuit import Circuit
from pcli.circuit.graph import DENSE, LEAF, PRODUCT, SUM
from pcli.circuit.rewrite import lowered
from pcli.runtime.notes import printable

MAX_EDGES, MAX_BOXES = 300, 40


def draw(circuit: Circuit) -> str:
    """A small circuit unit by unit, and a large one by its layers, as the text of a Graphviz graph."""
    lines = _units(lowered(circuit)) if circuit.graph.size[1] <= MAX_EDGES else _layers(circuit)
    style = ["rankdir=BT", 'node [fontname="Helvetica"]', 'edge [fontname="Helvetica", fontsize=10, arrowsize=0.6]']
    return "\n".join(["digraph circuit {", *(f"  {line};" for line in [*style, *lines]), "}"])


def _label(*lines: str) -> str:
    """Graphviz reads backslashes, quotes and entities inside a label."""
    escaped = (
        printable(line).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;").replace("\n", "\\\\n")
        for line in lines
    )
    return 'label="' + "\\n".join(escaped) + '"'


def _units(circuit: Circuit) -> Iterator[str]:
    graph = circuit.graph
    for leaf in range(len(circuit.leaves)):
        yield f"u{leaf} [shape=box, style=rounded, {_label(*circuit.leaves.describe(leaf, circuit.variables))}]"
    for unit in range(len(circuit.leaves), len(graph)):
        is_sum = graph.kinds[unit] == SUM
        yield f"u{unit} [shape=circle, {_label('+' if is_sum else '×')}]"
        for edge in range(graph.offsets[unit], graph.offsets[unit + 1]):
            yield (
                f"u{graph.inputs[edge]} -> u{unit}"
                + f" [{_label(' ' + Real.of(graph.weights[edge]).rounded(3))}]" * bool(is_sum)
            )


def _layers(circuit: Circuit) -> Iterator[str]:
    """One box for each layer, or for each run of layers where there are too many."""
    graph, names = circuit.graph, {LEAF: "leaves", SUM: "sums", PRODUCT: "products", DENSE: "dense sums"}
    box, step = np.zeros(len(graph), np.int64), -(-len(graph.layers) // MAX_BOXES)
    links: Counter[tuple[int, int]] = Counter()
    for at, layer in enumerate(graph.layers):
        box[layer.units] = own = 1 + at // step
        inputs = np.append(layer.dense.left, layer.dense.right) if layer.dense else layer.inputs
        links.update(
            {
                (below, own): count
                for below, count in enumerate(np.bincount(box[inputs]).tolist())
                if count and below != own
            }
        )
    for at in range(box[-1] + 1):
        contents = (
            f"{names[kind]}: {count:,}" for kind, count in enumerate(np.bincount(graph.kinds[box == at])) if count
        )
        yield f"layer{at} [shape=box, {_label(*contents)}]"
    yield from (f"layer{below} -> layer{above} [{_label(f' {count:,}')}]" for (below, above), count in links.items())
