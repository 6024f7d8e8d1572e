"""The parts of a formula. Variables and states are positions, and a real variable's values are recorded ones."""

from typing import NamedTuple, TypeAlias


class Among(NamedTuple):
    """A categorical variable is in one of some states."""

    variable: int
    states: frozenset[int]


class Below(NamedTuple):
    """A real variable is less than a bound or, if `inclusive`, equal to it."""

    variable: int
    bound: float
    inclusive: bool


class Equal(NamedTuple):
    """A real variable has one value. Unless that is observed, it has a cell."""

    variable: int
    value: float


class Compound(NamedTuple):
    operator: str  # "and", "or" or "not"
    parts: "tuple[Formula, ...]"


class Count(NamedTuple):
    """The number of parts that hold is one of some numbers."""

    parts: "tuple[Formula, ...]"
    allowed: frozenset[int]  # from 0 to len(parts)


Formula: TypeAlias = Among | Below | Equal | Compound | Count
TRUE = Compound("and", ())
FALSE = Compound("or", ())


def operands(operator: str, formula: Formula) -> tuple[Formula, ...]:
    """The parts of a formula that `operator` joins, or else the formula alone."""
    if isinstance(formula, Compound) and formula.operator == operator:
        return formula.parts
    return (formula,)


def negation(formula: Formula) -> Formula:
    return Compound("not", (formula,))
