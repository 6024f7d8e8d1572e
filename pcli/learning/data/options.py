"""The options that say what a table's columns can hold. They go with every learner."""

from __future__ import annotations

import math
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, TypeAlias

from pcli.leaves.dates import Spelling, moment_of
from pcli.leaves.domains import Domain
from pcli.leaves.variables import Variable, Variables, find
from pcli.runtime.errors import BadInput

Bound: TypeAlias = float | str | None  # a number, the text of a number or a date, or an open end
Unknown: TypeAlias = Literal["error", "missing"]

OPEN_ENDS = ("", "inf", "-inf", "+inf")


@dataclass(frozen=True, kw_only=True)
class ColumnOptions:
    """See `pcli learn --help`."""

    step: Mapping[str, float] = field(default_factory=dict)
    bounds: Mapping[str, tuple[Bound, Bound]] = field(default_factory=dict)
    continuous: bool = False
    dates: tuple[str, ...] = ()
    gaps: bool = False
    unknown: Unknown = "error"

    def __post_init__(self) -> None:
        if self.continuous and self.declared:
            raise BadInput("--continuous learns no domains, so it goes with neither --step nor --bounds.")
        for name, step in self.step.items():
            if not 0 < step < math.inf:
                raise BadInput(f"the step of {name} must be above 0 and finite, not {step}.")
        for name, ends in self.bounds.items():
            # What a date stands for is known only once its column is read.
            if not any(isinstance(end, str) and moment_of(end.strip()) for end in ends):
                self.bounds_of(Variable(name))

    @property
    def declared(self) -> list[str]:
        """The columns with a step or bounds."""
        return list({**self.step, **self.bounds})

    def declared_domains(self, known: Variables) -> dict[str, Domain]:
        """What the cells are held against as they are read. Variables that are known may hold dates too."""
        dated = [*self.dates, *(variable.name for variable in known if variable.domain.dates)]
        domains = {}
        for name in self.declared:
            texts = [end.strip() for end in self.bounds.get(name, ()) if isinstance(end, str)]
            dates = Spelling.like(texts).pattern if texts and _meant(name, dated) in dated else None
            low, high = self.bounds_of(Variable(name, domain=Domain(dates=dates)))
            domains[name] = Domain(self.step.get(name), low, high, dates=dates)
        return domains

    def on(self, variables: Variables) -> ColumnOptions:
        """With the variables' own spelling of their names. They must be real."""
        names = [variable.name for variable in variables]
        step = {_meant(name, names): value for name, value in self.step.items()}
        bounds = {_meant(name, names): ends for name, ends in self.bounds.items()}
        for at in find(variables, [*step, *bounds]):
            if not variables[at].is_real:
                raise BadInput(f"{names[at]} is categorical, so it has no step and no bounds.")
        return replace(self, step=step, bounds=bounds)

    def bounds_of(self, variable: Variable) -> tuple[float, float]:
        """Its declared bounds as values, which are infinite at an open end."""
        first, second = self.bounds.get(variable.name, (None, None))
        try:
            low = _value(first, variable.domain, open_end=-math.inf)
            high = _value(second, variable.domain, open_end=math.inf)
        except BadInput as error:
            raise BadInput(f"the bounds of {variable.name}: {error}") from None
        if not low <= high or low == math.inf or high == -math.inf:
            raise BadInput(f"the bounds of {variable.name} hold no value: {_typed(first)},{_typed(second)}.")
        return low, high

    def typed(self) -> tuple[str, ...]:
        """Those that are given, as on the command line and in a fixed order."""
        words = []
        for name, (low, high) in sorted(self.bounds.items()):
            words += ["--bounds", f"{name}={_typed(low)},{_typed(high)}"]
        if self.continuous:
            words.append("--continuous")
        for name in sorted(set(self.dates)):
            words += ["--dates", '"' + name.replace('"', '""') + '"' if "," in name else name]
        if self.gaps:
            words.append("--gaps")
        for name, step in sorted(self.step.items()):
            words += ["--step", f"{name}={_typed(step)}"]
        if self.unknown != "error":
            words += ["--unknown", self.unknown]
        return tuple(map(shlex.quote, words))


def _meant(name: str, names: list[str]) -> str:
    """The one of the names that it is, if need be but for letter case."""
    if name in names:
        return name
    return next((other for other in names if other.casefold() == name.casefold()), name)


def _value(bound: Bound, domain: Domain, open_end: float) -> float:
    if bound is None:
        return open_end
    if not isinstance(bound, str):
        return bound
    if bound.strip().lower() in OPEN_ENDS:
        return float(bound.strip() or open_end)
    return domain.parse(bound)


def _typed(value: Bound) -> str:
    if value is None:
        return ""
    return value.strip() if isinstance(value, str) else repr(value).removesuffix(".0")
