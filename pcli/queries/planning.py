"""Works backwards through Table 1, from what an expression's result must be to what its inputs must be."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import chain, combinations_with_replacement, islice, product
from typing import NamedTuple, TypeAlias

from pcli.inference import requirements
from pcli.inference.requirements import DECOMPOSABLE, DETERMINISTIC, LINEAR, SQUARABLE, Need, Requirement
from pcli.logic.expressions import Node
from pcli.queries.composed import query

Cost: TypeAlias = set[tuple[str, ...]]  # a sum of products of the inputs' sizes: {("p", "q"), ("r",)} is |p||q| + |r|
Needs: TypeAlias = frozenset[Need]

# A cost is there to be read, and the terms of a high power of a long sum would never finish being listed.
MAX_COPIES = 64  # of the base of a power
MAX_COST_TERMS = 256  # of one step

ROWS = {
    "+": requirements.SUM,
    "-": requirements.SUM,
    "*": requirements.PRODUCT,
    "/": requirements.QUOTIENT,
    "log": requirements.LOGARITHM,
    "exp": requirements.EXPONENTIAL,
    "support": requirements.SUPPORT,
}
# These pass on to their parts what is asked of their result. The other operators ask only what their row says.
INHERITING = ("+", "-", "*", "/", "**")
NOTHING: Needs = frozenset()


class Step(NamedTuple):
    text: str  # in terms of the inputs and the earlier steps
    theorem: str
    cost: Cost


class _Rule(NamedTuple):
    theorem: str
    needs: list[Needs]  # for each part
    copies: int = 1  # how many copies of the first part are multiplied


class Plan:
    """The steps of an expression, and what they ask of its inputs beyond being smooth and decomposable."""

    def __init__(self, text: str, root: Node) -> None:
        self.text = text
        self.steps: dict[Node, Step] = {}
        self.needs: dict[str, set[Need]] = defaultdict(set)
        self.pairs: set[tuple[str, str]] = set()  # the inputs that must be compatible
        self.hard_parts: list[tuple[str, Need]] = []  # parts of the text that no choice of inputs gives a property
        self._visit(root, NOTHING)

    def label(self, node: Node) -> str:
        """A name or a number as it was written, or the number of a step."""
        return node.text or f"#{list(self.steps).index(node) + 1}"

    def reduced(self, cost: Cost) -> Cost:
        """A deterministic circuit pairs only with itself, so its size counts once. Smaller terms are dropped."""
        deterministic = {name for name, needs in self.needs.items() if DETERMINISTIC in needs}
        terms = set()
        for term in cost - {()}:
            once = deterministic.intersection(term)
            repeated = [name for name in term if name not in deterministic]
            terms.add(tuple(sorted([*once, *repeated])))
        return {term for term in terms if not any(Counter(term) < Counter(other) for other in terms)}

    def _visit(self, node: Node, needs: Needs) -> Cost:
        """Pass what the result must be on to the parts. Returns the result's size."""
        if node.operator == "name":
            self.needs[node.text] |= needs
            return {(node.text,)}
        if node.operator == "number":
            return {()}
        rule = self._rule(node, needs)
        sizes = [self._visit(part, wanted) for part, wanted in zip(node.parts, rule.needs)]
        if node.operator in ("*", "/"):
            self._pair_up(sizes[0], sizes[1])
            size = _multiplied_out(product(sorted(sizes[0]), sorted(sizes[1])))
        elif rule.copies > 1:
            self._pair_up(sizes[0], sizes[0])
            size = _multiplied_out(combinations_with_replacement(sorted(sizes[0]), rule.copies))
        else:
            size = set().union(*sizes)
        self.steps.setdefault(node, Step(self._written(node), rule.theorem, size))
        return {()} if node.is_number else size

    def _pair_up(self, left: Cost, right: Cost) -> None:
        """Every input on one side of a product meets every input on the other."""
        for a, b in product(set(chain(*left)), set(chain(*right))):
            if a == b:
                self.needs[a].add(SQUARABLE)
            else:
                self.pairs.add((min(a, b), max(a, b)))

    def _written(self, node: Node) -> str:
        labels = [self.label(part) for part in node.parts]
        if len(labels) > 1:
            return f" {node.operator} ".join(labels)
        function = "-" if node.operator == "negative" else node.operator
        return f"{function}({labels[0]})"

    def _rule(self, node: Node, needs: Needs) -> _Rule:
        """The row of Table 1 for a node, of whose result `needs` are asked."""
        if node.operator == "integral":
            theorem = requirements.INTEGRAL.title
            if any(inner.operator in ("*", "/", "**") for inner in node.parts[0].walk()):
                theorem += "; term by term, fused with the last product"
            return _Rule(theorem, [NOTHING])
        if node.is_number:
            return _Rule("arithmetic on numbers", [NOTHING, NOTHING])
        if _is_scaling(node):
            return _Rule("scaling", [needs, needs])
        self._note_if_hard(node, needs)
        inherited = needs if node.operator in INHERITING else NOTHING
        if node.operator == "**":
            return self._power_rule(node.parts[1], inherited)
        row = ROWS[node.operator]
        return _Rule(row.title, [inherited | asked for asked in _asked_by(row)])

    def _power_rule(self, exponent: Node, inherited: Needs) -> _Rule:
        row = requirements.REAL_POWER  # for an exponent that only the circuits can tell
        copies = 1
        if not exponent.names:
            alpha = query(self._source(exponent))
            assert isinstance(alpha, float)
            row = requirements.for_power(alpha)
            if row is requirements.NATURAL_POWER:
                copies = int(min(alpha, MAX_COPIES))
        return _Rule(row.title, [inherited | _asked_by(row)[0], NOTHING], copies)

    def _note_if_hard(self, node: Node, needs: Needs) -> None:
        part = " ".join(self._source(node).split())
        if DETERMINISTIC in needs and node.operator in ("+", "-", "log"):
            self.hard_parts.append((part, DETERMINISTIC))
        if LINEAR in needs and node.operator not in ("+", "-"):
            self.hard_parts.append((part, LINEAR))

    def _source(self, node: Node) -> str:
        start, stop = node.span
        return self.text[start:stop]


def _asked_by(row: Requirement) -> list[Needs]:
    """What a row asks of each input. All are decomposable, and `Plan._pair_up` finds those that are squared."""
    return [frozenset(needs) - {DECOMPOSABLE, SQUARABLE} for needs in row.inputs]


def _is_scaling(node: Node) -> bool:
    if node.operator == "*":
        return any(part.is_number for part in node.parts)
    if node.operator == "/":
        return node.parts[1].is_number
    return node.operator == "negative"


def _multiplied_out(choices: Iterable[tuple[tuple[str, ...], ...]]) -> Cost:
    """A term for each choice of one term from every factor."""
    return {tuple(sorted(chain(*terms))) for terms in islice(choices, MAX_COST_TERMS)}
