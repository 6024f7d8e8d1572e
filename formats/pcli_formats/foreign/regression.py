"""Reads `.circuit`, a logistic or regression circuit: its bias plus the weights on a row's one active path.

This is the atlas's Algorithm 5, by the definition that follows it. A classifier's sigmoid is no part of the circuit.
"""

import math
import re

from pcli_formats.errors import FormatError
from pcli_formats.foreign.nodes import Nodes, elements, need_fields, selected
from pcli_formats.record import ReadOptions, Record
from pcli_formats.text.words import Malformed, number, whole


def read(text: str, name: str, options: ReadOptions) -> Record:
    if not (biases := re.search(r"(?:^|(?<=[\r\n]))[ \t]*B[ \t]+(\S[^\r\n]*)", text)):
        raise FormatError(f"{name}:{len(text.splitlines())}: the file ends before its line of biases, 'B …'.")
    outputs = len(biases[1].split())
    k, nodes = selected(options.select, outputs, name), Nodes()
    draft, values = nodes.draft, dict[int, int]()  # each gate's support, with the unit of its value there
    bias: list[float] = []

    def literal(state: int, words: list[str]) -> int:
        need_fields(words, 1 + outputs)
        support = draft.indicator(nodes.variable(whole(words[0], 1)), state)
        values[support] = draft.weighted([support], [number(words[1 + k])])
        return support

    def gate(words: list[str]) -> int:
        supports, terms, weights = [], [], []
        for prime, sub, *thetas in elements(" ".join(words).replace("(", " ").replace(")", " ").split(), 2 + outputs):
            a, b = nodes.unit(prime), nodes.unit(sub)
            supports.append(nodes.product(a, b))
            terms += [supports[-1], nodes.product(values[a], b), nodes.product(a, values[b])]
            weights += [number(thetas[k]), 1.0, 1.0]
        support = draft.sum(supports)
        values[support] = draft.weighted(terms, weights)
        return support

    def keep_bias(words: list[str]) -> None:
        need_fields(words, outputs)
        if bias:
            raise Malformed("the biases are given twice")
        bias.append(number(words[k]))

    def root(support: int) -> int:
        return draft.weighted([values[support], nodes.product()], [1.0, math.fsum(bias)])

    nodes.other_lines["B"] = keep_bias
    handlers = {"T": lambda words: literal(1, words), "F": lambda words: literal(0, words), "D": gate}
    return nodes.read(text, name, "Logistic Logisitic Regression", handlers, root)
