"""Evidence that numbers its variables and states, as a UAI `.evid` file does."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from pcli.circuit.circuit import Circuit
from pcli.logic.syntax import Among
from pcli.runtime.errors import BadInput


@dataclass(frozen=True, eq=False)
class Evidence:
    observations: Sequence[tuple[int, int, str]]  # a variable and its state, both from 0, and FILE:LINE
    given: str | Mapping[str, Any] | Circuit | None = None  # a further condition

    def parts(self, circuit: Circuit) -> list[Among]:
        """A number is a position. But a circuit over x1, x2, … may have lost some, so there it stands for a name."""
        by_name = not circuit.is_network and all(re.fullmatch(r"x[1-9][0-9]*", name) for name in circuit.names)
        positions = {int(name[1:]) - 1 if by_name else at: at for at, name in enumerate(circuit.names)}
        parts = []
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
            if by_name and states[state].isdigit() and states[state] != str(state):
                raise BadInput(
                    f"{place}: state number {state} of {name} is labelled {states[state]}, so either may be meant. "
                    "Use --given."
                )
            parts.append(Among(positions[number], frozenset([state])))
        return parts


Given: TypeAlias = str | Mapping[str, Any] | Circuit | Evidence  # a string is a formula, and a circuit a logical one
