"""Variables to and from the formats' own type for them."""

from collections.abc import Iterable
from dataclasses import asdict

from pcli.leaves.domains import WHOLE_LINE, Domain
from pcli.leaves.variables import Variable
from pcli_formats import variables as stored


def from_stored(variable: stored.Variable) -> Variable:
    domain = WHOLE_LINE if variable.is_plain else Domain(**asdict(variable.domain))
    return Variable(variable.name, variable.states, kind=variable.kind, domain=domain, marks=variable.marks)


def to_stored(variables: Iterable[Variable]) -> list[stored.Variable]:
    return [
        stored.Variable(variable.name, variable.kind, variable.states, _stored_domain(variable.domain), variable.marks)
        for variable in variables
    ]


def _stored_domain(domain: Domain) -> stored.Domain:
    """With plain floats and without −0, so that equal domains have the same bytes."""
    return stored.Domain(
        step=None if domain.step is None else float(domain.step),
        low=float(domain.low) + 0.0,
        high=float(domain.high) + 0.0,
        points=tuple(float(point) + 0.0 for point in domain.points),
        point_width=float(domain.point_width),
        dates=domain.dates,
    )
