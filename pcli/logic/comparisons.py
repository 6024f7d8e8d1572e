"""Parses one comparison of a formula, such as `sky in (sun, fog)`, `temp < 5` or `2*temp + 1 < 30`."""

import math
import re
import sys
from collections.abc import Callable
from decimal import MAX_EMAX, MAX_PREC, MIN_EMIN, Context
from fractions import Fraction
from itertools import islice
from operator import eq, ge, gt, le, lt, ne
from typing import Any, TypeVar

from pcli.leaves.variables import Variable, Variables, nearest
from pcli.logic import recorded
from pcli.logic.assignments import spells
from pcli.logic.linear import SIGN, Names, Sides
from pcli.logic.syntax import FALSE, TRUE, Among, Below, Compound, Equal, Formula, negation
from pcli.logic.tokens import Token, Tokens
from pcli.runtime.errors import BadInput

CLOCK = re.compile(r"\d+:\d")
SPELLINGS = {"==": "=", "≤": "<=", "≥": ">=", "≠": "!="}
RELATIONS: dict[str, Callable[[Any, Any], bool]] = {"<": lt, "<=": le, ">": gt, ">=": ge, "=": eq, "!=": ne}
ORDERS = ("<", "<=", ">", ">=")
MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
MARKS = (*RELATIONS, *SPELLINGS)
AFTER_FORMULA = ("and", "or", ")", ",", "")
EXPECTED = "expected =, <, <=, > or >=, != or in"
EXACT = Context(MAX_PREC, Emin=MIN_EMIN, Emax=MAX_EMAX, traps=[])  # for labels, whose exponents may be of any size
T = TypeVar("T")


