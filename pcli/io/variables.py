"""Variables to and from the formats' own type for them."""

from collections.abc import Iterable

from pcli.leaves.variables import Variable
from pcli_formats.variables import Variable as StoredVariable


def from_stored(variable: StoredVariable) -> Variable:
    return Variable(variable.name, variable.states, kind=variable.kind)


def to_stored(variables: Iterable[Variable]) -> list[StoredVariable]:
    return [StoredVariable(variable.name, variable.kind, variable.states) for variable in variables]
