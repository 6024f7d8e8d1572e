"""Any query composed of Table 1's operations and integrals, through the same algebra as the named queries."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import TypeAlias

from pcli.arrays.arithmetic import ONE
from pcli.arrays.digits import is_rough, settled
from pcli.arrays.number import Real
from pcli.circuit.circuit import YES, Circuit
from pcli.inference.properties import verdict
from pcli.inference.requirements import SUPPORT, is_natural
from pcli.leaves.variables import nearest, union
from pcli.logic.conditioning import Given, conditionals
from pcli.logic.evidence import one_for_all
from pcli.logic.expressions import Node, parse
from pcli.logic.tokens import pointing
from pcli.operations import exponentials
from pcli.operations.products import same_function
from pcli.operations.restructuring import ensured
from pcli.queries.algebra import Expression
from pcli.queries.arithmetic import calculate
from pcli.queries.integrator import Integrator
from pcli.runtime.errors import BadInput, NotTractable

Value: TypeAlias = Real | Expression


def query(
    expression: str, circuits: Mapping[str, Circuit] | None = None, given: Given | None = None, **named: Circuit
) -> Real | Circuit:
    """The value of an expression in `+ - * / **`, `log`, `exp`, `support` and `integral`, on the circuits as they are.

    Quotients, powers and logarithms are 0 outside the support. `given` puts each circuit's conditional in its place.
    """
    root = parse(expression)
    inputs = {**(circuits or {}), **named}
    require_names(expression, root, inputs)
    if given is not None:
        given = one_for_all(given, [inputs[name] for name in root.names])
    inputs = _with_all_states(inputs)
    chosen = [inputs[name] for name in root.names]
    if given is not None:
        chosen = conditionals(chosen, given)
    used: dict[str, Circuit] = {}
    for name, circuit in zip(root.names, chosen):
        # Equal circuits become one object, so that their powers merge.
        equal = (other for other in used.values() if same_function(other, circuit))
        used[name] = next(equal, circuit)
    return _Evaluator(expression, used).result(root)


def require_names(text: str, root: Node, circuits: Mapping[str, Circuit]) -> None:
    """Refuse an expression that names a circuit which was not given."""
    for node in root.walk():
        if node.operator == "name" and node.text not in circuits:
            advice = nearest(node.text, list(circuits)) if circuits else f"Add {node.text}=FILE."
            start, stop = node.span
            raise BadInput(
                f"position {start + 1}: no circuit is called {node.text!r}. {advice}{pointing(text, start, stop)}"
            )


def _with_all_states(circuits: Mapping[str, Circuit]) -> dict[str, Circuit]:
    """A state that a circuit lacks is 0 there, and so 1 in its exponential. That needs the state to be listed."""
    everything = union(*(circuit.variables for circuit in circuits.values()))
    states = dict(everything)
    return {
        name: circuit.over(tuple(own._replace(states=states[own.name]) for own in circuit.variables))
        for name, circuit in circuits.items()
    }


class _Evaluator:
    """Works each distinct part of an expression out once."""

    def __init__(self, text: str, circuits: Mapping[str, Circuit]) -> None:
        self.text = text
        self.circuits = circuits
        self.integral = Integrator("the query")
        self.values: dict[Node, Value] = {}

    def result(self, root: Node) -> Real | Circuit:
        value = self._value(root)
        if isinstance(value, Real):
            return settled(value, "the query")
        with self._pointing_at(root):
            circuit = value.circuit("the query")
        if self._is_square(root):
            return replace(circuit, known=circuit.known | {"non_negative": YES})
        return circuit

    def _is_square(self, node: Node) -> bool:
        if node.operator == "**":
            exponent = self._value(node.parts[1])
            return isinstance(exponent, Real) and exponent % 2 == 0
        return node.operator == "*" and node.parts[0] == node.parts[1]

    @contextmanager
    def _pointing_at(self, node: Node) -> Iterator[None]:
        """A refusal inside the block shows this part of the expression."""
        try:
            yield
        except NotTractable as refusal:
            raise NotTractable(f"{refusal}{pointing(self.text, *node.span)}") from None

    def _value(self, node: Node) -> Value:
        if node.operator == "name":
            return Expression.of(self.circuits[node.text])
        if node.operator == "number":
            return Real.of(float(node.text))
        if node not in self.values:
            parts = [self._value(part) for part in node.parts]
            with self._pointing_at(node):
                self.values[node] = self._applied(node.operator, parts)
        return self.values[node]

    def _applied(self, operator: str, parts: list[Value]) -> Value:
        numbers = [part for part in parts if isinstance(part, Real)]
        if len(numbers) == len(parts):
            return calculate(operator, *numbers)
        if any(number.log == math.inf for number in numbers):
            raise NotTractable("an infinite number cannot be part of a circuit.")
        first = Expression.of(parts[0])
        if operator == "integral":
            return self.integral(first)
        if len(parts) == 1:
            return _unary(operator, first)
        return _binary(operator, first, parts[1])


def _unary(operator: str, argument: Expression) -> Expression:
    if operator == "exp":
        return Expression.of(exponentials.exp(argument.circuit("exp")))
    if operator == "log":
        return _deterministic(argument, "log").log()
    if operator == "support":
        return _deterministic(argument, "support") ** 0
    return -argument


def _binary(operator: str, left: Expression, right: Value) -> Expression:
    if operator == "+":
        return left + right
    if operator == "-":
        return left - right
    if operator == "*":
        return left * right
    if operator == "/":
        if isinstance(right, Real):
            return left * calculate("/", ONE, right)
        return left / _deterministic(right, "dividing")
    assert isinstance(right, Real)  # the parser takes no other exponent
    if is_rough(right):
        raise NotTractable(f"rounding leaves the exponent uncertain by {right.error_bound.rounded(2)}.")
    base = left if is_natural(right) else _deterministic(left, f"the power {right:g}")
    return base ** float(right)


def _deterministic(expression: Expression, purpose: str) -> Expression:
    """Settle here that an argument is deterministic, so that a refusal points here and not at the final integral."""
    if expression.is_monomial and all(verdict(circuit, "deterministic") for circuit in expression.terms[0].powers):
        return expression
    circuit = expression.circuit(purpose)
    return Expression.of(ensured(circuit, SUPPORT, purpose))
