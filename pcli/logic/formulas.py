"""Parses formulas such as `sky = sun and not (temp < 5 or temp >= 30)`."""

import math
import re
from collections.abc import Callable
from typing import TypeVar

from pcli.leaves.variables import Variable, Variables, nearest
from pcli.logic import recorded
from pcli.logic.assignments import spells
from pcli.logic.syntax import FALSE, Among, Below, Compound, Equal, Formula, negation, operands
from pcli.logic.tokens import Token, Tokens
from pcli.runtime.errors import BadInput

PATTERN = re.compile(
    r"""(?P<quoted>"[^"]*"|'[^']*'|`[^`]*`)|(?P<mark>[<>!=]=|[<>=(),≤≥≠])|(?P<word>[^\s<>!=(),≤≥≠"`]+)|(?P<stray>\S)"""
)
CLOCK = re.compile(r"\d+:\d")
SPELLINGS = {"==": "=", "≤": "<=", "≥": ">=", "≠": "!="}
ORDERS = {"<": float.__lt__, "<=": float.__le__, ">": float.__gt__, ">=": float.__ge__}
T = TypeVar("T")


def parse(text: str, variables: Variables, observing: bool = False) -> tuple[Formula, dict[int, float]]:
    """The formula, and apart from it, if `observing`, the real variables that its outermost `and` observes."""
    parser = _Parser(text, variables)
    formula = parser.disjunction()
    parser.tokens.expect("", "'and', 'or' or the end; quote a name with spaces")
    rest: list[Formula] = []
    observed: dict[int, float] = {}
    for part in operands("and", formula):
        if not (observing and isinstance(part, Equal)):
            rest.append(part)
        elif observed.setdefault(part.variable, part.value) != part.value:  # two values of one variable
            rest.insert(0, FALSE)
    for equal, token in parser.without_cells:
        if not (observing and any(part is equal for part in operands("and", formula))):
            raise parser.tokens.error(_no_cell(variables[equal.variable], observing), token)
    return Compound("and", tuple(rest)), observed


def _no_cell(variable: Variable, observing: bool) -> str:
    """Why a value without a cell cannot stand where it does."""
    value = "a single value of a real variable"
    if variable.domain.step:
        value = f"a value that is off the step of {variable.name}"
    elif variable.domain.points:
        value = f"a value that is no point of {variable.name}"
    if observing:
        return f"{value} may stand only in the outermost 'and'"
    return f"{value} has probability 0; only --given can observe it"


class _Parser:
    """`not` binds tightest, then `and`, then `or`."""

    def __init__(self, text: str, variables: Variables) -> None:
        self.tokens = Tokens(text, PATTERN)
        self.variables = variables
        self.positions = {variable.name: at for at, variable in enumerate(variables)}
        self.without_cells: list[tuple[Equal, Token]] = []

    def disjunction(self) -> Formula:
        return self.joined("or", self.conjunction)

    def conjunction(self) -> Formula:
        return self.joined("and", self.single)

    def joined(self, operator: str, operand: Callable[[], Formula]) -> Formula:
        parts = list(operands(operator, operand()))
        while self.tokens.accept(operator):
            parts += operands(operator, operand())
        return parts[0] if len(parts) == 1 else Compound(operator, tuple(parts))

    def single(self) -> Formula:
        with self.tokens.nested():
            if self.tokens.accept("not"):
                return negation(self.single())
            if self.tokens.accept("("):
                inner = self.disjunction()
                self.tokens.expect(")", "')'")
                return inner
            return self.comparison()

    def comparison(self) -> Formula:
        at = self.variable()
        variable = self.variables[at]
        mark = self.tokens.next
        operator = self.operator()
        if operator is None:
            raise self.tokens.error("expected =, <, <=, > or >=, != or in", mark)
        if operator in ORDERS:
            return self.real_order(at, operator) if variable.is_real else self.state_order(at, operator, mark)
        formula: Formula
        if not variable.is_real:
            formula = Among(at, frozenset(self.choices(operator, lambda: self.state(variable))))
        elif operator == "=":
            formula = self.equal(at)
        elif variable.domain.step or variable.domain.points:
            formula = Compound("or", tuple(self.choices(operator, lambda: self.equal(at))))
        else:
            raise self.tokens.error(f"expected =, <, <=, > or >=, since {variable.name} has no step or points", mark)
        return negation(formula) if operator in ("!=", "not in") else formula

    def real_order(self, at: int, operator: str) -> Formula:
        bound, _ = self.value(self.variables[at])
        if operator in ("<", "<="):
            return Below(at, bound, inclusive=operator == "<=")
        return negation(Below(at, bound, inclusive=operator == ">"))

    def state_order(self, at: int, operator: str, mark: Token) -> Formula:
        variable = self.variables[at]
        bound = self.number(self.word("a number"))
        if variable.values is None:
            raise self.tokens.error(f"the states of {variable.name} are not numbers, so they have no order", mark)
        states = (state for state, value in enumerate(variable.values) if ORDERS[operator](value, bound))
        return Among(at, frozenset(states))

    def equal(self, at: int) -> Equal:
        domain = self.variables[at].domain
        value, token = self.value(self.variables[at])
        equal = Equal(at, recorded.tidied(domain, value))
        if recorded.cell(domain, value) is None:
            self.without_cells.append((equal, token))
        return equal

    def choices(self, operator: str, choice: Callable[[], T]) -> list[T]:
        """What follows the operator: a list in brackets after `in`, and else one."""
        if operator not in ("in", "not in"):
            return [choice()]
        self.tokens.expect("(", "'(' and a list of states or values")
        choices = [choice()]
        while self.tokens.accept(","):
            choices.append(choice())
        self.tokens.expect(")", "',' or ')'")
        return choices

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

    def value(self, variable: Variable) -> tuple[float, Token]:
        """A real variable's next value, and its place in the text."""
        if variable.domain.dates is None:
            token = self.word("a number")
            return self.number(token), token
        token = self.word("a date")
        if CLOCK.match(self.tokens.next.text):  # a time needs no quotes, though a space comes before it
            time = self.tokens.take()
            token = token._replace(text=f"{token.text} {time.text}", stop=time.stop)
        try:
            return variable.domain.parse(token.text), token
        except BadInput as error:
            raise self.tokens.error(str(error), token) from None

    def state(self, variable: Variable) -> int:
        token = self.word("a state")
        if token.text in variable.states:
            return variable.states.index(token.text)
        # A number may be spelt differently, as 1.0 for the state 1.
        alike = [at for at, state in enumerate(variable.states) if spells(state, token.text)]
        if variable.values and len(alike) == 1:
            return alike[0]
        advice = nearest(token.text, variable.states)
        raise self.tokens.error(f"{variable.name} has no state {token.text!r}. {advice}", token)


def _finite_number(text: str) -> float | None:
    try:
        value = float(text)
    except ValueError:
        return None
    return value if math.isfinite(value) else None