class Comparisons:
    def __init__(self, tokens: Tokens, variables: Variables) -> None:
        self.tokens = tokens
        self.variables = variables
        self.names = Names([variable.name for variable in variables])
        self.without_cells: list[tuple[Equal, Token]] = []

    def comparison(self) -> Formula:
        return self.plain() if self.is_plain() else self.linear()

    def is_plain(self) -> bool:
        """Whether a variable is compared with one state or value. Names and labels may hold signs, so this comes first."""
        name, mark, value, after = islice(self.tokens.ahead(), 4)
        at = self.names.positions.get(name.unquoted().text)
        if at is None or mark.text.lower() not in (*MARKS, "in", "not"):
            return False
        variable = self.variables[at]
        text = value.unquoted().text
        is_alone = after.text.lower() in AFTER_FORMULA
        if is_alone and (text in variable.states or _number(text) is not None):
            return True
        is_arithmetic = not is_alone or SIGN.search(text) or text in self.names.positions
        return not (is_arithmetic and mark.text in MARKS and _has_numbers(variable))

    def plain(self) -> Formula:
        at = self.names.find(self.word("a variable"), self.tokens)
        variable = self.variables[at]
        mark = self.tokens.next
        operator = self.operator()
        if operator is None:
            raise self.tokens.error(EXPECTED, mark)
        if operator in ORDERS:
            if variable.is_real:
                bound, _ = self.value(variable)
                return _real_order(at, operator, bound)
            return self.state_order(at, operator, mark)
        formula: Formula
        if not variable.is_real:
            formula = Among(at, frozenset(self.choices(operator, lambda: self.state(variable))))
        else:
            self.require_cells(variable, operator, mark)
            equals = self.choices(operator, lambda: self.equal(at, *self.value(variable)))
            formula = equals[0] if operator == "=" else Compound("or", tuple(equals))
        return negation(formula) if operator in ("!=", "not in") else formula

    def linear(self) -> Formula:
        """Solved for its variable, and rounded only then, so that 3*t <= 0.3 is t <= 0.1."""
        sides = Sides(self.tokens, self.names)
        left = sides.side()
        mark = self.tokens.next
        operator = self.operator()
        if operator is None or operator in ("in", "not in"):
            raise self.tokens.error(EXPECTED if operator is None else "only a variable can stand before 'in'", mark)
        slope, constant, _ = left.plus(sides.side().times(-1))
        if sides.variable is None:
            raise self.tokens.error("the comparison has no variable. A name that is a number goes in quotes", mark)
        at = self.names.find(sides.variable, self.tokens)
        variable = self.variables[at]
        if not _has_numbers(variable):
            held = "dates" if variable.is_real else "states that are not numbers"
            complaint = f"{variable.name} has {held}, so it must stand alone on the left of its comparison"
            raise self.tokens.error(complaint, sides.variable)
        if not slope:
            return TRUE if RELATIONS[operator](constant, 0) else FALSE
        if slope < 0:
            operator = MIRRORED.get(operator, operator)
        solved = self.solved_real if variable.is_real else self.solved_states
        return solved(at, operator, -constant / slope, mark)

    def solved_real(self, at: int, operator: str, bound: Fraction, mark: Token) -> Formula:
        if bound and not math.ulp(0) <= abs(bound) <= sys.float_info.max:
            raise self.tokens.error("the two sides meet at a number beyond the range of float64", mark)
        if operator in ORDERS:
            return _real_order(at, operator, float(bound))
        self.require_cells(self.variables[at], operator, mark)
        equal = self.equal(at, float(bound), mark)
        return equal if operator == "=" else negation(equal)

    def solved_states(self, at: int, operator: str, bound: Fraction, mark: Token) -> Formula:
        variable = self.variables[at]
        values = [EXACT.create_decimal(state.strip().replace("_", "")) for state in variable.states]
        if operator not in ORDERS and bound not in values:
            raise self.tokens.error(f"{variable.name} has no state at which the two sides are equal", mark)
        return Among(at, frozenset(state for state, value in enumerate(values) if RELATIONS[operator](value, bound)))

    def require_cells(self, variable: Variable, operator: str, mark: Token) -> None:
        if operator != "=" and not (variable.domain.step or variable.domain.points):
            raise self.tokens.error(f"expected =, <, <=, > or >=, since {variable.name} has no step or points", mark)

    def state_order(self, at: int, operator: str, mark: Token) -> Formula:
        variable = self.variables[at]
        bound = self.number(self.word("a number"))
        if variable.values is None:
            raise self.tokens.error(f"the states of {variable.name} are not numbers, so they have no order", mark)
        states = (state for state, value in enumerate(variable.values) if RELATIONS[operator](value, bound))
        return Among(at, frozenset(states))

    def equal(self, at: int, value: float, token: Token) -> Equal:
        domain = self.variables[at].domain
        equal = Equal(at, recorded.tidied(domain, value))
        if recorded.cell(domain, value) is None:
            self.without_cells.append((equal, token))
        return equal

    def choices(self, operator: str, choice: Callable[[], T]) -> list[T]:
        """What follows the operator: a list in brackets after `in`, and else one."""
        return self.listed(choice, "states or values") if operator in ("in", "not in") else [choice()]

    def listed(self, item: Callable[[], T], what: str) -> list[T]:
        self.tokens.expect("(", f"'(' and a list of {what}")
        items = [item()]
        while self.tokens.accept(","):
            items.append(item())
        self.tokens.expect(")", "',' or ')'")
        return items

    def operator(self) -> str | None:
        """The next comparison in its usual spelling, if there is one."""
        if self.tokens.accept("not"):
            return "not in" if self.tokens.accept("in") else None
        operator = self.tokens.accept("in", *MARKS)
        return operator and SPELLINGS.get(operator, operator)

    def word(self, what: str) -> Token:
        """The next word, without its quotes."""
        token = self.tokens.next
        if token.kind not in ("word", "quoted"):
            raise self.tokens.error(f"expected {what}", token)
        return self.tokens.take().unquoted()

    def number(self, token: Token) -> float:
        value = _number(token.text)
        if value is None or not math.isfinite(value):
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


def _real_order(at: int, operator: str, bound: float) -> Formula:
    if operator in ("<", "<="):
        return Below(at, bound, inclusive=operator == "<=")
    return negation(Below(at, bound, inclusive=operator == ">"))


def _has_numbers(variable: Variable) -> bool:
    return variable.domain.dates is None if variable.is_real else variable.values is not None


def _number(text: str) -> float | None:
    try:
        return float(text.replace("−", "-"))
    except ValueError:
        return None
