"""The atlas as a tool: works backwards through Table 1, from an expression's result to what its inputs must be."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping
from itertools import combinations_with_replacement, product

from pcli.circuit.circuit import Circuit, Verdict
from pcli.inference import structure
from pcli.inference.properties import verdict
from pcli.inference.requirements import is_natural
from pcli.logic.expressions import Node, parse
from pcli.operations import logarithms
from pcli.queries.composed import query, require_names
from pcli.runtime.errors import NotTractable

DETERMINISTIC, POSITIVE, LINEAR = "deterministic", "non-negative", "linear"
SQUARABLE = "structured-decomposable or deterministic"
Cost = set[tuple[str, ...]]  # a sum of products of the inputs' sizes


def explain(expression: str, circuits: Mapping[str, Circuit] | None = None, **named: Circuit) -> str:
    """The pipeline of an expression, the theorem behind each step, what each input needs, and the cost.

    With circuits, it also says which of those needs they meet. Nothing of the query itself is computed.
    """
    root, inputs = parse(expression), {**(circuits or {}), **named}
    if inputs:
        require_names(expression, root, inputs)
    plan = _Plan(expression)
    plan.visit(root, frozenset())
    costs = [plan.reduced(cost) for _, _, cost in plan.steps.values()]
    rows = [
        (f"{label} = {text}", theorem, _shown(cost))
        for (label, (text, theorem, _)), cost in zip(plan.labelled(), costs)
    ]
    widths = [max((len(row[column]) for row in rows), default=0) for column in range(2)]
    lines = [
        "Pipeline",
        *(f"  {text:{widths[0]}}  {theorem:{widths[1]}}  {cost}".rstrip() for text, theorem, cost in rows),
    ]
    lines.append("Needs")
    for name, needs in plan.needs.items():
        needs -= {SQUARABLE} if DETERMINISTIC in needs else set()
        wanted = ["smooth", "decomposable", *sorted(needs)]
        lines.append(
            f"  {name}: " + ", ".join(need + (_answer(_holds(inputs[name], need)) if inputs else "") for need in wanted)
        )
    for a, b in sorted(plan.pairs):
        lines.append(
            f"  {a} and {b}: compatible" + (_answer(structure.compatible(inputs[a], inputs[b])) if inputs else "")
        )
    lines += [f"  {hard}" for hard in dict.fromkeys(plan.hard)]
    whole = plan.reduced(set().union(*costs))
    edges = sum(math.prod(inputs[name].graph.size[1] or 1 for name in term) for term in whole) if inputs else 0
    return "\n".join(
        [
            *lines,
            "Cost",
            f"  {_shown(whole) or 'O(1)'}" + f", which here is at most {edges:,} edges before pruning" * bool(edges),
        ]
    )


class _Plan:
    def __init__(self, text: str) -> None:
        self.text = text
        self.steps: dict[Node, tuple[str, str, Cost]] = {}
        self.needs: dict[str, set[str]] = defaultdict(set)
        self.pairs: set[tuple[str, str]] = set()
        self.hard: list[str] = []

    def labelled(self) -> list[tuple[str, tuple[str, str, Cost]]]:
        return [(self.label(node), step) for node, step in self.steps.items()]

    def label(self, node: Node) -> str:
        return node.text or f"#{list(self.steps).index(node) + 1}"

    def reduced(self, cost: Cost) -> Cost:
        """A deterministic circuit pairs only with itself, so its size counts once. Smaller terms are dropped."""
        once = {name for name, needs in self.needs.items() if DETERMINISTIC in needs}
        terms = {
            tuple(sorted([*(set(term) & once), *(name for name in term if name not in once)])) for term in cost if term
        }
        return {term for term in terms if not any(Counter(term) < Counter(other) for other in terms)}

    def visit(self, node: Node, needs: frozenset[str]) -> Cost:
        """Pass what the result must be on to the parts. Returns the result's size."""
        if node.operator == "name":
            self.needs[node.text] |= needs
        if not node.parts:
            return {(node.text,)} if node.operator == "name" else {()}
        theorem, wanted, copies = self.rule(node, needs)
        sizes = [self.visit(part, part_needs) for part, part_needs in zip(node.parts, wanted)]
        if node.operator in ("*", "/") or copies > 1:
            for a, b in product(
                {n for term in sizes[0] for n in term}, {n for term in sizes[-1 if copies == 1 else 0] for n in term}
            ):
                self.needs[a].add(SQUARABLE) if a == b else self.pairs.add((min(a, b), max(a, b)))
            combined = product(*sizes) if copies == 1 else combinations_with_replacement(sorted(sizes[0]), copies)
            size = {tuple(sorted(sum(terms, ()))) for terms, _ in zip(combined, range(256))}
        else:
            size = set().union(*sizes)
        labels = [self.label(part) for part in node.parts]
        text = (
            f" {node.operator} ".join(labels)
            if len(labels) > 1
            else f"{node.operator}({labels[0]})".replace("negative", "-")
        )
        self.steps.setdefault(node, (text, theorem, size))
        return {()} if node.is_number else size

    def rule(self, node: Node, needs: frozenset[str]) -> tuple[str, list[frozenset[str]], int]:
        """The row of Table 1: its theorem, what each part must be, and how many copies of a part are multiplied."""
        operator, none, decided = node.operator, frozenset[str](), needs | {DETERMINISTIC}
        part = " ".join(self.text[node.span[0] : node.span[1]].split())
        if operator == "integral":
            fused = any(inner.operator in ("*", "/", "**") for inner in node.parts[0].walk())
            return "integral, Proposition 2.1" + "; term by term, fused with the last product" * fused, [none], 1
        if node.is_number:
            return "arithmetic on numbers", [none, none], 1
        if (
            operator == "negative"
            or (operator in "*/" and node.parts[1].is_number)
            or (operator == "*" and node.parts[0].is_number)
        ):
            return "scaling", [needs, needs], 1
        if DETERMINISTIC in needs and operator in ("+", "-", "log"):
            self.hard.append(
                f"{part}: {DETERMINISTIC}. This is the hard part: it is not, in general, whatever its inputs are"
            )
        if LINEAR in needs and operator not in ("+", "-"):
            self.hard.append(f"{part}: {LINEAR}. This is the hard part: it is not, in general, whatever its inputs are")
        if operator in ("+", "-"):
            return "sum, Proposition A.1", [needs, needs], 1
        if operator in ("*", "/"):
            return (
                ("product, Theorem 3.1", [needs, needs], 1)
                if operator == "*"
                else ("quotient, Theorem 3.4", [needs, decided], 1)
            )
        if operator == "**":
            constant = not any(inner.operator == "name" for inner in node.parts[1].walk())
            alpha = query(self.text[node.parts[1].span[0] : node.parts[1].span[1]]) if constant else 0.5
            assert isinstance(alpha, float)
            if is_natural(alpha):
                return "natural power, Theorem 3.2", [needs, none], int(min(alpha, 64))
            return "real power, Theorem 3.3", [decided | ({POSITIVE} if alpha % 1 else none), none], 1
        rows = {
            "log": ("logarithm, Theorem 3.5", {DETERMINISTIC, POSITIVE}),
            "exp": ("exponential, Proposition 3.1", {LINEAR}),
        }
        theorem, wanted = rows.get(operator, ("support, Definition A.1", {DETERMINISTIC}))
        return theorem, [frozenset(wanted)], 1


def _shown(cost: Cost) -> str:
    terms = ("".join(f"|{name}|" + f"^{n}" * (n > 1) for name, n in Counter(term).items()) for term in sorted(cost))
    return f"O({' + '.join(terms)})" if cost else ""


def _holds(circuit: Circuit, need: str) -> Verdict:
    if need == LINEAR:
        try:
            return Verdict(bool(logarithms.exp(circuit)))
        except NotTractable:
            return Verdict(False, "it is no sum of tables and lines")
    verdicts = (verdict(circuit, name.replace("-", "_")) for name in need.split(" or "))
    return max(verdicts, key=bool)


def _answer(found: Verdict) -> str:
    return " (yes)" if found else f" ({'no' if found.holds is False else 'unknown'}: {found.witness})"
