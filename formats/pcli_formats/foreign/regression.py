"""Reads `.circuit`, a logistic or regression circuit: its bias plus the weights on a row's one active path.

This is the atlas's Algorithm 5, by the definition that follows it. A classifier's sigmoid is no part of the circuit.
"""

import math
import re
from functools import partial

from pcli_formats.errors import FormatError
from pcli_formats.foreign.nodes import Handler, Nodes, elements, need_fields
from pcli_formats.foreign.outputs import selected
from pcli_formats.record import ReadOptions, Record
from pcli_formats.text.numbers import number, whole
from pcli_formats.text.words import Lines, Malformed

HEADERS = ("Logistic", "Logisitic", "Regression")
_BIAS_LINE = re.compile(r"(?:^|(?<=[\r\n]))[ \t]*B[ \t]+(?P<biases>\S[^\r\n]*)")


def read(text: str, name: str, options: ReadOptions) -> Record:
    bias_line = _BIAS_LINE.search(text)
    if not bias_line:
        raise FormatError(f"{name}:{len(text.splitlines())}: the file ends before its line of biases, 'B …'.")
    outputs = len(bias_line["biases"].split())
    reader = _Reader(outputs, selected(options.select, outputs, name))
    handlers: dict[str, Handler] = {"T": partial(reader.literal, 1), "F": partial(reader.literal, 0), "D": reader.gate}
    return reader.nodes.read(Lines(text, name), HEADERS, handlers, reader.output)


class _Reader:
    """A node becomes two units: its support, which stands for the node, and its value on that support."""

    def __init__(self, outputs: int, chosen: int) -> None:
        self.nodes = Nodes()
        self.nodes.other_lines["B"] = self.biases
        self._draft = self.nodes.draft
        self._outputs = outputs
        self._chosen = chosen
        self._values: dict[int, int] = {}  # by support
        self._biases: list[float] = []  # at most one

    def literal(self, state: int, words: list[str]) -> int:
        need_fields(words, 1 + self._outputs)
        variable, *weights = words
        support = self._draft.indicator(self.nodes.variable(whole(variable, 1)), state)
        self._values[support] = self._draft.weighted([support], [number(weights[self._chosen])])
        return support

    def gate(self, words: list[str]) -> int:
        """On an element's support, the value is its weight plus its prime's value plus its sub's."""
        fields = " ".join(words).replace("(", " ").replace(")", " ").split()
        supports = []
        terms = []
        weights = []
        for prime_node, sub_node, *thetas in elements(fields, 2 + self._outputs):
            prime = self.nodes.unit(prime_node)
            sub = self.nodes.unit(sub_node)
            both = self.nodes.product(prime, sub)
            supports.append(both)
            terms += [both, self.nodes.product(self._values[prime], sub), self.nodes.product(prime, self._values[sub])]
            weights += [number(thetas[self._chosen]), 1.0, 1.0]
        support = self._draft.sum(supports)
        self._values[support] = self._draft.weighted(terms, weights)
        return support

    def biases(self, words: list[str]) -> None:
        need_fields(words, self._outputs)
        if self._biases:
            raise Malformed("the biases are given twice")
        self._biases.append(number(words[self._chosen]))

    def output(self, support: int) -> int:
        one = self.nodes.product()
        return self._draft.weighted([self._values[support], one], [1.0, math.fsum(self._biases)])
