"""Parses formulas such as `sky = sun and not (temp < 5 or temp >= 30)`."""

import math
import re
from typing import NamedTuple, TypeAlias

from pcli.leaves.variables import Variable, Variables, nearest
from pcli.logic.tokens import Token, Tokens

PATTERN = re.compile(
    r"""(?P<quoted>"[^"]*"|'[^']*'|`[^`]*`)|(?P<mark>[<>!=]=|[<>=(),≤≥≠])|(?P<word>[^\s<>!=(),≤≥≠"`]+)|(?P<stray>\S)"""
)
SPELLINGS = {"==": "=", "≤": "<=", "≥": ">=", "≠": "!="}
ORDERS = {"<": float.__lt__, "<=": float.__le__, ">": float.__gt__, ">=": float.__ge__}


class Among(NamedTuple):
    variable: int
    states: frozenset[int]


class Below(NamedTuple):
    variable: int
    bound: float
    inclusive: bool


class Observed(NamedTuple):
    variable: int
    value: float
    token: Token


class Compound(NamedTuple):
    operator: str  # "and", "or" or "not"
    parts: "tuple[Formula, ...]"


Formula: TypeAlias = Among | Below | Observed | Compound


def parse(text: str, variables: Variables, observing: bool = False) -> tuple[Formula, dict[int, float]]:
    """The formula, and apart from it the real variables that its outermost `and` observes."""
    parser = _Parser(text, variables)
    formula = parser.joined("or")
    parser.tokens.expect("", "'and', 'or' or the end; quote a name with spaces")
    parts = formula.parts if isinstance(formula, Compound) and formula.operator == "and" else (formula,)
    outermost = [part for part in parts if isinstance(part, Observed) and observing]
    for stray in (seen for seen in parser.observations if seen not in outermost):
        place = (
            "may stand only in the outermost 'and'" if observing else "has probability 0; only --given can observe it"
        )
        raise parser.tokens.error(f"a single value of a real variable {place}", stray.token)
    observed = {part.variable: part.value for part in outermost}
    contradiction = [Compound("or", ())] * any(observed[part.variable] != part.value for part in outermost)
    return Compound("and", (*contradiction, *(part for part in parts if not isinstance(part, Observed)))), observed


class _Parser:
    def __init__(self, text: str, variables: Variables) -> None:
        self.tokens, self.variables = Tokens(text, PATTERN), variables
        self.positions = {variable.name: at for at, variable in enumerate(variables)}
        self.observations: list[Observed] = []

    def joined(self, operator: str) -> Formula:
        parts: list[Formula] = []
        while not parts or self.tokens.accept(operator):
            part = self.joined("and") if operator == "or" else self.single()
            parts += part.parts if isinstance(part, Compound) and part.operator == operator else [part]
        return parts[0] if len(parts) == 1 else Compound(operator, tuple(parts))

    def single(self) -> Formula:
        with self.tokens.nested():
            if self.tokens.accept("not"):
                return Compound("not", (self.single(),))
            if self.tokens.accept("("):
                inner = self.joined("or")
                self.tokens.expect(")", "')'")
                return inner
            return self.comparison()

    def word(self, what: str) -> Token:
        token = self.tokens.next
        if token.kind not in ("word", "quoted"):
            raise self.tokens.error(f"expected {what}", token)
        return self.tokens.take()._replace(text=token.text[1:-1] if token.kind == "quoted" else token.text)

    def comparison(self) -> Formula:
        name = self.word("a variable")
        if name.text not in self.positions:
            longer = [known for known in self.positions if known.startswith(name.text + " ")]
            advice = (
                f'A name with spaces goes in quotes: "{longer[0]}".'
                if longer
                else nearest(name.text, list(self.positions))
            )
            raise self.tokens.error(f"there is no variable {name.text!r}. {advice}", name)
        at, mark = self.positions[name.text], self.tokens.next
        variable, negated = self.variables[at], bool(self.tokens.accept("not"))
        operator = self.tokens.accept("in", *(() if negated else ("=", "!=", *ORDERS, *SPELLINGS))) or ""
        operator = SPELLINGS.get(operator, operator)
        if not operator or (not variable.states and operator in ("in", "!=")):
            raise self.tokens.error("expected =, <, <=, > or >=" + ", != or in" * bool(variable.states), mark)
        if not variable.states:
            value = self.number(token := self.word("a number"))
            if operator == "=":
                self.observations.append(Observed(at, value, token))
                return self.observations[-1]
            below = Below(at, value, operator in ("<=", ">"))
            return below if operator[0] == "<" else Compound("not", (below,))
        if operator in ORDERS:
            bound, values = self.number(self.word("a number")), variable.values
            if values is None:
                raise self.tokens.error(f"the states of {variable.name} are not numbers, so they have no order", mark)
            return Among(at, frozenset(state for state, value in enumerate(values) if ORDERS[operator](value, bound)))
        among = Among(at, frozenset(self.states(variable) if operator == "in" else [self.state(variable)]))
        return Compound("not", (among,)) if negated or operator == "!=" else among

    def number(self, token: Token) -> float:
        try:
            if math.isfinite(value := float(token.text.replace("−", "-"))):
                return value
        except ValueError:
            pass
        raise self.tokens.error("expected a finite number", token)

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
        values, typed = variable.values or (), Variable("", (token.text,)).values
        if typed and values.count(typed[0]) == 1:
            return values.index(typed[0])
        raise self.tokens.error(
            f"{variable.name} has no state {token.text!r}. {nearest(token.text, variable.states)}", token
        )
