"""Parses formulas such as `sky = sun and not (temp < 5 or temp >= 30)`."""

import re
from collections.abc import Callable
from itertools import islice

from pcli.leaves.variables import Variable, Variables
from pcli.logic.comparisons import EXPECTED, MARKS, RELATIONS, Comparisons
from pcli.logic.syntax import FALSE, Compound, Count, Equal, Formula, negation, operands
from pcli.logic.tokens import MAX_NESTING, Tokens

PATTERN = re.compile(
    r"""(?P<quoted>"[^"]*"|'[^']*'|`[^`]*`)|(?P<mark>[<>!=]=|[<>=(),≤≥≠])|(?P<word>[^\s<>!=(),≤≥≠"`]+)|(?P<stray>\S)"""
)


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
    for equal, token in parser.comparisons.without_cells:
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
        self.comparisons = Comparisons(self.tokens, variables)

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
            if self.opens_formula():
                self.tokens.take()
                inner = self.disjunction()
                self.tokens.expect(")", "')'")
                return inner
            word, after = islice(self.tokens.ahead(), 2)
            if word.text.lower() == "count" and after.text == "(":  # no bracket follows a variable of that name
                return self.count()
            return self.comparisons.comparison()

    def opens_formula(self) -> bool:
        """Whether a bracket comes next that is not one of arithmetic, which closes before any comparison."""
        depth = 0
        for token in self.tokens.ahead():
            depth += (token.text == "(") - (token.text == ")")
            if depth <= 0 or depth > MAX_NESTING or token.text.lower() in (*MARKS, "in", ""):
                break
        return depth > 0

    def count(self) -> Count:
        comparisons = self.comparisons
        self.tokens.take()
        parts = comparisons.listed(self.disjunction, "formulas")
        mark = self.tokens.next
        operator = comparisons.operator()
        if operator is None:
            raise self.tokens.error(f"{EXPECTED} after count(…)", mark)
        bounds = comparisons.choices(operator, lambda: comparisons.number(comparisons.word("a number")))
        counts = frozenset(range(len(parts) + 1))
        if operator in RELATIONS:
            allowed = frozenset(count for count in counts if RELATIONS[operator](count, bounds[0]))
        else:
            allowed = frozenset(count for count in counts if (count in bounds) == (operator == "in"))
        return Count(tuple(parts), allowed)
