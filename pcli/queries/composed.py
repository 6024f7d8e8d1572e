"""Any query composed of Table 1's operations and integrals, through the same algebra as the named queries."""

import math
from collections.abc import Mapping
from dataclasses import replace

from pcli.arrays.number import Real, total
from pcli.circuit.circuit import YES, Circuit
from pcli.inference.properties import verdict
from pcli.inference.requirements import SUPPORT, is_natural, require
from pcli.leaves.variables import nearest, union
from pcli.logic.conditioning import Given, conditional
from pcli.logic.expressions import Node, parse
from pcli.logic.tokens import pointing
from pcli.operations import logarithms
from pcli.operations.products import same_function
from pcli.queries.algebra import Expression, ln, times
from pcli.queries.integrator import Integrator
from pcli.runtime.errors import BadInput, NotTractable


class _Pointed(NotTractable):
    """A refusal that already shows its part of the expression."""


def query(
    expression: str, circuits: Mapping[str, Circuit] | None = None, given: Given | None = None, **named: Circuit
) -> Real | Circuit:
    """The value of an expression in `+ - * / **`, `log`, `exp`, `support` and `integral`, on the circuits as they are.

    Quotients, powers and logarithms are 0 outside the support. `given` puts each circuit's conditional in its place.
    """
    root, inputs = parse(expression), {**(circuits or {}), **named}
    require_names(expression, root, inputs)
    distinct: dict[str, Circuit] = {}
    # A state that a circuit lacks is 0 there, and so 1 in its exponential. That needs the state to be listed.
    widest = {variable.name: variable for variable in union(*(circuit.variables for circuit in inputs.values()))}
    inputs = {name: circuit.over(tuple(widest[own] for own in circuit.names)) for name, circuit in inputs.items()}
    for name in dict.fromkeys(node.text for node in root.walk() if node.operator == "name"):
        circuit = inputs[name] if given is None else conditional(inputs[name], given)
        distinct[name] = next((other for other in distinct.values() if same_function(other, circuit)), circuit)
    evaluator = _Evaluator(expression, distinct)
    value = evaluator.value(root)
    try:
        result = value if isinstance(value, Real) else value.circuit("the query")
    except NotTractable as refusal:
        raise evaluator.pointed(refusal, root) from None
    exponent = evaluator.value(root.parts[1]) if root.operator == "**" else None
    square = exponent % 2 == 0 if isinstance(exponent, Real) else root.operator == "*" and len(set(root.parts)) == 1
    return (
        replace(result, known=result.known | {"non_negative": YES})
        if square and isinstance(result, Circuit)
        else result
    )


def require_names(text: str, root: Node, circuits: Mapping[str, Circuit]) -> None:
    for node in (node for node in root.walk() if node.operator == "name" and node.text not in circuits):
        advice = nearest(node.text, list(circuits)) if circuits else f"Add {node.text}=FILE."
        raise BadInput(
            f"position {node.span[0] + 1}: no circuit is called {node.text!r}. {advice}{pointing(text, *node.span)}"
        )


class _Evaluator:
    def __init__(self, text: str, circuits: Mapping[str, Circuit]) -> None:
        self.text, self.circuits, self.integral = text, circuits, Integrator("the query")
        self.values: dict[Node, Real | Expression] = {}

    def pointed(self, refusal: NotTractable, node: Node) -> NotTractable:
        return refusal if isinstance(refusal, _Pointed) else _Pointed(f"{refusal}{pointing(self.text, *node.span)}")

    def value(self, node: Node) -> Real | Expression:
        if node.operator in ("name", "number"):
            return Expression.of(self.circuits[node.text]) if node.operator == "name" else Real.of(float(node.text))
        if node not in self.values:
            parts = [self.value(part) for part in node.parts]
            numbers = [part for part in parts if isinstance(part, Real)]
            try:
                self.values[node] = (
                    _of_numbers(node.operator, *numbers)
                    if numbers == parts
                    else self._of_circuits(node.operator, *parts)
                )
            except NotTractable as refusal:
                raise self.pointed(refusal, node) from None
        return self.values[node]

    def _of_circuits(
        self, operator: str, first: Real | Expression, second: Real | Expression | None = None
    ) -> Real | Expression:
        if any(isinstance(part, Real) and part.log == math.inf for part in (first, second)):
            raise NotTractable("an infinite number cannot be part of a circuit.")
        a = Expression.of(first)
        if second is None:
            if operator == "exp":
                return Expression.of(logarithms.exp(a.circuit("exp")))
            if operator in ("log", "support"):
                return _decided(a, "log").log() if operator == "log" else _decided(a, "support") ** 0
            return self.integral(a) if operator == "integral" else -a
        if isinstance(second, Real) and operator in ("**", "/"):
            if operator == "/":
                return a * _of_numbers("/", Real.of(1.0), second)
            return (a if is_natural(second) else _decided(a, f"the power {second:g}")) ** float(second)
        b = Expression.of(second)
        return (
            a / _decided(b, "dividing")
            if operator == "/"
            else a * b
            if operator == "*"
            else a + b
            if operator == "+"
            else a - b
        )


def _decided(expression: Expression, purpose: str) -> Expression:
    """Settle here that an argument is deterministic, so that a refusal points here and not at the final integral."""
    (term, *others) = expression.terms
    if not others and not term.logs and all(verdict(circuit, "deterministic") for circuit in term.powers):
        return expression
    require(circuit := expression.circuit(purpose), SUPPORT, purpose)
    return Expression.of(circuit)


def _of_numbers(operator: str, a: Real, b: Real | None = None) -> Real:
    result = _arithmetic(operator, a, Real.of(0.0) if b is None else b)
    if math.isnan(result.log):
        raise NotTractable(f"this is undefined for {a}" + ("." if b is None else f" and {b}."))
    return result


def _arithmetic(operator: str, a: Real, b: Real) -> Real:
    undefined, minus = Real(math.nan), Real.of(-1.0)
    if operator in ("+", "-"):
        return total([a, b if operator == "+" else times(minus, b)])
    if operator == "*":
        return undefined if math.isnan(a.log + b.log) else times(a, b)
    if operator == "/":
        plain = max(abs(a.log), abs(b.log)) < 300
        return (
            undefined
            if b.log == -math.inf
            else Real.of(a / b)
            if plain
            else Real(a.log - b.log, a.negative != b.negative)
        )
    if operator == "**":
        if (a.negative and b % 1) or (a.log == -math.inf and b < 0) or math.isinf(b):
            return undefined
        log = a.log * b if b else 0.0
        return Real.of(math.pow(a, b)) if max(abs(log), abs(a.log)) < 700 else Real(log, a.negative and b % 2 == 1)
    if operator in ("log", "exp"):
        return Real.of(ln(a, "the argument")) if operator == "log" else Real(float(a))
    return (
        times(minus, a) if operator == "negative" else Real.of(float(a.log > -math.inf)) if operator == "support" else a
    )
