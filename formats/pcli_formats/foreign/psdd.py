"""Reads `.psdd`, in the dialects of Juice.jl, LearnPSDD and pypsdd. The vtree ids are not trusted."""

import math

from pcli_formats.foreign.nodes import Nodes, elements, log_number
from pcli_formats.record import ReadOptions, Record
from pcli_formats.text.words import Malformed, whole


def read(text: str, name: str, options: ReadOptions) -> Record:
    nodes = Nodes()

    def true(words: list[str]) -> int:
        """The dialects give log P(1), or log P(0) and log P(1). Their comments do not tell which."""
        if len(words) not in (2, 3):
            raise Malformed("expected a variable and one or two log probabilities")
        logs = [log_number(word) for word in words[1:]]
        if len(logs) == 1:
            if logs[0] > 0:
                raise Malformed("a log probability cannot be positive")
            logs.insert(0, math.log(-math.expm1(logs[0])) if logs[0] else -math.inf)
        return nodes.draft.table(nodes.variable(whole(words[0], 1)), logs)

    def decision(words: list[str]) -> int:
        triples = elements(words, 3)
        products = [nodes.product(nodes.unit(prime), nodes.unit(sub)) for prime, sub, _ in triples]
        return nodes.draft.sum(products, [log_number(log) for _, _, log in triples])

    return nodes.read(text, name, "psdd", {"L": nodes.literal, "T": true, "D": decision})
