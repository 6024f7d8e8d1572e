"""Parses formulas such as `sky = sun and not (temp < 5 or temp >= 30)`."""

import math
import re
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from pcli.leaves.variables import Variable, Variables, nearest
from pcli.logic.tokens import Token, Tokens

PATTERN = re.compile(
    r"""(?P<quoted>"[^"]*"|'[^']*'|`[^`]*`)|(?P<mark>[<>!=]=|[<>=(),≤≥≠])|(?P<word>[^\s<>!=(),≤≥≠"`]+)|(?P<stray>\S)"""
)
SPELLINGS = {"==": "=", "≤": "<=", "≥": ">=", "≠": "!="}
ORDERS = {"<": float.__lt__, "<=": float.__le__, ">": float.__gt__, ">=": float.__ge__}


class Among(NamedTuple):
    """A categorical variable is in one of some states."""

    variable: int
    states: frozenset[int]


class Below(NamedTuple):
    """A real variable is less than a bound or, if `inclusive`, equal to it."""

    variable: int
    bound: float
    inclusive: bool


class Observed(NamedTuple):
    """A real variable has one value. `parse` takes these out of the formula."""

    variable: int
    value: float
    token: Token


class Compound(NamedTuple):
    operator: str  # "and", "or" or "not"
    parts: "tuple[Formula, ...]"


Formula: TypeAlias = Among | Below | Observed | Compound
FALSE = Compound("or", ())


def parse(text: str, variables: Variables, observing: bool = False) -> tuple[Formula, dict[int, float]]:
    """The formula, and apart from it the real variables that its outermost `and` observes."""
    parser = _Parser(text, variables)
    formula = parser.disjunction()
    parser.tokens.expect("", "'and', 'or' or the end; quote a name with spaces")
    parts = _operands("and", formula)
    outermost = [part for part in parts if isinstance(part, Observed)]
    for observation in parser.observations:
        if not observing:
            complaint = "a single value of a real variable has probability 0; only --given can observe it"
            raise parser.tokens.error(complaint, observation.token)
        if observation not in outermost:
            complaint = "a single value of a real variable may stand only in the outermost 'and'"
            raise parser.tokens.error(complaint, observation.token)
    observed = {part.variable: part.value for part in outermost}
    rest: list[Formula] = [part for part in parts if not isinstance(part, Observed)]
    if any(observed[part.variable] != part.value for part in outermost):  # two values of one variable
        rest.insert(0, FALSE)
    return Compound("and", tuple(rest)), observed


def _operands(operator: str, formula: Formula) -> tuple[Formula, ...]:
    """The parts of a formula that `operator` joins, or else the formula alone."""
    if isinstance(formula, Compound) and formula.operator == operator:
        return formula.parts
    return (formula,)


def _negation(formula: Formula) -> Formula:
    return Compound("not", (formula,))


class _Parser:
    """`not` binds tightest, then `and`, then `or`."""

    def __init__(self, text: str, variables: Variables) -> None:
        self.tokens = Tokens(text, PATTERN)
        self.variables = variables
        self.positions = {variable.name: at for at, variable in enumerate(variables)}
        self.observations: list[Observed] = []

    def disjunction(self) -> Formula:
        return self.joined("or", self.conjunction)

    def conjunction(self) -> Formula:
        return self.joined("and", self.single)

    def joined(self, operator: str, operand: Callable[[], Formula]) -> Formula:
        parts = list(_operands(operator, operand()))
        while self.tokens.accept(operator):
            parts += _operands(operator, operand())
        return parts[0] if len(parts) == 1 else Compound(operator, tuple(parts))

    def single(self) -> Formula:
        with self.tokens.nested():
            if self.tokens.accept("not"):
                return _negation(self.single())
            if self.tokens.accept("("):
                inner = self.disjunction()
                self.tokens.expect(")", "')'")
                return inner
            return self.comparison()

    def comparison(self) -> Formula:
        at = self.variable()
        if self.variables[at].is_real:
            return self.real_comparison(at)
        return self.categorical_comparison(at)

    def real_comparison(self, at: int) -> Formula:
        mark = self.tokens.next
        operator = self.operator()
        if operator != "=" and operator not in ORDERS:
            raise self.tokens.error("expected =, <, <=, > or >=", mark)
        token = self.word("a number")
        value = self.number(token)
        if operator == "=":
            observation = Observed(at, value, token)
            self.observations.append(observation)
            return observation
        if operator in ("<", "<="):
            return Below(at, value, inclusive=operator == "<=")
        return _negation(Below(at, value, inclusive=operator == ">"))

    def categorical_comparison(self, at: int) -> Formula:
        variable = self.variables[at]
        mark = self.tokens.next
        operator = self.operator()
        if operator is None:
            raise self.tokens.error("expected =, <, <=, > or >=, != or in", mark)
        if operator in ORDERS:
            bound = self.number(self.word("a number"))
            values = variable.values
            if values is None:
                raise self.tokens.error(f"the states of {variable.name} are not numbers, so they have no order", mark)
            states = [state for state, value in enumerate(values) if ORDERS[operator](value, bound)]
        elif operator in ("in", "not in"):
            states = self.states(variable)
        else:
            states = [self.state(variable)]
        among = Among(at, frozenset(states))
        return _negation(among) if operator in ("!=", "not in") else among

    def operator(self) -> str | None:
        """The next comparison in its usual spelling, if there is one."""
        if self.tokens.accept("not"):
            return "not in" if self.tokens.accept("in") else None
        operator = self.tokens.accept("in", "=", "!=", *ORDERS, *SPELLINGS)
        return operator and SPELLINGS.get(operator, operator)

    def word(self, what: str) -> Token:
        """The next word, without its quotes."""
        token = self.tokens.next
        if token.kind not in ("word", "quoted"):
            raise self.tokens.error(f"expected {what}", token)
        self.tokens.take()
        return token._replace(text=token.text[1:-1]) if token.kind == "quoted" else token

    def variable(self) -> int:
        name = self.word("a variable")
        if name.text in self.positions:
            return self.positions[name.text]
        longer = [known for known in self.positions if known.startswith(name.text + " ")]
        advice = nearest(name.text, list(self.positions))
        if longer:
            advice = f'A name with spaces goes in quotes: "{longer[0]}".'
        raise self.tokens.error(f"there is no variable {name.text!r}. {advice}", name)

    def number(self, token: Token) -> float:
        value = _finite_number(token.text.replace("−", "-"))
        if value is None:
            raise self.tokens.error("expected a finite number", token)
        return value

    def states(self, variable: Variable) -> list[int]:
        self.tokens.expect("(", "'(' and a list of states")
        states = [self.state(variable)]
        while self.tokens.accept(","):
            states.append(self.state(variable))
        self.tokens.expect(")", "',' or ')'")
        return states

    def state(self, variable: Variable) -> int:
        token = self.word("a state")
        if token.text in variable.states:
            return variable.states.index(token.text)
        # A number may be spelt differently, as 1.0 for the state 1.
        values = variable.values or ()
        value = _finite_number(token.text)
        if value is not None and values.count(value) == 1:
            return values.index(value)
        advice = nearest(token.text, variable.states)
        raise self.tokens.error(f"{variable.name} has no state {token.text!r}. {advice}", token)


def _finite_number(text: str) -> float | None:
    try:
        value = float(text)
    except ValueError:
        return None
    return value if math.isfinite(value) else None
