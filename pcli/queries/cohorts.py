"""Many pairs of small circuits in one walk, so that the work on each layer is started once for them all.

The circuits on each side are laid beside each other as one, and the walk begins with a pair of roots for each pair.
They need not have one shape: trees that are learned on one vtree mostly do not.
"""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed
from pcli.circuit.builder import Builder
from pcli.circuit.circuit import Circuit
from pcli.circuit.layers import SparseLayer
from pcli.circuit.passes import Semiring, upward
from pcli.inference.properties import verdict
from pcli.inference.walk.walker import Walker
from pcli.queries.integrator import Case, Found, Integrator, Reading, Walked
from pcli.runtime.errors import PcliError, within_memory
from pcli.runtime.resources import budget

MOST_EDGES = 1 << 21  # of a shared walk, which then takes about 300 MB. Pairs that need more gain nothing from sharing

Question: TypeAlias = tuple[Reading[Any], tuple[Hashable, ...]]  # a reading and its arguments


def kin(circuit: Circuit) -> Hashable | None:
    """What the circuits of a cohort have in common, or None for one that is always walked alone.

    Dense groups and joint leaves are paired one by one in any case, and one circuit's signs would count against all.
    A network is compiled for each of its partners.
    """
    if circuit.is_network or circuit.graph.dense or circuit.leaves.has_joint or not verdict(circuit, "decomposable"):
        return None
    if circuit.graph.signed or circuit.leaves.signed:
        return None
    return tuple((variable.name, variable.states) for variable in circuit.variables)


class Cohort:
    """Pairs of circuits that are all kin. The first pair that is asked a question has it answered for all."""

    def __init__(self, cases: Sequence[Case]) -> None:
        self.cases = cases
        self._answers: dict[Question, dict[Case, Any]] = {}

    def answer(self, case: Case, question: Question) -> Any:
        """None where the pair must be walked alone, so that a refusal or an infinity stays with its own pair."""
        if question not in self._answers:
            self._answers[question] = {}
            if self._walked:
                self._answers[question] = self._read(self._walked, question)
        return self._answers[question].get(case)

    @cached_property
    def _walked(self) -> Walked | None:
        try:
            with budget(MOST_EDGES):
                return within_memory(_walk)(self.cases)
        except PcliError:
            return None

    @staticmethod
    def _read(walked: Walked, question: Question) -> dict[Case, Any]:
        reading, arguments = question
        try:
            return dict(zip(walked.cases, within_memory(reading)(walked, *arguments) or ()))
        except PcliError:
            return {}


class SharedWalks:
    """What the integrators of some pairs' queries have in common."""

    def __init__(self, cases: Iterable[Case]) -> None:
        cases = list(dict.fromkeys(cases))
        kins = {circuit: kin(circuit) for circuit in {circuit for case in cases for circuit in case}}
        members: dict[Hashable, list[Case]] = {}
        for p, q in cases:
            if p is not q and kins[p] is not None and kins[p] == kins[q]:
                members.setdefault(kins[p], []).append((p, q))
        cohorts = [Cohort(own) for own in members.values() if len(own) > 1]
        self.cohorts = {case: cohort for cohort in cohorts for case in cohort.cases}
        self.circuits = set(kins)
        self.of_one_circuit: dict[tuple[Case, Question], Any] = {}  # such as ∫ p², which each of p's pairs asks for


class SharingIntegrator(Integrator):
    def __init__(self, shared: SharedWalks, purpose: str) -> None:
        super().__init__(purpose)
        self.shared = shared

    def read(self, case: Case, reading: Reading[Found], *arguments: Hashable) -> Found | None:
        question = (reading, arguments)
        found: Found | None = None
        if case[0] is case[-1] and case[0] in self.shared.circuits:
            if (case, question) not in self.shared.of_one_circuit:
                self.shared.of_one_circuit[case, question] = super().read(case, reading, *arguments)
            found = self.shared.of_one_circuit[case, question]
            return found
        if case in self.shared.cohorts:
            found = self.shared.cohorts[case].answer(case, question)
        return super().read(case, reading, *arguments) if found is None else found


def _walk(cases: Sequence[Case]) -> Walked | None:
    """Without the pairs that are not compatible. None if that leaves none."""
    p, u = _side_by_side([p for p, _ in cases])
    q, v = _side_by_side([q for _, q in cases])
    pairing = Walker(p, q, tolerant=True).walk(u, v)
    if len(pairing.stuck):
        graph = pairing.graph(1, 1)
        marked = np.zeros(len(graph), bool)
        marked[pairing.stuck] = True
        matched = ~upward(graph.layers, _Above(), marked)[pairing.roots]
        cases = [case for case, is_matched in zip(cases, matched) if is_matched]
        pairing = replace(pairing, roots=pairing.roots[matched])
    return Walked(cases, [p for p, _ in cases], pairing) if cases else None


def _side_by_side(circuits: Sequence[Circuit]) -> tuple[Circuit, Array]:
    """The sum of the distinct circuits, and each of the (circuits,) roots in it."""
    places = {circuit: place for place, circuit in enumerate(dict.fromkeys(circuits))}
    builder = Builder(circuits[0].variables)
    roots = np.array([builder.graph(circuit.graph, circuit.leaves)[-1] for circuit in places])
    whole = builder.finish(builder.sums(roots[None], Signed.ones(1))[0])
    return whole, whole.graph.inputs_of(whole.root)[[places[circuit] for circuit in circuits]]


class _Above(Semiring[Array]):
    """(units,) flags: whether a unit is marked, or lies above one that is."""

    def products(self, layer: SparseLayer, values: Array) -> None:
        values[layer.units] |= layer.reduce(np.logical_or, values[layer.inputs], False)

    sums = products
