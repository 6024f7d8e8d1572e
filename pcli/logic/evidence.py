"""Evidence that numbers its variables and states, as a UAI `.evid` file does."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from pcli.circuit.circuit import Circuit
from pcli.logic.syntax import Among
from pcli.networks.deferred import is_declared
from pcli.runtime.errors import BadInput


@dataclass(frozen=True, eq=False)
class Evidence:
    observations: Sequence[tuple[int, int, str]]  # a variable and its state, both from 0, and FILE:LINE
    given: str | Mapping[str, Any] | Circuit | None = None  # a further condition
    labelled: Sequence[tuple[str, str, str]] | None = None  # the observations by name and label, once they are known

    def parts(self, circuit: Circuit) -> list[Among]:
        positions = {name: at for at, name in enumerate(circuit.names)}
        parts = []
        for name, label, place in self.labelled or self.by_name(circuit):
            states = circuit.variables[positions[name]].states if name in positions else ()
            if label not in states:
                raise BadInput(f"{place}: this stands for {name} = {label}, which {circuit.source} lacks.")
            parts.append(Among(positions[name], frozenset([states.index(label)])))
        return parts

    def by_name(self, circuit: Circuit) -> Iterator[tuple[str, str, str]]:
        """A number is a position. But a circuit over x1, x2, … may have lost some, so there it stands for a name."""
        is_numbered = not is_declared(circuit) and all(re.fullmatch(r"x[1-9][0-9]*", name) for name in circuit.names)
        positions = {int(name[1:]) - 1 if is_numbered else at: at for at, name in enumerate(circuit.names)}
        for number, state, place in self.observations:
            if number not in positions:
                raise BadInput(
                    f"{place}: {circuit.source} has no variable number {number}. "
                    f"It has {len(positions):,}, and the file counts them from 0."
                )
            name, states = circuit.variables[positions[number]]
            if state >= len(states):
                has = f"has {len(states)}, and the file counts them from 0" if states else "is real"
                raise BadInput(f"{place}: {name} has no state number {state}. It {has}.")
            if is_numbered and states[state].isdigit() and states[state] != str(state):
                raise BadInput(
                    f"{place}: state number {state} of {name} is labelled {states[state]}, so either may be meant. "
                    "Use --given."
                )
            yield name, states[state], place


Given: TypeAlias = str | Mapping[str, Any] | Circuit | Evidence  # a string is a formula, and a circuit a logical one


def one_for_all(given: Given, circuits: Sequence[Circuit]) -> Given:
    """Evidence means the same in all circuits: it goes by the numbers of the first network, or else of the first circuit."""
    if not isinstance(given, Evidence) or given.labelled or not circuits:
        return given
    model = next(filter(is_declared, circuits), circuits[0])
    return replace(given, labelled=list(given.by_name(model)))
