"""The atlas as a tool: an expression's plan, written out for a person."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping

from pcli.circuit.circuit import YES, Circuit, Verdict
from pcli.inference import structure
from pcli.inference.requirements import DECOMPOSABLE, DETERMINISTIC, LINEAR, SQUARABLE, Need
from pcli.logic.expressions import parse
from pcli.operations import exponentials
from pcli.queries.composed import require_names
from pcli.queries.planning import Cost, Plan
from pcli.runtime.errors import NotTractable

ALWAYS_NEEDED = (Need("smooth"), DECOMPOSABLE)


def explain(expression: str, circuits: Mapping[str, Circuit] | None = None, **named: Circuit) -> str:
    """The pipeline of an expression, the theorem behind each step, what each input needs, and the cost.

    With circuits, it also says which of those needs they meet. Nothing of the query itself is computed.
    """
    root = parse(expression)
    inputs = {**(circuits or {}), **named}
    if inputs:
        require_names(expression, root, inputs)
    plan = Plan(expression, root)
    sections = {"Pipeline": _pipeline(plan), "Needs": _needs(plan, inputs), "Cost": [_total_cost(plan, inputs)]}
    lines = []
    for title, section in sections.items():
        lines.append(title)
        lines += [f"  {line}" for line in section]
    return "\n".join(lines)


def _pipeline(plan: Plan) -> Iterator[str]:
    """A line for each step, in three aligned columns."""
    equations = [f"{plan.label(node)} = {step.text}" for node, step in plan.steps.items()]
    equation_width = max(map(len, equations), default=0)
    theorem_width = max((len(step.theorem) for step in plan.steps.values()), default=0)
    for equation, step in zip(equations, plan.steps.values()):
        cost = _big_o(plan.reduced(step.cost))
        yield f"{equation:{equation_width}}  {step.theorem:{theorem_width}}  {cost}".rstrip()


def _needs(plan: Plan, inputs: Mapping[str, Circuit]) -> Iterator[str]:
    for name, needs in plan.needs.items():
        if DETERMINISTIC in needs:
            needs = needs - {SQUARABLE}
        items = []
        for need in [*ALWAYS_NEEDED, *sorted(needs, key=str)]:
            answer = _answer(_holds(inputs[name], need)) if inputs else ""
            items.append(f"{need}{answer}")
        yield f"{name}: {', '.join(items)}"
    for a, b in sorted(plan.pairs):
        answer = _answer(structure.compatible(inputs[a], inputs[b])) if inputs else ""
        yield f"{a} and {b}: compatible{answer}"
    for part, need in dict.fromkeys(plan.hard_parts):
        yield f"{part}: {need}. This is the hard part: it is not, in general, whatever its inputs are"


def _total_cost(plan: Plan, inputs: Mapping[str, Circuit]) -> str:
    terms: Cost = set()
    for step in plan.steps.values():
        terms |= plan.reduced(step.cost)
    cost = plan.reduced(terms)
    if not cost:
        return "O(1)"
    if not inputs:
        return _big_o(cost)
    edges = {name: max(1, circuit.graph.size[1]) for name, circuit in inputs.items()}
    bound = sum(math.prod(edges[name] for name in term) for term in cost)
    return f"{_big_o(cost)}, which here is at most {bound:,} edges before pruning"


def _big_o(cost: Cost) -> str:
    """Such as O(|p|^2 + |p||q|), or nothing for a cost without terms."""
    terms = []
    for term in sorted(cost):
        factors = (f"|{name}|^{power}" if power > 1 else f"|{name}|" for name, power in Counter(term).items())
        terms.append("".join(factors))
    return f"O({' + '.join(terms)})" if terms else ""


def _holds(circuit: Circuit, need: Need) -> Verdict:
    if need != LINEAR:
        return need.verdict_on(circuit)
    try:
        exponentials.exp(circuit)
    except NotTractable:
        return Verdict(False, "it is no sum of tables and lines")
    return YES


def _answer(found: Verdict) -> str:
    if found:
        return " (yes)"
    answer = "no" if found.holds is False else "unknown"
    return f" ({answer}: {found.witness})"
