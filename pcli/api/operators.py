"""`+ - * / **` between circuits and with numbers, by the algebra of `query`. `Circuit`'s own methods lead here."""

import operator
from collections.abc import Callable
from dataclasses import replace
from weakref import WeakKeyDictionary

from pcli.api.arguments import WrongType, as_number, is_number
from pcli.circuit.circuit import YES, Circuit
from pcli.leaves.variables import listing, union
from pcli.operations import products
from pcli.operations.sums import finite
from pcli.queries.algebra import Expression
from pcli.runtime.errors import BadInput, NotTractable, within_memory

ARITHMETIC: dict[str, tuple[str, Callable[[Expression, Expression], Expression]]] = {
    "+": ("sum", operator.add),
    "-": ("difference", operator.sub),
    "*": ("product", operator.mul),
    "/": ("quotient", operator.truediv),
}

# A circuit is 0 at a state that it lacks, but the expression `1 - p` is 1 there. For each result of an operator,
# these are the variables on which the two differ, so that it is refused rather than wrong when it meets more states.
_open_variables: WeakKeyDictionary[Circuit, set[str]] = WeakKeyDictionary()


def is_operand(value: object) -> bool:
    return isinstance(value, Circuit) or is_number(value)


@within_memory
def apply(symbol: str, left: Circuit | float, right: Circuit | float) -> Circuit:
    """The circuit `left SYMBOL right`. One of the two may be a number."""
    left = _checked(left, symbol)
    right = _checked(right, symbol)
    if symbol == "**":
        return _power(left, right)
    if symbol == "/" and _is_zero(right):
        raise NotTractable("a circuit cannot be divided by the number 0.")
    if symbol in "+-" and _is_zero(right) and isinstance(left, Circuit):
        return left
    if symbol in "+-" and _is_zero(left):  # as the builtin `sum` starts
        return apply("*", 1.0 if symbol == "+" else -1.0, right)
    if isinstance(left, Circuit) and isinstance(right, Circuit):
        _require_all_states(left, right)
        if products.same_function(left, right):
            right = left
    noun, combine = ARITHMETIC[symbol]
    built = combine(Expression.of(left), Expression.of(right)).circuit(f"the operator {symbol}")
    result = replace(built, source=f"the {noun}")
    categorical = {variable.name for variable in result.variables if not variable.is_real}
    in_left = _open_in(left, categorical)
    in_right = _open_in(right, categorical)
    _open_variables[result] = in_left | in_right if symbol in "+-" else in_left & in_right
    return result


def _checked(operand: Circuit | float, symbol: str) -> Circuit | float:
    name = f"an operand of {symbol}"
    return operand if isinstance(operand, Circuit) else finite(as_number(operand, name), name)


def _is_zero(operand: Circuit | float) -> bool:
    """A number too small for float64 compares equal to 0, so it is the logarithm that tells."""
    return not isinstance(operand, Circuit) and not finite(operand, "a number").signed.nonzero


def _power(base: Circuit | float, exponent: Circuit | float) -> Circuit:
    if isinstance(exponent, Circuit) or not isinstance(base, Circuit):
        raise WrongType("the exponent of ** must be a number, not a circuit. For c ** p, take exp(log(c) * p).")
    result = products.power(base, exponent)
    if exponent % 2 == 0:
        result = replace(result, known=result.known | {"non_negative": YES})
    _open_variables[result] = _open_variables.get(base, set())
    return result


def _open_in(operand: Circuit | float, names: set[str]) -> set[str]:
    """Those of these variables at whose unlisted states the operand, as an expression, can be non-zero."""
    if not isinstance(operand, Circuit):
        return names
    return names.difference(operand.names) | _open_variables.get(operand, set())


def _require_all_states(left: Circuit, right: Circuit) -> None:
    widest = {variable.name: variable for variable in union(left.variables, right.variables)}
    for circuit in (left, right):
        for name, states in circuit.variables:
            if name in _open_variables.get(circuit, ()) and len(states) < len(widest[name].states):
                lacking = [state for state in widest[name].states if state not in states]
                raise BadInput(
                    f"{circuit.source} has a term that is constant in {name}, and was worked out without the states "
                    f"{listing(lacking)} that the other operand has. Give the leaves on {name} all their states, "
                    "or work the whole expression out at once with `pcli.query`."
                )
