"""Reads Juice.jl's `.jpc` text. PyJuice's files of that suffix are pickles, and are never loaded."""

import math
from contextlib import suppress

from pcli_formats.foreign.nodes import Nodes, elements, log_number, need_fields
from pcli_formats.record import ReadOptions, Record
from pcli_formats.text.words import Lines, Malformed, whole


def _state(word: str) -> int:
    return whole({"false": "0", "true": "1"}.get(word, word))


def read(text: str, name: str, options: ReadOptions) -> Record:
    nodes = Nodes()
    # No line declares a variable's states, so it has as many as any of its leaves asks for.
    for tag, _, _, *words in (
        fields for line in Lines(text, name) if len(fields := line.split()) > 3 and fields[0] in "LICB"
    ):
        with suppress(Malformed, IndexError):  # named below, with its line
            variable = abs(whole(words[0], -math.inf))
            states = len(words) - 1 if tag == "C" else 2 if tag == "L" else _state(words[1]) + 1
            nodes.states[variable] = max(nodes.states.get(variable, 2), states)

    def table(variable: int, logs: list[float]) -> int:
        return nodes.draft.table(nodes.variable(variable), logs + [-math.inf] * (nodes.states[variable] - len(logs)))

    def indicator(words: list[str]) -> int:
        need_fields(words, 2)
        return nodes.indicator(whole(words[0], 1), _state(words[1]))

    def categorical(words: list[str]) -> int:
        if len(words) < 2:
            raise Malformed("expected a variable and its log probabilities")
        return table(whole(words[0], 1), [log_number(word) for word in words[1:]])

    def binomial(words: list[str]) -> int:
        need_fields(words, 3)
        variable, n, log_p = whole(words[0], 1), whole(words[1]), log_number(words[2])
        if log_p > 0:
            raise Malformed("a log probability cannot be positive")
        nodes.variable(variable)  # refuses too many states before they are listed
        log_q = math.log(-math.expm1(log_p)) if log_p else -math.inf
        ways = (math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1) for k in range(n + 1))
        return table(variable, [way + (k and k * log_p) + (n - k and (n - k) * log_q) for k, way in enumerate(ways)])

    def product(words: list[str]) -> int:
        return nodes.draft.product([nodes.unit(child) for (child,) in elements(words, 1)])

    def mixture(words: list[str]) -> int:
        pairs = elements(words, 2)
        return nodes.draft.sum([nodes.unit(child) for child, _ in pairs], [log_number(log) for _, log in pairs])

    handlers = {"L": nodes.literal, "I": indicator, "C": categorical, "B": binomial, "P": product, "S": mixture}
    return nodes.read(text, name, "jpc", handlers)
