"""Circuits as Graphviz DOT."""

import math
from collections import Counter
from collections.abc import Iterator

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.number import Real
from pcli.arrays.ragged import Array
from pcli.circuit.circuit import Circuit
from pcli.circuit.graph import DENSE, LEAF, PRODUCT, SUM, Graph
from pcli.circuit.rewrite import lowered
from pcli.runtime.notes import printable

MAX_EDGES = 300  # drawn one by one; more would be a tangle
MAX_BOXES = 40  # of layers; more would make the picture too tall to read
KIND_NAMES = {LEAF: "leaves", SUM: "sums", PRODUCT: "products", DENSE: "dense sums"}
STYLE = ("rankdir=BT", 'node [fontname="Helvetica"]', 'edge [fontname="Helvetica", fontsize=10, arrowsize=0.6]')


def draw(circuit: Circuit) -> str:
    """A small circuit unit by unit, and a large one by its layers, as the text of a Graphviz graph."""
    _, edges = circuit.graph.size
    lines = _units(lowered(circuit)) if edges <= MAX_EDGES else _layers(circuit.graph)
    statements = [f"  {line};" for line in [*STYLE, *lines]]
    return "\n".join(["digraph circuit {", *statements, "}"])


def _label(*lines: str) -> str:
    return 'label="' + "\\n".join(map(_escaped, lines)) + '"'


def _escaped(text: str) -> str:
    """Graphviz reads backslashes, quotes and entities inside a label."""
    return printable(text).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;").replace("\n", "\\\\n")


def _units(circuit: Circuit) -> Iterator[str]:
    graph = circuit.graph
    for leaf in range(len(circuit.leaves)):
        yield f"u{leaf} [shape=box, style=rounded, {_label(*circuit.leaves.describe(leaf, circuit.variables))}]"
    for unit in range(len(circuit.leaves), len(graph)):
        is_sum = graph.kinds[unit] == SUM
        yield f"u{unit} [shape=circle, {_label('+' if is_sum else '×')}]"
        for edge in range(graph.offsets[unit], graph.offsets[unit + 1]):
            arrow = f"u{graph.inputs[edge]} -> u{unit}"
            if is_sum:
                weight = Real.of(graph.weights[edge]).rounded(3)
                arrow += f" [{_label(' ' + weight)}]"
            yield arrow


def _layers(graph: Graph) -> Iterator[str]:
    """One box for the leaves, and one for each layer, or for each run of layers where there are too many."""
    starts = [layer.units.start for layer in graph.layers]
    layer_of = np.searchsorted(starts, np.arange(len(graph)), "right") - 1  # (units,), and −1 for a leaf
    layers_per_box = math.ceil(len(starts) / MAX_BOXES)
    box_of = 1 + layer_of // layers_per_box
    for box in range(box_of[-1] + 1):
        counts = np.bincount(graph.kinds[box_of == box])
        contents = [f"{KIND_NAMES[kind]}: {count:,}" for kind, count in enumerate(counts) if count]
        yield f"layer{box} [shape=box, {_label(*contents)}]"

    counts = _count_inputs(graph, layer_of, box_of)
    links: Counter[tuple[int, int]] = Counter()
    for layer, below in np.argwhere(counts):
        links[below, box_of[starts[layer]]] += counts[layer, below]
    for (below, above), count in links.items():
        if below != above:
            yield f"layer{below} -> layer{above} [{_label(f' {count:,}')}]"


def _count_inputs(graph: Graph, layer_of: Array, box_of: Array) -> Array:
    """How many inputs each layer takes from each box, as (layers, boxes), from each unit's layer and box (units,)."""
    counts = np.zeros((layer_of[-1] + 1, box_of[-1] + 1), np.int64)
    layer_of_edge = layer_of.repeat(ragged.lengths(graph.offsets))
    np.add.at(counts, (layer_of_edge, box_of[graph.inputs]), 1)
    for start, dense in graph.dense.items():
        np.add.at(counts[layer_of[start]], box_of[np.append(dense.left, dense.right)], 1)
    return counts
